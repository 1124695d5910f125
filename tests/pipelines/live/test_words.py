"""Who said what in a stream, and what becomes of it when the recogniser is slow."""

import threading
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import beamscribe
from beamscribe.backend.metrics.wer import count_errors
from beamscribe.backend.recogniser import Recogniser
from beamscribe.errors import InputError
from beamscribe.frontend.live.turns import LiveTurn, Scene
from beamscribe.pipelines.live import finals
from beamscribe.pipelines.live.clock import Clock
from beamscribe.pipelines.live.finals import FinalWords, Finishing
from beamscribe.pipelines.recognition import without_repeats
from beamscribe.records import REMOTE, Hypothesis, Segment, SpeakerTurn, Word

PATIENCE = 120  # seconds after which a test that hangs fails
DONE = (Word("done", 0.1, 0.2, 1.0),)


class Stalled(Recogniser):
    """Answers only once it may."""

    def __init__(self):
        self.may_answer = threading.Event()

    def recognise(self, waveforms, best=1):
        assert self.may_answer.wait(PATIENCE)
        return [[Hypothesis(DONE)] for _ in waveforms]


def placed(voice, start, seconds, delays):
    track = np.zeros(seconds * 16000)
    track[round(start * 16000) :][: len(voice)] = 0.04 / voice.std() * voice
    return np.stack([np.roll(track, delay) for delay in delays])


def words_by_speaker(events, kind="final"):
    last = {event.segment: event for event in events if event.kind == kind}
    speakers = {event.segment: event.speaker for event in events if event.kind == "final"}
    words = {}
    for segment, event in sorted(last.items()):
        if event.words:
            words[speakers[segment]] = f"{words.get(speakers[segment], '')} {event.text}".strip()
    return words


def test_two_who_overlap_each_get_their_own_words(pipeline, voice, second_voice, said, second_said, rng):
    audio = placed(voice, 0.5, 11, (0, 5, -3, 7)) + placed(second_voice, 4, 11, (0, -6, 4, -2))
    stream = pipeline.stream(4)
    events = stream.push(audio + rng.normal(scale=0.003, size=audio.shape)).events + stream.finish().events
    words = words_by_speaker(events)
    assert list(words) == ["S1", "S2"]
    assert count_errors(said, words["S1"]).wer < 35
    assert count_errors(second_said, words["S2"]).wer < 35
    partial = words_by_speaker(events, "partial")
    assert partial["S1"].split()[0] == said.split()[0]
    assert "LIBERTY" in partial["S2"]
    for segment in {event.segment for event in events}:
        kinds = [event.kind for event in events if event.segment == segment and event.kind != "partial"]
        assert kinds == ["start", "end", "final"]


@pytest.fixture(scope="module")
def call(voice, second_voice):
    """Two microphones, and last the playback. The remote side speaks first, and then the room."""
    far = placed(voice[:56000], 0.2, 7, (900, 903, 0))
    near = placed(second_voice[:32000], 4.5, 7, (0, 2)) / 4
    noise = np.random.default_rng(0).normal(scale=2e-4, size=near.shape)
    return np.vstack([far[:2] + near + noise, far[2:]])


def test_the_remote_side_is_named_and_its_echo_gives_no_words(pipeline, call, said, second_said, caplog):
    caplog.set_level("INFO", "beamscribe")
    stream = pipeline.stream(3)
    words = words_by_speaker(stream.push(call).events + stream.finish().events)
    assert list(words) == [REMOTE, "S1"]
    assert words[REMOTE].split()[:2] == said.split()[:2]
    assert words["S1"].split()[:3] == second_said.split()[:3]
    assert sum("channel 3" in message for message in caplog.messages) == 1


