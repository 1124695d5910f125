"""Who speaks when in a simulated conversation.

Turns are drawn one after another, and each makes up what the overlap and the short replies so far lack of their
shares. No more than two people talk at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...records import RATE
from .phrases import Phrase, Script
from .rooms import Range

EDGE = 0.5
"""Seconds without speech at each end of a conversation."""
_BREATH = 0.3  # seconds that someone speaks alone before another comes in
_LEAST_OVERLAP = 0.1  # seconds
_PATIENCE = 0.03  # the share of the speech by which the overlap may lag before every turn overlaps
_EVENNESS = 4.0  # of the Dirichlet distribution of how often each person speaks


@dataclass(frozen=True, kw_only=True)
class Manner:
    """How one conversation goes."""

    seconds: float  # after which nobody begins, once everybody has spoken
    turn: Range  # seconds
    pause: Range  # seconds between turns that do not overlap
    overlap: float  # the share of the time with speech in which two talk
    replies: float  # the share of the turns that are short replies


@dataclass(frozen=True, kw_only=True)
class Turn:
    """A phrase at its place in the conversation."""

    talker: int
    phrase: Phrase
    offset: int  # the sample at which its audio begins

    @property
    def start(self) -> float:
        return (self.offset + self.phrase.first) / RATE

    @property
    def end(self) -> float:
        return (self.offset + self.phrase.last) / RATE


class Floor:
    """A conversation's turns so far, in order of their start."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.holder: int | None = None  # whoever stops last
        self.end = 0.0  # when they do
        self.alone_from = 0.0  # since when nobody else has spoken
        self.speech = 0.0  # seconds in which anybody talks
        self.overlapped = 0.0  # and in which two do
        self.replies = 0

    def add(self, talker: int, phrase: Phrase, start: float) -> None:
        """Add a turn whose first word begins at `start`, which is after `alone_from`."""
        turn = Turn(talker=talker, phrase=phrase, offset=round(start * RATE) - phrase.first)
        self.turns.append(turn)
        self.replies += phrase.is_short
        shared = max(min(self.end, turn.end) - turn.start, 0)
        self.overlapped += shared
        self.speech += phrase.seconds - shared
        self.alone_from = max(min(self.end, turn.end), turn.start)
        if turn.end > self.end:
            self.holder = talker
            self.end = turn.end


def take_turns(rng: np.random.Generator, scripts: Sequence[Script], manner: Manner) -> Floor:
    """Draw a conversation. Everybody has a whole turn first, in the order of the scripts."""
    eagerness = rng.dirichlet(np.full(len(scripts), _EVENNESS))
    floor = Floor()
    while floor.end < manner.seconds - EDGE or len(floor.turns) < len(scripts):
        is_opening = len(floor.turns) < len(scripts)
        talker = len(floor.turns) if is_opening else _next_talker(rng, eagerness, floor.holder)
        lacking_replies = manner.replies * (len(floor.turns) + 1) - floor.replies
        reply = scripts[talker].reply() if not is_opening and rng.random() < lacking_replies else None
        phrase = reply or scripts[talker].turn(rng.uniform(*manner.turn))
        floor.add(talker, phrase, _start(rng, floor, talker, phrase.seconds, manner))
    return floor


def _next_talker(rng: np.random.Generator, eagerness: np.ndarray, holder: int | None) -> int:
    if len(eagerness) == 1:
        return 0
    chances = np.where(np.arange(len(eagerness)) == holder, 0, eagerness)
    return int(rng.choice(len(chances), p=chances / chances.sum()))


def _start(rng: np.random.Generator, floor: Floor, talker: int, seconds: float, manner: Manner) -> float:
    """Draw when a turn of this length begins: after a pause, near the end of the holder's turn, or within it."""
    if not floor.turns:
        return EDGE
    lacking = (manner.overlap * (floor.speech + seconds) - floor.overlapped) / (1 + manner.overlap)
    earliest = floor.alone_from + _BREATH
    is_urgent = lacking > _PATIENCE * manner.seconds / 2 or floor.end + seconds > manner.seconds - EDGE
    overlap = min(lacking * rng.uniform(0.8, 1.3), floor.end - earliest)
    if talker == floor.holder or overlap < _LEAST_OVERLAP or not (is_urgent or rng.random() < 0.5):
        return floor.end + rng.uniform(*manner.pause)
    if overlap <= seconds:
        return floor.end - overlap
    # An early start leaves more of the holder's turn for others to overlap.
    latest = floor.end - overlap if is_urgent else floor.end - seconds
    return rng.uniform(earliest, max(latest, earliest))
