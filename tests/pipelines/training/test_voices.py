import math
from pathlib import Path

import numpy as np
import pytest
import torch

from beamscribe.frontend.networks.voices import FFT_BINS, VoiceNetwork
from beamscribe.pipelines.models.store import model_path
from beamscribe.pipelines.models.weights import load_network
from beamscribe.pipelines.training.voice_crops import shift_formants
from beamscribe.pipelines.training.voices import VoiceTask, angular_margin_loss, equal_error_rate
from beamscribe.records import RATE

TINY = ["model.bands=24", "model.widths=[4,8,8,8]", "model.units=16", "model.features=16", "model.embedding=8"]


@pytest.fixture
def talkers(voice, second_voice):
    return [voice, second_voice]


@pytest.fixture
def command(tmp_path, save, talkers, quick):
    """The words that train a tiny network on two speakers."""
    names = []
    for speaker, audio in enumerate(talkers):
        for number in range(2):
            names.append(f"{speaker}-1-{number}")
            save(f"speakers/{names[-1]}.flac", audio)
    (tmp_path / "speakers/all.trans.txt").write_text("".join(f"{name} WORDS\n" for name in names))
    small = ["train.rooms=1", "train.batch_seconds=8", "train.speeds=1", "train.cache=cache"]
    return ["train", "voices", "speakers", *quick, *small, *TINY]


def error_rate(network, talkers):
    """Compare every second of two talkers with every other."""
    with torch.no_grad():
        first, second = (network(torch.tensor(audio).unfold(0, RATE, RATE)) for audio in talkers)
    same = np.concatenate([(own @ own.T).numpy()[np.triu_indices(len(own), 1)] for own in (first, second)])
    return equal_error_rate(same, (first @ second.T).numpy().ravel())


def test_the_margin_is_added_to_the_true_angle_alone():
    cosines = torch.tensor([[math.cos(1.0), math.cos(0.8)]])
    assert angular_margin_loss(cosines, torch.tensor([1]), margin=0.2) == pytest.approx(math.log(2), abs=1e-4)


@pytest.mark.parametrize(
    ("same", "different", "expected"),
    [([3, 4], [1, 2], 0), ([1, 2], [3, 4], 1), ([1, 1], [1, 1], 0.5), ([2, 5, 6, 7], [0, 1, 3, 4], 0.25)],
)
def test_equal_error_rates_match_hand_calculations(same, different, expected):
    assert equal_error_rate(np.array(same), np.array(different)) == expected


def test_a_formant_moves_and_the_harmonics_stay():
    bins = torch.arange(FFT_BINS)
    harmonics = torch.where(bins % 5 == 0, 1.0, 0.01)
    formant = (5 * (-((bins - 100) / 20).square()).exp()).exp()
    shifted = shift_formants((harmonics * formant).view(1, 1, -1), torch.tensor([1.2]))[0, 0]
    assert shifted.argmax() == 120
    assert shifted[120] / shifted[122] == pytest.approx(100, rel=0.1)


def test_the_shipped_model_tells_two_unseen_talkers_apart(talkers):
    network, _ = load_network(model_path("resnet", "voices"), "voices", VoiceNetwork)
    assert error_rate(network, talkers) < 0.05


def test_a_tiny_network_learns_two_voices(cli, command, talkers):
    status, _, _ = cli(*command, "train.steps=120", "train.rate=0.01", "train.save_seconds=100", "-o", "run")
    assert status == 0
    network, _ = load_network(Path("run"), "voices", VoiceNetwork)
    assert error_rate(network, talkers) < 0.05


def test_a_killed_run_resumes_to_the_same_weights(cli, command, monkeypatch):
    monkeypatch.setattr(VoiceTask, "dev_score", lambda task: "not scored")
    assert cli(*command, "-o", "whole")[0] == 0
    loss = VoiceTask.loss

    def killed_half_way(task, rng, progress):
        if progress >= 0.5:
            raise KeyboardInterrupt
        return loss(task, rng, progress)

    with monkeypatch.context() as patch:
        patch.setattr(VoiceTask, "loss", killed_half_way)
        assert cli(*command, "-o", "parts")[0] == 130
    assert "Resuming after step 2." in cli(*command, "-o", "parts")[2]
    assert Path("parts/voices.safetensors").read_bytes() == Path("whole/voices.safetensors").read_bytes()


def test_one_speaker_is_refused(cli, corpus, quick):
    status, _, messages = cli("train", "voices", *corpus, *quick, *TINY, "-o", "run")
    assert status != 0
    assert "two or more known speakers" in messages[-1]
