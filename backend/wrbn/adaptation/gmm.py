"""Mixtures of diagonal Gaussians, one for each class."""

import math

import torch
from torch import Tensor, nn

_VARIANCE_FLOOR = 0.02  # against the variance of all the data
_PRIOR_FRAMES = 2  # of the whole class, which keep a rare component sane


def log_densities(x: Tensor, means: Tensor, variances: Tensor) -> Tensor:
    """Score (time, d) frames under (..., component, d) Gaussians. The result is (..., time, component)."""
    offset = -0.5 * ((2 * torch.pi * variances).log() + means.square() / variances).sum(-1)
    return x @ (means / variances).mT - 0.5 * x.square() @ variances.reciprocal().mT + offset[..., None, :]


class Mixtures(nn.Module):
    """A mixture for each class."""

    means: Tensor  # (class, component, d)
    variances: Tensor
    log_weights: Tensor  # (class, component)

    def __init__(self, classes: int, components: int, size: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(classes, components, size))
        self.register_buffer("variances", torch.ones(classes, components, size))
        self.register_buffer("log_weights", torch.full((classes, components), -math.log(components)))

    def posteriors(self, x: Tensor, labels: Tensor, means: Tensor | None = None) -> Tensor:
        """Return each frame's posterior over the components of its own class, (time, component)."""
        variances = self.variances[labels]
        errors = x[:, None] - (self.means if means is None else means)[labels]
        return (self.log_weights[labels] - 0.5 * (variances.log() + errors.square() / variances).sum(-1)).softmax(-1)

    def fit(self, x: Tensor, labels: Tensor, rounds: int = 12, *, tied: bool = False) -> None:
        """Fit by EM, from frames chosen at random. A class that never occurs gets the Gaussian of all the data.

        If `tied`, the variances stay as they are.
        """
        floor = _VARIANCE_FLOOR * (x.var(0, correction=0) + 1e-6)
        generator = torch.Generator().manual_seed(0)
        for label in range(len(self.means)):
            frames = x[labels == label]
            self._fit_class(label, frames if len(frames) > 1 else x[:1000], floor, rounds, tied, generator)

    def _fit_class(
        self, label: int, x: Tensor, floor: Tensor, rounds: int, tied: bool, generator: torch.Generator
    ) -> None:
        class_mean = x.mean(0)
        class_variance = x.var(0, correction=0) + floor
        means = x[torch.randint(len(x), (self.means.shape[1],), generator=generator)]
        variances = self.variances[label] if tied else class_variance.expand_as(means)
        log_weights = self.log_weights[label]
        for _ in range(rounds):
            posteriors = (log_densities(x, means, variances) + log_weights).softmax(1)
            counts = posteriors.sum(0)[:, None] + _PRIOR_FRAMES
            means = (posteriors.T @ x + _PRIOR_FRAMES * class_mean) / counts
            if not tied:
                squares = posteriors.T @ x.square() + _PRIOR_FRAMES * (class_variance + class_mean.square())
                variances = (squares / counts - means.square()).maximum(floor)
            log_weights = (counts / counts.sum())[:, 0].log()
        self.means[label] = means
        self.variances[label] = variances
        self.log_weights[label] = log_weights
