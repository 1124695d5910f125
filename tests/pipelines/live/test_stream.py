import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch

import beamscribe
from beamscribe import ConfigError, InputError
from beamscribe.backend.metrics.wer import count_errors
from beamscribe.data.audio.pcm import open_pcm
from beamscribe.pipelines.live.clock import Clock

STREAM = [sys.executable, "-m", "beamscribe", "stream", "--channels=2", "--rate=16000"]


@pytest.fixture(scope="module", autouse=True)
def ahead_of_real_time():
    """However slow the machine is, input counts as coming from a file."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Clock, "is_ahead", True)
        yield


def play(stream, audio, cuts=()):
    """Push audio in blocks that end at `cuts`, and return all the enhanced audio and all the events."""
    updates = [*map(stream.push, np.split(audio, cuts, 1)), stream.finish()]
    events = [event for update in updates for event in update.events]
    return np.concatenate([update.audio for update in updates]), events


def final_text(events):
    return " ".join(event.text for event in events if event.kind == "final")


def pcm(audio):
    return np.rint(audio.T * 2**15).astype("<i2").tobytes()


@pytest.fixture(scope="module")
def gapped(scene):
    """The scene with a short and a long run of digital silence in it, and one at its end."""
    audio = np.pad(scene, ((0, 0), (0, 99)))
    audio[:, 3000:3100] = 0
    audio[:, 5000:5900] = 0
    return audio


@pytest.fixture(scope="module")
def streamed(pipeline, gapped):
    """The audio and the events of `gapped` as one block."""
    return play(pipeline.stream(6), gapped)


def test_a_stream_is_nearly_as_good_as_the_whole_file(pipeline, scene, gapped, streamed, said, si_sdr):
    audio, events = streamed
    assert len(audio) == gapped.shape[1]
    assert si_sdr(audio[: scene.shape[1]], pipeline.enhance(scene, 16000).audio) > 5
    assert count_errors(said, final_text(events)).wer < 50


def test_speech_gives_a_start_partial_words_an_end_and_final_words(streamed):
    _, events = streamed
    initials = "".join(event.kind[0] for event in events)
    assert re.fullmatch("(sp*ef)+", initials)
    assert "ppp" in initials


def test_neither_the_cuts_nor_a_finished_stream_change_the_output(pipeline, gapped, streamed, rng):
    stream = pipeline.stream(6)
    play(stream, gapped[:, 24000:44000])
    cuts = np.sort([*rng.integers(gapped.shape[1], size=60), 1, 1, 3050, 5100, 5300, 5301])
    audio, events = play(stream, gapped, cuts)
    np.testing.assert_array_equal(audio, streamed[0])
    assert events == streamed[1]


@pytest.mark.parametrize("rate", [8000, 16000, 32000, 44100, 96000])
def test_audio_lags_by_at_most_a_quarter_of_a_second(pipeline, scene, rate):
    stream = pipeline.stream(2, rate, words=False)
    audio = soxr.resample(scene[:2, :24000].T, 16000, rate).T
    step = rate // 200
    given = 0
    for start in range(0, audio.shape[1], step):
        assert (start + step) / rate - given / 16000 <= 0.25
        given += len(stream.push(audio[:, start : start + step]).audio)
    assert given + len(stream.finish().audio) == 24000


def test_partial_words_lag_by_under_a_second(pipeline, scene):
    stream = pipeline.stream(6)
    lags = []
    covered = 0
    for end in range(512, scene.shape[1] + 512, 512):
        for event in stream.push(scene[:, end - 512 : end]).events:
            if event.kind == "partial":
                lags += [end / 16000 - word.end for word in event.words if word.start >= covered]
            covered = max([covered, *(word.end for word in event.words)])
    assert len(lags) > 8
    assert max(lags) < 1


def test_digital_silence_changes_nothing_after_it(pipeline, scene):
    sound = scene[:3, 20000:70000]
    start = 30001
    end = start + 40 * 16000 + 7
    interrupted = np.hstack([sound[:, :start], np.zeros((3, end - start), np.float32), sound[:, start:]])
    expected, _ = play(pipeline.stream(3, words=False), sound)
    audio, _ = play(pipeline.stream(3, words=False), interrupted, range(0, interrupted.shape[1], 9999))
    assert not audio[start:end].any()
    np.testing.assert_array_equal(audio[end:], expected[start:])


def test_a_word_after_long_noise_keeps_its_first_sound(pipeline, voice, rng):
    word = pipeline.transcribe(voice[:32000], 16000).words[0]
    clean = np.pad(voice[round(16000 * word.start) - 1600 : round(16000 * word.end) + 800], (96000, 12000))
    images = np.stack([np.roll(clean, delay) for delay in range(4)])
    audio, events = play(pipeline.stream(4), images + rng.normal(scale=voice.std() / 3, size=images.shape))
    onset = slice(96000, 99200)
    assert audio[onset] @ clean[onset] / (clean[onset] @ clean[onset]) > 0.7
    assert final_text(events).split()[0] == word.text
    (start,) = (event.start for event in events if event.kind == "start")
    assert start < 6


def test_a_microphone_that_fails_in_a_stream_is_left_out(pipeline, scene, rng, si_sdr):
    broken = scene[:4].copy()
    broken[0, 20000:] = rng.uniform(-1, 1, scene.shape[1] - 20000)
    found, _ = play(pipeline.stream(4, words=False), broken)
    by_hand, _ = play(pipeline.stream(3, words=False), broken[1:])
    assert si_sdr(found[64000:], by_hand[64000:]) > 8


def test_an_input_that_is_muted_to_a_constant_gives_silence_and_then_goes_on(pipeline, scene):
    speech = scene[:2, 32000:44000] + 0.25
    audio, _ = play(pipeline.stream(2, words=False), np.hstack([speech, np.full((2, 28000), 0.25, "f4"), speech]))
    assert abs(audio[34000:36000]).max() < 1e-6
    assert 0.05 < audio[-6000:].std() / speech[0].std() < 1


def test_wrong_blocks_and_settings_are_refused(pipeline, scene):
    with pytest.raises(InputError, match="6 channels, sample"):
        pipeline.stream(6).push(scene.T)
    with pytest.raises(ConfigError, match="dereverb=wpe cannot apply"):
        beamscribe.load("dereverb=wpe").stream(2, words=False)


@pytest.mark.parametrize(
    ("encoding", "subtype"), [("s16le", "PCM_16"), ("s24le", "PCM_24"), ("s32le", "PCM_32"), ("f32le", "FLOAT")]
)
def test_pcm_is_read_raw_or_behind_any_header(scene, encoding, subtype):
    def coded(container):
        file = io.BytesIO()
        soundfile.write(file, scene[:3, :500].T, 44100, subtype, format=container)
        return file.getvalue()

    def read(data, *options):
        found = open_pcm((data[n : n + 7] for n in range(0, len(data), 7)), *options)
        assert (found.channels, found.rate) == (3, 44100)
        np.testing.assert_allclose(np.concatenate(list(found.blocks), 1), scene[:3, :500], atol=4e-5)

    read(coded("RAW") + b"\1", 3, 44100, encoding)
    read(coded("WAVEX") + b"LIST\x20\0\0\0" + 32 * b"x", 3, None, None)
    head, _, rest = coded("WAV").partition(b"data")
    for size in (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\0\0\0\x80"):
        read(head + b"data" + size + rest[4:], None, None, None)
    with pytest.raises(ConfigError, match="header says 3 channels"):
        read(coded("WAV"), 2, 44100, None)
    with pytest.raises(InputError, match="cut off"):
        read(head, None, None, None)


@pytest.fixture
def cut_input(scene):
    """Two channels of PCM that end inside a frame."""
    return pcm(scene[:2, :70000]) + b"\1"


def test_the_command_gives_the_words_and_names_a_cut_frame(cli, monkeypatch, pipeline, scene, cut_input):
    Path("in.raw").write_bytes(cut_input)
    with open("in.raw") as file:
        monkeypatch.setattr("sys.stdin", file)
        status, out, err = cli("stream", "--channels", 2, "--rate", 16000, f"threads={torch.get_num_threads()}")
    lines = [json.loads(line) for line in out.splitlines()]
    _, events = play(pipeline.stream(2), scene[:2, :70000])
    assert status == 0
    assert "inside a frame" in err[0]
    assert not lines[0]["final"]
    assert lines[-1]["final"]
    assert " ".join(line["text"] for line in lines if line["final"]) == final_text(events)


def test_the_command_gives_the_audio(pipeline, scene, cut_input):
    done = subprocess.run([*STREAM, "--audio"], input=cut_input, capture_output=True, check=True)
    expected, _ = play(pipeline.stream(2, words=False), scene[:2, :70000])
    np.testing.assert_allclose(np.frombuffer(done.stdout, "<i2") / 2**15, expected, atol=0.01)


@pytest.fixture
def live_process(scene):
    """The command, in the middle of an utterance whose first partial words it has printed."""
    if os.name != "posix":
        pytest.skip("needs POSIX signals")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*STREAM, "backend=wrbn"], bufsize=0, **pipes) as process:
        process.stdin.write(pcm(scene[:2, 24000:70000]))
        assert not json.loads(process.stdout.readline())["final"]
        yield process


def test_ctrl_c_flushes_the_last_words(live_process):
    live_process.send_signal(signal.SIGINT)
    last = json.loads(live_process.stdout.read().splitlines()[-1])
    assert last["final"]
    assert last["end"] > 2.3
    assert live_process.wait() == 0
    assert live_process.stderr.read() == b""


def test_a_closed_pipe_ends_the_stream_quietly(live_process):
    live_process.stdout.close()
    live_process.stdin.close()
    assert live_process.wait() == 141
    assert live_process.stderr.read() == b""
