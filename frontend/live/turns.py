"""Who speaks when in a stream. A turn ends when its talker stops, even if another goes on."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.nn import functional

from ...records import RATE, SpeakerTurn
from ..diarisation.vad import SpeechDetector
from ..prepare.echo.tape import Tape
from ..prepare.selection import MicrophoneSelector
from ..speakers.attribution import AFTER, find_speech, join_turns, smoothed, without_leaked_activity
from ..speakers.observations import FRAME_HOP, FRAME_SECONDS, Observer, encode_voice
from ..speakers.seats import Seats
from ..stft import BINS
from .hearing import MASK_FRAMES, Hearing
from .people import Roster, Spoken
from .seats import SeatTracker, SeatUpdate

STEP = 8 * FRAME_HOP
"""Samples between decisions."""
_SAME_PLACE = 0.3  # the similarity of seats; early on, too little is known of the voice to join a person's postures

# Lengths are in frames.
_LONG = 250  # 8 s, from which a turn is cut at ever slighter pauses, so that its words are not long in coming
_LONGEST = 690  # 22 s
_LINGERING = 8  # past the pause, for which faint sound alone keeps a turn open
_FAINT = 64  # from sure speech, past which faint sound is no part of a turn
_LOOKED_AT = 1024  # in which turns are found
_REMEMBERED = 8192  # of the activity, which shows who speaks at the same time as whom
_LEAD = 4  # before a turn that belong to it: a first sound can be faint
_SCENE = 190  # 6 s, the least that a turn is separated in
_CONTEXT = 32  # on each side of a turn


@dataclass(frozen=True, kw_only=True)
class Scene:
    """What it takes to separate a turn. Its turns are timed from its own start, and have places for speakers."""

    microphones: Tensor
    speech_mask: Tensor  # (freq, time), of everybody
    reference: int
    own: SpeakerTurn
    guide: tuple[SpeakerTurn, ...]  # everybody's


@dataclass(frozen=True, kw_only=True)
class LiveTurn:
    """A turn as far as it has come. Its speaker is a guess until it has ended."""

    number: int
    turn: SpeakerTurn
    has_ended: bool = False
    scene: Scene | None = None  # once it has ended, unless it has turned out to be somebody else's sound
    activity: Tensor = field(default_factory=lambda: torch.zeros(0))  # in each of its frames


@dataclass(frozen=True, kw_only=True)
class _Run:
    """A place's turn, in frames of the stream."""

    first: int
    last: int
    place: int
    seats: frozenset[int]  # their numbers
    number: int = -1
    guess: str = ""

    def overlap(self, other: "_Run") -> int:
        return min(self.last, other.last) - max(self.first, other.first)


@dataclass(frozen=True, kw_only=True)
class Tracking:
    """The stages and settings with which turns are followed."""

    select: MicrophoneSelector
    detector: SpeechDetector
    observer: Observer | None  # for its voice network; None takes all speech for that of `only_speaker`
    most: int  # speakers
    pause: float  # seconds that end a turn
    only_speaker: str = "S1"


