"""Following speakers in a stream, on four microphones that hear each place with its own delays."""

import itertools
from collections import deque

import numpy as np
import pytest
import torch

from beamscribe.frontend.live import people, seats, turns
from beamscribe.frontend.live.seats import SeatUpdate
from beamscribe.frontend.live.turns import STEP, Tracking, TurnTracker
from beamscribe.frontend.stft import stft

PLACES = [(0, 5, -3, 7), (0, -6, 4, -2), (0, 1, 8, -7)]  # delays in samples


def record(seconds, *spoken):
    """Return the microphones. Each of `spoken` is a voice, the time at which it starts, and its place."""
    audio = np.random.default_rng(0).normal(scale=0.003, size=(4, round(seconds * 16000)))
    for voice, start, place in spoken:
        for channel, delay in enumerate(PLACES[place]):
            audio[channel, round(start * 16000) + delay :][: len(voice)] += 0.04 / voice.std() * voice
    return audio


@pytest.fixture
def new_tracker(pipeline):
    observer = pipeline.offline.find_speakers.load_observer()

    def build(channels, most=30, pause=0.5):
        tracking = Tracking(
            select=observer.select, detector=observer.detector, observer=observer, most=most, pause=pause
        )
        return TurnTracker(tracking, channels, 0, itertools.count(), torch.device("cpu"))

    return build


def follow(tracker, audio, finish=True):
    """Return each turn, with the time at which it was given as ended."""
    blocks = torch.from_numpy(audio).float().split(STEP, 1)
    ended = []
    for count, block in enumerate(blocks, 1):
        found = tracker.step(block, torch.zeros(block.shape[1]), last=finish and count == len(blocks))
        ended += [(live.turn, count * STEP / 16000) for live in found if live.scene is not None]
    return ended


def speakers_at(ended, *times):
    return [sorted(turn.speaker for turn, _ in ended if turn.start < time < turn.end) for time in times]


def test_a_turn_ends_when_its_talker_stops_though_another_goes_on(new_tracker, voice, second_voice):
    audio = record(14, (voice[:64000], 0.5, 0), (second_voice, 5, 1), (voice[8000:40000], 7.5, 0))
    ended = follow(new_tracker(4), audio)
    assert speakers_at(ended, 0.1, 2, 6, 8.5, 10.5, 13) == [[], ["S1"], ["S2"], ["S1", "S2"], ["S2"], []]
    (given,) = (time for turn, time in ended if turn.speaker == "S1" and turn.start > 7)
    assert 9.5 < given < 10.5


def test_someone_who_changes_seat_keeps_their_name(new_tracker, voice, second_voice):
    audio = record(22, (voice, 0.5, 0), (second_voice, 7.5, 1), (voice, 14.5, 2))
    assert speakers_at(follow(new_tracker(4), audio), 3, 10, 17) == [["S1"], ["S2"], ["S1"]]


@pytest.mark.parametrize(("most", "expected"), [(30, "S2"), (1, "S1")])
def test_on_one_microphone_the_voice_tells_people_apart(new_tracker, voice, second_voice, most, expected):
    audio = record(14, (voice, 0.5, 0), (second_voice, 7.5, 0))[:1]
    assert speakers_at(follow(new_tracker(1, most), audio), 3, 10) == [["S1"], [expected]]


def test_speech_is_given_once_after_one_of_two_microphones_has_failed(new_tracker, voice, second_voice):
    audio = record(17, (voice[:48000], 0.5, 0), (second_voice[:48000], 4, 1), (voice, 9.5, 0))[:2]
    audio[1, 7 * 16000 :] = 0
    assert [len(found) for found in speakers_at(follow(new_tracker(2), audio), 2, 5, 12, 14)] == [1] * 4


def test_digital_silence_only_delays_the_turns(new_tracker, voice):
    audio = record(12 * STEP / 16000, (voice[:32000], 0.5, 0))
    ((first, _),) = follow(new_tracker(4), audio)
    ((later, _),) = follow(new_tracker(4), np.pad(audio, ((0, 0), (250 * STEP, 0))))
    assert (later.start - 64, later.end - 64) == pytest.approx((first.start, first.end))


def test_a_turns_speech_mask_is_in_step_with_its_microphones(new_tracker, voice, monkeypatch):
    monkeypatch.setattr(turns, "_LOOKED_AT", 200)
    audio = np.pad(record(3, (voice[8000:24000], 1, 0))[:1], ((0, 0), (20 * STEP, 0)))
    tracker = new_tracker(1)
    steps = (tracker.step(block, torch.zeros(block.shape[1])) for block in torch.tensor(audio).float().split(STEP, 1))
    scene = next(live.scene for found in steps for live in found if live.scene is not None)
    level = stft(scene.microphones[0])[8:192, :-1].abs()
    assert scene.speech_mask[8:192][level > 10 * level[level > 0].median()].mean() > 0.7
    assert not scene.speech_mask[:, :100].any()


def test_speech_without_a_long_enough_pause_is_cut_and_none_is_lost(new_tracker, voice):
    audio = record(26, (np.tile(voice[8000:72000], 6), 1, 0))[:1]
    ended = [turn for turn, _ in follow(new_tracker(1, pause=60), audio)]
    assert len(ended) > 1
    assert all(8 <= turn.end - turn.start <= 22.5 for turn in ended[:-1])
    assert all(following.start - turn.end < 0.4 for turn, following in itertools.pairwise(ended))
    assert ended[0].start < 1
    assert ended[-1].end > 25


def test_an_open_turn_keeps_its_start_when_its_seat_joins_one_whose_turn_has_ended(new_tracker):
    activity = torch.zeros(2, 240)
    activity[0, 16:200] = 0.6
    activity[1, 60:90] = 0.6
    updates = (
        SeatUpdate(numbers=[0, 1], activity=activity[:, :now], similarity=torch.eye(2) + (now > 150), heirs={})
        for now in range(8, 241, 8)
    )
    tracker = new_tracker(2)
    tracker._seat_tracker.step = lambda heard: next(updates)
    short, long = (turn for turn, _ in follow(tracker, record(30 * STEP / 16000)[:2]))
    assert (short.start, short.end, long.start, long.end) == pytest.approx((1.9, 2.9, 0.5, 6.4), abs=0.35)


def size_of(value, seen):
    """Count the bytes of tensors and the items of collections that a tracker holds."""
    if id(value) in seen or isinstance(value, torch.nn.Module):
        return 0
    seen[id(value)] = value
    if isinstance(value, torch.Tensor):
        return value.untyped_storage().nbytes()
    if isinstance(value, list | tuple | deque | set | dict):
        return sum(8 + size_of(item, seen) for item in (value.values() if isinstance(value, dict) else value))
    return size_of(vars(value), seen) if type(value).__module__.startswith("beamscribe") else 0


def test_what_is_held_stops_growing_and_the_names_last(new_tracker, voice, second_voice, monkeypatch):
    for module, name, limit in [
        (turns, "_LOOKED_AT", 256),
        (turns, "_REMEMBERED", 256),
        (seats, "_MOST_CHUNKS", 12),
        (people, "_MOST_SAMPLES", 4),
    ]:
        monkeypatch.setattr(module, name, limit)
    audio = record(32 * STEP / 16000, (voice[:48000], 0.3, 0), (second_voice[:48000], 4.2, 1))[:2]
    tracker = new_tracker(2)
    sizes = []
    for _ in range(5):
        assert [turn.speaker for turn, _ in follow(tracker, audio, finish=False)] == ["S1", "S2"]
        sizes.append(size_of(tracker, {}))
    assert sizes[4] - sizes[2] < 1000
