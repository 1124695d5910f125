"""Speaker-adaptive training of the Gaussian layer: canonical means, and a prior over the speakers' transforms."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ....backend.wrbn.adaptation.gaussians import GaussianLayer, TransformDistribution, add_statistics

log = logging.getLogger("beamscribe")
_ROUNDS = 3
_FIRST_VARIANCE = 0.01  # of each entry of W, before the prior is learned
_EVIDENCE_SCALE = 0.3  # of a frame, as in decoding


@dataclass(frozen=True, kw_only=True)
class Block:
    """The frames of one voice in one place."""

    hidden: Tensor  # (time, input)
    units: Tensor  # (time,); 0 is the blank


def fit_layer(model: GaussianLayer, blocks: Sequence[Block]) -> None:
    """Fit a tied layer's projection and mixtures, and then refine the means with a transform for each block.

    The projection whitens each class, so the variances are 1. Blank frames count like any others, as in decoding.
    The prior stays centred on the identity, so that the means as they are suit an unknown speaker.
    """
    hidden = torch.cat([block.hidden for block in blocks])
    units = torch.cat([block.units for block in blocks])
    model.centre, model.projection = _discriminants(hidden, units, model.projection.shape[1])
    z = model.observe(hidden)
    is_blank = units == 0
    model.blank.fit(z[is_blank], units[is_blank], tied=True)
    model.tokens.fit(z[~is_blank], units[~is_blank] - 1, tied=True)

    model.prior_log_variances.fill_(math.log(_FIRST_VARIANCE))
    transforms = model.prior_means.expand(len(blocks), -1, -1)
    for number in range(1, _ROUNDS + 1):
        sums = [_component_sums(model, block, transform) for block, transform in zip(blocks, transforms, strict=True)]
        counts, firsts = (torch.stack(parts) for parts in zip(*sums, strict=True))
        statistics = model.statistics(_EVIDENCE_SCALE * counts, _EVIDENCE_SCALE * firsts)
        posterior = TransformDistribution.of(add_statistics(model.prior(1), statistics))
        transforms = posterior.means.float()
        uncertainty = posterior.covariances.diagonal(dim1=-2, dim2=-1).float()
        spread = (uncertainty + (transforms - model.prior_means).square()).mean((0, 1))
        model.prior_log_variances = spread.log()[None]
        _update_means(model, transforms, counts, firsts)
        log.info("Round %d of %d: the transforms' variance is %.5f.", number, _ROUNDS, spread.mean())


def _discriminants(hidden: Tensor, units: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Find the centre and the LDA directions. Blanks count as one class among the others, however many they are."""
    counts = units.bincount()
    weights = (counts.clamp(max=counts[1:].max()) / counts.clamp(min=1))[units, None]
    means = hidden.new_zeros(len(counts), hidden.shape[1]).index_add(0, units, hidden) / counts.clamp(min=1)[:, None]
    centre = (weights * hidden).sum(0) / weights.sum()

    def scatter(deviations: Tensor) -> Tensor:
        return ((weights * deviations).T @ deviations / weights.sum()).double()

    within = scatter(hidden - means[units])
    total = scatter(hidden - centre)
    loading = 1e-3 * total.diagonal().mean() * torch.eye(len(total)).to(total)
    whitening = torch.linalg.inv(torch.linalg.cholesky(within + loading))
    directions = whitening.T @ torch.linalg.eigh(whitening @ total @ whitening.T).eigenvectors.flip(1)[:, :size]
    return centre, functional.pad(directions, (0, size - directions.shape[1])).float()


def _component_sums(model: GaussianLayer, block: Block, transform: Tensor) -> tuple[Tensor, Tensor]:
    """Return a block's count of each component, (m,), and its sum of z under each, (m, d)."""
    z = model.observe(block.hidden)
    unit_scores, component_scores = model.scores(z, transform, None, 1)  # scaled, the components would merge
    aligned = functional.one_hot(block.units, unit_scores.shape[1])
    occupancies = model.share_out(aligned, unit_scores, component_scores)
    return occupancies.sum(0), occupancies.T @ z


def _update_means(model: GaussianLayer, transforms: Tensor, counts: Tensor, firsts: Tensor) -> None:
    """Move each mean by what the blocks' transforms leave unexplained of its frames.

    Solving for the means through the transforms would stretch them, since that loosens the prior at no cost.
    """
    xi = model.extended_means()
    residuals = (firsts - counts[..., None] * (xi @ transforms.mT)).sum(0)
    means = xi[:, :-1] + residuals / (counts.sum(0)[:, None] + 1)
    blank, tokens = means.tensor_split([model.blank_components])
    model.blank.means = blank.reshape(model.blank.means.shape)
    model.tokens.means = tokens.reshape(model.tokens.means.shape)
