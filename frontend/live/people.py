"""Who sits where in a stream. The diariser groups a bounded pool of voice samples, and each group keeps its name."""

import itertools
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..networks.voices import VoiceFrames, VoiceNetwork
from ..speakers.attribution import follow_voices, users_of_seats, voices_of
from ..speakers.clustering import group_people
from ..speakers.observations import VOICE_STRIDE
from ..speakers.samples import VoiceSamples, clear_frames, sample_block
from ..speakers.seats import Seats

_MOST_SAMPLES = 400
_CAUTION = 0.1  # at first every newcomer looks like someone who has moved, and a wrong name cannot be taken back
_SHORTEST_PART = 12  # frames of the voice network, 0.8 s, that a turn is split into


@dataclass(frozen=True, kw_only=True)
class Spoken:
    """A turn of one place, as the roster hears it."""

    first: int  # its first frame in the stream
    voice: VoiceFrames
    activity: Tensor  # (seat, time), of everybody
    place: int  # a row of `places`
    places: Tensor  # (place, seat)


class Roster:
    """Names the speakers S1, S2, ... A name that has been given to a turn is never taken back."""

    def __init__(self, network: VoiceNetwork, most: int) -> None:
        self._network = network
        self._most = most
        self._samples: VoiceSamples | None = None  # with the seats' numbers
        self._names: list[str] = []  # that each sample's turn was given
        self._given: list[str] = []
        self._last_at: dict[int, str] = {}  # by seat

    def guess(self, seats: Collection[int], reserved: Collection[str]) -> str:
        """Name whoever last spoke from these seats, or else a newcomer. Other newcomers have `reserved` names."""
        known = [name for seat, name in self._last_at.items() if seat in seats]
        return known[-1] if known else self._new_name(reserved)

    def inherit(self, heirs: Mapping[int, int]) -> None:
        """Move what is known of the seats that are gone to their heirs."""
        for gone, heir in heirs.items():
            if (name := self._last_at.pop(gone, None)) is not None:
                self._last_at.setdefault(heir, name)
            if self._samples is not None:
                self._samples.seats[self._samples.seats == gone] = heir

    def name(
        self, spoken: Spoken, seats: Seats, numbers: list[int], guess: str, reserved: Collection[str]
    ) -> list[tuple[int, str]]:
        """Return the first frame and the speaker of each part of a turn. In a shared seat there may be several.

        numbers: of the `seats`, rising.
        """
        own_seats = spoken.places[spoken.place] > 0
        self._add_samples(spoken, own_seats, torch.tensor(numbers))
        samples = self._samples and replace(
            self._samples, seats=torch.searchsorted(torch.tensor(numbers), self._samples.seats)
        )
        if samples is None or not own_seats[samples.seats].any():
            parts = [(spoken.first, self._give(guess))]
        else:
            seats = replace(seats, similarity=seats.similarity.maximum(spoken.places.T @ spoken.places))
            people = group_people(samples, seats, 1, self._most, _CAUTION)
            path = self._path(spoken, samples, people, users_of_seats(seats, samples, people)[:, own_seats].any(1))
            names = self._names_of(people, samples.seconds)
            parts = []
            for first, person in _parts(path):
                if person not in names:
                    is_free = guess not in names.values() and guess not in self._names
                    names[person] = self._give(guess if is_free else self._new_name(reserved))
                parts.append((spoken.first + first * VOICE_STRIDE, names[person]))
            for start in samples.starts[len(self._names) :].tolist():
                self._names.append([name for first, name in parts if first <= start][-1])
            self._forget()
        for seat in itertools.compress(numbers, own_seats):
            self._last_at.pop(seat, None)
            self._last_at[seat] = parts[-1][1]
        return parts

    def _add_samples(self, spoken: Spoken, own_seats: Tensor, numbers: Tensor) -> None:
        found = sample_block(spoken.voice, spoken.activity, spoken.first, spoken.places, self._network)
        if found is not None:
            own = found[own_seats[found.seats]]
            earlier = [] if self._samples is None else [self._samples]
            self._samples = VoiceSamples.joined([*earlier, replace(own, seats=numbers[own.seats])])

    def _path(self, spoken: Spoken, samples: VoiceSamples, people: Tensor, are_users: Tensor) -> Tensor:
        """Choose a person for each of a turn's voice frames, among those of its samples or else its seats' users."""
        own = people[len(self._names) :]
        candidates = own.unique() if len(own) else are_users.nonzero()[:, 0]
        clear = clear_frames(spoken.places @ spoken.activity)[spoken.place]
        if len(candidates) == 1:
            return candidates.expand(len(clear))
        return candidates[follow_voices(spoken.voice, clear, voices_of(samples, people)[candidates], self._network)]

    def _names_of(self, people: Tensor, seconds: Tensor) -> dict[int, str]:
        """Give each person the name under which most of their speech went, unless another has more claim to it."""
        claims: Counter[tuple[int, str]] = Counter()
        for person, name, length in zip(people.tolist(), self._names, seconds.tolist(), strict=False):
            claims[person, name] += length
        names: dict[int, str] = {}
        for (person, name), _ in claims.most_common():
            if person not in names and name not in names.values():
                names[person] = name
        return names

    def _new_name(self, reserved: Collection[str]) -> str:
        """Return the first name that is free. Once `most` are given, that is the one heard least."""
        if len(self._given) >= self._most:
            return min(self._given, key=self._names.count)
        return next(name for n in itertools.count(1) if (name := f"S{n}") not in (*self._given, *reserved))

    def _give(self, name: str) -> str:
        if name not in self._given:
            if len(self._given) >= self._most:
                return self._new_name(())
            self._given.append(name)
        return name

    def _forget(self) -> None:
        """Drop the oldest samples of those who have most."""
        while self._samples is not None and len(self._names) > _MOST_SAMPLES:
            oldest = self._names.index(Counter(self._names).most_common(1)[0][0])
            self._samples = self._samples[torch.arange(len(self._names)) != oldest]
            del self._names[oldest]


def _parts(path: Tensor) -> list[tuple[int, int]]:
    """List the first frame and the person of each run of a path. A short run joins the one before or after it."""
    people, lengths = path.unique_consecutive(return_counts=True)
    kept = lengths >= min(_SHORTEST_PART, int(lengths.max()))
    runs = zip((lengths.cumsum(0) - lengths)[kept].tolist(), people[kept].tolist(), strict=True)
    parts = [next(group) for _, group in itertools.groupby(runs, lambda run: run[1])]
    return [(0, parts[0][1]), *parts[1:]]
