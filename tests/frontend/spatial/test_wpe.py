import pytest
import torch
from torch.testing import assert_close

from beamscribe.frontend.spatial.wpe import Wpe, wpe

pytestmark = pytest.mark.usefixtures("rng")


def reverberant(bins):
    source = torch.randn(2, bins, 600, dtype=torch.complex128) * torch.randn(bins, 600).exp()
    mixture = source.clone()
    for frame in range(3, 600):
        mixture[..., frame] += 0.6 * mixture[..., frame - 2].flip(0) - 0.3j * mixture[..., frame - 3]
    return source, mixture


def test_a_delayed_autoregression_is_undone():
    source, mixture = reverberant(3)
    assert (wpe(mixture, 3, 2, 3, loading=1e-7) - source).norm() < 0.05 * (mixture - source).norm()


def test_it_follows_the_published_steps():
    mixture = reverberant(1)[1][:, 0]
    past = torch.cat([torch.nn.functional.pad(mixture, (lag, -lag)) for lag in (2, 3, 4)])
    estimate = mixture
    for _ in range(2):
        weighted = past / estimate.abs().square().mean(0)
        estimate = mixture - torch.linalg.solve(weighted @ past.mH, weighted @ mixture.mH).mH @ past
    assert_close(wpe(mixture[:, None], 3, 2, 2, draft_taps=3, floor=0, loading=0)[:, 0], estimate)


def test_auto_leaves_dry_and_short_input_alone():
    source, mixture = reverberant(64)
    auto = Wpe(taps=3, delay=2, iterations=2, floor=1e-3, threshold=1)
    assert_close(auto(torch.stack([source, mixture])), torch.stack([source, wpe(mixture, 3, 2, 2, floor=1e-3)]))
    assert_close(auto(mixture[..., :5]), mixture[..., :5])


def test_frequencies_above_the_bandwidth_stay_as_they_are():
    mixture = reverberant(8)[1]
    output = Wpe(taps=3, delay=2, iterations=2, floor=1e-3, bandwidth=62.5)(mixture)
    assert_close(output, torch.cat([wpe(mixture[:, :5], 3, 2, 2, floor=1e-3), mixture[:, 5:]], 1))
