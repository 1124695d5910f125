"""Decoding with the network and the Gaussian layer, which variational Bayes or one of its classic rivals adapts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from ....checks import Count, NonNegative, Positive, checked, one_of
from ....records import RATE, Hypothesis
from ..conditioning import Conditioning, TransformStatistics
from .gaussians import (
    GaussianLayer,
    TransformDistribution,
    add_statistics,
    forward_backward,
    residual_covariance,
    sum_paths,
)
from .session import MOST_SECONDS, Conditioned

_FLAT_PRIOR_SCALE = 1e4  # on the prior's variance: MLLR has no prior, but must be solvable
_MLLR_COLUMNS = 8  # of A that MLLR fits; with all of them, the means of rare units would follow a few frames
_MLLR_SECONDS = 60  # of earlier speech; a transform that is fitted to less with no prior would mislead the search
_COVARIANCE_FRAMES = 2000  # that the layer's own covariance counts for, beside a speaker's
_IMPOSSIBLE = -1e4  # the gain of a hypothesis that does not fit in the frames

Units = Sequence[Sequence[int]]
"""Those of each hypothesis."""


@dataclass(frozen=True)
class Frames:
    """An utterance as the Gaussian layer sees it.

    The network's log-probabilities take part in every alignment: the layer alone cannot tell when a unit is emitted.
    """

    layer: GaussianLayer
    z: Tensor  # (time, d)
    log_probs: Tensor  # (time, unit), weighted against the layer's scores
    scale: float

    def evidence(self, units: Units, means: Tensor, covariances: Tensor | None = None) -> Tensor:
        """Compute log Z of each hypothesis under q(W), which all may share."""
        unit_scores, _ = self.layer.scores(self.z, means, covariances, self.scale)
        return sum_paths((unit_scores + self.log_probs).expand(len(units), -1, -1), units)

    def statistics(self, units: Units, means: Tensor, covariances: Tensor | None = None) -> TransformStatistics:
        """Align each hypothesis under q(W), and return what its frames say about W."""
        unit_scores, component_scores = self.layer.scores(self.z, means, covariances, self.scale)
        aligned = forward_backward((unit_scores + self.log_probs).expand(len(units), -1, -1), units)
        occupancies = self.scale * self.layer.share_out(aligned, unit_scores, component_scores)
        return self.layer.statistics(occupancies.sum(-2), occupancies.mT @ self.z)


def variational_bound(
    frames: Frames, units: Units, prior: TransformStatistics, iterations: int
) -> tuple[Tensor, TransformStatistics]:
    """Compute L = log Z - KL(q || prior) for every hypothesis at once, each with its own q(W).

    Also returns the statistics that each hypothesis adds to the prior's.
    """
    prior_distribution = TransformDistribution.of(prior)
    posterior = prior_distribution
    for _ in range(iterations):
        statistics = frames.statistics(units, posterior.means, posterior.covariances)
        posterior = TransformDistribution.of(add_statistics(prior, statistics))
    evidence = frames.evidence(units, posterior.means, posterior.covariances)
    return evidence - posterior.divergence(prior_distribution), statistics


@dataclass(frozen=True, kw_only=True)
class _Speaker:
    """What is known of a speaker before an utterance, in coordinates in which their covariance is the layer's."""

    factor: Tensor  # Cholesky's, of their covariance, which leads back to the layer's coordinates
    transform: Tensor  # the W to search with
    prior: TransformStatistics


