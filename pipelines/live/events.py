"""What a stream gives."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from ...frontend.live.turns import LiveTurn
from ...records import Word, joined

EventKind = Literal["start", "partial", "end", "final"]


@dataclass(frozen=True, kw_only=True)
class Event:
    """Each segment gives "start", any number of "partial", "end" and then "final", which may be empty.

    The events of segments that overlap come between each other.
    """

    kind: EventKind
    segment: int
    speaker: str  # a guess until the segment's "end"
    start: float  # of the speech, in seconds of the stream
    end: float
    words: tuple[Word, ...] = ()

    @classmethod
    def of(cls, kind: EventKind, live: LiveTurn, words: tuple[Word, ...] = ()) -> Self:
        """Make an event that spans its words, or without any the whole turn."""
        start, end = (words[0].start, words[-1].end) if words else (live.turn.start, live.turn.end)
        return cls(kind=kind, segment=live.number, speaker=str(live.turn.speaker), start=start, end=end, words=words)

    @property
    def text(self) -> str:
        return joined(word.text for word in self.words)


@dataclass(frozen=True, kw_only=True)
class Update:
    """What a stream has to give after a block of input."""

    audio: np.ndarray  # at 16 kHz. All updates together are as long as the input, and in step with it.
    events: list[Event]
