"""Calls and separate recorders, through the commands and the Python API."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
from scipy import signal

import beamscribe
from beamscribe.data.audio.sources import open_recording
from beamscribe.errors import InputError
from beamscribe.frontend.speakers.recorders import diarise_recorders
from beamscribe.frontend.windows import Window
from beamscribe.pipelines.reading import one_recording
from beamscribe.pipelines.remote import split_given
from beamscribe.pipelines.request import Request
from beamscribe.pipelines.survey import survey
from beamscribe.records import SpeakerTurn

RATE = 16000
FAR = slice(0, 4 * RATE)
NEAR = slice(5 * RATE, 9 * RATE)


def at_microphones(sound, delays, rng):
    responses = rng.normal(scale=0.01, size=(len(delays), 3000)) * np.exp(-np.arange(3000) / 500)
    responses[range(len(delays)), delays] = 1
    return signal.fftconvolve(sound[None], responses)[:, : len(sound)]


@pytest.fixture(scope="module")
def call(voice, second_voice):
    """Two microphones and the playback, and the talker alone. The remote side speaks first, and then the room."""
    rng = np.random.default_rng(0)
    far, near = np.zeros((2, 10 * RATE))
    far[FAR] = 0.1 / voice.std() * voice[FAR]
    near[NEAR] = 0.01 / second_voice.std() * second_voice[FAR]
    microphones = 0.4 * at_microphones(np.roll(far, 900), (0, 3), rng) + at_microphones(near, (0, 1), rng)
    return np.vstack([microphones + rng.normal(scale=2e-4, size=microphones.shape), far]), near


def decibels(audio, against):
    return 10 * np.log10(np.mean(audio**2) / np.mean(against**2))


def test_the_remote_side_is_transcribed_once_and_named(cli, save, call, said, second_said):
    status, out, notices = cli("transcribe", save("call.wav", call[0]), "format=json")
    words = {segment["speaker"]: segment["text"].upper().split() for segment in json.loads(out)["segments"]}
    assert status == 0
    assert list(words) == ["remote", "S1"]
    assert len(set(words["remote"]) & set(said.upper().split())) >= 6
    assert len(set(words["S1"]) & set(second_said.split())) >= 6
    assert sum("took channel 3 for what a loudspeaker played" in line for line in notices) == 1


@pytest.mark.parametrize("rate", [16000, 32000])
def test_dropping_the_remote_side_removes_its_echo_and_keeps_the_talker(call, rate):
    audio, near = (soxr.resample(part.T, RATE, rate).T for part in call)
    scale = rate // RATE
    far, own = (slice(scale * part.start, scale * part.stop) for part in (FAR, NEAR))
    audio[:2] += np.roll(audio[2], 900 * scale) * np.cos(np.pi * np.arange(len(near))) * 0.1 * (scale - 1)  # treble
    result = beamscribe.load("remote=drop", "output.rate=input").enhance(audio, rate)
    assert result.playback == (3,)
    assert len(result.audio) == len(near)
    assert decibels(result.audio[far], audio[0, far]) < -30
    assert abs(decibels(result.audio[own], near[own])) < 1.5


@pytest.mark.parametrize(("playback", "late"), [("auto", 0), ("[2]", 5000)])
def test_echo_alone_gives_no_words_even_if_named_playback_comes_after_it(call, playback, late):
    audio = np.stack([call[0][0], np.roll(call[0][2], late)])[:, : 5 * RATE]
    assert beamscribe.load("remote=drop", f"playback={playback}").transcribe(audio, RATE).text == ""


@pytest.mark.parametrize("samples", [1, 300, RATE])
@pytest.mark.parametrize("gains", [(0, 1), (1, 0), (1, 1)])
def test_playback_beside_next_to_nothing_gives_audio_as_long(pipeline, rng, samples, gains):
    microphone, playback = rng.normal(scale=0.1, size=(2, samples)) * np.c_[list(gains)]
    output = pipeline.enhance(microphone, RATE, playback=playback).audio
    assert len(output) == samples
    assert np.isfinite(output).all()


def test_a_call_can_be_inspected_and_made_a_page(cli, save, call):
    path = save("call.wav", call[0][:, 2 * RATE : 7 * RATE])
    assert cli("inspect", path, "-o", "call.html")[0] == 0
    assert cli("transcribe", path, "-o", "out", "format=html")[0] == 0
    assert all("remote" in Path(page).read_text() for page in ("call.html", "out/call.html"))


def test_the_remote_side_is_mixed_in_clean_and_as_loud_as_the_room(pipeline, call, si_sdr):
    output = pipeline.enhance(call[0], RATE).audio
    assert si_sdr(output[FAR], call[0][2, FAR]) > 25
    assert abs(decibels(output[FAR], output[NEAR])) < 3


def test_a_playback_file_need_not_start_with_the_recording(cli, save, call, si_sdr):
    audio = np.pad(call[0], ((0, 0), (3 * RATE, 0)), "wrap")
    audio[:, : 3 * RATE] = call[0][:, -RATE // 2 :].repeat(6, 1)
    played = save("in/prompt.wav", soxr.resample(call[0][2, FAR], RATE, 44100), 44100)
    save("in/talk.wav", audio[0])
    assert cli("separate", "in", "--playback", played, "-o", "out")[0] == 0
    assert sorted(path.as_posix() for path in Path("out").glob("*/*.wav")) == ["out/talk/S1.wav", "out/talk/remote.wav"]
    remote = soundfile.read("out/talk/remote.wav")[0]
    lag = signal.correlate(remote, audio[2]).argmax() - len(remote) + 1
    assert len(remote) == audio.shape[1]
    assert abs(lag) < 0.06 * RATE
    assert si_sdr(np.roll(remote, -lag), audio[2]) > 20


def test_playback_may_be_given_as_samples_and_a_span_keeps_its_times(call):
    turns = beamscribe.load("start=1", "speakers=1").diarize(call[0][:2], RATE, playback=call[0][2])
    assert [turn.speaker for turn in (turns[0], turns[-1])] == ["remote", "S1"]
    assert (turns[0].start, turns[-1].end) == pytest.approx((1, 9), abs=0.4)
    assert all(turn.start > 4.8 for turn in turns if turn.speaker == "S1")


def test_given_turns_may_name_the_remote_speaker():
    anna, ben, cy = (
        SpeakerTurn(start=a, end=b, speaker=name) for name, a, b in (("A", 0, 9), ("B", 4, 5), ("C", 9, 20))
    )
    found = (SpeakerTurn(start=0.2, end=9.3, speaker="remote"),)
    assert split_given([anna, ben, cy], found) == ((ben, cy), (anna,))
    assert split_given([ben, cy], found) == ((ben, cy), found)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["playback=[4]"], 1, "has channels [1, 2, 3], but playback=[4]"),
        (["playback=[1,2,3]"], 1, "leaves no microphone"),
        (["playback=[0]"], 2, "playback"),
        (["remote=maybe"], 2, "remote"),
        (["--playback", "missing.wav"], 1, "missing.wav: no such file"),
        (["--playback", "call.wav"], 1, "cannot be both"),
        (["--playback", "call.wav", "playback=[3]"], 2, "cannot apply with --playback"),
    ],
)
def test_a_mistake_about_playback_gets_one_line(cli, save, call, words, status, message):
    found, _, lines = cli("diarize", save("call.wav", call[0][:, :RATE]), *words)
    assert found == status
    assert message in lines[0]


@pytest.fixture
def phones(tmp_path, save, voice, second_voice, rng):
    """A folder of three recorders, and what their four microphones heard. The one that sorts first starts last."""
    talk = np.concatenate([voice, second_voice, voice[::-1]])
    heard = 0.03 / talk.std() * at_microphones(talk, (0, 0, 0, 0), rng) + rng.normal(scale=1e-3, size=(4, len(talk)))
    save("desk/a.flac", soxr.resample(heard[0, 3 * RATE :], RATE, 44100 * 1.00015), 44100)
    save("desk/b.wav", heard[1, : -2 * RATE])
    save("desk/c.wav", soxr.resample(heard[2:, RATE:-RATE].T, RATE, 48000 * 0.9999).T, 48000)
    return tmp_path / "desk", heard


def test_joined_recorders_are_read_on_the_clock_of_the_earliest(pipeline, phones, si_sdr):
    folder, heard = phones
    recording = survey(one_recording([folder], join=True), pipeline.offline.reader, Request()).recording
    audio = open_recording(recording).read()
    shared = slice(3 * RATE + 100, -2 * RATE - 100)
    assert audio.shape == pytest.approx(heard.shape, abs=2)
    assert not audio[0, : 3 * RATE - 2].any()
    for read, true in zip(audio[:, : heard.shape[1] - 2], heard[:, :-2], strict=True):
        assert si_sdr(read[shared], true[shared]) > 12


def test_join_says_each_offset_and_drift_and_an_absence_is_no_fault(cli, phones):
    folder, heard = phones
    status, _, notices = cli("enhance", "--join", folder, "-o", "out", "start=0.5")
    assert status == 0
    found = [(line.split()[1], float(line.split()[7]), float(line.split()[-2])) for line in notices if " ppm" in line]
    assert [name for name, _, _ in found] == ["a.flac", "b.wav", "c.wav"]
    assert [offset for _, offset, _ in found] == pytest.approx([3, 0, 1], abs=0.002)
    assert [drift for _, _, drift in found] == pytest.approx([150, 0, -100], abs=4)
    assert json.loads(Path("out/report.jsonl").read_text())["dropped"] == []
    assert soundfile.info("out/desk.wav").frames == pytest.approx(heard.shape[1] - RATE // 2, abs=2)


@pytest.mark.parametrize("seconds", [4, 2])
def test_files_that_share_no_sound_are_refused(pipeline, save, voice, second_voice, seconds):
    paths = [save("a.wav", voice[: 4 * RATE]), save("b.wav", second_voice[: seconds * RATE])]
    with pytest.raises(InputError, match=r"b\.wav: shares no sound with a\.wav"):
        pipeline.enhance(paths)


def test_a_notice_of_a_file_is_said_once_however_often_it_is_read(cli, save, scene):
    paths = [save("a.wav", scene[0, :32000]), save("b.wav", scene[2, :31000])]
    _, _, notices = cli("enhance", "--join", *paths, "-o", "out")
    assert sum("padded the shorter files" in line for line in notices) == 1
    assert not any(" ppm" in line for line in notices)


def test_people_keep_their_names_when_a_second_recorder_starts(pipeline, voice, second_voice, rng):
    turns = [0.03 / speech.std() * np.resize(speech, 8 * RATE) for speech in (voice, second_voice)]
    heard = np.hstack(
        [at_microphones(turn, delays, rng) for turn, delays in zip(turns, [(0, 40), (40, 0)], strict=True)]
    )
    heard = np.tile(heard, 3) + rng.normal(scale=1e-3, size=(2, 48 * RATE))
    observer = replace(pipeline.offline.find_speakers.load_observer(), is_scattered=True)
    heard[1, : 16 * RATE] = 0
    observations = list(observer([Window(microphones=torch.tensor(heard, dtype=torch.float32))]))
    found = diarise_recorders(observations, observer.pooling_network, 1, 30).turns
    speakers = [{turn.speaker for turn in found if turn.start < at + 2 and turn.end > at} for at in range(3, 48, 8)]
    assert speakers == [{"S1"}, {"S2"}] * 3
