"""From one channel of audio to words."""

from typing import Protocol

import torch
from torch import Tensor

from ..frontend.layers import Context, mixed_precision
from ..records import RATE, Emissions, Hypothesis
from .search import Search
from .wrbn import Wrbn

_LEVEL = 0.05  # RMS: the middle of the range that the network is trained on
_SHORTEST = RATE // 10


class Recogniser(Protocol):
    def __call__(self, waveform: Tensor) -> list[Hypothesis]:
        """One or more hypotheses, best first, for some seconds of 16 kHz audio shaped (sample,)."""


def emit(network: Wrbn, waveform: Tensor) -> Emissions:
    centred = waveform - waveform.mean()
    centred = centred / centred.abs().max().clamp_min(1e-30)
    features = network.log_mel(centred[None] * (_LEVEL / centred.std().clamp_min(1e-10)))
    with torch.no_grad(), mixed_precision(waveform.device):
        return Emissions(network(features, Context())[0][0].cpu().numpy(), network.frame_period)


class WrbnRecogniser:
    def __init__(self, network: Wrbn, search: Search) -> None:
        self.network, self.search = network, search

    def __call__(self, waveform: Tensor, best: int = 1) -> list[Hypothesis]:
        if len(waveform) < _SHORTEST or waveform.min() == waveform.max():
            return [Hypothesis(())]
        return self.search(emit(self.network, waveform), best)
