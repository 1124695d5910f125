import itertools

import pytest
import torch
from torch.testing import assert_close

from beamscribe.backend.wrbn.adaptation.bayes import Frames, variational_bound
from beamscribe.backend.wrbn.adaptation.gaussians import (
    GaussianLayer,
    TransformDistribution,
    add_statistics,
    forward_backward,
    residual_covariance,
    sum_paths,
)


@pytest.fixture(params=["tied", "untied"])
def layer(rng, request):
    """Make single Gaussians for five tokens, in two dimensions."""
    layer = GaussianLayer(0, 2, 6, 2, 1, tied=request.param == "tied").double()
    layer.tokens.means.normal_()
    if request.param == "untied":
        layer.tokens.variances.uniform_(0.5, 2)
    layer.prior_log_variances.uniform_(-2, 0)
    return layer


def frames(layer, z, scale=1):
    """Take frames of which the network has no opinion."""
    return Frames(layer, z, z.new_zeros(len(z), 6), scale)


def test_forward_backward_sums_over_every_path(rng):
    scores = torch.randn(1, 5, 3).double()
    total = 0
    occupancy = torch.zeros(5, 3).double()
    for path in itertools.product(range(3), repeat=5):
        if [unit for unit, _ in itertools.groupby(path) if unit] == [1, 1, 2]:
            weight = scores[0, range(5), path].sum().exp()
            total += weight
            occupancy[range(5), path] += weight
    assert_close(sum_paths(scores, [[1, 1, 2]])[0], total.log())
    assert_close(forward_backward(scores, [[1, 1, 2]])[0], occupancy / total)


def test_the_bound_never_falls(layer):
    z = torch.randn(30, 2).double() + 1
    units = [[1, 2, 3, 1, 5], [4, 4, 2]]
    bounds = torch.stack([variational_bound(frames(layer, z, 0.3), units, layer.prior(1), n)[0] for n in range(1, 6)])
    assert (bounds.diff(dim=0) > -1e-9).all()
    assert (bounds[-1] > bounds[0]).all()


def test_on_a_fixed_path_the_bound_is_the_marginal_likelihood(layer):
    z = torch.randn(5, 2).double()
    units = torch.tensor([1, 3, 2, 5, 1])  # as many frames as tokens leave one path
    xi = layer.extended_means()[-5:][units - 1]
    exact = 0
    for i in range(2):
        spread = (
            xi * layer.prior_log_variances.expand(2, -1)[i].exp() @ xi.T
            + layer.tokens.variances[units - 1, 0, i].diag()
        )
        exact += torch.distributions.MultivariateNormal(xi @ layer.prior_means[i], spread).log_prob(z[:, i])
    assert_close(variational_bound(frames(layer, z), [units.tolist()], layer.prior(1), 1)[0][0], exact)


def test_a_narrow_prior_holds_its_mean_and_a_wide_one_is_mllr(layer):
    planted = torch.randn(2, 3).double()
    units = [1, 2, 3, 4, 5]
    statistics = variational_bound(frames(layer, layer.extended_means()[-5:] @ planted.T), [units], layer.prior(1), 1)[
        1
    ]
    for scale, expected in (1e-9, layer.prior_means), (1e9, planted):
        assert_close(
            TransformDistribution.of(add_statistics(layer.prior(scale), statistics)).means[0],
            expected,
            atol=1e-5,
            rtol=0,
        )


def test_two_utterances_in_sequence_teach_what_both_do_at_once(layer):
    z = torch.randn(5, 2).double()
    units = [1, 3, 2, 5, 1]
    first, early = variational_bound(frames(layer, z[:2]), [units[:2]], layer.prior(1), 1)
    second, late = variational_bound(frames(layer, z[2:]), [units[2:]], add_statistics(layer.prior(1), early), 1)
    assert_close(
        (first + second, add_statistics(early, late)), variational_bound(frames(layer, z), [units], layer.prior(1), 1)
    )


def test_a_transform_undoes_an_offset_in_blanks_as_in_tokens(layer):
    z = torch.randn(30, 2).double()
    units = [[1, 2, 3, 1, 5], [4, 2]]
    identity = torch.eye(2, 3).double()
    moved = identity + torch.tensor([0, 0, 3])
    assert_close(frames(layer, z + 3).evidence(units, moved), frames(layer, z).evidence(units, identity))


def test_the_network_decides_when_a_unit_is_emitted(layer):
    z = torch.randn(9, 2).double()
    sure_of_the_fourth = torch.full((9, 6), -1e3).double()
    sure_of_the_fourth[range(9), [0, 0, 0, 5, 0, 0, 0, 0, 0]] = 0
    layer.blank.means.zero_()  # so only the token's frame speaks of the matrix
    _, linear = Frames(layer, z, sure_of_the_fourth, 1).statistics([[5]], layer.prior_means)
    assert_close(linear[0, :, :2], (z[3] / layer.tokens.variances[4, 0]).outer(layer.tokens.means[4, 0]))


def test_a_speakers_covariance_is_that_of_what_the_transform_leaves(rng):
    layer = GaussianLayer(0, 2, 6, 2, 1, tied=True).double()
    layer.tokens.means.normal_()
    transform = torch.randn(2, 3).double()
    occupancies = torch.eye(9).double()[torch.randint(9, (50,))]
    errors = torch.randn(50, 2).double() @ torch.randn(2, 2).double()
    z = occupancies @ layer.extended_means() @ transform.T + errors
    statistics = (*layer.statistics(occupancies.sum(0), occupancies.T @ z), z.T @ z)
    assert_close(residual_covariance(statistics, transform, 10), (errors.T @ errors + 10 * torch.eye(2)) / 60)
