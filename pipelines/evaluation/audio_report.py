"""What `evaluate` writes for a corpus without transcripts: the measures of its audio."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ...records import Recording
from ..pages.render import render_page
from .run import RESULTS, FinishedJob, Run, job_notes, json_lines
from .scores import Outcome, Summary, average_measures
from .tables import Table, signal_cells, table_of

FILES = (RESULTS, "utterances.jsonl", "table.csv", "table.tex", "report.html")
_TITLE = "Measures of the audio"
_NOTE = "The corpus has no transcripts, so only the audio is measured. Each figure is a mean over the recordings."


def render_evaluation(
    recordings: Sequence[Recording], outcomes: Mapping[str, Outcome], run: Run
) -> tuple[str, dict[str, str]]:
    """Average the measures by set and place, and return the table and the text of each of `FILES`."""
    entries: list[Summary] = [
        {"id": own.id, "set": own.subset or "all", "speaker": own.speaker, "condition": own.condition}
        | dict(outcomes[own.id])
        for own in recordings
    ]
    failed = [entry["id"] for entry in entries if "error" in entry]
    measured = [entry for entry in entries if "error" not in entry]
    sets = {
        name: _summarise(own)
        | {"conditions": {place: _summarise(part) for place, part in _by("condition", own).items()}}
        for name, own in _by("set", measured).items()
    }
    rows = []
    for name, summary in sets.items():
        rows.append(_row("Set", name, summary))
        rows += [_row("Set", f"  {place}", part) for place, part in summary["conditions"].items()]
    results = _summarise(measured) | {"corpus": "audio", "sets": sets, "failed": failed} | run.summary()
    if len(sets) != 1:
        rows.append(_row("Set", "All sets", results))
    table = table_of(rows, [_NOTE, *run.closing_notes(failed, "and left out")])
    return table.text(), {
        "utterances.jsonl": json_lines(entries),
        **table.export("table"),
        "report.html": render_page("evaluation", title=_TITLE, table=table, plots={}, config=run.settings),
        RESULTS: json.dumps(results, indent=2) + "\n",
    }


def render_comparison(jobs: Sequence[FinishedJob]) -> tuple[Table, str]:
    """Return the table and the page that set the jobs side by side."""
    rows = [_row("System", job.results["system"], job.results) for job in jobs]
    table = table_of(rows, [_NOTE, *job_notes(jobs, [""] * len(jobs))])
    return table, render_page("evaluation", title=_TITLE, table=table, plots={})


def _by(key: str, entries: Sequence[Summary]) -> dict[str, list[Summary]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry[key]].append(entry)
    return {name: groups[name] for name in sorted(filter(None, groups))}


def _summarise(entries: Sequence[Summary]) -> Summary:
    return {"utterances": len(entries)} | average_measures(entries)


def _row(heading: str, label: str, summary: Summary) -> dict[str, str]:
    return {heading: label, "Recordings": str(summary["utterances"])} | signal_cells(summary)
