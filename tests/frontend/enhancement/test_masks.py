import pytest
import torch
from torch.testing import assert_close

from beamscribe.frontend.enhancement.masks import binary_masks
from beamscribe.frontend.enhancement.postfilter import MaskFilter, spatial_cues
from beamscribe.frontend.networks.masks import BlstmMasks, UnetMasks
from beamscribe.frontend.spatial.cacgmm import refine
from beamscribe.frontend.spatial.pooling import median

pytestmark = pytest.mark.usefixtures("rng")


def random(*shape):
    return torch.randn(*shape, dtype=torch.complex128)


def test_binary_targets_never_overlap_and_ignore_a_common_gain():
    speech, noise = random(2, 513, 40)
    is_speech, is_noise = binary_masks(speech, noise)
    assert (is_speech + is_noise).unique().tolist() == [0, 1]
    assert is_noise[:4].all()
    assert is_noise[500:].all()
    assert_close(binary_masks(1e-4 * speech, 1e-4 * noise), (is_speech, is_noise))


def test_the_speech_threshold_rises_with_frequency():
    is_speech, _ = binary_masks(torch.full((513, 1), 2**0.5 + 0j), torch.full((513, 1), 1 + 0j))
    assert is_speech[[10, 147, 200, 210, 400], 0].tolist() == [1, 1, 1, 0, 0]


def test_the_median_outvotes_a_broken_microphone_and_averages_two():
    good = torch.rand(5, 7)
    assert_close(median(torch.stack([good] * 5 + [torch.rand(5, 7)]), 0), good)
    assert [median(torch.tensor(x), 0).item() for x in ([1.0, 3], [9.0, 1, 2], [9.0, 1, 2, 4])] == [2, 2, 3]


def test_the_papers_network_has_its_size():
    assert sum(p.numel() for p in BlstmMasks().parameters()) == pytest.approx(2.5e6, rel=0.01)


@pytest.mark.parametrize("architecture", [BlstmMasks, UnetMasks])
def test_masks_ignore_level_and_batch(architecture):
    network = architecture().eval()
    power = torch.rand(2, 513, 31)
    assert_close(network(power[:1] * 1e-9), network(power)[:1], atol=1e-4, rtol=0)


def two_directions():
    """Return a mixture whose bins each come from one of two directions, which they are, and a noisy guess at that."""
    is_first = torch.rand(6, 400) < 0.4
    directions = random(2, 4, 6, 1)
    mixture = torch.where(is_first, directions[0], directions[1]) * random(6, 400) + 0.1 * random(4, 6, 400)
    prior = torch.where(is_first, 0.6, 0.4) + 0.2 * torch.randn(6, 400)
    return mixture, is_first, prior.clamp(0.05, 0.95).double()


def test_refinement_finds_the_directions():
    mixture, is_first, prior = two_directions()

    def accuracy(mask):
        return ((mask > 0.5) == is_first).float().mean()

    assert accuracy(prior) < 0.75
    assert accuracy(refine(mixture, prior, 8)) > 0.95


def test_refinement_ignores_each_bins_scale():
    mixture, _, prior = two_directions()
    assert_close(refine(mixture * random(6, 400), prior, 8), refine(mixture, prior, 8))


def test_refinement_is_the_em_whose_likelihood_never_falls():
    mixture, _, prior = two_directions()
    directions = (mixture / mixture.norm(dim=0)).permute(1, 2, 0)
    priors = torch.stack([prior, 1 - prior])
    posteriors = priors
    quadratic = torch.ones_like(priors)
    likelihoods = []
    for _ in range(4):
        weights = (posteriors / quadratic).to(directions.dtype)
        scatter = torch.einsum("kft,ftm,ftn->kfmn", weights, directions, directions.conj())
        shapes = 4 * scatter / posteriors.sum(-1)[..., None, None]
        quadratic = torch.einsum("ftm,kfmn,ftn->kft", directions.conj(), shapes.inverse(), directions).real
        joint = priors / (shapes.det().real[..., None] * quadratic**4)
        posteriors = joint / joint.sum(0)
        likelihoods.append(joint.sum(0).log().sum())
    assert likelihoods == sorted(likelihoods)
    assert_close(refine(mixture, prior, 4, loading=0), posteriors[0])


@pytest.mark.parametrize(("floor", "strength", "gain"), [(0, 1, 0.25), (0.2, 1, 0.4), (0.2, 0.5, 0.6), (0.2, 0, 1)])
def test_the_post_filters_gain_is_its_mask_raised_and_floored(floor, strength, gain):
    class Quarter(torch.nn.Linear):
        def forward(self, power, cues, options):
            return torch.full_like(power, 0.25)[:, None].expand(-1, 2, -1, -1)

    found, mask = MaskFilter(Quarter(1, 1), floor=floor, strength=strength)(random(513, 9), None)
    assert_close(mask, torch.full((513, 9), 0.25), check_dtype=False)
    assert_close(found.beam, torch.full((513, 9), float(gain)), check_dtype=False)


@pytest.mark.parametrize(("speech_level", "expected"), [(0, [1, 1]), (1, [5, 1])])
def test_cues_are_one_in_noise_and_only_the_first_rises_with_speech(speech_level, expected):
    mixture = random(4, 3, 20000) + speech_level * random(3, 20000)
    weights = torch.full((3, 4), 0.25, dtype=mixture.dtype)
    noise_cov = torch.eye(4, dtype=mixture.dtype).expand(3, 4, 4)
    cues = spatial_cues(mixture, mixture.mean(0), weights, noise_cov)
    assert cues.mean((1, 2)).tolist() == pytest.approx(expected, rel=0.03)
