"""How sure an error rate is, and whether two systems really differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

FEWEST_UTTERANCES = 10
_RESAMPLES = 2000
_ROUNDING = 1e-6  # by which two equal sums of seconds may differ

Interval = tuple[float, float]
"""The ends of a 95 % interval."""


class Counts(Protocol):
    """The errors of an utterance, a session or a stretch of one, and the words or seconds that they are a share of."""

    @property
    def total(self) -> float: ...

    @property
    def size(self) -> float: ...


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A system against a baseline on the same utterances. What the data cannot support is None."""

    difference: float | None  # points of the rate; negative is better
    relative: float | None  # per cent of the baseline's errors
    interval: Interval | None = None
    relative_interval: Interval | None = None
    p: float | None = None  # the chance of a difference at least this large between equal systems


def can_resample(utterances: Sequence[Counts]) -> bool:
    """Say whether there are enough utterances with words to show their spread, and none holds most of the words."""
    lengths = [utterance.size for utterance in utterances if utterance.size]
    return len(lengths) >= FEWEST_UTTERANCES and 2 * max(lengths) <= sum(lengths)


def bootstrap_interval(utterances: Sequence[Counts]) -> Interval | None:
    """Estimate the 95 % interval of the rate by resampling whole utterances, where the data can support one."""
    if not can_resample(utterances):
        return None
    errors, sizes = _resampled_sums(np.array([(utterance.total, utterance.size) for utterance in utterances]))
    return _ratio_interval(errors, sizes)


def compare(baseline: Sequence[Counts], system: Sequence[Counts]) -> Comparison:
    """Compare two systems. The intervals resample utterances in pairs, and p swaps the two results at random."""
    changes = np.array([new.total - old.total for old, new in zip(baseline, system, strict=True)])
    errors = [old.total for old in baseline]
    sizes = [old.size for old in baseline]
    difference = per_cent(float(changes.sum()), sum(sizes))
    relative = per_cent(float(changes.sum()), sum(errors))
    if not can_resample(baseline):
        return Comparison(difference=difference, relative=relative)
    change_sums, error_sums, size_sums = _resampled_sums(np.column_stack([changes, errors, sizes]))
    return Comparison(
        difference=difference,
        relative=relative,
        interval=_ratio_interval(change_sums, size_sums),
        relative_interval=_ratio_interval(change_sums, error_sums) if any(errors) else None,
        p=_permutation_p(changes),
    )


def per_cent(part: float, whole: float) -> float | None:
    """Return a share to two decimals. A share of nothing is None."""
    return round(100 * part / whole, 2) if whole else None


def _permutation_p(changes: np.ndarray) -> float:
    """Estimate how often random signs give the changes a sum at least as large as their own."""
    rng = np.random.default_rng(0)
    sums = np.array([changes @ (2 * rng.integers(2, size=len(changes)) - 1) for _ in range(_RESAMPLES)])
    as_large = int(np.sum(np.abs(sums) >= abs(changes.sum()) - _ROUNDING))
    return round((as_large + 1) / (_RESAMPLES + 1), 4)


def _resampled_sums(counts: np.ndarray) -> np.ndarray:
    """Draw rows of (utterance, column) with replacement, and return each column's sums, (column, resample)."""
    rng = np.random.default_rng(0)
    size = len(counts)
    sums = [np.bincount(rng.integers(size, size=size), minlength=size) @ counts for _ in range(_RESAMPLES)]
    return np.array(sums).T


def _ratio_interval(parts: np.ndarray, wholes: np.ndarray) -> Interval | None:
    """Return the middle 95 % of the ratios, in per cent. Utterances that all agree show no spread, and give None."""
    low, high = np.percentile(100 * parts / np.where(wholes > 0, wholes, 1), [2.5, 97.5]).round(2).tolist()
    return (low, high) if low < high else None
