import pytest


@pytest.fixture
def tiny_unet():
    """Settings for a mask network that trains in a moment."""
    return ["model.widths=[4,8,8]", "model.units=16", "train.batch=1", "train.rooms=1"]


@pytest.fixture
def tiny_wrbn():
    """Settings for an acoustic model that trains in a moment."""
    return ["model.widths=[4,4,8]", "model.lstm_units=16", "model.projection=16", "model.dense=16", "train.rooms=1"]


@pytest.fixture
def train(cli):
    """Run `train`, which must succeed, and return the lines of its stderr."""

    def run(*words):
        status, _, lines = cli("train", *words)
        assert status == 0, lines
        return lines

    return run
