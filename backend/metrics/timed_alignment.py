"""Aligning words where two may be paired only if their times overlap.

An alignment's errors are the words of both sides less its *gain*: 2 for each correct pair and 1 for each substitution.
Words that pair with nothing gain nothing, so only a narrow band of the table of gains needs computing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..compiled import compiled

UNPAIRED = -1
_MOST_CELLS = 500_000_000  # of the band between one speaker and a hypothesis
_MOST_SWEEPS = 49
_CORRECT_GAIN = 2
_INSERTION, _DELETION, _PAIR = range(3)


@dataclass(frozen=True, kw_only=True)
class TimedWords:
    """Words as numbers, each with its interval in seconds. The times need not be in order."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, chosen: np.ndarray) -> "TimedWords":
        return TimedWords(ids=self.ids[chosen], starts=self.starts[chosen], ends=self.ends[chosen])


class _Band(NamedTuple):
    """One hypothesis against several speakers of a reference, whose words stand end to end with a gap between.

    A position lies between two words of the reference. A row of gains holds the best gain up to each position.
    """

    reference_ids: np.ndarray
    reference_starts: np.ndarray
    reference_ends: np.ndarray
    hypothesis_ids: np.ndarray
    hypothesis_starts: np.ndarray
    hypothesis_ends: np.ndarray
    origins: np.ndarray  # (speaker,): the position before each speaker's first word
    lows: np.ndarray  # (speaker, word): neither this word nor a later one pairs before this position
    highs: np.ndarray  # (speaker, word): neither this word nor an earlier one pairs after this position


def timed_distances(speakers: Sequence[TimedWords], hypothesis: TimedWords) -> np.ndarray:
    """Count the fewest errors of a hypothesis against each speaker of a reference."""
    lengths = np.array([len(words) for words in speakers], dtype=np.int64)
    if not speakers:
        return lengths
    return lengths + len(hypothesis) - _best_gains(_band(speakers, hypothesis))


def timed_partners(reference: TimedWords, hypothesis: TimedWords) -> np.ndarray:
    """Return the word of the reference that each word of the hypothesis pairs with, or `UNPAIRED`.

    Ties are broken as `wer.align` breaks them.
    """
    return _trace(_band([reference], hypothesis))


def relabel(speakers: Sequence[TimedWords], hypothesis: TimedWords, bounds: np.ndarray, labels: np.ndarray) -> None:
    """Move each segment of a hypothesis to the speaker with whom it has the fewest errors, until none moves.

    bounds: (segment + 1,), where each segment's words begin. No segment is empty.
    labels: (segment,), the speakers to start from, which are changed in place.
    At first a substitution counts as two errors, which lets a pair of segments swap their speakers one at a time.
    """
    band = _band(speakers, hypothesis)
    mirror = _mirrored(band, speakers)
    for substitution_gain in (0, 1):
        for _ in range(_MOST_SWEEPS):
            if not _sweep(band, mirror, bounds, labels, substitution_gain):
                break


def _band(speakers: Sequence[TimedWords], hypothesis: TimedWords) -> _Band:
    origins = np.cumsum([0, *(len(words) + 1 for words in speakers[:-1])])
    earliest_start = _least_from_here(hypothesis.starts)
    latest_end = np.maximum.accumulate(hypothesis.ends)
    lows = np.array([np.maximum.accumulate(words.ends).searchsorted(earliest_start, "right") for words in speakers])
    highs = np.array([_least_from_here(words.starts).searchsorted(latest_end) for words in speakers]).clip(lows)
    if (highs - lows).sum(1).max() > _MOST_CELLS:
        raise InputError(f"more pairs of words overlap in time than the limit of {_MOST_CELLS}. Check the turns' times")

    def end_to_end(columns: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.append(column, 0) for column in columns])[:-1]

    return _Band(
        reference_ids=end_to_end([words.ids for words in speakers]),
        reference_starts=end_to_end([words.starts for words in speakers]),
        reference_ends=end_to_end([words.ends for words in speakers]),
        hypothesis_ids=hypothesis.ids,
        hypothesis_starts=hypothesis.starts,
        hypothesis_ends=hypothesis.ends,
        origins=origins,
        lows=lows + origins[:, None],
        highs=highs + origins[:, None],
    )


def _least_from_here(values: np.ndarray) -> np.ndarray:
    return np.minimum.accumulate(values[::-1])[::-1]


def _mirrored(band: _Band, speakers: Sequence[TimedWords]) -> _Band:
    """Return the same problem with the words of both sides in reverse order."""
    last_position = len(band.reference_ids)
    reversed_band = _Band(*(column[..., ::-1].copy() for column in band))
    return reversed_band._replace(
        origins=last_position - band.origins - [len(words) for words in speakers],
        lows=last_position - reversed_band.highs,
        highs=last_position - reversed_band.lows,
    )


@compiled
def _extend(gains: np.ndarray, reach: int, position: int) -> int:
    """Fill a row as far as `position`, and return its new reach. Past its reach, a row repeats its last gain."""
    for later in range(reach + 1, position + 1):
        gains[later] = gains[reach]
    return max(reach, position)


