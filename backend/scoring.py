"""Word error rates, and how sure they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .normalise import scored_words

_RESAMPLES = 2000


@dataclass(frozen=True)
class Errors:
    """Counts that add up, so that a corpus's WER is its errors over its words and not a mean of rates."""

    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    words: int = 0

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def total(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        """In per cent."""
        return 100 * self.total / max(self.words, 1)


def count_errors(reference: str, hypothesis: str) -> Errors:
    """Aligned as NIST sclite does: a substitution costs 4, a gap 3, and ties go to diagonal, insertion, deletion."""
    said, heard = scored_words(reference), scored_words(hypothesis)
    row = [(3 * j, 0, 0, j) for j in range(len(heard) + 1)]
    for i, word in enumerate(said, 1):
        above, row = row, [(3 * i, 0, i, 0)]
        for guess, diagonal, up in zip(heard, above, above[1:], strict=False):
            wrong, left = word != guess, row[-1]
            options = (
                (diagonal[0] + 4 * wrong, diagonal[1] + wrong, diagonal[2], diagonal[3]),
                (left[0] + 3, left[1], left[2], left[3] + 1),
                (up[0] + 3, up[1], up[2] + 1, up[3]),
            )
            row.append(min(options, key=lambda option: option[0]))
    return Errors(*row[-1][1:], len(said))


def bootstrap_interval(utterances: Sequence[Errors]) -> tuple[float, float]:
    """The 95 % interval of the WER, from resampling whole utterances."""
    counts, rng = np.array([(e.total, e.words) for e in utterances]), np.random.default_rng(0)
    sums = np.array([counts[rng.integers(len(counts), size=len(counts))].sum(0) for _ in range(_RESAMPLES)])
    low, high = np.percentile(100 * sums[:, 0] / sums[:, 1].clip(1), [2.5, 97.5])
    return float(low), float(high)
