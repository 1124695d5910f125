"""Keeping an echo path up to date: finding its delay, learning from the stream, and beginning again when it changes."""

import math

import torch

from ....records import RATE
from ...stft import HOP, power
from ..lags import clear_lag, phases, transform_size
from .path import EchoPath, Heard, filter_error
from .playback import LONGEST_DELAY, spread_over
from .tape import REACH, Tape, whole_frames

BLOCK = 32
"""Frames that are learned from together."""
_COMPARED = 24  # the latest frames, in which a change of path is looked for
_CHANGED = 0.02  # error of a grown filter, against the echo's power
_TRUSTED = 32  # frames with playback, on fewer of which a filter cannot be trusted with new ones
_DOUBT = 8  # frames; a filter is presumed to miss the square of this over the frames it has heard
_YOUNG = 256  # frames for which a new filter is fitted afresh on all that it has heard
_SOLVE_EVERY = 128  # frames with playback
_RINGING = 48  # frames for which an echo outlasts its playback
_AUDIBLE = 1e-2  # of the playback's peak, from which a frame is learned from
_POOR = 0.25  # of the microphones' power; if more remains, the delay may have changed
_FIRST_SEARCH = 4 * RATE  # samples in which a delay is looked for
_LATER_SEARCH = RATE  # once there is one, whose peak would hide that of a new one
_SAME_DELAY = HOP  # samples
HISTORY = (_YOUNG + _RINGING) * HOP + LONGEST_DELAY
"""Samples that the tapes must keep."""


class PathTracker:
    """Follows the path from one tape's playback to another's microphones, a step of frames at a time."""

    def __init__(self, microphones: Tape, playback: Tape) -> None:
        self.path: EchoPath | None = None
        self.former_path: EchoPath | None = None  # the last one before it that could be trusted
        self._microphones = microphones
        self._playback = playback
        self._peak = 0.0  # of the playback
        self._now = 0  # the frame after the last that was heard
        self._birth: int | None = None  # the first frame of a young path
        self._fitted = 0  # the frame after the last that it was fitted on
        self._unsolved = 0  # frames with playback since a grown filter was solved for
        self._latest: list[Heard] = []  # the last few steps with a prediction
        self._unlearned: list[Heard] = []

    @property
    def least_leak(self) -> float:
        """The share of the echo that the filter is presumed to miss, for having heard little."""
        return 0 if self.path is None else min(_DOUBT / max(self.path.frames_heard, 1), 1) ** 2

    def is_untried(self, frames: range) -> bool:
        """Say whether these frames have playback that a filter too new to be trusted must deal with."""
        is_new = self.path is not None and self._birth is not None and self.path.frames_heard < _TRUSTED
        return is_new and self._audible_frames(range(frames.start - _COMPARED, frames.stop)) > 0

    def predict(self, heard: Heard) -> Heard:
        """Predict the echo in a step, if there can be any."""
        frames = heard.frames
        if self.path is not None and self.path.frames_heard:
            ringing = range(frames.start - _RINGING, frames.stop + REACH)
            if self._playback.under(ringing, self.path.delay_at(frames.start)).any():
                return self.path.predict(frames, heard.microphones)
        return Heard(frames=frames, microphones=heard.microphones)

    def follow(self, heard: Heard, peak: float, is_urgent: bool) -> None:
        """Take the next step and its playback's peak. Begin a new path if the echo is new or has changed, or learn.

        is_urgent: look for a first echo now, and not only at the end of a block.
        """
        self._now = heard.frames.stop
        self._peak = max(self._peak, peak)
        ends_block = (self._now - REACH) % BLOCK == 0
        if self.path is None:
            if (ends_block or is_urgent) and (delay := self._find_delay(_FIRST_SEARCH)) is not None:
                self._begin_path(delay, self._now - _YOUNG // 2)
        elif heard.echo is None:
            self._latest = []
            self._unlearned = []
        else:
            self._check_and_learn(self.path, heard, ends_block)

    def fit_young_path(self) -> None:
        """Fit a young filter on all frames since its birth, if it has heard enough that is new."""
        if self.path is None or self._birth is None:
            return
        frames = range(self._birth, self._now)
        news = self._audible_frames(range(self._fitted, self._now)) if self.path.frames_heard else 1
        is_grown = len(frames) >= _YOUNG
        if news > 0.2 * self.path.frames_heard or is_grown:
            self._fitted = self._now
            audible = max(self._audible_frames(frames), 1)
            self.path.fit(frames, whole_frames(self._microphones.under(frames)), audible)
        if is_grown:
            self._birth = None

    def _check_and_learn(self, path: EchoPath, heard: Heard, ends_block: bool) -> None:
        self._latest = [*self._latest, heard][-math.ceil(_COMPARED / len(heard.frames)) :]
        microphones = torch.cat([step.microphones for step in self._latest], -1)
        echo = torch.cat([step.echo for step in self._latest if step.echo is not None], -1)
        known = path.delay_at(self._now)
        is_unsure = self._birth is not None or power(microphones - echo).sum() > _POOR * power(microphones).sum()
        delay = self._find_delay(_LATER_SEARCH) if ends_block and is_unsure else None
        if delay is not None and abs(delay - known) > _SAME_DELAY:
            self._begin_path(delay, self._now - BLOCK)
        elif filter_error(microphones, echo) > max(_CHANGED, (_TRUSTED / path.frames_heard) ** 2):
            self._begin_path(known, self._now - _COMPARED // 2)
        elif self._birth is None:
            self._unlearned.append(heard)
            if ends_block:
                self._learn(path)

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
        if self.path is not None and self.path.frames_heard >= _TRUSTED:
            self.former_path = self.path
        drift = 0.0 if self.path is None else self.path.drift
        self.path = EchoPath(self._playback, delay=delay, frame=self._now, drift=drift, level=self._peak)
        self._birth = birth
        self._latest = []
        self._unlearned = []

    def _audible_frames(self, frames: range) -> int:
        delay = 0 if self.path is None else self.path.delay_at(frames.start)
        played = self._playback.read(frames.start * HOP - delay, frames.stop * HOP - delay)
        return int((played.abs().amax(0).view(-1, HOP).amax(1) > _AUDIBLE * self._peak).sum())

    def _find_delay(self, samples: int) -> int | None:
        """Look for the playback in the microphones' latest samples."""
        end = (self._now + 1) * HOP
        played = self._playback.read(end - samples - LONGEST_DELAY, end)
        if not played.any():
            return None
        heard = self._microphones.read(end - samples, end)[spread_over(range(self._microphones.channels))]
        size = transform_size(played.shape[1])
        lag = clear_lag(phases(played, size, 2)[:, None], phases(heard, size, 2), -LONGEST_DELAY // 2, HOP // 4)
        return None if lag is None else 2 * lag + LONGEST_DELAY
