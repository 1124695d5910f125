"""The diariser's seats, on a stream: a bounded pool of chunks is clustered as it grows, and the shapes forget."""

import itertools
from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from ..spatial.cacgmm import scatter
from ..spatial.covariance import trace
from ..speakers.observations import Bins
from ..speakers.seats import cluster_chunks, first_shapes, share_out
from ..speakers.signatures import CHUNK, LEAST_SPEECH, Background, Chunks, Space, onset_sums
from .hearing import Heard

# Lengths are in frames.
_HISTORY = 256  # whose activity is found again when the seats change
_RECENT = 64  # and at every step. Older ones are learned from, by when a newcomer has usually got a seat.
_UNSETTLED = 8  # which are too new to be part of a chunk
_LONGEST_BETWEEN_FITS = 2048
_MOST_CHUNKS = 200
_MEMORY = 200.0  # the weight of frames, at each frequency, past which a shape forgets
_FIRST_GUESS = 2.0  # the weight of the background in a new seat's shape
_LOST_CHUNKS = 3  # from which a seat's shape is taken to hold someone else's sound


@dataclass(kw_only=True)
class _Chunk:
    start: int  # frames of sound
    bins: Bins
    signature: Tensor
    seat: int | None = None


@dataclass(frozen=True, kw_only=True)
class SeatUpdate:
    """The seats after a step. Each keeps its number for as long as it lasts."""

    numbers: list[int]
    activity: Tensor  # (seat, time), of the latest frames of sound
    similarity: Tensor  # (seat, seat)
    heirs: dict[int, int]  # for each seat that has just been given up, the one that takes its place


