"""A recorder's sound as it is compared with others: one channel at 8 kHz, and its envelopes."""

import itertools
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...stft import power, stft
from ..lags import transform_size

RATE = 8000
ENVELOPE_HOP = 80
"""Samples, 10 ms."""
_SIZE = 256
_BAND_EDGES = (4, 20, 48, 112)  # 125 Hz to 3.5 kHz
_CHUNK = 4096 * ENVELOPE_HOP
_TREND = 41  # frames over which the level is averaged and taken out
_STEEPEST = 2.0  # in natural logs of power, so that an edge of digital silence counts for no more than a word's
_ACTIVE = 2.3  # the same, 10 dB, over the quietest frames


class Sound:
    """Holds (sample,), which may lie in a file, and reads only what is asked for."""

    def __init__(self, samples: np.ndarray) -> None:
        self._samples = samples

    def __len__(self) -> int:
        return len(self._samples)

    def read(self, start: int, count: int) -> Tensor:
        """Return this many samples from `start`, with zeros outside the recording."""
        held = torch.tensor(self._samples[max(start, 0) : max(start + count, 0)])
        before = min(max(-start, 0), count)
        return functional.pad(held, (before, count - before - len(held)))

    @cached_property
    def envelopes(self) -> Tensor:
        """The quick changes of level in a few bands, (band, time), which every microphone in a room shares."""
        trend = functional.avg_pool1d(self._levels, _TREND, 1, _TREND // 2, count_include_pad=False)
        return (self._levels - trend).clamp(-_STEEPEST, _STEEPEST)

    @cached_property
    def activity(self) -> Tensor:
        """Whether each frame is well above the background, and among the louder ones."""
        level = functional.avg_pool1d(self._levels.logsumexp(0, keepdim=True), 11, 1, 5, count_include_pad=False)[0]
        quiet, loud = np.quantile(level.numpy(), [0.02, 0.995])
        return level > max(quiet + _ACTIVE, loud - 2.5 * _ACTIVE)

    def likeness(self, envelopes: Tensor) -> Tensor:
        """Correlate a stretch of another's envelopes with ours, for each frame of ours at which it may end."""
        size = 2 * (self._envelope_spectra.shape[1] - 1)
        products = self._envelope_spectra * torch.fft.rfft(envelopes.flip(1), size)
        return torch.fft.irfft(products.sum(0))[: self.envelopes.shape[1] + envelopes.shape[1] - 1]

    @cached_property
    def _envelope_spectra(self) -> Tensor:
        return torch.fft.rfft(self.envelopes, transform_size(self.envelopes.shape[1] + _CHUNK // ENVELOPE_HOP))

    @cached_property
    def _levels(self) -> Tensor:
        parts = []
        for start in range(0, max(len(self), 1), _CHUNK):
            count = max(min(_CHUNK, len(self) - start), 1)
            powers = power(stft(self.read(start, count), ENVELOPE_HOP, _SIZE))[:, : _CHUNK // ENVELOPE_HOP]
            parts.append(torch.stack([powers[low:high].sum(0) for low, high in itertools.pairwise(_BAND_EDGES)]))
        return (torch.cat(parts, 1) + 1e-20).log()
