"""An evaluation's scores, as data and as a table."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ..backend.scoring import Errors, bootstrap_interval, count_errors
from ..records import Recording

_HEADLINES = ("et05_real", "dt05_real", "et05_simu", "dt05_simu")


def results(
    recordings: Sequence[Recording], heard: Mapping[str, str], normalise: Callable[[str], str]
) -> dict[str, Any]:
    """At the top stands the real half if there is one, test before dev. A recording not `heard` is all deletions."""
    subsets: dict[str, list[tuple[str | None, Errors]]] = defaultdict(list)
    for recording in recordings:
        errors = count_errors(normalise(recording.text or ""), normalise(heard.get(recording.id, "")))
        subsets[recording.subset or "all"].append((recording.condition, errors))
    sets = {}
    for name, rows in subsets.items():
        conditions = sorted({condition for condition, _ in rows if condition})
        by_condition = {c: _score([errors for condition, errors in rows if condition == c]) for c in conditions}
        sets[name] = _score([errors for _, errors in rows]) | {"conditions": by_condition}
    headline = next(name for name in (*_HEADLINES, *sets) if name in sets)
    top = {key: value for key, value in sets[headline].items() if key != "conditions"}
    return top | {"set": headline, "sets": sets, "failed": [r.id for r in recordings if r.id not in heard]}


def table(scores: Mapping[str, Any]) -> str:
    conditions = sorted({condition for row in scores["sets"].values() for condition in row["conditions"]})
    lines = [["WER %", *conditions, "Average", "95 % interval", "Words"]]
    for name, row in scores["sets"].items():
        cells = [f"{row['conditions'][c]['wer']:.2f}" if c in row["conditions"] else "" for c in conditions]
        lines.append(
            [name, *cells, f"{row['wer']:.2f}", "{:.2f} to {:.2f}".format(*row["interval"]), str(row["words"])]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)


def _score(utterances: list[Errors]) -> dict[str, Any]:
    total, interval = sum(utterances, Errors()), [round(bound, 2) for bound in bootstrap_interval(utterances)]
    return {"wer": round(total.wer, 2), "interval": interval, "errors": total.total} | asdict(total)
