import shutil
from pathlib import Path

import pytest
import torch

import beamscribe
from beamscribe import InputError
from beamscribe.backend.wrbn.adaptation.gaussians import GaussianLayer
from beamscribe.data.storage import checkpoint
from beamscribe.pipelines.training.adapters.speaker_adaptive import Block, fit_layer


@pytest.fixture
def train_add_on(train, corpus, monkeypatch):
    """Train an add-on briefly, and return the lines of stderr."""
    monkeypatch.setattr("beamscribe.pipelines.training.targets.MIXTURES", (1,))
    monkeypatch.setattr("beamscribe.pipelines.training.adapters.injection._DEV_BATCHES", 1)

    def run(kind, settings):
        return train(kind, *corpus, "train.rooms=1", "train.batch_seconds=4", *settings.split(), "-o", "run")

    return run


def usage(lines):
    return lines[-1].removeprefix("Done. Use it with ").split()


def acoustic_score(scene, *settings):
    (segment,) = beamscribe.load("lm=ngram", *settings).transcribe(scene[:1], 16000).segments
    return segment.scores["acoustic"]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("dcode", "model.units=8 train.survey=2 train.extractor_steps=2"),
        ("dcode", "model.units=8 train.survey=2 train.extractor_steps=2 train.clusters=2 model.bidirectional=false"),
        ("ivector", "model.components=4 train.survey=2"),
        ("speaker_code", ""),
    ],
)
def test_a_trained_code_changes_the_acoustic_score(train_add_on, scene, kind, settings):
    lines = train_add_on(kind, f"{settings} train.steps=2 train.warmup=1 train.rate=0.01")
    adapted = acoustic_score(scene, *usage(lines), "adapt.least_seconds=5")
    assert abs(adapted - acoustic_score(scene)) > 0.01


def test_trained_gaussians_give_cmllr_its_mixtures(train_add_on, scene):
    train_add_on("gaussians", "model.size=4 model.spectral_components=1 train.blocks=2")
    adapted = acoustic_score(scene, "adapt=cmllr", "adapt.model=run", "adapt.least_seconds=5", "adapt.prior_seconds=1")
    assert abs(adapted - acoustic_score(scene)) > 0.01


def test_the_monitor_learns_and_belongs_to_its_acoustic_model(train_add_on):
    lines = train_add_on("monitor", "model.hidden=16 train.survey=1 train.steps=40 train.dev_steps=20")
    first, second = (float(line.rpartition(" ")[2]) for line in lines if "dev squared error" in line)
    assert second < first

    shutil.copy(checkpoint.ASSETS / "acoustic-wrbn.safetensors", "copy")
    beamscribe.load(*usage(lines), "lm=ngram", "backend.model=copy")
    arrays, sizes = checkpoint.load(Path("copy"), "acoustic")
    checkpoint.save(Path("copy"), "acoustic", arrays | {"output.bias": 0 * arrays["output.bias"]}, sizes)
    with pytest.raises(InputError, match=r"another acoustic model.*train monitor"):
        beamscribe.load(*usage(lines), "lm=ngram", "backend.model=copy")


def test_the_prior_is_wide_in_the_direction_in_which_speakers_differ(rng):
    means = 6 * torch.randn(6, 2)
    units = torch.arange(6).repeat(100)

    def offset_variance(spread):
        blocks = [
            Block(hidden=means[units] + torch.randn(600, 2) + spread * torch.randn(2), units=units) for _ in range(12)
        ]
        layer = GaussianLayer(layer=0, inputs=2, units=6, size=2, components=1, tied=True)
        fit_layer(layer, blocks)
        return layer.prior_log_variances[:, -1].exp().sum()

    assert offset_variance(1) > 10 * offset_variance(0)


def test_an_acoustic_model_that_learns_with_dcodes_comes_with_its_own_add_on(train_add_on, scene):
    train_add_on("acoustic", "train.steps=2 train.warmup=1 train.init=wrbn train.dcode=wrbn train.rate=0.0001")
    shipped, _ = checkpoint.load(checkpoint.ASSETS / "dcode-wrbn.safetensors", "dcode")
    trained, _ = checkpoint.load(Path("run"), "dcode")
    assert {name for name in shipped if (shipped[name] != trained[name]).any()} == {"injection.output"}
    plain = acoustic_score(scene, "backend.model=run")
    assert acoustic_score(scene, "backend.model=run", "adapt=dcode", "adapt.model=run") != plain


def test_blank_frames_count_towards_the_prior(rng):
    """Each block's offset shows in a thousand blanks, and too few tokens to tell."""
    means = 6 * torch.randn(3, 2)
    units = torch.tensor([0] * 1000 + [1, 2])
    blocks = [Block(hidden=means[units] + torch.randn(1002, 2) + offset, units=units) for offset in torch.randn(20, 2)]
    layer = GaussianLayer(layer=0, inputs=2, units=3, size=2, components=1, blank_components=1, tied=True)
    fit_layer(layer, blocks)
    blank_variance = layer.extended_means()[0].square() @ layer.prior_log_variances[0].exp()
    assert 0.25 < blank_variance < 1  # of z's variance within a class, half is the offset's
