"""Scoring a set of recordings: each utterance's errors, and their sums as JSON."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from statistics import fmean
from typing import Any

from ...backend.metrics.normalise import Normaliser
from ...backend.metrics.significance import bootstrap_interval, compare
from ...backend.metrics.wer import Errors, count_errors
from ...records import Recording

Outcome = Mapping[str, Any]
"""What a system made of a recording: its `text` and any of the `MEASURES`, or else the `error` that stopped it."""
Summary = dict[str, Any]
"""Scores as `results.json` and `score --json` give them."""

_AVERAGED = ("si_sdr", "stoi", "pesq", "dnsmos", "dnsmos_speech", "dnsmos_background")
MEASURES = ("snr", *_AVERAGED)
_HEADLINE_SETS = ("et05_real", "dt05_real", "et05_simu", "dt05_simu")


@dataclass(frozen=True, kw_only=True)
class ScoredUtterance:
    """One recording's labels, normalised texts and errors."""

    id: str
    subset: str
    speaker: str | None
    condition: str | None
    reference: str
    hypothesis: str
    errors: Errors
    measures: Mapping[str, float]
    failure: str | None  # why there is no hypothesis

    def as_json(self) -> dict[str, Any]:
        """Return its line of `utterances.jsonl`."""
        labels = {"id": self.id, "set": self.subset, "speaker": self.speaker, "condition": self.condition}
        texts = {"reference": self.reference, "hypothesis": self.hypothesis}
        failure = {} if self.failure is None else {"error": self.failure}
        return {**labels, **texts, **asdict(self.errors), **self.measures, **failure}

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "ScoredUtterance":
        """Rebuild one from its line of `utterances.jsonl`."""
        return cls(
            id=entry["id"],
            subset=entry["set"],
            speaker=entry["speaker"],
            condition=entry["condition"],
            reference=entry["reference"],
            hypothesis=entry["hypothesis"],
            errors=Errors(**{field.name: entry[field.name] for field in fields(Errors)}),
            measures=_measures(entry),
            failure=entry.get("error"),
        )


def score_set(
    recordings: Sequence[Recording], outcomes: Mapping[str, Outcome], normalise: Normaliser
) -> list[ScoredUtterance]:
    """Score each recording by the outcome under its id. One that failed, or has none, is all deletions."""
    scored = []
    for recording in recordings:
        outcome = outcomes.get(recording.id, {"error": "missing"})
        reference = normalise(recording.text or "")
        hypothesis = normalise(outcome.get("text", ""))
        utterance = ScoredUtterance(
            id=recording.id,
            subset=recording.subset or "all",
            speaker=recording.speaker,
            condition=recording.condition,
            reference=reference,
            hypothesis=hypothesis,
            errors=count_errors(reference, hypothesis),
            measures=_measures(outcome),
            failure=outcome.get("error"),
        )
        scored.append(utterance)
    return scored


def summarise(utterances: Sequence[ScoredUtterance]) -> Summary:
    """Pool the errors, and average the measures of audio. Insertions alone, with no reference words, have no rate."""
    counts = [utterance.errors for utterance in utterances]
    pooled = sum(counts, Errors())
    summary = {
        "wer": round(pooled.wer, 2) if math.isfinite(pooled.wer) else None,
        "interval": bootstrap_interval(counts),
        "errors": pooled.total,
        **asdict(pooled),
        "utterances": len(utterances),
    }
    return summary | average_measures([utterance.measures for utterance in utterances])


def average_measures(measured: Sequence[Mapping[str, float]]) -> Summary:
    """Average each measure of audio over the recordings that have it."""
    values = {name: [measures[name] for measures in measured if name in measures] for name in _AVERAGED}
    return {name: round(fmean(own), 3) for name, own in values.items() if own}


def summarise_sets(utterances: Sequence[ScoredUtterance]) -> Summary:
    """Summarise each set and each place in it. The headline set, real before simulated, is repeated at the top."""
    subsets = grouped(utterances, lambda utterance: utterance.subset)
    summaries = {name: summarise(subset) for name, subset in subsets.items()}
    sets = {}
    for name, subset in subsets.items():
        places = grouped(subset, lambda utterance: utterance.condition)
        sets[name] = summaries[name] | {"conditions": {place: summarise(part) for place, part in places.items()}}
    headline = next(name for name in (*_HEADLINE_SETS, *sets) if name in sets)
    return summaries[headline] | {"set": headline, "sets": sets, "failed": failed_ids(utterances)}


def summarise_change(baseline: Sequence[ScoredUtterance], system: Sequence[ScoredUtterance]) -> Summary:
    """Test a system against a baseline on the same utterances."""
    return asdict(compare([utterance.errors for utterance in baseline], [utterance.errors for utterance in system]))


def summarise_normaliser(normaliser: Normaliser) -> Summary:
    """Say how the texts were normalised, and what was counted."""
    return {
        "normaliser": normaliser.name,
        "english": normaliser.english,
        "unit": "characters" if normaliser.counts_characters else "words",
    }


def failed_ids(utterances: Sequence[ScoredUtterance]) -> list[str]:
    """List the utterances that have no hypothesis."""
    return [utterance.id for utterance in utterances if utterance.failure is not None]


def grouped(
    utterances: Sequence[ScoredUtterance], label: Callable[[ScoredUtterance], Any]
) -> dict[Any, list[ScoredUtterance]]:
    """Group utterances in the order of their labels. Those whose label is None are left out."""
    groups = defaultdict(list)
    for utterance in utterances:
        groups[label(utterance)].append(utterance)
    groups.pop(None, None)
    return {name: groups[name] for name in sorted(groups)}


def _measures(entry: Mapping[str, Any]) -> dict[str, float]:
    return {name: entry[name] for name in MEASURES if entry.get(name) is not None}
