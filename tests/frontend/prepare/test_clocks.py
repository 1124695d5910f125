"""Placing separate recorders on one timeline."""

import numpy as np
import pytest
import soxr
from scipy import signal

from beamscribe.frontend.prepare.clocks.sound import RATE, Sound
from beamscribe.frontend.prepare.clocks.timeline import place_recorders
from beamscribe.records import Take

SAMPLE = 1 / 16000


def babble(seconds, rng):
    """Noise in bursts as long as syllables."""
    syllables = rng.uniform(size=seconds * 8).repeat(RATE // 8) ** 4
    return syllables * rng.normal(size=seconds * RATE)


def heard(sound, rng, delay=0, direct=1):
    response = rng.normal(scale=0.03, size=2000) * np.exp(-np.arange(2000) / 400)
    response[delay] = direct
    return signal.oaconvolve(sound, response)[: len(sound)] + rng.normal(scale=0.02, size=len(sound))


def recorder(audio, start=0, end=None, ppm=0):
    part = audio[round(start * RATE) : end and round(end * RATE)]
    return Sound((soxr.resample(part, RATE, RATE * (1 + ppm / 1e6)) if ppm else part).astype(np.float32))


@pytest.mark.parametrize("seed", range(4))
def test_any_offset_and_drift_are_found_to_a_sample(seed):
    rng = np.random.default_rng(seed)
    sound = babble(70, rng)
    start = rng.integers(20 * RATE) / RATE
    ppm = rng.uniform(-200, 200)
    late = recorder(rng.choice([-1, 1]) * heard(sound, rng), start, ppm=ppm)
    (take,), (first,) = place_recorders([late, recorder(heard(sound, rng), end=50)])
    assert first == Take(start=0, span=(0, 50))
    assert (take.start, take.end) == pytest.approx((start, 70), abs=2 * SAMPLE)
    assert take.drift == pytest.approx(ppm / 1e6, abs=SAMPLE / 70)


def test_a_change_of_talker_is_not_taken_for_drift(rng):
    turns = np.repeat([1, 0, 1, 1, 0, 1, 0, 0], 5 * RATE)
    first, second = babble(40, rng) * turns, babble(40, rng) * (1 - turns)
    one = heard(first, rng, 0) + heard(second, rng, 30)
    other = heard(first, rng, 30) + heard(second, rng, 0)
    _, (take,) = place_recorders([recorder(one), recorder(other, 3, ppm=40)])
    assert take.drift == pytest.approx(40e-6, abs=1e-6)


def test_recorders_that_hear_only_reflections_are_aligned(rng):
    sound = babble(40, rng)
    _, (take,) = place_recorders(
        [recorder(heard(sound, rng, direct=0), start, ppm=ppm) for start, ppm in ((0, 0), (7, -90))]
    )
    assert take.start == pytest.approx(7, abs=0.04)
    assert take.drift == pytest.approx(-90e-6, abs=1e-6)


def test_recorders_that_never_ran_together_are_joined_by_a_third(rng):
    sound = babble(70, rng)
    spans = [(40, 70), (0, 35), (20, 53)]
    placed = place_recorders([recorder(heard(sound, rng), *span) for span in spans])
    assert [takes[0].start for takes in placed] == pytest.approx([40, 0, 20], abs=SAMPLE)


@pytest.mark.parametrize("other_ends", [70, 50])
def test_a_recorder_that_was_paused_has_two_takes(rng, other_ends):
    sound = babble(70, rng)
    paused = np.delete(heard(sound, rng), slice(25 * RATE, 31 * RATE))
    takes, _ = place_recorders([recorder(paused), recorder(heard(sound, rng), end=other_ends)])
    assert [edge for take in takes for edge in (take.start, take.end)] == pytest.approx([0, 25, 31, 70], abs=0.15)
    assert takes[1].start - takes[1].span[0] == pytest.approx(6, abs=SAMPLE)


def test_the_channels_of_one_recorder_stay_as_they_are(rng):
    sound = babble(12, rng)
    channels = [heard(sound, rng, 0), heard(sound, rng, 40), 0 * sound, rng.normal(size=len(sound))]
    assert place_recorders([*map(recorder, channels)]) == [(Take(start=0, span=(0, 12)),)] * 4


def test_two_sides_of_a_call_stay_as_they_are(rng):
    turns = np.repeat([1, 0, 1, 0], 4 * RATE)
    sides = [recorder(heard(babble(16, rng) * own, rng)) for own in (turns, 1 - turns)]
    assert place_recorders(sides) == [(Take(start=0, span=(0, 16)),)] * 2


@pytest.mark.parametrize("seconds", [40, 30])
def test_another_meeting_has_no_place_even_if_one_clip_is_in_both(rng, seconds):
    first, second = babble(40, rng), babble(seconds, rng)
    second[RATE : 4 * RATE] = first[5 * RATE : 8 * RATE]
    assert place_recorders([recorder(heard(first, rng)), recorder(heard(second, rng))])[1] == ()