@checked
@dataclass(frozen=True, kw_only=True)
class GaussianRescoring(Conditioned):
    """Searches with the layer as the speaker's earlier speech has adapted it, and then ranks the candidates again.

    Each candidate gains `weight` times what its evidence rises by when W is fitted to this utterance too.
    method: "bayes" integrates W out for each hypothesis. "maplr" and "mllr" fit one W to the best hypothesis, with
    and without the prior. "gaussians" leaves the means as they are.
    """

    model: GaussianLayer
    method: Annotated[str, one_of("gaussians", "mllr", "maplr", "bayes")]
    weight: NonNegative
    candidates: Count
    least_seconds: NonNegative
    scale: Positive  # on every frame's evidence, since frames are correlated
    search_weight: Positive = 0.3  # of the layer's scores in the search
    network_weight: Positive = 0.7  # of the network's
    iterations: Count = 2
    prior_scale: Positive = 1.0

    def fit(self, waveforms: Sequence[Tensor]) -> Conditioning:
        """Decode the waveforms in turn, for what they teach."""
        conditioning = Conditioning()
        for waveform in waveforms:
            self.decode(waveform, conditioning, 1)
        return conditioning

    @torch.no_grad()
    def decode(self, waveform: Tensor, conditioning: Conditioning, best: int) -> list[Hypothesis]:
        """Recognise an utterance, and learn from it. One that is too short is left to the network alone."""
        emissions = self.recogniser.emit(waveform, conditioning)
        if len(waveform) < self.least_seconds * RATE:
            return self.recogniser.decoder(emissions, best)
        z = self.model.observe(emissions.layers[self.model.layer]).double()
        speaker = self._known_of(conditioning)
        log_probs = torch.from_numpy(emissions.log_probs).to(z.device) * (self.network_weight / self.search_weight)
        frames = Frames(self.model, _whiten(speaker.factor, z.T).T.float(), log_probs, self.scale)

        unit_scores, _ = self.model.scores(frames.z, speaker.transform, None, self.scale)
        emissions = replace(emissions, log_probs=self._for_search(log_probs + unit_scores))
        hypotheses = self.recogniser.decoder(emissions, max(best, self.candidates))
        units = [hypothesis.units for hypothesis in hypotheses]
        if not units[0] or self.method == "gaussians":
            return hypotheses[:best]

        evidence, (grams, linears) = self._fitted_evidence(frames, units, speaker.prior)
        rises = evidence - frames.evidence(units, speaker.transform)
        if not rises[0].isfinite():
            return hypotheses[:best]
        gains = (self.weight * (rises - rises[0])).nan_to_num(_IMPOSSIBLE, neginf=_IMPOSSIBLE).tolist()
        rescored = [_with_gain(hypothesis, gain) for hypothesis, gain in zip(hypotheses, gains, strict=True)]
        order = sorted(range(len(rescored)), key=lambda index: -rescored[index].scores["total"])

        if conditioning.transform_seconds < MOST_SECONDS:
            winner = order[0] if self.method == "bayes" else 0
            scatter = (self.scale * z.T @ z,) if self.model.tied else ()
            learned = (grams[winner], speaker.factor @ linears[winner], *scatter)
            conditioning.transform_statistics = add_statistics(learned, conditioning.transform_statistics)
            conditioning.transform_seconds += len(waveform) / RATE
        return [rescored[index] for index in order[:best]]

    def _for_search(self, scores: Tensor) -> np.ndarray:
        """Turn scores into log-probabilities. The search's penalty on blanks is for the network's share alone."""
        logits = self.search_weight * scores
        logits[:, 0] += (1 - self.network_weight) * self.recogniser.decoder.search.blank_penalty
        return logits.log_softmax(-1).cpu().numpy()

    def _known_of(self, conditioning: Conditioning) -> _Speaker:
        """Work out what the earlier speech says of the speaker."""
        layer = self.model
        earlier = conditioning.transform_statistics
        identity = torch.eye(*layer.prior_means.shape, dtype=torch.double, device=layer.centre.device)
        prior = _flat_prior(layer, identity) if self.method == "mllr" else layer.prior(self.prior_scale)
        gram, linear = add_statistics(prior, earlier and earlier[:2])
        too_little = self.method == "mllr" and conditioning.transform_seconds < _MLLR_SECONDS
        if self.method == "gaussians" or too_little:
            return _Speaker(factor=identity[:, :-1], transform=identity, prior=(gram, linear))
        transform = TransformDistribution.of((gram, linear)).means
        if earlier is None or not layer.tied:
            return _Speaker(factor=identity[:, :-1], transform=transform, prior=(gram, linear))
        factor = torch.linalg.cholesky(residual_covariance(earlier, transform, self.scale * _COVARIANCE_FRAMES))
        return _Speaker(factor=factor, transform=_whiten(factor, transform), prior=(gram, _whiten(factor, linear)))

    def _fitted_evidence(
        self, frames: Frames, units: Units, prior: TransformStatistics
    ) -> tuple[Tensor, TransformStatistics]:
        """Score each hypothesis. The statistics are those of each for "bayes", and of the first alone for MLLR."""
        if self.method == "bayes":
            return variational_bound(frames, units, prior, self.iterations)
        transform = TransformDistribution.of(prior).means
        for _ in range(self.iterations):
            statistics = frames.statistics(units[:1], transform)
            transform = TransformDistribution.of(add_statistics(prior, statistics)).means
        return frames.evidence(units, transform), statistics


def _flat_prior(layer: GaussianLayer, identity: Tensor) -> TransformStatistics:
    """Leave free the offset and the columns of the leading directions, and hold the rest of W at the identity."""
    scales = torch.full_like(identity[0], _FLAT_PRIOR_SCALE)
    scales[_MLLR_COLUMNS:-1] = 1 / _FLAT_PRIOR_SCALE
    return layer.prior(scales, identity)


def _whiten(factor: Tensor, columns: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(factor, columns, upper=False)


def _with_gain(hypothesis: Hypothesis, gain: float) -> Hypothesis:
    return replace(hypothesis, scores=hypothesis.scores | {"adapted": gain, "total": hypothesis.scores["total"] + gain})