class SeatTracker:
    """Says how much of each frame is each seat's speech. Until two seats are known, there is one that has it all."""

    def __init__(self, has_array: bool) -> None:
        """Without `has_array`, there is only ever one seat."""
        self._has_array = has_array
        self._history: Bins | None = None
        self._frames = 0
        self._chunked = 0  # the frame at which the next chunk may start
        self._next_fit = 0
        self._pool: list[_Chunk] = []
        self._space: Space | None = None
        self._background = Background()
        self._numbers = [0]
        self._unused_numbers = itertools.count(1)
        self._similarity = torch.ones(1, 1)
        self._shapes: dict[int | None, Tensor] = {}  # by seat; None is the background

    def step(self, heard: Heard) -> SeatUpdate:
        """Take the latest frames."""
        revised = len(heard.bins) - heard.new
        earlier = [] if self._history is None else [self._history[-_HISTORY : len(self._history) - revised]]
        history = self._history = Bins.joined([*earlier, heard.bins])
        self._frames += heard.new
        before = self._numbers
        heirs = {}
        if self._has_array and (bins := self._next_chunk(history)) is not None:
            self._add_chunk(bins, history, heard.channels or [0])
            heirs = self._find_seats(can_tell=len(heard.channels) > 1)
        seen = history[-_RECENT:] if self._numbers == before else history
        activity = seen.speech_probability * self._shares(seen, heard.new)
        return SeatUpdate(numbers=self._numbers, activity=activity, similarity=self._similarity, heirs=heirs)

    def _next_chunk(self, history: Bins) -> Bins | None:
        """Return the half second that has just settled, if it is speech and no part of another chunk."""
        start = self._frames - _UNSETTLED - CHUNK
        bins = history[-_UNSETTLED - CHUNK : -_UNSETTLED]
        if start < self._chunked or bins.speech_probability.mean() <= LEAST_SPEECH:
            return None
        self._chunked = start + CHUNK
        return bins

    def _add_chunk(self, bins: Bins, history: Bins, channels: list[int]) -> None:
        if self._space is None or self._frames >= self._next_fit or channels != self._space.channels:
            self._fit_space([history, bins, *(chunk.bins for chunk in self._pool)], channels)
        self._pool.append(_Chunk(start=self._chunked - CHUNK, bins=bins, signature=self._signatures(bins)[0]))
        if len(self._pool) > _MOST_CHUNKS:
            ((fullest, _),) = Counter(chunk.seat for chunk in self._pool).most_common(1)
            del self._pool[[chunk.seat for chunk in self._pool].index(fullest)]

    def _fit_space(self, sound: list[Bins], channels: list[int]) -> None:
        """Whiten by the background as it is now known, and carry the signatures and shapes over."""
        old = self._space
        seen = Bins.joined(sound)
        space = self._space = Space.fit([seen], channels)
        self._next_fit = self._frames + min(self._frames // 2, _LONGEST_BETWEEN_FITS)
        self._background = Background()
        self._background.add(space.table(seen), seen)
        for chunk in self._pool:
            chunk.signature = self._signatures(chunk.bins)[0]
        if old is None or old.channels != channels:
            self._shapes = {}
            return
        change = space.whitener @ old.whitener.inverse()
        for seat, shape in self._shapes.items():
            changed = change @ shape @ change.mH
            self._shapes[seat] = changed * (trace(shape) / trace(changed).clamp_min(1e-20))[:, None, None]

    def _signatures(self, bins: Bins) -> Tensor:
        assert self._space is not None
        chunks = torch.arange(len(bins) // CHUNK)
        return self._background.signatures(*onset_sums(self._space.table(bins), bins, chunks))

    def _find_seats(self, can_tell: bool) -> dict[int, int]:
        """Cluster the pool. A cluster takes the number that most of its chunks had. Returns the `heirs`.

        Unless enough microphones work to tell places apart, all is one cluster.
        """
        pool = self._pool
        starts = torch.tensor([chunk.start for chunk in pool])
        signatures = torch.stack([chunk.signature for chunk in pool])
        chunks = Chunks(starts=starts, signatures=signatures)
        members, similarity = cluster_chunks(chunks) if can_tell else ([starts], torch.ones(1, 1))
        if not members:
            return {}
        clusters = [torch.isin(starts, own).nonzero()[:, 0].tolist() for own in members]
        numbers: list[int] = []
        for rows in clusters:
            had = Counter(pool[row].seat for row in rows if pool[row].seat not in (None, *numbers))
            is_first = not numbers and all(chunk.seat is None for chunk in pool)
            number = self._numbers[0] if is_first else max(had, key=had.__getitem__, default=None)
            numbers.append(next(self._unused_numbers) if number is None else number)
        centres = torch.stack([signatures[rows].mean(0) for rows in clusters])
        heirs = {}
        for gone in set(self._numbers) - set(numbers):
            own = signatures[[chunk.seat == gone for chunk in pool]].sum(0)
            heirs[gone] = numbers[int((centres @ own).argmax())]
        self._reseat({row: number for rows, number in zip(clusters, numbers, strict=True) for row in rows})
        order = sorted(range(len(numbers)), key=numbers.__getitem__)
        self._numbers = sorted(numbers)
        self._similarity = similarity[order][:, order]
        return heirs

    def _reseat(self, seats: dict[int, int]) -> None:
        """Give the chunks these seats, and drop the shapes that no longer stand for a seat's chunks."""
        moves = [(chunk.seat, seats.get(row)) for row, chunk in enumerate(self._pool)]
        lost = Counter(old for old, new in moves if old is not None and new not in (None, old))
        kept = {None} | {seat for seat in seats.values() if lost[seat] < _LOST_CHUNKS}
        self._shapes = {seat: shape for seat, shape in self._shapes.items() if seat in kept}
        for row, chunk in enumerate(self._pool):
            chunk.seat = seats.get(row)

    def _shares(self, seen: Bins, new: int) -> Tensor:
        """Share out the frames' speech, (seat, time), and learn from the `new` many that are no longer recent."""
        if self._space is None or len(self._numbers) == 1:
            self._shapes = {}
            return torch.ones(1, len(seen))
        classes = [*self._numbers, None]
        shapes = torch.stack([self._shape(seat, self._space) for seat in classes], 1)
        table = self._space.table(seen)
        shares, weights = share_out(table, seen, shapes)
        learned = slice(-_RECENT, -_RECENT + new)
        shapes = shapes + shapes.shape[-1] * scatter(table[..., learned], weights[..., learned])
        shapes = shapes * (_MEMORY / trace(shapes).clamp_min(_MEMORY))[..., None, None]
        self._shapes = dict(zip(classes, shapes.unbind(1), strict=True))
        return shares

    def _shape(self, seat: int | None, space: Space) -> Tensor:
        """Return a seat's or the background's matrix B, or estimate it from the pool if it has none."""
        if seat in self._shapes:
            return self._shapes[seat]
        assert self._history is not None
        own = self._history if seat is None else Bins.joined([c.bins for c in self._pool if c.seat == seat])
        speech, background = first_shapes(space.table(own), own, torch.ones(1, len(own))).unbind(1)
        channels = len(space.channels)
        return (background if seat is None else speech) + _FIRST_GUESS / channels * torch.eye(channels)
