"""Diarisers and separators from outside the package."""

from pathlib import Path

import numpy as np
import pytest
import torch

import beamscribe
from beamscribe.errors import ConfigError
from beamscribe.records import SpeakerTurn

OUTSIDE = Path(__file__).parent / "outside"
DIARISER = "diariser._target_=my_stages.LoudestMicrophone"
SEPARATOR = "separator._target_=my_stages.OwnMicrophone"


class Returns:
    """A stage that gives whatever a test has put in `value`."""

    value = None

    def __call__(self, *inputs):
        return self.value


@pytest.fixture
def lapels(rng):
    """Two microphones, loud from 0 to 25 s and from 25 to 28 s."""
    audio = rng.normal(scale=1e-3, size=(2, 30 * 16000)).astype(np.float32)
    audio[0, : 25 * 16000] *= 100
    audio[1, 25 * 16000 : 28 * 16000] *= 100
    return audio


def test_a_diarisers_turns_are_timed_in_the_recording(lapels):
    turns = beamscribe.load(DIARISER, "start=24", "frontend=reference", config_dir=OUTSIDE).diarize(lapels, 16000)
    assert [(turn.start, turn.speaker) for turn in turns] == [(24, "lapel1"), *((n, "lapel2") for n in (25, 26, 27))]


def test_a_separators_tracks_come_out_sample_for_sample(lapels):
    tracks = beamscribe.load(DIARISER, SEPARATOR, config_dir=OUTSIDE).separate(lapels, 16000).tracks
    first = slice(1000, 9 * 16000)
    second = slice(25 * 16000 + 1000, 28 * 16000 - 1000)
    np.testing.assert_array_equal(tracks["lapel1"][first], lapels[0, first])
    np.testing.assert_array_equal(tracks["lapel2"][second], lapels[1, second])
    assert not tracks["lapel2"][: 24 * 16000].any()


def test_a_separators_output_takes_the_rate_that_is_asked_for(lapels):
    pipeline = beamscribe.load(DIARISER, SEPARATOR, "start=23", "output.rate=input", config_dir=OUTSIDE)
    enhanced = pipeline.enhance(lapels.repeat(2, 1), 32000)
    assert (enhanced.rate, len(enhanced.audio)) == (32000, 7 * 32000)
    assert enhanced.audio[: 5 * 32000].std() == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize(
    ("group", "value", "message"),
    [
        ("diariser", None, "must return SpeakerTurns"),
        ("diariser", [(0, 1, "a")], "must return SpeakerTurns"),
        ("diariser", [SpeakerTurn(start=2, end=1, speaker="a")], "a later end"),
        ("separator", {}, "has none for lapel1"),
        ("separator", {"lapel1": torch.zeros(2, 5)}, r"not \(2, 5\)"),
        ("separator", {"lapel1": torch.full([32000], torch.nan)}, "not finite"),
    ],
)
def test_a_stage_that_breaks_its_protocol_is_named(lapels, monkeypatch, group, value, message):
    monkeypatch.syspath_prepend(OUTSIDE)
    monkeypatch.setattr("my_stages.Returns", Returns, raising=False)
    monkeypatch.setattr(Returns, "value", value)
    stages = {"diariser": DIARISER, "separator": SEPARATOR, group: f"{group}._target_=my_stages.Returns"}
    with pytest.raises(ConfigError, match=f"{group}: .*{message}"):
        beamscribe.load(*stages.values(), "start=24", "end=26").separate(lapels, 16000)


def test_settings_that_only_our_diariser_has_are_refused(lapels):
    with pytest.raises(ConfigError, match="speakers=3: cannot apply"):
        beamscribe.load(DIARISER, "speakers=3", config_dir=OUTSIDE)
    with pytest.raises(ConfigError, match="applies to `evaluate`"):
        beamscribe.load("diariser=oracle").diarize(lapels, 16000)


@pytest.mark.parametrize("frontend", ["gev", "mvdr", "delay_sum", "reference"])
def test_our_own_front_ends_take_several_blocks_at_once(frontend):
    assert beamscribe.load("device=cpu", f"frontend={frontend}").frontend.reentrant


def test_a_users_stage_takes_one_block_at_a_time():
    assert not beamscribe.load("device=cpu", "masks._target_=torch.nn.Identity").frontend.reentrant
