"""A Gaussian HMM on a hidden layer, whose means a transform W = [A b] adapts, row by row.

Its states are those of a hypothesis's CTC graph. The blank's means are transformed too: left as they are, they would
fit a strange voice worse than the tokens' do, and longer hypotheses would win.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ....checks import Count, Flag, OptionalCount, Whole, checked
from ..alignment import STATES
from ..conditioning import TransformStatistics
from .gmm import Mixtures, log_densities

CEPSTRA = 40


def sum_paths(scores: Tensor, units: Sequence[Sequence[int]]) -> Tensor:
    """Compute log Z, (hypothesis,), of (hypothesis, time, unit) log-likelihoods on each hypothesis's CTC graph."""
    totals = scores.logsumexp(-1, keepdim=True)
    labels = torch.tensor([unit for item in units for unit in item], dtype=torch.long, device=scores.device)
    frame_counts = torch.full((len(units),), scores.shape[1])
    label_counts = torch.tensor([len(item) for item in units])
    log_probs = (scores - totals).transpose(0, 1)
    losses = functional.ctc_loss(log_probs, labels, frame_counts, label_counts, reduction="none")
    return totals.sum((1, 2), dtype=torch.double) - losses


@torch.enable_grad()
def forward_backward(scores: Tensor, units: Sequence[Sequence[int]]) -> Tensor:
    """Compute the units' occupancies, which are the gradient of log Z."""
    scores = scores.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(sum_paths(scores, units).sum(), scores)
    return gradient.nan_to_num(0).clamp(0, 1)


def add_statistics(first: TransformStatistics, second: TransformStatistics | None) -> TransformStatistics:
    """Return the statistics of both together."""
    return first if second is None else tuple(mine + other for mine, other in zip(first, second, strict=True))


def residual_covariance(statistics: TransformStatistics, transform: Tensor, prior_count: float) -> Tensor:
    """Estimate a speaker's covariance around a tied layer's transformed means, drawn to I by `prior_count` frames."""
    (gram,), linear, scatter = statistics
    cross = linear @ transform.T
    residual = scatter - cross - cross.T + transform @ gram @ transform.T
    count = gram[-1, -1]  # xi ends with a 1
    return (residual + prior_count * torch.eye(len(scatter)).to(scatter)) / (count + prior_count)


@dataclass(frozen=True, kw_only=True)
class TransformDistribution:
    """A Gaussian over each row of W."""

    means: Tensor  # (..., d, d + 1)
    covariances: Tensor  # (..., d, d + 1, d + 1), or with 1 for d where the rows share one
    precisions: Tensor
    log_determinants: Tensor  # of the precisions

    @classmethod
    def of(cls, statistics: TransformStatistics) -> "TransformDistribution":
        """Solve C = G^-1 and w = C k, for statistics that include the prior's."""
        gram, linear = statistics
        factor = torch.linalg.cholesky(gram)
        covariances = torch.cholesky_inverse(factor)
        return cls(
            means=_times_rows(covariances, linear),
            covariances=covariances,
            precisions=gram,
            log_determinants=2 * factor.diagonal(dim1=-2, dim2=-1).log().sum(-1),
        )

    def divergence(self, prior: "TransformDistribution") -> Tensor:
        """Compute KL(self || prior), summed over the rows."""
        error = self.means - prior.means
        trace = (prior.precisions * self.covariances).sum((-2, -1))
        distance = (error * _times_rows(prior.precisions, error)).sum(-1)
        log_ratio = self.log_determinants - prior.log_determinants
        return 0.5 * (trace + distance + log_ratio - self.means.shape[-1]).sum(-1)


