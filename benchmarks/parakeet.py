"""Measure the default recogniser: its errors under several settings, and its speed beside transformers.

    python benchmarks/parakeet.py errors TABLE "frontend=reference channels=[1]" "" float32 [--names FILE] [--save DIR]
    python benchmarks/parakeet.py speed TABLE -o DIR [--peers bfloat16:8 int8:8]

A TABLE has a line for each utterance, with tabs between its id, three other columns, its words and its audio files.
For `errors` it may instead be a SegLST file, beside a FLAC file for each session. Each quoted argument holds one
system's settings, and is compared with the first; the word float32 among them takes the unquantised weights.
`speed` joins the utterances into one file of 15 minutes, and gives the CPU time of whole processes. POSIX only.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
import torch
from costs import report_cost
from recognition import Scored

import beamscribe
from beamscribe.backend.metrics.normalise import lenient_text
from beamscribe.backend.metrics.wer import align, count_errors
from beamscribe.backend.pretrained.parakeet.linear import FloatKernel
from beamscribe.backend.pretrained.parakeet.recogniser import Parakeet
from beamscribe.backend.pretrained.words import mean_confidence
from beamscribe.pipelines.models.parakeet import checkpoint_folder, reading_checkpoint
from beamscribe.records import RATE, Recording

MODEL = "nvidia/parakeet-tdt-0.6b-v3"
FILLERS = {"UH", "UM", "ER", "MM", "HMM", "MHM", "HUH"}
LONG_SECONDS = 900
CLIP_SECONDS = 5
PEER = """
import sys, soundfile, torch, transformers
model_name, precision, size, *files = sys.argv[1:]
dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
processor = transformers.AutoProcessor.from_pretrained(model_name)
model = transformers.ParakeetForTDT.from_pretrained(model_name, dtype=dtype)
if precision == "int8":
    torch.ao.quantization.quantize_dynamic(model.encoder, {torch.nn.Linear}, inplace=True)
waveforms = sorted((soundfile.read(file, dtype="float32")[0] for file in files), key=len)
for start in range(0, len(waveforms), int(size)):
    inputs = processor(waveforms[start : start + int(size)], sampling_rate=16000).to(dtype)
    print(processor.batch_decode(model.generate(**inputs).sequences, skip_special_tokens=True))
"""


def read_table(path):
    """Return the recordings of a table or of a SegLST file, with their words."""
    if path.suffix == ".json":
        sessions = defaultdict(list)
        for segment in sorted(json.loads(path.read_text()), key=lambda segment: segment["start_time"]):
            sessions[segment["session_id"]].append(segment["words"])
        return [
            Recording(id=name, sources=(path.with_name(f"{name}.flac"),), text=" ".join(texts))
            for name, texts in sessions.items()
        ]
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    return [Recording(id=row[0], sources=tuple(path.parent / name for name in row[5:]), text=row[4]) for row in rows]


def comparable(text):
    """Return a text's words without case, punctuation, apostrophes and fillers."""
    return " ".join(word for word in lenient_text(text).upper().replace("'", "").split() if word not in FILLERS)


def float32_parakeet():
    """Return the same recogniser with the checkpoint's own weights, and with no step in a lower precision."""
    folder = checkpoint_folder(MODEL, None)
    with reading_checkpoint(MODEL, folder, compress=lambda weight: (weight, torch.ones(len(weight)))) as preparation:
        weights = {name: tensor for part in preparation.parts() for name, tensor in part.items()}
        return Parakeet(weights.__getitem__, preparation.settings(), FloatKernel, torch.float32)


def transcribe(recordings, settings):
    """Return the transcript of each recording."""
    pipeline = beamscribe.load("threads=1", *(word for word in settings.split() if word != "float32"))
    if "float32" in settings.split():
        pipeline.recogniser = float32_parakeet()
    return pipeline.transcribe_speaker(recordings)


def errors_on_names(references, hypotheses, names):
    """Describe the errors on the names and on the other words. A name that was not said is an error on the others."""
    pairs = [pair for texts in zip(references, hypotheses, strict=True) for pair in align(*texts)]
    said = sum(expected in names for expected, _ in pairs)
    wrong = [expected in names for expected, found in pairs if expected != found]
    return f"errors: {sum(wrong)} on {said} names, {len(wrong) - sum(wrong)} on other words"


def measure_errors(arguments):
    """Print each system's word error rate."""
    recordings = read_table(arguments.table)
    references = [comparable(recording.text) for recording in recordings]
    baseline = None
    for number, settings in enumerate(arguments.systems):
        transcripts = transcribe(recordings, settings)
        hypotheses = [comparable(transcript.text) for transcript in transcripts]
        scored = Scored(errors=list(map(count_errors, references, hypotheses)))
        confidence = mean_confidence([word for transcript in transcripts for word in transcript.words])
        columns = [arguments.table.name, settings or "default", f"{scored.wer:.2f} %", f"confidence {confidence:.2f}"]
        if baseline is None:
            baseline = scored
        else:
            columns.append(scored.against(baseline))
        if arguments.names:
            columns.append(errors_on_names(references, hypotheses, comparable(arguments.names.read_text()).split()))
        print(*columns, sep="\t", flush=True)
        if arguments.save:
            texts = {recording.id: found.text for recording, found in zip(recordings, transcripts, strict=True)}
            arguments.save.mkdir(parents=True, exist_ok=True)
            (arguments.save / f"{arguments.table.stem}-{number}.json").write_text(json.dumps(texts))


def measure_speed(arguments):
    """Print the cost of a clip and of 15 minutes. transformers gets the utterances ready cut, and sorted by length."""
    files = [recording.sources[0] for recording in read_table(arguments.table)]
    ends = np.cumsum([soundfile.info(file).duration for file in files])
    files = files[: np.searchsorted(ends, LONG_SECONDS) + 1]
    audio = np.concatenate([soundfile.read(file, dtype="int16")[0] for file in files])
    print(f"{len(audio) / RATE:.0f} s in {len(files)} utterances")
    arguments.output.mkdir(parents=True, exist_ok=True)
    clip = arguments.output / "clip.wav"
    long = arguments.output / "long.wav"
    soundfile.write(clip, audio[: CLIP_SECONDS * RATE], RATE)
    soundfile.write(long, audio, RATE)
    ours = ["-m", "beamscribe", "transcribe", "threads=1"]
    for _ in range(3):
        report_cost("import torch", "-c", "import torch")
        report_cost("clip", *ours, clip)
    report_cost("utterances, no front-end", *ours, "workers=1", "frontend=reference", *files)
    report_cost("one file", *ours, long)
    for peer in arguments.peers:
        report_cost(f"transformers {peer}", "-W", "ignore", "-c", PEER, MODEL, *peer.split(":"), *files)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    errors = commands.add_parser("errors")
    errors.add_argument("table", type=Path)
    errors.add_argument("systems", nargs="+")
    errors.add_argument("--names", type=Path, help="count the errors on these words apart")
    errors.add_argument("--save", type=Path, help="a folder for each system's words")
    errors.set_defaults(run=measure_errors)
    speed = commands.add_parser("speed")
    speed.add_argument("table", type=Path)
    speed.add_argument("-o", "--output", type=Path, required=True)
    speed.add_argument("--peers", nargs="*", default=["bfloat16:8", "int8:8"], help="precision:batch size")
    speed.set_defaults(run=measure_speed)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
