"""Two-pass adaptation by back-propagation against the first pass's words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....checks import Count, Fraction, NonNegative, Positive, checked
from ....records import RATE, Hypothesis
from ..conditioning import Conditioning
from .session import Conditioned
from .warp import find_warp, warp_matrix

Labelled = tuple[Tensor, Sequence[int]]
"""Log-mel features, (1, time, band), and the units that were recognised in them."""


def ctc_loss(log_probs: Tensor, units: Sequence[Sequence[int] | np.ndarray]) -> Tensor:
    """Compute the loss per frame of (batch, time, unit), without padding. An item too short for its units adds 0."""
    batch, frames = log_probs.shape[:2]
    labels = torch.tensor([int(unit) for item in units for unit in item], dtype=torch.long, device=log_probs.device)
    frame_counts = torch.full((batch,), frames)
    label_counts = torch.tensor([len(item) for item in units])
    total = functional.ctc_loss(
        log_probs.transpose(0, 1), labels, frame_counts, label_counts, reduction="sum", zero_infinity=True
    )
    return total / (batch * frames)


@dataclass(frozen=True, kw_only=True)
class TwoPass(Conditioned):
    """Learns from the hypotheses after the language model: the network's own best guess would teach it nothing."""

    least_seconds: NonNegative
    least_confidence: Fraction
    fits: ClassVar[bool] = True

    def long_enough(self, waveforms: Sequence[Tensor]) -> bool:
        """Say whether there is enough speech to learn from."""
        return sum(map(len, waveforms)) >= max(self.least_seconds * RATE, 1)

    def first_pass(self, waveforms: Sequence[Tensor], transform: Tensor | None = None) -> list[Labelled]:
        """Return the utterances that are recognised with confidence, or none if together they are too short."""
        if not self.long_enough(waveforms):
            return []
        conditioning = Conditioning(transform=transform)
        recognised = [(waveform, self.decode(waveform, conditioning, 1)[0]) for waveform in waveforms]
        confident = [(waveform, hypothesis) for waveform, hypothesis in recognised if self._trusts(hypothesis)]
        if not self.long_enough([waveform for waveform, _ in confident]):
            return []
        log_mel = self.recogniser.network.log_mel
        return [(log_mel(waveform[None]), hypothesis.units) for waveform, hypothesis in confident]

    def _trusts(self, hypothesis: Hypothesis) -> bool:
        return bool(hypothesis.words) and fmean(word.confidence for word in hypothesis.words) >= self.least_confidence


@dataclass(frozen=True, kw_only=True)
class Descent(TwoPass):
    """Learns a tensor by Adam, at a rate that falls to zero."""

    epochs: Count
    rate: Positive
    penalty: NonNegative

    def descend(
        self, utterances: Sequence[Labelled], start: Tensor, condition: Callable[[Tensor], Conditioning]
    ) -> Tensor:
        """Minimise the CTC loss plus `penalty` times the squared distance from `start`, an utterance at a time."""
        value = start.clone().requires_grad_()
        optimiser = torch.optim.Adam([value])
        rng = np.random.default_rng(0)
        order = np.concatenate([rng.permutation(len(utterances)) for _ in range(self.epochs)])
        mean_frames = fmean(features.shape[1] for features, _ in utterances)
        for step, index in enumerate(order):
            features, units = utterances[index]
            with torch.enable_grad():
                log_probs, _ = self.recogniser.run(features, condition(value))
                loss = ctc_loss(log_probs, [units]) * features.shape[1] / mean_frames
                (value.grad,) = torch.autograd.grad(loss + self.penalty * (value - start).square().sum(), value)
            if value.grad.isfinite().all():
                optimiser.param_groups[0]["lr"] = self.rate * (1 - step / len(order))
                optimiser.step()
        return value.detach()


@checked
@dataclass(frozen=True, kw_only=True)
class InputTransform(Descent):
    """Learns one 80 x 80 matrix per speaker, which mixes the mel bands (Heymann et al.)."""

    def fit(self, waveforms: Sequence[Tensor]) -> Conditioning:
        """Learn the matrix. It starts from the best warp of the frequencies, which is too far for a gradient to see."""
        if not self.long_enough(waveforms):
            return Conditioning()
        warp = warp_matrix(find_warp(self.recogniser, waveforms)).to(waveforms[0])
        utterances = self.first_pass(waveforms, warp)
        if not utterances:
            return Conditioning()
        return self.condition(self.descend(utterances, warp, self.condition))

    @staticmethod
    def condition(transform: Tensor) -> Conditioning:
        """Return the conditioning that applies this matrix."""
        return Conditioning(transform=transform)
