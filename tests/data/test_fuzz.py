"""Whatever a file holds, a parser of ours gives a result or an InputError of one line, and quickly.

FUZZ_SECONDS=600 pytest tests/data/test_fuzz.py gives each parser ten minutes instead of a few hundred tries.
"""

import contextlib
import gzip
import itertools
import json
import os
import re
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

from beamscribe import InputError
from beamscribe.backend.decoding.lexicon import make_lexicon
from beamscribe.backend.decoding.search import Search
from beamscribe.backend.metrics.meeting import Collars
from beamscribe.backend.metrics.normalise import Normaliser, lenient_text
from beamscribe.backend.metrics.wer import count_errors
from beamscribe.data.audio.sources import open_recording
from beamscribe.data.corpora.chime4 import CorpusSelection
from beamscribe.data.corpora.reader import find_references, read_corpus, read_scored_references
from beamscribe.data.storage import checkpoint
from beamscribe.data.storage.text import read_lines
from beamscribe.data.transcripts.hypotheses import Output, read_hypotheses
from beamscribe.frontend.networks.layers import ForwardOptions
from beamscribe.pipelines.evaluation.session_scores import score_sessions, summarise_sessions
from beamscribe.pipelines.models.language_model import load_ngram, read_words
from beamscribe.pipelines.models.weights import load_network
from beamscribe.pipelines.models.wrbn import acoustic_model
from beamscribe.records import Emissions, Recording

SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))
ODD = [
    *"nan inf -inf 1e999 -1 0 0.5 -0 1e9 99999999999999999999 null true [] {} [[1]] NaN Infinity".split(),
    *"| ( ) () <s> </s>".split(),
    *[
        "",
        " ",
        "\t",
        "\n",
        "\r",
        "\0",
        "\u2028",
        "\ufeff",
        '""',
        '"',
        "\\",
        "\\end\\",
        "\\9-grams:",
        ".",
        "..",
        "/",
        "#",
    ],
    *["²", "٣", "ß", "x" * 300, "9" * 5000, "(2)", "\\u0000", "\\ud800", ";;", "-->"],
]
SIZES = {"units": "phones", "widths": [4, 4], "blocks": 1, "time_stride": 3, "projection": 4, "lstm_units": 4}
SIZES |= {"lstm_layers": 1, "dense": 4, "dropout": 0.1, "conv_dropout": 0}


def mutated(text, rng):
    parts = re.findall(r"[\w.]+|.", text, re.DOTALL)
    for _ in range(rng.integers(1, 4)):
        here, there = rng.integers(len(parts), size=2)
        kind = rng.integers(6)
        new = [[], parts[there : there + 9]][kind] if kind < 2 else [ODD[rng.integers(len(ODD))]]
        parts[here : here + (kind not in (1, 2))] = new
    coded = bytearray("".join(parts).encode())
    if rng.random() < 0.1 and coded:
        coded[rng.integers(len(coded))] = rng.integers(256)
    return bytes(coded[: rng.integers(len(coded) + 1)] if rng.random() < 0.05 else coded)


def arpa(content):
    Path("a.arpa").write_bytes(content)
    ngram = load_ngram(Path("a.arpa"))[0].with_words(["GOOD"])
    search = Search(make_lexicon(ngram.vocabulary, {"GOOD": [("G",)], "DAY": [("D",)]}, "phones"), ngram, 1, 0, 9, 9)
    emissions = Emissions(log_probs=np.zeros((4, 81), np.float32), frame_period=1)
    assert np.isfinite(search(emissions, 3)[0].scores["total"])


def lexicon(content):
    Path("words").write_bytes(content)
    words = read_words(Path("words"))
    assert all(words)
    assert len(make_lexicon(list(words), words, "phones").words) >= sum(map(bool, words.values()))


def transcripts(content):
    references = [Recording(id=name, sources=()) for name in ("u1", "u 2")]
    for name in ("u1.txt", "u1.ctm", "u1.srt"):
        Path(name).write_bytes(content)
        with contextlib.suppress(InputError):
            for text in read_hypotheses(Path(name), references).values():
                assert count_errors(lenient_text(text), lenient_text(text)).total == 0


