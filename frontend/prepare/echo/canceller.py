"""Echo cancellation on a stream whose playback channels are known. Recordings go through it too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ....records import RATE
from ...stft import BINS, HOP, SIZE, istft, power
from .path import COMPARED_BINS, Heard
from .playback import Onsets
from .residual import ResidualSuppressor
from .tape import REACH, Tape, whole_frames
from .tracker import BLOCK, HISTORY, PathTracker

LATENCY = SIZE - HOP
"""Samples that are read past the last one that is given out."""
_FAILING = 0.25  # of a predicted echo's power, that subtracting it must take away
_TELLING = 0.25  # the least share of a step's power that this can be judged by
_OVERFITTED = 0.02  # presumed leak, over which a filter has fitted the noise of its few frames too


@dataclass(frozen=True, kw_only=True)
class Pace:
    """How soon output is given. Output that may wait is cleaner where the echo begins or changes."""

    step: int = 2048  # samples that are given out at a time, LATENCY after they came; a multiple of 2048
    patience: float = 0.0  # seconds for which output may wait, once, for each new filter
    lag: int = 0  # steps for which it always waits


RECORDING = Pace(step=BLOCK * HOP, patience=2.1, lag=1)
"""The pace for input that is all there."""


@dataclass(frozen=True, kw_only=True)
class Cancelled:
    """A stretch of input without its echo. The parts cover the same time, and each is (channel, sample)."""

    microphones: Tensor
    playback: Tensor

    @classmethod
    def joined(cls, parts: Sequence["Cancelled"]) -> "Cancelled":
        """Put parts end to end."""
        microphones = torch.cat([part.microphones for part in parts], 1)
        return cls(microphones=microphones, playback=torch.cat([part.playback for part in parts], 1))

    def after(self, samples: int) -> "Cancelled":
        """Leave out this many samples at the start."""
        return Cancelled(microphones=self.microphones[:, samples:], playback=self.playback[:, samples:])


class EchoCanceller:
    """Finds the echo's delay, subtracts what a linear filter predicts, and suppresses the rest.

    The output does not depend on how the input is cut. All of it together is as long as the input and in step with it,
    and where nothing was played it is the input, sample for sample.
    """

    def __init__(self, microphones: int, playback: int, pace: Pace, device: torch.device) -> None:
        """Take the numbers of channels."""
        self._microphones = Tape(microphones, device)
        self._playback = Tape(playback, device)
        self._pace = pace
        self._suppressor = ResidualSuppressor(device)
        self._onsets = Onsets()
        self._tracker = PathTracker(self._microphones, self._playback)
        self._next_frame = 1 - REACH
        self._waiting: list[Heard] = []  # steps that have not been given out
        self._removed = torch.zeros(microphones, BINS, 0, dtype=torch.complex64, device=device)  # the last frames
        self._position = 0  # samples given out

    @property
    def delay(self) -> float | None:
        """Seconds by which the echo follows the playback, or None while none has been heard."""
        path = self._tracker.path
        return None if path is None else path.delay_at(self._next_frame) / RATE

    @torch.no_grad()
    def push(self, microphones: Tensor, playback: Tensor) -> Cancelled:
        """Take (channel, sample) blocks of one length, and return the output that is ready."""
        self._microphones.append(microphones)
        self._playback.append(playback)
        outputs = [Cancelled(microphones=microphones[:, :0], playback=playback[:, :0])]
        while (end := max(self._next_frame - REACH, 0) * HOP + self._pace.step) + LATENCY <= self._microphones.end:
            outputs += self._advance(end, last=False)
        return Cancelled.joined(outputs)

    @torch.no_grad()
    def finish(self) -> Cancelled:
        """Return the rest of the output."""
        return Cancelled.joined(self._advance(self._microphones.end + HOP, last=True))

    def _advance(self, end: int, last: bool) -> list[Cancelled]:
        """Hear the frames that cover the samples up to `end`, and give out the steps that need not wait."""
        frames = range(self._next_frame, -(-end // HOP) + REACH)
        self._next_frame = frames.stop
        peak = self._playback.under(frames).abs().max()
        self._onsets.push(peak[None], end)
        heard = self._tracker.predict(Heard(frames=frames, microphones=whole_frames(self._microphones.under(frames))))
        self._waiting.append(heard)
        self._tracker.follow(heard, float(peak), self._onsets.is_recent)

        path = self._tracker.path
        lacks_filter = self._onsets.is_recent if path is None else not path.frames_heard
        may_wait = not last and len(self._waiting) * self._pace.step <= self._pace.patience * RATE
        if lacks_filter and may_wait:
            return []
        self._tracker.fit_young_path()
        if lacks_filter and path is not None:
            self._suppressor.forget_leak()
            self._waiting = [self._heard_again(heard) for heard in self._waiting]
        ready = len(self._waiting) - (0 if last else self._pace.lag)
        outputs = [self._give(heard) for heard in self._waiting[:ready]]
        del self._waiting[:ready]
        for tape in (self._microphones, self._playback):
            tape.drop_before(self._position - HISTORY)
        return outputs

    def _heard_again(self, heard: Heard) -> Heard:
        """Predict a step's echo with the new filter, but keep the old one's in the frames before the change."""
        again = self._tracker.predict(heard)
        if heard.echo is None or again.echo is None:
            return again
        old, new = (power(heard.microphones - echo).sum((0, 1)) for echo in (heard.echo, again.echo))
        return replace(again, echo=torch.where(old < new, heard.echo, again.echo))

    def _give(self, heard: Heard) -> Cancelled:
        """Take the echo out of a step, and return the samples that it completes."""
        microphones = heard.microphones
        remainder = microphones if heard.echo is None else microphones - heard.echo
        recorded, left = power(microphones).mean(1), power(remainder).mean(1)
        self._suppressor.listen(left if self._tracker.least_leak < _OVERFITTED else recorded)
        if self._is_blind(heard):
            gain = self._blind_gain(heard, left)
        elif heard.echo is not None:
            echo = power(heard.echo).mean(1)
            is_changing = not self._pace.lag and _fails(recorded, left, echo)  # with a lag, the tracker is in time
            gain = self._suppressor.gain(left, echo, 1 if is_changing else self._tracker.least_leak)
        else:
            return self._subtract(heard.frames, torch.zeros_like(microphones))
        no_louder = (recorded / (left + 1e-30)).sqrt()
        return self._subtract(heard.frames, microphones - remainder * torch.minimum(gain, no_louder)[:, None])

    def _is_blind(self, heard: Heard) -> bool:
        """Say whether a step may hold echo that nothing can yet tell from a talker, and that could not wait."""
        if self._pace.patience:
            return False
        return self._onsets.is_recent if self._tracker.path is None else self._tracker.is_untried(heard.frames)

    def _blind_gain(self, heard: Heard, left: Tensor) -> Tensor:
        """Take for echo all that is no louder than either path makes it; with no former one, all but the noise."""
        if (former := self._tracker.former_path) is None:
            return self._suppressor.gain_to_noise(left)
        echo = former.predict(heard.frames, heard.microphones).echo
        assert echo is not None
        predicted = [power(each).mean(1) for each in (echo, heard.echo) if each is not None]
        return self._suppressor.gain(left, torch.stack(predicted).amax(0), least_leak=1)

    def _subtract(self, frames: range, removed: Tensor) -> Cancelled:
        """Subtract a spectrum from the microphones' samples, as far as its frames cover them wholly."""
        spectrum = torch.cat([self._removed, removed.transpose(0, 1)], -1)
        self._removed = spectrum[..., 1 - 2 * REACH :]
        start = self._position
        self._position = min((frames.stop - REACH) * HOP, self._microphones.end)
        microphones = self._microphones.read(start, self._position)
        if spectrum.any():
            skipped = (REACH - 1) * HOP
            microphones = microphones - istft(spectrum, skipped + microphones.shape[1])[:, skipped:]
        return Cancelled(microphones=microphones, playback=self._playback.read(start, self._position))


def _fails(recorded: Tensor, left: Tensor, echo: Tensor) -> bool:
    """Say whether subtracting an echo took far less power away than it has, which shows a change of path at once."""
    weights = 1 / (recorded + echo).mean(1, keepdim=True).clamp_min(1e-30)  # every frequency counts alike
    taken, predicted, whole = (
        (weights * powers)[COMPARED_BINS].sum() for powers in (recorded - left, echo, recorded + echo)
    )
    return bool(taken < _FAILING * predicted and predicted > _TELLING * whole)
