"""Dereverberation by weighted prediction error (WPE)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional

from ...checks import Count, Fraction, Positive, checked, number
from ...records import RATE
from ..stft import SIZE, power
from .covariance import LOADING, hermitian_product, in_groups, trace, whitening

_FRAMES_PER_UNKNOWN = 9  # with fewer, the filter predicts the speech itself
_ENOUGH_FRAMES = 550
_DRAFT_TAPS = 2
_PROBED_TAPS = 5
_PROBED_BINS = slice(16, 256, 12)  # 250 Hz to 4 kHz


def wpe(
    spectrum: Tensor,
    taps: int,
    delay: int,
    iterations: int,
    *,
    draft_taps: int = _DRAFT_TAPS,
    floor: float = 1e-10,
    loading: float = 0.01,
) -> Tensor:
    """Subtract from (..., channel, freq, time) what frames `delay` to `delay + taps - 1` ago predict.

    draft_taps: the most that the iterations before the last use. They only find each frame's power, for the next.
    floor: on each frame's power, against the mean at its frequency; it keeps quiet frames from ruling the fit.
    loading: of the past's covariance. It stands for faint noise, without which the small differences between the
    microphones would predict dry speech itself from the frames that overlap it.
    """
    lengths = [min(draft_taps, taps)] * (iterations - 1) + [taps]
    fit = partial(_fit, lengths=lengths, delay=delay, floor=floor, loading=loading)
    return in_groups(fit, spectrum, rows=spectrum.shape[-3] * (taps + 1)).transpose(-3, -2)


def _fit(y: Tensor, lengths: Sequence[int], delay: int, floor: float, loading: float) -> Tensor:
    """Dereverberate (freq, channel, time), with an iteration for each of the filter's `lengths`."""
    channels, frames = y.shape[-2:]
    taps = lengths[-1]
    # Close microphones are nearly alike. Whitened, they span the same past, and single precision is enough for R.
    # The weakest directions stay weak, so that the loading hides them.
    white = whitening(hermitian_product(y, y.real.new_ones(1)), max(10 * loading, LOADING)).to(y.dtype) @ y
    lagged = functional.pad(white, (delay + taps - 1, 0))
    stacked = torch.cat([y, *(lagged[..., tap : tap + frames] for tap in reversed(range(taps)))], 1)
    x = y
    for length in lengths:
        # A long window has more frames than the fit needs, and neighbours overlap by three quarters anyway.
        enough = max(_ENOUGH_FRAMES * length // taps, _FRAMES_PER_UNKNOWN * length * channels)
        fitted = slice(None, None, max(frames // enough, 1))
        level = power(x[..., fitted]).mean(1)
        weights = 1 / (level + floor * level.mean(-1, keepdim=True) + 1e-30)
        rows = stacked[:, : channels * (length + 1)]
        filters = _predictor(hermitian_product(rows[..., fitted], weights), channels, loading)
        x = torch.baddbmm(y, filters.mH, rows[:, channels:], alpha=-1)
    return x


def _predictor(moments: Tensor, channels: int, loading: float) -> Tensor:
    """Return R^-1 P, from the weighted moments of frames y stacked on their past p.

    R = sum_t p p^H / s and P = sum_t p y^H / s, with s the power of what the last iteration left.
    """
    correlation = moments[:, channels:, channels:]
    cross = moments[:, channels:, :channels]
    size = correlation.shape[-1]
    ridge = (loading / size * trace(correlation) + 1e-15)[:, None, None] * torch.eye(size, device=moments.device)
    return torch.linalg.solve(correlation + ridge, cross)


@checked
@dataclass(frozen=True, kw_only=True)
class Wpe:
    """Dereverberates a block. With `threshold`, it runs only where a trial on a few frequencies shows that it pays."""

    taps: Count
    delay: Count
    iterations: Count
    floor: Fraction
    bandwidth: Positive = RATE / 2  # Hz, above which nothing changes
    threshold: Annotated[float | None, number().or_null()] = None  # dB that the trial must remove beyond chance

    def __call__(self, spectrum: Tensor) -> Tensor:
        channels, _, frames = spectrum.shape[-3:]
        taps = min(self.taps, frames // (_FRAMES_PER_UNKNOWN * channels))
        if taps == 0:
            return spectrum
        dereverberate = partial(self._within_band, spectrum, taps)
        if self.threshold is None:
            return dereverberate()
        pays = self.benefit(spectrum, min(taps, _PROBED_TAPS)) > self.threshold
        if not pays.any():
            return spectrum
        return dereverberate() if pays.all() else torch.where(pays[..., None, None, None], dereverberate(), spectrum)

    def _within_band(self, spectrum: Tensor, taps: int) -> Tensor:
        bins = round(self.bandwidth / RATE * SIZE) + 1
        low = wpe(spectrum[..., :bins, :], taps, self.delay, self.iterations, floor=self.floor)
        return torch.cat([part.transpose(-3, -2) for part in (low, spectrum[..., bins:, :])], -3).transpose(-3, -2)

    def benefit(self, spectrum: Tensor, taps: int) -> Tensor:
        """Measure the mean fall in each bin's level, in dB, beyond what as many unknowns would fit of white noise."""
        probe = spectrum[..., _PROBED_BINS, :].detach()
        before, after = (power(x).mean(-3) + 1e-30 for x in (probe, wpe(probe, taps, self.delay, 1, floor=self.floor)))
        unexplained = 1 - taps * spectrum.shape[-3] / spectrum.shape[-1]
        return 10 * (unexplained * before / after).log10().mean((-2, -1))
