"""Vocal tract length normalisation: a mixing of the mel bands that has one parameter, and is found without words."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from ....records import RATE
from ..conditioning import Conditioning
from ..features import BANDS, band_centres, mel_scale
from ..recogniser import WrbnRecogniser
from .monitor import entropy_per_token

_STEP = 0.08  # of the factor's logarithm
_MOST_STEPS = 6  # to each side, which reach from 0.62 to 1.62
_SECONDS = 45  # of speech that each factor is tried on


def warp_matrix(factor: float) -> Tensor:
    """Return the (band, band) matrix that undoes a voice `factor` times as high. The edge bands are repeated."""
    centres = band_centres()
    mels = mel_scale(centres)
    sources = (mel_scale(factor * centres) - mels[0]) / (mels[-1] - mels[0]) * (BANDS - 1)
    distances = sources.clamp(0, BANDS - 1)[:, None] - torch.arange(BANDS)
    return (1 - distances.abs()).clamp_min(0)


def valley(cost: Callable[[int], float], most_steps: int) -> float:
    """Walk downhill from 0 in whole steps, and place the minimum between them with a parabola."""
    cost = cache(cost)
    here = 0
    while (lowest := min(here, here - 1, here + 1, key=cost)) != here:
        here = lowest
        if abs(here) == most_steps:
            return here
    curvature = cost(here - 1) - 2 * cost(here) + cost(here + 1)
    return here + (cost(here - 1) - cost(here + 1)) / (2 * curvature) if curvature > 0 else here


@torch.no_grad()
def find_warp(recogniser: WrbnRecogniser, waveforms: Sequence[Tensor]) -> float:
    """Find the factor under which the network is surest, on utterances from all through a speaker's speech."""
    every = max(round(sum(map(len, waveforms)) / RATE / _SECONDS), 1)
    sample = [recogniser.network.log_mel(waveform[None]) for waveform in waveforms[::every]]

    def entropy(steps: int) -> float:
        conditioning = Conditioning(transform=warp_matrix(math.exp(_STEP * steps)).to(sample[0]))
        return float(entropy_per_token(torch.cat([recogniser.run(one, conditioning)[0][0] for one in sample])))

    return math.exp(_STEP * valley(entropy, _MOST_STEPS))
