"""From one channel of audio to words."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from ..frontend.layers import Context, mixed_precision
from ..records import Conditioning, Emissions, Hypothesis
from .acoustic_model import AcousticModel
from .lstm_lm import Rescorer
from .search import Search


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

    network: AcousticModel
    decoder: Decoder
    context: Context
    choose_bands: Callable[[Tensor, Conditioning], Tensor | None] | None = None  # a band mask from the features

    def __call__(self, waveform: Tensor, best: int = 1) -> list[Hypothesis]:
        return self.decoder(self.emit(waveform), best)

    def run(self, features: Tensor, conditioning: Conditioning) -> tuple[Tensor, list[Tensor]]:
        """As `AcousticModel.forward`. Online statistics go on from those of `conditioning`, and are left there."""
        context = self.context.given(conditioning.shifts, conditioning.statistics)
        # cuDNN has no backward pass through an LSTM that is not being trained.
        with mixed_precision(features.device), torch.backends.cudnn.flags(enabled=not torch.is_grad_enabled()):
            return self.network(features, context, None, conditioning.transform, conditioning.band_mask)

    @torch.no_grad()
    def emit(self, waveform: Tensor, conditioning: Conditioning | None = None) -> Emissions:
        features, conditioning = self.network.log_mel(waveform[None]), conditioning or Conditioning()
        if self.choose_bands:
            conditioning = replace(conditioning, band_mask=self.choose_bands(features, conditioning))
        log_probs, layers = self.run(features, conditioning)
        return Emissions(log_probs[0].cpu().numpy(), self.network.frame_period, tuple(layer[0] for layer in layers))