@pytest.mark.parametrize(("settings", "low", "high"), [((), -100, -25), (("remote=keep",), -1, 1)])
def test_a_stream_of_audio_drops_the_remote_side_unless_it_is_asked_for(call, settings, low, high):
    stream = beamscribe.load("playback=[3]", "frontend=reference", *settings).stream(3, words=False)
    audio = np.concatenate([stream.push(call).audio, stream.finish().audio])
    far, near = slice(16000, 56000), slice(76000, 100000)
    assert low < 20 * np.log10(audio[far].std() / call[2, far].std()) < high
    assert audio[near].std() == pytest.approx(call[0, near].std(), rel=0.15)


def test_playback_must_be_among_the_channels_and_leave_a_microphone():
    pipeline = beamscribe.load("playback=[1,2]")
    with pytest.raises(InputError, match="has 1 channels, but playback"):
        pipeline.stream(1, words=False)
    with pytest.raises(InputError, match="leaves no microphone"):
        pipeline.stream(2, words=False)


def test_live_audio_goes_on_while_the_recogniser_is_busy(voice, rng, monkeypatch):
    monkeypatch.setattr(Clock, "is_ahead", False)
    pipeline = beamscribe.load("frontend=reference", "postfilter=none")
    recogniser = pipeline.recogniser = Stalled()
    audio = sum(placed(voice[8000:24000], start, 6, [0]) for start in (0.5, 3)) + rng.normal(scale=1e-3, size=96000)
    stream = pipeline.stream(1)
    updates = [stream.push(block) for block in np.split(audio, 12, 1)]
    assert sum(len(update.audio) for update in updates) > 92000
    while sum(event.kind == "end" for update in updates for event in update.events) < 2:
        updates.append(stream.push(np.zeros((1, 1600))))
    assert all(event.kind != "final" for update in updates for event in update.events)
    recogniser.may_answer.set()
    assert [event.text for event in stream.finish().events] == ["done", "done"]


def ended_turn(number):
    own = SpeakerTurn(start=0, end=25, speaker="0")
    scene = Scene(microphones=torch.ones(1, 25 * 16000), speech_mask=None, reference=0, own=own, guide=(own,))
    turn = SpeakerTurn(start=25 * number, end=25 * number + 25, speaker=REMOTE)
    return LiveTurn(number=number, turn=turn, has_ended=True, scene=scene)


def final_words(recogniser, is_live):
    return FinalWords(
        Finishing(separator=None, separates=True, recogniser=recogniser), SimpleNamespace(is_live=is_live)
    )


def test_past_a_minute_of_backlog_live_turns_keep_their_partial_words(caplog):
    recogniser = Stalled()
    worker = final_words(recogniser, is_live=True)
    outcomes = [worker.submit(ended_turn(number), (Word("SO", 0, 1, 1.0),)) for number in range(5)]
    recogniser.may_answer.set()
    texts = [(outcome.result() if isinstance(outcome, Future) else outcome).text for outcome in outcomes]
    assert texts == ["done"] * 3 + ["SO"] * 2
    (message,) = caplog.messages
    assert "cannot keep up: from 75 s" in message


def test_a_file_waits_for_the_backlog_and_loses_nothing(monkeypatch):
    recogniser = Stalled()
    wait = finals.wait
    monkeypatch.setattr(finals, "wait", lambda futures: (recogniser.may_answer.set(), wait(futures)))
    worker = final_words(recogniser, is_live=False)
    outcomes = [worker.submit(ended_turn(number), ()) for number in range(5)]
    assert outcomes[0].done()
    assert [outcome.result().text for outcome in outcomes] == ["done"] * 5


def test_words_that_a_speaker_has_been_given_are_not_given_again():
    def segment(speaker, start, text):
        words = tuple(Word(word, start + number, start + number + 1, 1.0) for number, word in enumerate(text.split()))
        return Segment(turn=SpeakerTurn(start=start, end=9, speaker=speaker), hypotheses=(Hypothesis(words),))

    earlier = [segment("S1", 0, "we shall begin")]
    assert without_repeats(segment("S1", 1, "shall begin at nine"), earlier).text == "at nine"
    assert without_repeats(segment("S2", 2, "begin yes"), earlier).text == "yes"
