"""From one channel of audio to words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ..frontend.layers import Context, mixed_precision
from ..records import Conditioning, Emissions, Hypothesis
from .lstm_lm import Rescorer
from .search import Search
from .wrbn import Wrbn


class Recogniser(Protocol):
    def __call__(self, waveform: Tensor) -> list[Hypothesis]:
        """One or more hypotheses, best first, for up to 30 s of 16 kHz audio shaped (sample,)."""


@dataclass(frozen=True)
class Decoder:
    """The search, and perhaps the rescoring of its first `candidates` hypotheses."""

    search: Search
    rescorer: Rescorer | None = None
    candidates: int = 1

    def __call__(self, emissions: Emissions, best: int = 1) -> list[Hypothesis]:
        if self.rescorer is None:
            return self.search(emissions, best)
        found = self.search(emissions, max(best, self.candidates))
        return self.rescorer(found, self.search.settings.lm_weight)[:best]


@dataclass(frozen=True)
class CtcRecogniser:
    emit: Callable[[Tensor], Emissions]
    decoder: Decoder

    def __call__(self, waveform: Tensor, best: int = 1) -> list[Hypothesis]:
        return self.decoder(self.emit(waveform), best)


@dataclass(frozen=True)
class WrbnRecogniser:
    """Our own network, which a `Conditioning` adapts without a change to its weights."""

    network: Wrbn
    decoder: Decoder
    context: Context

    def __call__(self, waveform: Tensor, best: int = 1) -> list[Hypothesis]:
        return self.decoder(self.emit(waveform), best)

    def run(self, features: Tensor, conditioning: Conditioning) -> tuple[Tensor, Tensor]:
        """As `Wrbn.forward`. Online statistics go on from those of `conditioning`, and are left there."""
        context = self.context.given(conditioning.shifts, conditioning.statistics)
        with mixed_precision(features.device):
            return self.network(features, context, None, conditioning.transform, conditioning.band_mask)

    @torch.no_grad()
    def emit(self, waveform: Tensor, conditioning: Conditioning | None = None) -> Emissions:
        log_probs, hidden = self.run(self.network.log_mel(waveform[None]), conditioning or Conditioning())
        return Emissions(log_probs[0].cpu().numpy(), self.network.frame_period, hidden[0])
