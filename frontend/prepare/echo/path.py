"""The way from the loudspeaker to the microphones, as a linear filter on each frequency's recent frames.

Spectra here are (freq, channel, time). With u the stacked frames of the playback and y the microphones, the echo is
G^H u, where G = (sum_t u u^H / p)^-1 sum_t u y^H / p. The power p is that of the remainder y - G^H u, so frames in
which somebody in the room talks count for little, and no detector of double talk is needed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ...spatial.covariance import hermitian_product
from ...stft import BINS, HOP, power
from ..lags import delay_phases, drift_scores, peak_place
from .tape import Tape, whole_frames

COMPARED_BINS = slice(12, 256)
"""190 Hz to 4 kHz, where every loudspeaker sounds."""
_TAPS = 22  # frames of each playback channel, 350 ms
_SHARED_TAPS = 32  # the most for several channels together
_FEWEST_TAPS = 8
_EARLY_TAPS = 2  # those before the direct sound, where the delay leaves room for them
_DISTORTION_TAPS = 3
_LOADING = 3e-6
_PRIOR = 2.0  # the loading is this much higher, over the square of the frames heard
_MEMORY = 600  # frames of playback in which the sums forget all but 1/e
_DEEPEST = 1e-4  # the least remainder that a frame is weighted by, against the microphones
_FITTED_EXACTLY = 6  # frames
_ITERATIONS = 3
_DRIFT_ITERATIONS = 3  # more, while the drift is still being corrected
_MOST_DRIFT = 3e-4
_SHOWS_DRIFT = 40  # frames with playback
_POOLED = 4  # frames within which the drift is too small to matter
_LEAST_SLIP = 0.15  # samples over a fit; what slips less is left to be followed
_STEADY = 0.02  # samples; a slip that is measured less exactly is followed more slowly
_DELAY_GAIN = 0.8
_DRIFT_GAIN = 0.3
_SIGNIFICANT = 3.0  # times the coherence that chance gives


@dataclass(frozen=True, kw_only=True)
class Heard:
    """Some frames of the microphones, and what a filter that had not been fitted on them predicted."""

    frames: range
    microphones: Tensor
    regressors: Tensor | None = None  # this and the next are None where there was no filter, or no playback
    echo: Tensor | None = None

    @classmethod
    def joined(cls, steps: Sequence["Heard"]) -> "Heard":
        """Put end to end steps that follow each other, and each have a prediction."""
        if len(steps) == 1:
            return steps[0]
        parts = {name: [getattr(step, name) for step in steps] for name in ("microphones", "regressors", "echo")}
        frames = range(steps[0].frames.start, steps[-1].frames.stop)
        return cls(frames=frames, **{name: torch.cat(part, -1) for name, part in parts.items()})


class EchoPath:
    """Learns and predicts the echo of a playback, whose clock may run a little faster or slower than the capture's."""

    def __init__(self, playback: Tape, *, delay: int, frame: int, drift: float, level: float) -> None:
        """The direct sound is `delay` samples late at `frame`. `level` is about the playback's peak."""
        self.drift = drift  # samples by which the delay grows in each sample
        self.frames_heard = 0  # with playback
        self._delay = float(delay)
        self._frame = frame
        self._playback = playback
        self._level = level
        self._direct_tap = min(max(delay, 0) // HOP, _EARLY_TAPS)
        self._taps = max(min(_TAPS, _SHARED_TAPS // playback.channels), _FEWEST_TAPS)
        self._frequencies = torch.linspace(0, math.pi, BINS, device=playback.device)
        self._sums: Tensor | None = None
        self._filters: Tensor | None = None

    def delay_at(self, frame: int) -> int:
        """Return the samples by which the direct sound is late."""
        return round(self._exact_delay(frame))

    def predict(self, frames: range, microphones: Tensor) -> Heard:
        """Predict the echo in these frames of the microphones."""
        assert self._filters is not None
        regressors = self._regressors(frames)
        return Heard(frames=frames, microphones=microphones, regressors=regressors, echo=self._filters @ regressors)

    def fit(self, frames: range, microphones: Tensor, audible: int) -> None:
        """Fit the filter and the drift to these frames alone, of which `audible` have playback."""
        regressors = self._regressors(frames)
        iterations = _ITERATIONS if self._filters is None else 1
        self.frames_heard = audible
        for iteration in range(iterations + _DRIFT_ITERATIONS):
            echo = torch.zeros_like(microphones) if self._filters is None else self._filters @ regressors
            weights = self._weights(microphones, echo)
            if self._filters is not None and self._refit_drift(frames, microphones, echo, weights):
                regressors = self._regressors(frames)
            elif iteration >= iterations:
                break
            self._sums = _weighted_sums(regressors, microphones, weights)
            self.solve()

    def add(self, heard: Heard, audible: int) -> None:
        """Take in more frames, and forget a little of the earlier ones. The filter stays until `solve`."""
        assert self._sums is not None and heard.regressors is not None and heard.echo is not None
        weights = self._weights(heard.microphones, heard.echo)
        new = _weighted_sums(heard.regressors, heard.microphones, weights)
        self._sums = new.add_(self._sums, alpha=1 - audible / _MEMORY)
        self.frames_heard += audible
        self._follow_clock(heard.frames, heard.microphones, heard.echo, weights)

    def solve(self) -> None:
        """Bring the filter up to date with the sums."""
        assert self._sums is not None
        unknowns = self._sums.shape[1]
        correlation = self._sums[..., :unknowns]
        scale = (correlation.diagonal(dim1=1, dim2=2).real + 1e-20).rsqrt()[..., None]
        balanced = correlation * (scale * scale.mT)
        balanced.diagonal(dim1=1, dim2=2).add_(_LOADING + _PRIOR / self.frames_heard**2)
        root, failed = torch.linalg.cholesky_ex(balanced)
        filters = torch.cholesky_solve(self._sums[..., unknowns:] * scale, root) * scale
        self._filters = torch.where(failed[:, None, None] > 0, 0, filters).mH.resolve_conj().contiguous()

    def _exact_delay(self, frame: float) -> float:
        return self._delay + self.drift * (frame - self._frame) * HOP

    def _times(self, frames: range) -> Tensor:
        """Return each frame's samples from their middle."""
        return (torch.arange(len(frames)).to(self._frequencies) - len(frames) // 2) * HOP

    def _regressors(self, frames: range) -> Tensor:
        """Stack what the echo in these frames is predicted from: the playback's past, and that of its distortions."""
        delay = self._exact_delay(_middle(frames))
        shift = round(delay) - self._direct_tap * HOP
        played = self._playback.under(range(frames.start - self._taps + 1, frames.stop), shift) / self._level
        first_tap = max(self._direct_tap - 1, 0)
        skipped = self._taps - first_tap - _DISTORTION_TAPS
        driven = played[:, skipped * HOP : played.shape[1] - first_tap * HOP]
        # A loudspeaker's cone saturates, and does not move alike in and out.
        distortions = torch.cat([driven * driven.abs(), driven**3, driven.abs()])
        parts = [whole_frames(rows).unfold(2, len(frames), 1).flatten(1, 2) for rows in (played, distortions)]
        fractions = delay - round(delay) + self.drift * self._times(frames)
        return torch.cat(parts, 1).mul_(delay_phases(self._frequencies, fractions)[:, None])

    def _weights(self, microphones: Tensor, echo: Tensor) -> Tensor:
        """Return 1 / p, (freq, time). Few frames can be fitted exactly, so their small remainders prove little."""
        heard = power(microphones).mean(1)
        left = functional.avg_pool1d(power(microphones - echo).mean(1).T, 3, 1, 1).T
        deepest = max(_DEEPEST, (_FITTED_EXACTLY / self.frames_heard) ** 2)
        return (heard > 0) / (left + deepest * heard + _DEEPEST * heard.mean(1, keepdim=True) + 1e-20)

    def _refit_drift(self, frames: range, microphones: Tensor, echo: Tensor, weights: Tensor) -> bool:
        """Correct the drift if the microphones slip against the predicted echo, and say whether they do."""
        if self.frames_heard < _SHOWS_DRIFT:
            return False
        # Frames that a wrong drift has spoilt must count too, so the remainder does not weight them here.
        levels = (power(microphones) + power(echo)).mean(1) + 1 / (weights + 1e-20)
        cross = ((microphones * echo.conj()).mean(1) / levels)[COMPARED_BINS, : len(frames) // _POOLED * _POOLED]
        times = self._times(frames)[: cross.shape[1]].view(-1, _POOLED).mean(1)
        drifts = torch.linspace(-_MOST_DRIFT, _MOST_DRIFT, 49).to(times)
        pooled = cross.unflatten(1, (-1, _POOLED)).sum(-1)
        scores = drift_scores(pooled, self._frequencies[COMPARED_BINS], times, drifts)
        correction = peak_place(drifts, scores)
        if abs(correction) * self.frames_heard * HOP < _LEAST_SLIP or scores.max() < 1.5 * scores.min():
            return False
        self._move_clock(_middle(frames), 0, correction)
        return True

    def _follow_clock(self, frames: range, microphones: Tensor, echo: Tensor, weights: Tensor) -> None:
        """Measure by how much the echo is later than predicted, and steer the delay and the drift after it."""
        frequencies = self._frequencies[COMPARED_BINS]
        turns = ((echo * microphones.conj()).imag.mean(1) * weights)[COMPARED_BINS].sum(1)
        strengths = (power(echo).mean(1) * weights)[COMPARED_BINS].sum(1)
        slip = float(turns @ frequencies / (strengths @ frequencies**2 + _STEADY**-2))
        elapsed = max(_middle(frames) - self._frame, len(frames)) * HOP
        self._move_clock(_middle(frames), _DELAY_GAIN * slip, _DRIFT_GAIN * slip / elapsed)

    def _move_clock(self, frame: int, delay: float, drift: float) -> None:
        self._delay = self._exact_delay(frame) + delay
        self._frame = frame
        self.drift = min(max(self.drift + drift, -_MOST_DRIFT), _MOST_DRIFT)


def filter_error(microphones: Tensor, echo: Tensor) -> float:
    """Measure the share of the predicted echo that is wrong, or return 0 if chance explains as much.

    After a change of path the remainder follows the prediction, which in double talk it does not.
    """
    echo = echo[COMPARED_BINS]
    remainder = microphones[COMPARED_BINS] - echo
    predicted = power(echo).mean(1, keepdim=True)
    weights = 1 / (power(remainder).mean(1, keepdim=True) + 0.1 * predicted + 1e-30)
    products = remainder * weights * echo.conj()
    coherent = power(products.sum(-1)).mean(1)
    chance = 2 * power(products).sum(-1).mean(1) + 1e-30  # frames overlap, so only every other one is new
    error = (coherent - chance) / ((weights * predicted).sum((1, 2)).square() + 1e-30)
    return float(error.median()) if (coherent / chance).mean() > _SIGNIFICANT else 0.0


def _middle(frames: range) -> int:
    return frames[len(frames) // 2]


def _weighted_sums(regressors: Tensor, microphones: Tensor, weights: Tensor) -> Tensor:
    """Return sum_t u [u, y]^H / p."""
    return hermitian_product(torch.cat([regressors, microphones], 1), weights)[:, : regressors.shape[1]]
