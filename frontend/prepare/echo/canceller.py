"""Echo cancellation on a stream whose playback channels are known. Recordings go through it too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ....records import RATE
from ...stft import BINS, HOP, SIZE, istft, power
from ..lags import clear_lag, phases, transform_size
from .path import EchoPath, Heard, filter_error
from .playback import LONGEST_DELAY, Onsets, spread_over
from .residual import ResidualSuppressor
from .tape import Tape, whole_frames

LATENCY = SIZE - HOP
"""Samples that are read past the last one that is given out."""
_REACH = SIZE // 2 // HOP  # frames on each side of a sample that cover it
_BLOCK = 32  # frames that are learned from together
_COMPARED = 24  # the latest frames, in which a change of path is looked for
_CHANGED = 0.02  # error of a grown filter, against the echo's power
_BLIND = 32  # frames with playback, on fewer of which a filter cannot be trusted with new ones
_DOUBT = 8  # frames; a young filter is presumed to miss the square of this over the frames it has heard
_TRUSTED = 0.02  # and under this share, what it leaves is taken for the noise
_YOUNG = 256  # frames for which a new filter is fitted afresh on all that it has heard
_SOLVE_EVERY = 128  # frames with playback
_RINGING = 48  # frames for which an echo outlasts its playback
_AUDIBLE = 1e-2  # of the playback's peak, from which a frame is learned from
_FIRST_SEARCH = 4 * RATE  # samples in which a delay is looked for
_LATER_SEARCH = RATE  # once there is one, whose peak would hide that of a new one
_SAME_DELAY = HOP  # samples
_HISTORY = (_YOUNG + _RINGING) * HOP + LONGEST_DELAY


@dataclass(frozen=True, kw_only=True)
class Pace:
    """How soon output is given. Output that may wait is cleaner where the echo begins or changes."""

    step: int = 2048  # samples that are given out at a time, LATENCY after they came; a multiple of 2048
    patience: float = 0.0  # seconds for which output may wait, once, for each new filter
    lag: int = 0  # steps for which it always waits


RECORDING = Pace(step=_BLOCK * HOP, patience=2.1, lag=1)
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
        self._peak = 0.0  # of the playback
        self._path: EchoPath | None = None
        self._former_path: EchoPath | None = None  # the last that could be trusted
        self._fitted = 0  # the frame after the last that a young path was fitted on
        self._birth: int | None = None  # the first frame of a young path
        self._unsolved = 0  # frames with playback since the filter was solved for
        self._next_frame = 1 - _REACH
        self._waiting: list[Heard] = []  # steps that have not been given out
        self._latest: list[Heard] = []  # the last few with a prediction
        self._unlearned: list[Heard] = []
        self._removed = torch.zeros(microphones, BINS, 0, dtype=torch.complex64, device=device)  # the last frames
        self._position = 0  # samples given out

    @property
    def delay(self) -> float | None:
        """Seconds by which the echo follows the playback, or None while none has been heard."""
        return None if self._path is None else self._path.delay_at(self._next_frame) / RATE

    @torch.no_grad()
    def push(self, microphones: Tensor, playback: Tensor) -> Cancelled:
        """Take (channel, sample) blocks of one length, and return the output that is ready."""
        self._microphones.append(microphones)
        self._playback.append(playback)
        outputs = [Cancelled(microphones=microphones[:, :0], playback=playback[:, :0])]
        while (end := max(self._next_frame - _REACH, 0) * HOP + self._pace.step) + LATENCY <= self._microphones.end:
            outputs += self._advance(end, last=False)
        return Cancelled.joined(outputs)

    @torch.no_grad()
    def finish(self) -> Cancelled:
        """Return the rest of the output."""
        return Cancelled.joined(self._advance(self._microphones.end + HOP, last=True))

    def _advance(self, end: int, last: bool) -> list[Cancelled]:
        """Hear the frames that cover the samples up to `end`, and give out the steps that need not wait."""
        frames = range(self._next_frame, -(-end // HOP) + _REACH)
        self._next_frame = frames.stop
        peak = self._playback.under(frames).abs().max()
        self._peak = max(self._peak, float(peak))
        self._onsets.push(peak[None], end)
        self._waiting.append(self._hear(frames))
        self._follow_path(self._waiting[-1])

        lacks_filter = self._onsets.is_recent if self._path is None else not self._path.frames_heard
        may_wait = not last and len(self._waiting) * self._pace.step <= self._pace.patience * RATE
        if lacks_filter and may_wait:
            return []
        if self._birth is not None:
            self._fit_young_path()
        if lacks_filter and self._path is not None:
            self._waiting = [self._heard_again(heard) for heard in self._waiting]
        ready = len(self._waiting) - (0 if last else self._pace.lag)
        outputs = [self._give(heard) for heard in self._waiting[:ready]]
        del self._waiting[:ready]
        for tape in (self._microphones, self._playback):
            tape.drop_before(self._position - _HISTORY)
        return outputs

    def _hear(self, frames: range, microphones: Tensor | None = None) -> Heard:
        """Transform the microphones, and predict their echo if there can be any."""
        microphones = whole_frames(self._microphones.under(frames)) if microphones is None else microphones
        if self._path is not None and self._path.frames_heard:
            ringing = range(frames.start - _RINGING, frames.stop + _REACH)
            if self._playback.under(ringing, self._path.delay_at(frames.start)).any():
                return self._path.predict(frames, microphones)
        return Heard(frames=frames, microphones=microphones)

    def _heard_again(self, heard: Heard) -> Heard:
        """Predict a step's echo with the new filter, but keep the old one's in the frames before the change."""
        again = self._hear(heard.frames, heard.microphones)
        if heard.echo is None or again.echo is None:
            return again
        old, new = (power(heard.microphones - echo).sum((0, 1)) for echo in (heard.echo, again.echo))
        return replace(again, echo=torch.where(old < new, heard.echo, again.echo))

    def _follow_path(self, heard: Heard) -> None:
        """Begin a new path if the echo has only now been heard, or has changed. Otherwise learn from the step."""
        frames = heard.frames
        ends_block = (frames.stop - _REACH) % _BLOCK == 0
        if self._path is None:
            is_due = ends_block or self._onsets.is_recent
            if is_due and (delay := self._find_delay(_FIRST_SEARCH)) is not None:
                self._begin_path(delay, frames.stop - _YOUNG // 2)
            return
        if heard.echo is None:
            self._latest = []
            self._unlearned = []
            return
        self._latest = [*self._latest, heard][-math.ceil(_COMPARED / len(frames)) :]
        microphones = torch.cat([step.microphones for step in self._latest], -1)
        echo = torch.cat([step.echo for step in self._latest if step.echo is not None], -1)
        known = self._path.delay_at(frames.stop)
        is_unsure = self._birth is not None or power(microphones - echo).sum() > 0.25 * power(microphones).sum()
        delay = self._find_delay(_LATER_SEARCH) if ends_block and is_unsure else None
        if delay is not None and abs(delay - known) > _SAME_DELAY:
            self._begin_path(delay, frames.stop - _BLOCK)
        elif filter_error(microphones, echo) > max(_CHANGED, (_BLIND / self._path.frames_heard) ** 2):
            self._begin_path(known, frames.stop - _COMPARED // 2)
        elif self._birth is None:
            self._unlearned.append(heard)
            if ends_block:
                self._learn(self._path)

    def _learn(self, path: EchoPath) -> None:
        """Add the steps that a grown path has not learned from."""
        heard = Heard.joined(self._unlearned)
        self._unlearned = []
        if audible := self._audible_frames(heard.frames):
            path.add(heard, audible)
            self._unsolved += audible
        if self._unsolved >= min(_SOLVE_EVERY, path.frames_heard / 4):
            path.solve()
            self._unsolved = 0

    def _begin_path(self, delay: int, birth: int) -> None:
        if self._path is not None and self._path.frames_heard >= _BLIND:
            self._former_path = self._path
        drift = 0.0 if self._path is None else self._path.drift
        self._path = EchoPath(self._playback, delay=delay, frame=self._next_frame, drift=drift, level=self._peak)
        self._birth = birth
        self._latest = []
        self._unlearned = []
        self._suppressor.forget_leak()

    def _fit_young_path(self) -> None:
        """Fit the filter on all frames since its birth, if it has heard enough that is new."""
        assert self._path is not None and self._birth is not None
        frames = range(self._birth, self._next_frame)
        news = self._audible_frames(range(self._fitted, frames.stop)) if self._path.frames_heard else 1
        is_grown = len(frames) >= _YOUNG
        if news > 0.2 * self._path.frames_heard or is_grown:
            self._fitted = frames.stop
            audible = max(self._audible_frames(frames), 1)
            self._path.fit(frames, whole_frames(self._microphones.under(frames)), audible)
        if is_grown:
            self._birth = None

    def _audible_frames(self, frames: range) -> int:
        delay = 0 if self._path is None else self._path.delay_at(frames.start)
        played = self._playback.read(frames.start * HOP - delay, frames.stop * HOP - delay)
        return int((played.abs().amax(0).view(-1, HOP).amax(1) > _AUDIBLE * self._peak).sum())

    def _is_blind(self, heard: Heard) -> bool:
        """Say whether a step may hold echo that nothing can yet tell from a talker, and that could not wait."""
        if self._pace.patience:
            return False
        if self._path is None:
            return self._onsets.is_recent
        is_new = self._birth is not None and self._path.frames_heard < _BLIND
        return is_new and self._audible_frames(range(heard.frames.start - _COMPARED, heard.frames.stop)) > 0

    def _find_delay(self, samples: int) -> int | None:
        """Look for the playback in the microphones' latest samples."""
        end = (self._next_frame + 1) * HOP
        played = self._playback.read(end - samples - LONGEST_DELAY, end)
        if not played.any():
            return None
        heard = self._microphones.read(end - samples, end)[spread_over(range(self._microphones.channels))]
        size = transform_size(played.shape[1])
        lag = clear_lag(phases(played, size, 2)[:, None], phases(heard, size, 2), -LONGEST_DELAY // 2, HOP // 4)
        return None if lag is None else 2 * lag + LONGEST_DELAY

    def _give(self, heard: Heard) -> Cancelled:
        """Take the echo out of a step, and return the samples that it completes."""
        microphones = heard.microphones
        remainder = microphones if heard.echo is None else microphones - heard.echo
        left = power(remainder).mean(1)
        # A filter that is fitted on few frames fits their noise too.
        self._suppressor.listen(left if self._least_leak() < _TRUSTED else power(microphones).mean(1))
        is_blind = self._is_blind(heard)
        if is_blind and self._former_path is None:
            gain = self._suppressor.gain_to_noise(left)
        elif is_blind and self._former_path is not None:
            former = self._former_path.predict(heard.frames, microphones).echo
            assert former is not None
            gain = self._suppressor.gain(left, power(former).mean(1), least_leak=1)
        elif heard.echo is not None:
            gain = self._suppressor.gain(left, power(heard.echo).mean(1), self._least_leak())
        else:
            return self._subtract(heard.frames, torch.zeros_like(microphones))
        no_louder = (power(microphones).mean(1) / (left + 1e-30)).sqrt()
        return self._subtract(heard.frames, microphones - remainder * torch.minimum(gain, no_louder)[:, None])

    def _least_leak(self) -> float:
        """Return the share of the echo that a young filter is presumed to miss."""
        if self._path is None or self._birth is None:
            return 0
        return min(_DOUBT / self._path.frames_heard, 1) ** 2

    def _subtract(self, frames: range, removed: Tensor) -> Cancelled:
        """Subtract a spectrum from the microphones' samples, as far as its frames cover them wholly."""
        spectrum = torch.cat([self._removed, removed.transpose(0, 1)], -1)
        self._removed = spectrum[..., 1 - 2 * _REACH :]
        start = self._position
        self._position = min((frames.stop - _REACH) * HOP, self._microphones.end)
        microphones = self._microphones.read(start, self._position)
        if spectrum.any():
            skipped = (_REACH - 1) * HOP
            microphones = microphones - istft(spectrum, skipped + microphones.shape[1])[:, skipped:]
        return Cancelled(microphones=microphones, playback=self._playback.read(start, self._position))