@checked
class GaussianLayer(nn.Module):
    """The mixtures of every unit, on `size` directions of a hidden layer, and the prior over their transform.

    layer: 0 is the input of the BLSTMs, 1 the output of the first, and so on.
    tied: all components share one covariance, which is I until a speaker's is known. The rows of W then share their
    prior too, so that one matrix is inverted for all of them.
    """

    centre: Tensor
    projection: Tensor  # (input, d)
    prior_means: Tensor  # (d, d + 1)
    prior_log_variances: Tensor  # (d, d + 1), or (1, d + 1) if tied

    def __init__(
        self,
        layer: Whole,
        inputs: Count,
        units: Count,
        size: Count,
        components: Count,
        blank_components: OptionalCount = None,
        spectral_components: OptionalCount = None,
        tied: Flag = False,
    ) -> None:
        super().__init__()
        self.layer = layer
        self.tied = tied
        self.blank_components = blank_components or 4 * components
        self.tokens = Mixtures(units - 1, components, size)
        self.blank = Mixtures(1, self.blank_components, size)
        self.spectral = Mixtures(STATES, spectral_components or components, CEPSTRA)  # of the input, for CMLLR
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("projection", torch.zeros(inputs, size).fill_diagonal_(1))
        self.register_buffer("prior_means", torch.zeros(size, size + 1).fill_diagonal_(1))
        self.register_buffer("prior_log_variances", torch.zeros(1 if tied else size, size + 1))

    def observe(self, hidden: Tensor) -> Tensor:
        """Project a hidden layer, (time, input), to the observations z, (time, d)."""
        return (hidden.float() - self.centre) @ self.projection

    def extended_means(self) -> Tensor:
        """Return xi = [mu; 1] of every component, the blank's first, (m, d + 1)."""
        means = torch.cat([self.blank.means[0], self.tokens.means.flatten(0, 1)])
        return functional.pad(means, (0, 1), value=1)

    def prior(self, scale: float | Tensor, means: Tensor | None = None) -> TransformStatistics:
        """Express the prior as statistics: S^-1 and S^-1 w0, with S times `scale`, which may be one for each column."""
        precisions = (-self.prior_log_variances.double()).exp() / scale
        return precisions.diag_embed(), precisions * (self.prior_means if means is None else means)

    def scores(self, z: Tensor, means: Tensor, covariances: Tensor | None, scale: float) -> tuple[Tensor, Tensor]:
        """Score each unit, (..., time, unit), and each component, (..., time, m), under q(W).

        log p(z | m) = log N(z; W xi, Sigma) - 1/2 einsum("ijk,mj,mk,mi->m", C, xi, xi, precisions), times `scale`.
        """
        xi = self.extended_means()
        variances = self._variances()
        scores = log_densities(z, xi @ means.to(xi).mT, variances)
        if covariances is not None:
            uncertainty = (((xi @ covariances.to(xi)) * xi).sum(-1) / variances.T).sum(-2)
            scores = scores - 0.5 * uncertainty[..., None, :]
        components = scale * scores + torch.cat([self.blank.log_weights[0], self.tokens.log_weights.flatten()])
        blank, tokens = components.tensor_split([self.blank_components], -1)
        tokens = tokens.unflatten(-1, self.tokens.log_weights.shape)
        return torch.cat([blank.logsumexp(-1, keepdim=True), tokens.logsumexp(-1)], -1), components

    def share_out(self, unit_occupancies: Tensor, unit_scores: Tensor, component_scores: Tensor) -> Tensor:
        """Divide each unit's occupancy among its components, (..., time, m), by what `scores` gave."""
        owners = self._unit_of_each_component()
        return unit_occupancies[..., owners] * (component_scores - unit_scores[..., owners]).exp_()

    def statistics(self, counts: Tensor, firsts: Tensor) -> TransformStatistics:
        """Turn the components' counts, (..., m), and sums of z, (..., m, d), into the statistics of W.

        G = einsum("m,mi,mj,mk->ijk", counts, precisions, xi, xi)
        k = einsum("mi,mi,mj->ij", firsts, precisions, xi)
        """
        xi = self.extended_means().double()
        precisions = self._variances().double().reciprocal()
        weights = counts[..., None, :] * (precisions.T[:1] if self.tied else precisions.T)
        gram = (xi.T * weights[..., None, :]) @ xi
        return gram, (firsts * precisions).mT @ xi

    def _unit_of_each_component(self) -> Tensor:
        count, components = self.tokens.log_weights.shape
        tokens = torch.arange(1, count + 1, device=self.centre.device).repeat_interleave(components)
        return functional.pad(tokens, (self.blank_components, 0))

    def _variances(self) -> Tensor:
        return torch.cat([self.blank.variances[0], self.tokens.variances.flatten(0, 1)])


def _times_rows(matrices: Tensor, rows: Tensor) -> Tensor:
    """Multiply each row by its symmetric matrix. Unlike matmul, einsum does not copy one that the rows share."""
    return torch.einsum("...ijk,...ik->...ij", matrices, rows)
