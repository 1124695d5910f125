"""From a stream's sound to its events."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass

import torch
from torch import Tensor

from ...frontend.live.turns import STEP, TurnTracker
from ...frontend.live.window import LiveAudio
from .events import Event
from .finals import FinalWords
from .partials import PartialWords

Outcome = Event | Future[Event]
"""An event, or what will give one."""
_TICK = 1024  # samples that are taken at a time, however they came
_FIRST_STEP = STEP - _TICK  # so that each step ends in the tick that the enhancer has just given out


@dataclass(frozen=True, kw_only=True)
class Sound:
    """A stretch of one side of a stream: the room, or the remote side of a call."""

    microphones: Tensor  # (channel, sample)
    enhanced: LiveAudio  # of the same samples

    def __len__(self) -> int:
        return len(self.enhanced)

    def __getitem__(self, samples: slice) -> "Sound":
        return Sound(microphones=self.microphones[:, samples], enhanced=self.enhanced[samples])

    def __add__(self, later: "Sound") -> "Sound":
        microphones = torch.cat([self.microphones, later.microphones], 1)
        return Sound(microphones=microphones, enhanced=LiveAudio.joined([self.enhanced, later.enhanced]))


class Side:
    """Follows the turns and the words of one side."""

    def __init__(self, tracker: TurnTracker, partials: PartialWords | None, finals: FinalWords | None) -> None:
        self._tracker = tracker
        self._partials = partials
        self._finals = finals
        self._untracked: Sound | None = None
        self._step = _FIRST_STEP
        self._open: set[int] = set()

    def hear(self, tick: Sound, last: bool) -> Iterator[Outcome]:
        """Take the next tick, or what is left of the `last`."""
        sound = self._untracked = tick if self._untracked is None else self._untracked + tick
        if last or len(sound) == self._step:
            self._untracked = None
            self._step = STEP
            yield from self._track(sound, last)
        if self._partials is not None:
            yield from self._partials.hear(tick.enhanced.audio)

    def _track(self, sound: Sound, last: bool) -> Iterator[Outcome]:
        turns = self._tracker.step(sound.microphones, sound.enhanced.speech_probability, last)
        last_partials = {} if self._partials is None else self._partials.follow(turns)
        for live in turns:
            if live.number not in self._open:
                self._open.add(live.number)
                yield Event.of("start", live)
            if live.has_ended:
                self._open.remove(live.number)
                yield Event.of("end", live)
                if self._finals is not None:
                    yield self._finals.submit(live, last_partials.get(live.number, ()))


class Listener:
    """Takes the sound of all sides in ticks, so that its events do not depend on how the input is cut."""

    def __init__(self, sides: list[Side]) -> None:
        self._sides = sides
        self._held: list[Sound] = []

    def hear(self, sounds: list[Sound], last: bool) -> list[Outcome]:
        """Take the same samples of each side."""
        sounds = [held + new for held, new in zip(self._held, sounds, strict=True)] if self._held else sounds
        whole = len(sounds[0]) // _TICK * _TICK
        self._held = [sound[whole:] for sound in sounds]
        outcomes: list[Outcome] = []
        for start in range(0, whole + last, _TICK):
            for side, sound in zip(self._sides, sounds, strict=True):
                outcomes += side.hear(sound[start : start + _TICK], last=start == whole)
        return outcomes