class TurnTracker:
    """Finds the turns anew at each step, from activity that may be revised. Only those that have ended are fixed."""

    def __init__(
        self, tracking: Tracking, channels: int, reference: int, turn_numbers: Iterator[int], device: torch.device
    ) -> None:
        self._tracking = tracking
        self._pause = max(round(tracking.pause / FRAME_SECONDS), 1)
        self._microphones = Tape(channels, device)
        self._speech_masks = torch.zeros(BINS, _LOOKED_AT, MASK_FRAMES, device=device)  # a ring of the latest frames
        self._hearing = Hearing(tracking.select, tracking.detector, channels, reference)
        self._seat_tracker = SeatTracker(has_array=channels > 1 and tracking.observer is not None)
        self._roster = None if tracking.observer is None else Roster(tracking.observer.pooling_network, tracking.most)
        self._now = 0  # frames
        self._sounding: list[int] = []  # the latest frames that were not digital silence
        self._numbers = [0]
        self._seats = Seats(activity=torch.zeros(1, 0), similarity=torch.ones(1, 1))  # up to now
        self._fixed_until = {0: 0}  # by seat
        self._open: list[_Run] = []
        self._turn_numbers = turn_numbers

    @torch.no_grad()
    def step(self, block: Tensor, probability: Tensor, last: bool = False) -> list[LiveTurn]:
        """Take whole frames of (channel, sample), and a post-filter's probability of speech in each sample.

        Returns the turns that are open or have just ended. The `last` block may have any length, and ends them all.
        """
        self._microphones.append(block)
        self._hear(block, probability)
        if self._now % _CONTEXT < STEP // FRAME_HOP:
            self._microphones.drop_before((self._now - _LOOKED_AT) * FRAME_HOP)
        offset = max(self._now - _LOOKED_AT, 0)
        if not self._open and not self._seats.activity[:, -self._now + offset :].any():
            return []
        places = self._seats.neighbourhoods(_SAME_PLACE)
        activity = without_leaked_activity(places @ self._seats.activity[:, -_LOOKED_AT:], places > 0, self._seats)
        goes_on, starts = find_speech(activity, self._tracking.detector.threshold)
        guide = self._runs(goes_on, starts, places, offset)
        fixed_until = torch.tensor(
            [self._first_free_frame(seats) - offset for seats in self._seats_of(places)]
        ).clamp_min(0)
        is_free = torch.arange(activity.shape[1]) >= fixed_until[:, None]
        is_near_start = functional.max_pool1d(functional.pad(starts.float(), (_FAINT, _FAINT)), 2 * _FAINT + 1, 1) > 0
        runs = [
            replace(run, first=max(run.first - _LEAD, offset + int(fixed_until[run.place])))
            for run in self._runs(goes_on & is_free & is_near_start, starts & is_free, places, offset)
        ]
        runs, mistaken = self._continued(runs)
        turns = [replace(self._live_turn(run), has_ended=True) for run in mistaken]
        self._open = runs
        for run in runs:
            own = activity[run.place, run.first - offset : run.last - offset]
            if (end := run.last if last else self._end_of(run, own, starts[run.place])) is None:
                turns.append(replace(self._live_turn(run), activity=own))
            else:
                self._open = [other for other in self._open if other is not run]
                turns += self._close(replace(run, last=end), places, guide)
        return turns

    def _hear(self, block: Tensor, probability: Tensor) -> None:
        """Bring the seats' activity up to the end of a block."""
        spare = -block.shape[1] % FRAME_HOP
        frames = functional.pad(block, (0, spare)).unflatten(1, (-1, FRAME_HOP))
        sounding = frames.any(2).any(0).cpu()
        self._sounding = [*self._sounding, *(self._now + sounding.nonzero()[:, 0]).tolist()][-_LOOKED_AT:]
        self._speech_masks[:, torch.arange(self._now, self._now + len(sounding)) % _LOOKED_AT] = 0
        self._now += len(sounding)
        activity = functional.pad(self._seats.activity, (0, len(sounding)))[:, -_REMEMBERED:]
        self._seats = replace(self._seats, activity=activity)
        if sounding.any():
            by_frame = functional.pad(probability, (0, spare)).view(-1, FRAME_HOP).mean(1).cpu()
            heard = self._hearing.step(frames[:, sounding], by_frame[sounding])
            latest = torch.tensor(self._sounding[-len(heard.bins) :])
            is_recent = latest >= self._now - _LOOKED_AT
            self._speech_masks[:, latest[is_recent] % _LOOKED_AT] = heard.speech_mask[:, is_recent]
            self._revise(self._seat_tracker.step(heard))

    def _revise(self, update: SeatUpdate) -> None:
        """Take the seats as they now are. Those that are gone leave everything to their heirs."""
        heirs = [update.heirs.get(seat, seat) for seat in self._numbers]
        activity = (torch.tensor(update.numbers)[:, None] == torch.tensor(heirs)).float() @ self._seats.activity
        columns = torch.tensor(self._sounding[-update.activity.shape[1] :]) - (self._now - activity.shape[1])
        activity[:, columns[columns >= 0]] = update.activity[:, columns >= 0]
        fixed_until = dict.fromkeys(update.numbers, 0)
        for seat, heir in zip(self._numbers, heirs, strict=True):
            fixed_until[heir] = max(fixed_until[heir], self._fixed_until[seat])
        self._open = [
            replace(run, seats=frozenset(update.heirs.get(seat, seat) for seat in run.seats)) for run in self._open
        ]
        if self._roster is not None:
            self._roster.inherit(update.heirs)
        self._numbers = update.numbers
        self._seats = Seats(activity=activity, similarity=update.similarity)
        self._fixed_until = fixed_until

    def _seats_of(self, places: Tensor) -> list[frozenset[int]]:
        return [frozenset(itertools.compress(self._numbers, row)) for row in places.tolist()]

    def _first_free_frame(self, seats: frozenset[int]) -> int:
        """Return where a place's next turn may begin. An open turn keeps its start when its seats are regrouped."""
        fixed_until = max(self._fixed_until[seat] for seat in seats)
        return min([fixed_until, *(run.first for run in self._open if self._main_seat(run) in seats)])

    def _main_seat(self, run: _Run) -> int:
        heard = self._activity_during(run).sum(1).tolist()
        return max(run.seats, key=lambda seat: heard[self._numbers.index(seat)])

    def _activity_during(self, run: _Run) -> Tensor:
        return self._seats.activity[:, run.first - self._now :][:, : run.last - run.first]

    def _runs(self, goes_on: Tensor, starts: Tensor, places: Tensor, offset: int) -> list[_Run]:
        seats = self._seats_of(places)
        return [
            _Run(first=offset + first, last=offset + last, place=place, seats=seats[place])
            for first, last, place in join_turns(goes_on, starts, self._pause - 1)
        ]

    def _continued(self, runs: list[_Run]) -> tuple[list[_Run], list[_Run]]:
        """Number the runs as the open turns that they go on from. Also return the open turns that none goes on from."""
        pairs = [(old, new) for old in self._open for new in runs if old.overlap(new) > 0]
        pairs.sort(key=lambda pair: (bool(pair[0].seats & pair[1].seats), pair[0].overlap(pair[1])), reverse=True)
        earlier: dict[_Run, _Run] = {}
        for old, new in pairs:
            if new not in earlier and old not in earlier.values():
                earlier[new] = old
        numbered: list[_Run] = []
        for run in runs:
            number = earlier[run].number if run in earlier else next(self._turn_numbers)
            if run in earlier and run.seats & earlier[run].seats:
                guess = earlier[run].guess
            else:
                others = [*numbered, *(old for new, old in earlier.items() if new.seats & old.seats)]
                guess = self._guess(run, {other.guess for other in others})
            numbered.append(replace(run, number=number, guess=guess))
        return numbered, [old for old in self._open if old not in earlier.values()]

    def _guess(self, run: _Run, reserved: set[str]) -> str:
        return self._tracking.only_speaker if self._roster is None else self._roster.guess(run.seats, reserved)

    def _end_of(self, run: _Run, activity: Tensor, clear: Tensor) -> int | None:
        """Return the frame at which a turn ends or is cut, or None if it goes on. `clear` flags its sure speech."""
        if self._now - run.last + AFTER >= self._pause and run.last < self._now:
            return run.last
        if not clear[-self._pause - _LINGERING :].any():
            return min(run.last, self._now - AFTER)
        if self._now - run.first > _LONGEST and run.last < self._now:
            return run.last
        if len(activity) <= _LONG:
            return None
        latest = slice(-2 * STEP // FRAME_HOP, -AFTER)
        dip, frame = smoothed(activity[None])[0, latest].min(0)
        urgency = (len(activity) - _LONG) / (_LONGEST - _LONG)
        return run.last + latest.start + int(frame) if dip < urgency**2 * activity.mean() or urgency >= 1 else None

    def _close(self, run: _Run, places: Tensor, guide: list[_Run]) -> list[LiveTurn]:
        """Fix a turn and name its speaker. It becomes several if the voice changes within it."""
        self._fixed_until |= {seat: max(self._fixed_until[seat], run.last) for seat in run.seats}
        first = max(min(run.first - _CONTEXT, self._now - _SCENE), self._now - _LOOKED_AT, 0)
        microphones = self._microphones.read(first * FRAME_HOP, min(self._now * FRAME_HOP, self._microphones.end))
        speech_mask = self._speech_masks[:, torch.arange(first, self._now) % _LOOKED_AT].flatten(1)
        parts = self._parts(
            run, microphones[:, (run.first - first) * FRAME_HOP : (run.last - first) * FRAME_HOP], places
        )
        turns: list[LiveTurn] = []
        for (start, speaker), end in zip(parts, [*(start for start, _ in parts[1:]), run.last], strict=True):
            number = next(self._turn_numbers) if turns else run.number
            part = replace(run, first=start, last=end, number=number, guess=speaker)
            scene = Scene(
                microphones=microphones,
                speech_mask=speech_mask,
                reference=self._hearing.selection.reference,
                own=_by_place(part, first),
                guide=tuple(_by_place(other, first) for other in (run, *guide) if other.last > first),
            )
            turns.append(replace(self._live_turn(part), has_ended=True, scene=scene))
        return turns

    def _parts(self, run: _Run, waveform: Tensor, places: Tensor) -> list[tuple[int, str]]:
        if self._roster is None or self._tracking.observer is None:
            return [(run.first, run.guess)]
        voice = encode_voice(
            self._tracking.observer.voices, self._hearing.selection.mono(waveform), run.last - run.first
        )
        activity = self._activity_during(run)
        spoken = Spoken(first=run.first, voice=voice, activity=activity, place=run.place, places=places)
        return self._roster.name(spoken, self._seats, self._numbers, run.guess, {other.guess for other in self._open})

    def _live_turn(self, run: _Run) -> LiveTurn:
        end = min(run.last * FRAME_SECONDS, self._microphones.end / RATE)
        turn = SpeakerTurn(start=round(run.first * FRAME_SECONDS, 3), end=round(end, 3), speaker=run.guess)
        return LiveTurn(number=run.number, turn=turn)


def _by_place(run: _Run, origin: int) -> SpeakerTurn:
    start, end = ((frame - origin) * FRAME_SECONDS for frame in (run.first, run.last))
    return SpeakerTurn(start=start, end=end, speaker=str(run.place))