def corpus(*names):
    def read(content):
        for name, part in zip(names, content.split(b"@@"), strict=False):
            Path(name).write_bytes(part)
        for recording in read_corpus(Path()):
            open_recording(recording).read()

    return read


def score_itself(recordings, hypotheses):
    """Whatever was read can be scored, and has no errors against itself."""
    sessions = [recording for recording in recordings if recording.supervisions is not None]
    if sessions:
        scores = score_sessions(sessions, hypotheses, Normaliser(name="whisper"), Collars())
        summary = summarise_sessions(list(scores.values()), intervals=False)
        assert not summary.get("cpwer") and not summary["missed"] and not summary["false_alarm"]
        json.dumps(summary, allow_nan=False)


def sessions(*names):
    """Read the content under each name. An error under one does not keep the others from being tried."""

    def read(content):
        for name in names:
            Path(name).write_bytes(content)
            with contextlib.nullcontext() if name == names[-1] else one_line_errors():
                recordings = read_scored_references(Path(name), CorpusSelection())
                found = Output(Path(name), recordings).sessions()
                score_itself(recordings, {key: session.supervisions for key, session in found.items()})

    return read


def session_corpus(*names):
    def read(content):
        for name, part in zip(names, content.split(b"@@"), strict=False):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(part)
        recordings = find_references(Path(), CorpusSelection()) or []
        score_itself(recordings, {recording.id: recording.supervisions or () for recording in recordings})
        for recording in recordings:
            open_recording(recording).read()

    return read


@contextlib.contextmanager
def one_line_errors():
    """Let only an InputError pass. It takes one line, but for a list of the several things that a corpus lacks."""
    try:
        yield
    except InputError as error:
        assert "\n" not in str(error) or re.match(r".*: \d+ missing:\n", str(error)), str(error)


def metadata(content):
    if not Path("whole").exists():
        torch.manual_seed(0)
        checkpoint.save(
            Path("whole"), "acoustic", {k: v.numpy() for k, v in acoustic_model(**SIZES).state_dict().items()}, {}
        )
    safetensors.numpy.save_file(
        safetensors.numpy.load_file("whole"), "m", {"beamscribe": content.decode(errors="replace")}
    )
    network = load_network(Path("m"), "acoustic", acoustic_model)[0]
    assert network(torch.randn(1, 400, 80), ForwardOptions())[0].isfinite().all()


