"""Scoring a set of sessions: each one's errors, and their sums, intervals and paired tests as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import reduce
from operator import add
from statistics import fmean
from typing import Any

from ...backend.metrics.diarisation import SpeakerErrors
from ...backend.metrics.meeting import Collars, SessionScore, score_session
from ...backend.metrics.normalise import Normaliser
from ...backend.metrics.significance import bootstrap_interval, can_resample, compare, per_cent
from ...backend.metrics.wer import Errors
from ...errors import InputError
from ...records import Recording, Supervision
from .scores import Summary

SESSION_MEASURES = {"tcpwer": "tcpWER", "cpwer": "cpWER", "di_tcpwer": "DI-tcpWER", "der": "DER"}
"""The keys of a summary's rates, and their names in print."""
DER_PARTS = {"missed": "Missed", "false_alarm": "False alarm", "confusion": "Confusion"}


def score_sessions(
    recordings: Sequence[Recording],
    hypotheses: Mapping[str, Sequence[Supervision]],
    normalise: Normaliser,
    collars: Collars,
) -> dict[str, SessionScore]:
    """Score each recording by the supervisions under its id. One that has none is all missed.

    Words are scored only if both sides have them throughout.
    """
    sides = [*(recording.supervisions or () for recording in recordings), *hypotheses.values()]
    words = all(any(supervision.text is not None for supervision in side) for side in sides if side)
    scores = {}
    for recording in recordings:
        reference = _normalised(recording.supervisions or (), normalise)
        hypothesis = _normalised(hypotheses.get(recording.id, ()), normalise)
        try:
            scores[recording.id] = score_session(
                reference, hypothesis, collars=collars, scored=recording.scored, words=words
            )
        except InputError as error:
            raise InputError(f"{recording.id}: {str(error).rstrip('.')}.") from error
    return scores


def summarise_sessions(scores: Sequence[SessionScore], *, intervals: bool = True) -> Summary:
    """Pool the errors of one or more sessions. Rates are in per cent, and None where the references hold nothing."""
    unit = _resampling_unit(scores) if intervals else None
    summary: Summary = {}
    details = {}
    for measure in _measures(scores):
        pooled = reduce(add, _units(scores, measure, "sessions"))
        summary[measure] = per_cent(pooled.total, pooled.size)
        counts = {name: round(count, 3) for name, count in {"errors": pooled.total, **asdict(pooled)}.items()}
        details[measure] = {"interval": unit and bootstrap_interval(_units(scores, measure, unit)), **counts}
    seconds = reduce(add, _units(scores, "der", "sessions"))
    miscounts = [abs(score.found_speakers - score.speakers) for score in scores]
    return summary | {
        **{part: per_cent(getattr(seconds, part), seconds.speech) for part in DER_PARTS},
        "miscounted": sum(map(bool, miscounts)),
        "count_error": round(fmean(miscounts), 2),
        "speakers": sum(score.speakers for score in scores),
        "found_speakers": sum(score.found_speakers for score in scores),
        "overlap": per_cent(sum(own.overlap_seconds for own in scores), sum(own.speech_seconds for own in scores)),
        "sessions": len(scores),
        "resampled": unit,
        "details": details,
    }


def summarise_session_change(baseline: Sequence[SessionScore], system: Sequence[SessionScore]) -> Summary:
    """Test a system against a baseline on the same sessions, by each measure that both have."""
    unit = _resampling_unit(baseline) or "sessions"
    return {
        measure: asdict(compare(_units(baseline, measure, unit), _units(system, measure, unit)))
        for measure in _measures([*baseline, *system])
    }


def summarise_collars(collars: Collars) -> Summary:
    """State the collars, in seconds to each side."""
    return {"collar": collars.turns, "word_collar": collars.words}


def score_as_json(score: SessionScore) -> dict[str, Any]:
    """Return what summaries and tests need of a score, as plain values."""
    return asdict(replace(score, error_times={}, mapping={}))


def score_from_json(entry: Mapping[str, Any]) -> SessionScore:
    """Rebuild a score from what `score_as_json` gave."""
    words = {measure: [Errors(**counts) for counts in stretches] for measure, stretches in entry["words"].items()}
    return SessionScore(**{**entry, "words": words, "turns": [SpeakerErrors(**counts) for counts in entry["turns"]]})


def _normalised(supervisions: Iterable[Supervision], normalise: Normaliser) -> list[Supervision]:
    return [replace(own, text=normalise(own.text)) if own.text else own for own in supervisions]


def _measures(scores: Sequence[SessionScore]) -> list[str]:
    return [name for name in SESSION_MEASURES if name == "der" or all(name in score.words for score in scores)]


def _units(scores: Sequence[SessionScore], measure: str, unit: str) -> list[Any]:
    """Return the `Errors`, or for DER the `SpeakerErrors`, of each of the sessions or of each of their stretches."""
    sessions: list[Sequence[Any]] = [score.turns if measure == "der" else score.words[measure] for score in scores]
    if unit == "sessions":
        return [reduce(add, stretches) for stretches in sessions]
    return [stretch for stretches in sessions for stretch in stretches]


def _resampling_unit(scores: Sequence[SessionScore]) -> str | None:
    """Choose whole sessions where there are enough, since errors within one go together, or else their stretches."""
    measure = _measures(scores)[0]
    return next((unit for unit in ("sessions", "stretches") if can_resample(_units(scores, measure, unit))), None)
