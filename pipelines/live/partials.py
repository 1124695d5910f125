"""The words so far of the open turns. One search hears the enhanced channel, and each word goes to its talker."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ...backend.recogniser import Partials
from ...frontend.live.turns import LiveTurn
from ...frontend.prepare.echo.tape import Tape
from ...frontend.speakers.observations import FRAME_SECONDS
from ...records import RATE, Word
from .events import Event

# All are in seconds.
_LEAD = 0.2  # that a search hears before a turn
_LONGEST_SEARCH = 20
_UNSETTLED = 1.0  # at the end of a search, that the next one hears again
_FURTHEST_BACK = 3  # that a search may begin
_UNTRACKED = 0.4  # by which a word may be ahead of what is known of its turn


class PartialWords:
    """Searches while any turn is open."""

    def __init__(self, partials: Partials, device: torch.device) -> None:
        self._partials = partials
        self._audio = Tape(1, device)
        self._start: int | None = None  # the first sample of the search, if there is one
        self._settled: list[Word] = []  # by earlier searches
        self._searched: tuple[Word, ...] = ()
        self._turns: dict[int, LiveTurn] = {}  # as they were last open; those that have ended still own their words
        self._shown: dict[int, tuple[Word, ...]] = {}  # by open turn

    def follow(self, turns: Sequence[LiveTurn]) -> dict[int, tuple[Word, ...]]:
        """Take the tracker's turns. Returns the last partial words of each that has ended."""
        ended = {}
        for live in turns:
            if not live.has_ended:
                self._turns[live.number] = live
                self._shown.setdefault(live.number, ())
                continue
            ended[live.number] = self._shown.pop(live.number, ())
            if live.scene is None:
                del self._turns[live.number]
        earliest = min((self._turns[number].turn.start for number in self._shown), default=self._audio.end / RATE)
        self._turns = {n: live for n, live in self._turns.items() if n in self._shown or live.turn.end > earliest}
        self._settled = [word for word in self._settled if word.end > earliest]
        if not self._shown:
            self._start = None
        elif self._start is None:
            self._begin(max(earliest - _LEAD, self._audio.end / RATE - _FURTHEST_BACK, 0))
        return ended

    def hear(self, audio: Tensor) -> Iterator[Event]:
        """Take the next enhanced samples, and yield the partial words that have changed."""
        self._audio.append(audio[None])
        now = self._audio.end / RATE
        self._audio.drop_before(self._audio.end - _FURTHEST_BACK * RATE if self._start is None else self._start)
        if self._start is not None and now - self._start / RATE > _LONGEST_SEARCH:
            settled = [word for word in self._searched if word.end < now - _UNSETTLED]
            self._settled += settled
            self._begin(max([now - _FURTHEST_BACK, *(word.end for word in settled)]))
        if self._start is None or not self._partials.due(self._audio.end - self._start):
            return
        (waveform,) = self._audio.read(self._start, self._audio.end)
        while self._partials.due(len(waveform)):
            self._searched = self._partials.advance(waveform).later(self._start / RATE).words
        words = [*self._settled, *self._searched]
        owners = list(map(self._owner, words))
        for number, shown in self._shown.items():
            own = tuple(word for word, owner in zip(words, owners, strict=True) if owner == number)
            if [word.text for word in own] != [word.text for word in shown]:
                self._shown[number] = own
                yield Event.of("partial", self._turns[number], own)

    def _begin(self, seconds: float) -> None:
        self._partials.begin()
        self._start = round(seconds * RATE)
        self._searched = ()

    def _owner(self, word: Word) -> int | None:
        """Return the number of the turn that is most active during a word."""
        middle = (word.start + word.end) / 2
        around = [live for live in self._turns.values() if live.turn.start <= middle <= live.turn.end + _UNTRACKED]
        if len(around) < 2:
            return around[0].number if around else None
        return max(around, key=lambda live: _activity_during(word, live)).number


def _activity_during(word: Word, live: LiveTurn) -> float:
    first, last = (round((seconds - live.turn.start) / FRAME_SECONDS) for seconds in (word.start, word.end))
    first = max(min(first, len(live.activity) - 1), 0)
    return float(live.activity[first : max(last, first + 1)].mean())
