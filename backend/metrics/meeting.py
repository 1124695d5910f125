"""Scoring who said what in one session."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ...records import Regions, Supervision
from .diarisation import SpeakerErrors, compare_turns, speech_and_overlap
from .wer import Errors

if TYPE_CHECKING:
    from .attribution import Side

STRETCH_SECONDS = 60
_MOST_SPEAKERS = 200


@dataclass(frozen=True, kw_only=True)
class Collars:
    """How far, in seconds to each side, a hypothesis's times may be off. The defaults are CHiME's."""

    turns: float = 0.25  # for DER, round each start and end in the reference
    words: float = 5.0  # for tcpWER and DI-tcpWER


@dataclass(frozen=True, kw_only=True, eq=False)
class ErrorTimes:
    """When each error was made: in the middle of the reference's word, or for an insertion, of the hypothesis's."""

    substitutions: np.ndarray
    deletions: np.ndarray
    insertions: np.ndarray
    words: np.ndarray  # all of the reference's

    def between(self, cuts: Sequence[float]) -> list[Errors]:
        """Count the errors before the first of the rising `cuts`, between each two, and from the last on."""

        def counts(times: np.ndarray) -> list[int]:
            return np.bincount(np.searchsorted(cuts, times, "right"), minlength=len(cuts) + 1).tolist()

        columns = map(counts, (self.substitutions, self.deletions, self.insertions, self.words))
        return [
            Errors(substitutions=substitutions, deletions=deletions, insertions=insertions, words=words)
            for substitutions, deletions, insertions, words in zip(*columns, strict=True)
        ]


@dataclass(frozen=True, kw_only=True)
class SessionScore:
    """One session's errors, kept for each stretch of it so that a long one can be resampled.

    The stretches are the minutes in which the reference has a turn start, so they are the same for every system.
    Speakers are matched once, over the whole session.
    """

    words: Mapping[str, Sequence[Errors]]  # under cpwer, tcpwer and di_tcpwer; empty if only turns were scored
    turns: Sequence[SpeakerErrors]
    error_times: Mapping[str, ErrorTimes] = field(default_factory=dict, compare=False)  # under the same names
    speakers: int  # in the reference
    found_speakers: int
    mapping: Mapping[str | None, str | None]  # DER's: the reference's speaker for each of the hypothesis's
    speech_seconds: float  # in which anyone talks in the reference
    overlap_seconds: float  # in which two or more do

    @property
    def overlap(self) -> float:
        """The share of the speech in which two or more people talk, from 0 to 1."""
        return self.overlap_seconds / self.speech_seconds if self.speech_seconds else 0.0


def score_session(
    reference: Sequence[Supervision],
    hypothesis: Sequence[Supervision],
    *,
    collars: Collars,
    scored: Regions | None = None,
    words: bool = True,
) -> SessionScore:
    """Score a hypothesis's turns and, with `words`, its texts, which are already normalised.

    Raises InputError past a limit, in words that follow the session's name.
    """
    turns = [supervision.turn for supervision in reference]
    found_turns = [supervision.turn for supervision in hypothesis]
    most = max(len({turn.speaker for turn in side}) for side in (turns, found_turns))
    if most > _MOST_SPEAKERS:
        raise InputError(f"has {most} speakers; the limit is {_MOST_SPEAKERS}")
    reference = within(reference, scored)
    hypothesis = within(hypothesis, scored)
    cuts = sorted({supervision.turn.start // STRETCH_SECONDS * STRETCH_SECONDS for supervision in reference})[1:]
    diarisation = compare_turns(turns, found_turns, collar=collars.turns, scored=scored, cuts=cuts)
    speech, overlap = speech_and_overlap([supervision.turn for supervision in reference])
    error_times = _error_times(reference, hypothesis, collars.words) if words else {}
    return SessionScore(
        words={name: times.between(cuts) for name, times in error_times.items()},
        error_times=error_times,
        turns=diarisation.stretches,
        speakers=_count_speakers(reference),
        found_speakers=_count_speakers(hypothesis),
        mapping=diarisation.mapping,
        speech_seconds=speech,
        overlap_seconds=overlap,
    )


def within(supervisions: Iterable[Supervision], scored: Regions | None) -> list[Supervision]:
    """Keep the supervisions that touch a scored region, with all their words."""
    if scored is None:
        return list(supervisions)
    starts, ends = np.array(scored, float).reshape(-1, 2).T
    return [kept for kept in supervisions if ((starts <= kept.turn.end) & (kept.turn.start <= ends)).any()]


def _count_speakers(supervisions: Sequence[Supervision]) -> int:
    """Count the named speakers who have words or time. Some tools mark a silent session by a turn with neither."""
    speakers = {own.turn.speaker for own in supervisions if own.text or own.turn.end > own.turn.start}
    return len(speakers - {None})


def _error_times(
    reference: Sequence[Supervision], hypothesis: Sequence[Supervision], collar: float
) -> dict[str, ErrorTimes]:
    from .attribution import Attribution  # numba is slow to import

    attribution = Attribution(reference, hypothesis, collar)
    alignments = {
        "tcpwer": attribution.time_constrained(),
        "cpwer": attribution.concatenated(),
        "di_tcpwer": attribution.ignoring_speakers(),
    }
    return {
        name: _locate_errors(attribution.reference, attribution.hypothesis, partners)
        for name, partners in alignments.items()
    }


def _locate_errors(reference: Side, hypothesis: Side, partners: np.ndarray) -> ErrorTimes:
    is_paired = partners >= 0
    paired = partners[is_paired]
    wrong = paired[reference.words.ids[paired] != hypothesis.words.ids[is_paired]]
    return ErrorTimes(
        substitutions=reference.times[wrong],
        deletions=np.delete(reference.times, paired),
        insertions=hypothesis.times[~is_paired],
        words=reference.times,
    )