ARPA = "\\data\\\n\\1-grams:\n-99 <s> -0.5\n-1 </s>\n-0.7 good -0.2\n-0.4 day\n\\2-grams:\n-0.1 <s> good 0.1\n"
ENTRY = {"id": "b", "audio": ["a.wav"], "text": "b", "speaker": 1, "start": 0.001, "end": 2, "speech": "a.wav"}
TALK = [("ana", 0, 0.002, "twenty one dollars"), ("ben", 0.001, 70.5, "yes")]
SEGLST = json.dumps(
    [{"session_id": "a", "speaker": s, "start_time": a, "end_time": b, "words": w} for s, a, b, w in TALK]
)
SEGMENTS = [{"speaker": speaker, "start": start, "end": end, "text": text} for speaker, start, end, text in TALK]
SUPERVISIONS = [{"recording_id": "a", "speaker": s, "start": a, "duration": b, "text": w} for s, a, b, w in TALK]
SOURCE = {"type": "file", "channels": [0], "source": "a.wav"}
RECORDING = {"id": "a", "sources": [SOURCE], "sampling_rate": 1, "duration": 1, "transforms": [{"name": "Resample"}]}
CUT = {"id": "c", "start": 0.001, "duration": 0.004, "channel": 0, "recording": RECORDING, "type": "MonoCut"}
UEM = "a 1 0.0 9.5\na 1 20 80\n"
PARSERS = {
    "seglst": (sessions("redirected", "a.json", "a.seglst.json"), SEGLST, SEGLST.replace("70.5", '"0:01:10.5"')),
    "stm": (
        sessions("redirected", "a.stm"),
        ";; note\na 1 ana 0.5 2.0 <o> ten\na 1 ben 1.0 3.5 yes\na 1 x 4 5 ignore_time_segment_in_scoring\n",
    ),
    "rttm": (
        sessions("redirected", "a.rttm"),
        "SPEAKER a 1 0.5 2 <NA> <NA> ana <NA> <NA>\nSPEAKER a 1 1 3.5 <NA> <NA> ben <NA>\n",
    ),
    "diarised": (
        sessions("a.json"),
        json.dumps({"segments": SEGMENTS}, indent=1),
        json.dumps({"id": "a", "text": "yes", "segments": SEGMENTS}),
    ),
    "uem": (session_corpus("all.uem", "a.stm"), f"{UEM}@@a 1 ana 0 1 yes\n"),
    "lhotse": (
        session_corpus("recordings.jsonl", "supervisions.jsonl"),
        json.dumps(RECORDING) + "@@" + "\n".join(map(json.dumps, SUPERVISIONS)),
    ),
    "cuts": (session_corpus("cuts.jsonl"), json.dumps(CUT | {"supervisions": SUPERVISIONS})),
    "chime8": (
        session_corpus("devices/dev/a.json", "transcriptions/dev/a.json", "uem/dev/all.uem"),
        json.dumps({"a_U01.CH1": {"is_close_talk": False}}) + f"@@{SEGLST}@@{UEM}",
    ),
    "arpa": (arpa, ARPA + "-0.3 good day\n\\3-grams:\n-0.2 <s> good day\n\\end\\\n"),
    "lexicon": (lexicon, ";;; names\nread(2) R IY1 D # verb\nPlan B\nread R EH1 D\n"),
    "transcripts": (
        transcripts,
        "u1 Mr. A paid $1,200.50 in 1984\nu 2\tthe 3rd\n",
        "a b (u1)\n(u2)\n",
        "u1 1 0.5 0.25 a 0.9\n",
        '{"id": "u1", "text": "a"}\n',
        "1\n00:00:01,0 --> 00:00:02,0\na\n",
    ),
    "manifest": (
        corpus("manifest.jsonl"),
        json.dumps(ENTRY) + '\n{"audio_filepath": "a.wav", "text": "", "offset": 0, "duration": 1}',
    ),
    "kaldi": (
        corpus("wav.scp", "segments", "text", "utt2spk"),
        "r a.wav\n@@u r 0 0.002\nv r 0.001 -1\n@@u one\nv\n@@u x\nv y\n",
    ),
    "metadata": (metadata, json.dumps({"kind": "acoustic", "version": 1, "settings": SIZES})),
}


@pytest.mark.parametrize("name", PARSERS)
def test_mutated_files(name, tmp_path, monkeypatch, save, rng):
    monkeypatch.chdir(tmp_path)
    for file in ["a.wav", "audio/dev/a_U01.CH1.wav"] if name == "chime8" else ["a.wav"]:
        save(file, np.ones(99) / 2)
    (parse, *seeds), start = PARSERS[name], time.monotonic()
    for seed in seeds:
        parse(seed.encode())
    for tries in itertools.takewhile(lambda n: n < 300 or time.monotonic() < start + SECONDS, itertools.count()):
        content = mutated(seeds[tries % len(seeds)], rng)
        try:
            with one_line_errors():
                parse(content)
        except Exception as error:
            raise AssertionError(content[:999]) from error
    print(f"{name}: {tries + 1} tries")


def test_a_line_without_end_is_refused_before_it_is_all_read(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"x" * 2**24) * 500)
    with pytest.raises(InputError, match="the limit"):
        read_lines(tmp_path / "a.gz")


def test_an_endless_header_is_refused(tmp_path, cli):
    (tmp_path / "a.wav").write_bytes(b"RIFF\0\0\0\0WAVE" + b"junk\0\0\0\0" * 10**6)
    assert "the limit" in cli("enhance", "a.wav", "-o", "out")[2][0]
