"""Word error rates, counted as Kaldi's `compute-wer` counts them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, islice
from typing import NamedTuple

from ...errors import InputError
from .normalise import scored_words

_MOST_WORDS = 200_000  # in one utterance, about a day of speech; aligning takes time in their square
_KEPT_COLUMNS = 256

Pair = tuple[str | None, str | None]
"""A word of the reference and the hypothesis's word for it. None is a gap."""


@dataclass(frozen=True, kw_only=True)
class Errors:
    """Counts that add up, so that a corpus's WER is its errors over its words and not a mean of rates."""

    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    words: int = 0  # of the reference

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(
            substitutions=self.substitutions + other.substitutions,
            deletions=self.deletions + other.deletions,
            insertions=self.insertions + other.insertions,
            words=self.words + other.words,
        )

    @property
    def total(self) -> int:
        """The number of errors of all three kinds."""
        return self.substitutions + self.deletions + self.insertions

    @property
    def size(self) -> int:
        """What the rate is a share of."""
        return self.words

    @property
    def wer(self) -> float:
        """The word error rate in per cent. Insertions into a reference of no words make it infinite."""
        if not self.words:
            return math.inf if self.total else 0.0
        return 100 * self.total / self.words


def count_errors(reference: str, hypothesis: str) -> Errors:
    """Count the errors in the alignment that `align` gives.

    >>> count_errors("THE CAT SAT DOWN", "A CAT SAT")
    Errors(substitutions=1, deletions=1, insertions=0, words=4)
    """
    pairs = align(reference, hypothesis)
    insertions = sum(expected is None for expected, _ in pairs)
    deletions = sum(found is None for _, found in pairs)
    mismatches = sum(expected != found for expected, found in pairs)
    return Errors(
        substitutions=mismatches - insertions - deletions,
        deletions=deletions,
        insertions=insertions,
        words=len(pairs) - insertions,
    )


def align(reference: str, hypothesis: str) -> list[Pair]:
    """Pair the words of two texts with the fewest errors, in memory that grows with their length.

    Of equally good alignments it takes Kaldi's: going back from the end, an insertion before a deletion, and a
    deletion before a pair of words.
    """
    reference_words = scored_words(reference)
    hypothesis_words = scored_words(hypothesis)
    if len(reference_words) * len(hypothesis_words) > _MOST_WORDS**2:
        longest = max(len(reference_words), len(hypothesis_words))
        raise InputError(f"An utterance of {longest} words is past the limit of {_MOST_WORDS}. Score it in parts.")
    table = _DistanceTable(reference_words)
    columns = table.backwards(table.first_column, hypothesis_words)
    pairs: list[Pair] = []
    row = len(reference_words)
    for word, column in zip(reversed(hypothesis_words), columns, strict=True):
        while row and not column.is_insertion(row) and column.is_deletion(row):
            row -= 1
            pairs.append((reference_words[row], None))
        if column.is_insertion(row):
            pairs.append((None, word))
        else:
            row -= 1
            pairs.append((reference_words[row], word))
    pairs += [(word, None) for word in reversed(reference_words[:row])]
    return pairs[::-1]


class _Column(NamedTuple):
    """Column j of D[i, j], the edit distance between i words of the reference and j of the hypothesis.

    Neighbouring cells differ by at most one, so a column is a few sets of rows, each held as the bits of an integer.
    """

    rises: int  # bit i - 1: D[i, j] = D[i - 1, j] + 1
    falls: int  # bit i - 1: D[i, j] = D[i - 1, j] - 1
    grows: int  # bit i:     D[i, j] = D[i, j - 1] + 1

    def is_insertion(self, row: int) -> bool:
        return bool(self.grows >> row & 1)

    def is_deletion(self, row: int) -> bool:
        return bool(self.rises >> (row - 1) & 1)


class _DistanceTable:
    """Computes whole columns of edit distances with a few integer operations, by Myers's bit-vector method."""

    def __init__(self, reference: Sequence[str]) -> None:
        self._all_rows = (1 << len(reference)) - 1
        self.first_column = _Column(rises=self._all_rows, falls=0, grows=0)
        positions = defaultdict(list)
        for position, word in enumerate(reference):
            positions[word].append(position)

        @lru_cache(_KEPT_COLUMNS)
        def rows_of(word: str) -> int:
            bits = bytearray(len(reference) // 8 + 1)
            for position in positions.get(word, ()):
                bits[position // 8] |= 1 << position % 8
            return int.from_bytes(bits, "little")

        self._rows_of = rows_of

    def backwards(self, before: _Column, words: Sequence[str]) -> Iterator[_Column]:
        """Yield the column of each word, last first. Only checkpoints are kept, and the rest is computed again."""
        columns = accumulate(words, self._next_column, initial=before)
        if len(words) <= _KEPT_COLUMNS:
            yield from reversed(list(columns)[1:])
            return
        stride = math.ceil(len(words) / _KEPT_COLUMNS)
        checkpoints = list(islice(columns, 0, len(words), stride))
        for start in reversed(range(0, len(words), stride)):
            yield from self.backwards(checkpoints.pop(), words[start : start + stride])

    def _next_column(self, column: _Column, word: str) -> _Column:
        rises, falls, _ = column
        matches = self._rows_of(word)
        # The rows where D[i, j] = D[i - 1, j - 1]. The addition carries a match down through a run of rises.
        level = (((matches & rises) + rises) ^ rises | matches | falls) & self._all_rows
        grows = (falls | (level | rises) ^ self._all_rows) << 1 | 1
        shrinks = (level & rises) << 1
        return _Column(
            rises=(shrinks | (level | grows) ^ self._all_rows) & self._all_rows,
            falls=level & grows,
            grows=grows,
        )
