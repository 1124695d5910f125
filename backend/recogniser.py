"""From one channel of audio to words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ..frontend.layers import Context, NormMode, mixed_precision
from ..records import Emissions, Hypothesis
from .search import Search
from .wrbn import Wrbn


class Recogniser(Protocol):
    def __call__(self, waveform: Tensor) -> list[Hypothesis]:
        """One or more hypotheses, best first, for up to 30 s of 16 kHz audio shaped (sample,)."""


def emit(network: Wrbn, waveform: Tensor, mode: NormMode = "utterance") -> Emissions:
    with torch.no_grad(), mixed_precision(waveform.device):
        log_probs = network(network.log_mel(waveform[None]), Context(mode))[0][0]
    return Emissions(log_probs.cpu().numpy(), network.frame_period)


@dataclass(frozen=True)
class CtcRecogniser:
    emit: Callable[[Tensor], Emissions]
    search: Search

    def __call__(self, waveform: Tensor, best: int = 1) -> list[Hypothesis]:
        return self.search(self.emit(waveform), best)