@compiled
def _advance(
    band: _Band, speaker: int, words: tuple[int, int], gains: np.ndarray, reach: int, substitution_gain: int
) -> int:
    """Add a range of the hypothesis's words to a speaker's row of gains, and return the row's new reach."""
    for word in range(words[0], words[1]):
        low = band.lows[speaker, word]
        high = band.highs[speaker, word]
        reach = _extend(gains, reach, high)
        start = band.hypothesis_starts[word]
        end = band.hypothesis_ends[word]
        diagonal = gains[low]
        for position in range(low, high):
            best = max(gains[position], gains[position + 1])
            if band.reference_starts[position] < end and start < band.reference_ends[position]:
                is_correct = band.reference_ids[position] == band.hypothesis_ids[word]
                best = max(best, diagonal + (_CORRECT_GAIN if is_correct else substitution_gain))
            diagonal = gains[position + 1]
            gains[position + 1] = best
    return reach


@compiled
def _empty_row(band: _Band) -> np.ndarray:
    return np.zeros(len(band.reference_ids) + 1, np.int64)


@compiled
def _best_gains(band: _Band) -> np.ndarray:
    gains = _empty_row(band)
    best = np.zeros_like(band.origins)
    for speaker, origin in enumerate(band.origins):
        best[speaker] = gains[_advance(band, speaker, (0, len(band.hypothesis_ids)), gains, origin, 1)]
    return best


@compiled
def _trace(band: _Band) -> np.ndarray:
    """Note the move that led to each cell of the first speaker's band, and follow the moves back from the end."""
    lows = band.lows[0]
    highs = band.highs[0]
    row_ends = np.cumsum(highs - lows)
    moves = np.empty((highs - lows).sum(), np.uint8)
    gains = _empty_row(band)
    reach = 0
    for word in range(len(lows)):
        reach = _extend(gains, reach, highs[word])
        before = gains[lows[word] + 1 : highs[word] + 1].copy()
        _advance(band, 0, (word, word + 1), gains, reach, 1)
        for offset in range(len(before)):
            position = lows[word] + 1 + offset
            move = _DELETION if gains[position] == gains[position - 1] else _PAIR
            moves[row_ends[word] - len(before) + offset] = _INSERTION if gains[position] == before[offset] else move
    partners = np.full(len(lows), UNPAIRED)
    position = reach
    for word in range(len(lows) - 1, -1, -1):
        position = min(position, highs[word])
        while position > lows[word]:
            move = moves[row_ends[word] - 1 - (highs[word] - position)]
            if move == _INSERTION:
                break
            position -= 1
            if move == _PAIR:
                partners[word] = position
                break
    return partners


@compiled
def _sweep(band: _Band, mirror: _Band, bounds: np.ndarray, labels: np.ndarray, substitution_gain: int) -> bool:
    """Give each segment in turn to the speaker whose gain it raises most, and say whether any moved.

    A speaker's gain is the best sum, at any position, of what the earlier segments gain before it and the later ones
    after it. The later ones are first all added on the mirror, and then taken off again one at a time.
    """
    last_position = len(band.reference_ids)
    later = _empty_row(band)
    later_reach = mirror.origins.copy()
    overwritten = []
    for segment in range(len(labels) - 1, -1, -1):
        speaker = labels[segment]
        words = (bounds[-1] - bounds[segment + 1], bounds[-1] - bounds[segment])
        low = mirror.lows[speaker, words[0]]
        overwritten.append((low, later[low : mirror.highs[speaker, words[1] - 1] + 1].copy(), later_reach[speaker]))
        later_reach[speaker] = _advance(mirror, speaker, words, later, later_reach[speaker], substitution_gain)

    earlier = _empty_row(band)
    earlier_reach = band.origins.copy()
    trial = _empty_row(band)
    benefits = np.zeros_like(band.origins)
    has_moved = False
    for segment in range(len(labels)):
        low, old_gains, later_reach[labels[segment]] = overwritten.pop()
        _copy(old_gains, later[low:])
        words = (bounds[segment], bounds[segment + 1])
        for speaker in range(len(benefits)):
            low = band.lows[speaker, words[0]]
            high = band.highs[speaker, words[1] - 1]
            earlier_reach[speaker] = _extend(earlier, earlier_reach[speaker], high)
            _copy(earlier[low : high + 1], trial[low:])
            _advance(band, speaker, words, trial, band.highs[speaker, words[0]], substitution_gain)
            with_segment = without_segment = 0
            for position in range(low, high + 1):
                rest = later[min(last_position - position, later_reach[speaker])]
                with_segment = max(with_segment, trial[position] + rest)
                without_segment = max(without_segment, earlier[position] + rest)
            benefits[speaker] = with_segment - without_segment
        best = benefits.argmax()
        if benefits[best] > benefits[labels[segment]]:
            labels[segment] = best
            has_moved = True
        low = band.lows[labels[segment], words[0]]
        _copy(trial[low : earlier_reach[labels[segment]] + 1], earlier[low:])
    return has_moved


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy to the start of `target`. numba takes seconds longer to compile an assignment to a slice."""
    for index in range(len(source)):
        target[index] = source[index]
