import pytest
import torch
from torch.testing import assert_close

from beamscribe.frontend.live.covariances import RecursiveCovariance, RecursiveStatistics
from beamscribe.frontend.spatial.covariance import speech_and_noise


@pytest.mark.parametrize("decay", [1, 0.9])
def test_frames_that_come_at_any_level_end_at_the_covariances_of_all_with_fading_weights(rng, decay):
    spectrum = torch.randn(3, 4, 32, dtype=torch.complex64)
    masks = torch.rand(2, 4, 32)
    statistics = RecursiveStatistics(memories=(RecursiveCovariance(decay=decay),) * 2)
    for start, level in zip(range(0, 32, 8), torch.tensor([1, 5, 0.1, 1]), strict=True):
        statistics = statistics.after(spectrum / level, masks, slice(start, start + 8), level**2)
    weights = masks * decay ** torch.arange(31, -1, -1)
    speech_cov, noise_cov, scale = statistics.covariances(spectrum.dtype)
    assert_close((scale * speech_cov, scale * noise_cov), speech_and_noise(spectrum, weights))
