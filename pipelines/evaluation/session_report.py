"""What `evaluate` writes for a corpus of sessions: who said what, by session and by overlap."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ...backend.metrics.meeting import SessionScore
from ...backend.metrics.normalise import choose_normaliser
from ...data.transcripts.seglst import from_seglst
from ...records import Recording, Supervision
from ..batch.digests import value_digest
from ..pages.render import render_page
from ..pages.timeline import Timeline, draw_timeline
from .notes import normaliser_note
from .overlap import by_talkers_at_once, in_bands
from .run import RESULTS, FinishedJob, Run, job_notes, json_lines
from .scores import Outcome, Summary, average_measures, summarise_normaliser
from .session_scores import (
    DER_PARTS,
    SESSION_MEASURES,
    score_as_json,
    score_from_json,
    score_sessions,
    summarise_collars,
    summarise_session_change,
    summarise_sessions,
)
from .session_tables import session_notes, systems_table
from .tables import Table, figure_cell, interval_cell, signal_cells, table_of

_SESSIONS = "sessions.jsonl"
_HYPOTHESES = "hypotheses.seglst.json"
FILES = (RESULTS, _HYPOTHESES, _SESSIONS, "table.csv", "table.tex", "overlap.csv", "overlap.tex", "report.html")
_TITLE = "Who said what"
_RATES = SESSION_MEASURES | DER_PARTS
_TIMED_RATES = {key: name for key, name in _RATES.items() if key != "cpwer"}
_TIMELINES = 20  # sessions that the page draws
_OVERLAP_NOTE = "A word's moment is estimated from its place in its turn."
_SESSION_NOTE = "Rates and overlap are in per cent. Speakers are those found, of those that there are."


def render_evaluation(
    recordings: Sequence[Recording], outcomes: Mapping[str, Outcome], run: Run
) -> tuple[str, dict[str, str]]:
    """Score the sessions, and return the tables and the text of each of `FILES`, in the order to write them.

    An outcome has its `segments` as SegLST does, and any measures of its audio; or else an `error`.
    """
    found = {own.id: outcomes.get(own.id, {"error": "missing"}) for own in recordings}
    hypotheses = {name: from_seglst(outcome.get("segments", ())) for name, outcome in found.items()}
    normalise = choose_normaliser(run.normaliser, recordings)
    scores = score_sessions(recordings, hypotheses, normalise, run.collars)

    def summary_of(names: Sequence[str], intervals: bool = False) -> Summary:
        summary = summarise_sessions([scores[name] for name in names], intervals=intervals)
        words = {"words": summary["details"]["tcpwer"]["words"]} if "tcpwer" in summary else {}
        return summary | words | average_measures([found[name] for name in names])

    bands = {label: summary_of(names) for label, names in in_bands(scores).items()}
    results: Summary = summary_of([*scores], intervals=True) | {
        "corpus": "sessions",
        "by_session": {name: summary_of([name]) for name in scores},
        "by_group": {label: summary_of(names) for label, names in _groups(recordings).items()},
        "by_overlap": by_talkers_at_once(recordings, hypotheses, scores, run.collars.turns) | bands,
        "failed": [name for name, outcome in found.items() if "error" in outcome],
    }
    results |= summarise_collars(run.collars) | summarise_normaliser(normalise) | run.summary()
    rows = [{"Overlap": label} | _cells(summary, _TIMED_RATES) for label, summary in results["by_overlap"].items()]
    by_overlap = table_of(rows, [_OVERLAP_NOTE])
    by_session = _session_table(results, run)
    page = render_page(
        "evaluation",
        title=_TITLE,
        table=by_session,
        overlap=by_overlap,
        plots={},
        timelines=_timelines(recordings, hypotheses, scores, results["by_session"]),
        sessions=len(recordings),
        config=run.settings,
    )
    segments = [segment for outcome in found.values() for segment in outcome.get("segments", ())]
    return f"{by_overlap.text()}\n\n{by_session.text()}", {
        _HYPOTHESES: json.dumps(segments, indent=1) + "\n",
        _SESSIONS: json_lines(_line(own, scores[own.id], found[own.id]) for own in recordings),
        **by_session.export("table"),
        **by_overlap.export("overlap"),
        "report.html": page,
        RESULTS: json.dumps(results, indent=2) + "\n",
    }


def render_comparison(jobs: Sequence[FinishedJob]) -> tuple[Table, str]:
    """Return the table and the page that compare the jobs. Those with the first's references are tested against it."""
    baseline = list(jobs[0].lines(_SESSIONS))
    systems = [jobs[0].results]
    for job in jobs[1:]:
        lines = list(job.lines(_SESSIONS))
        is_paired = [line["reference"] for line in lines] == [line["reference"] for line in baseline]
        is_paired &= job.results["normaliser"] == jobs[0].results["normaliser"]
        change = summarise_session_change(_scores(baseline), _scores(lines)) if is_paired else {}
        systems.append(job.results | {"against_first": change})
    table = systems_table(systems, job_notes(jobs, [_normaliser_note(job.results) for job in jobs]))
    return table, render_page("evaluation", title=_TITLE, table=table, plots={})


def _line(recording: Recording, score: SessionScore, outcome: Outcome) -> Summary:
    reference = value_digest([recording.id, repr(recording.supervisions), recording.scored])
    failure = {"error": outcome["error"]} if "error" in outcome else {}
    return {"id": recording.id, "reference": reference, "score": score_as_json(score)} | failure


def _scores(lines: Iterable[Summary]) -> list[SessionScore]:
    return [score_from_json(line["score"]) for line in lines]


def _groups(recordings: Sequence[Recording]) -> dict[str, list[str]]:
    """List the sessions of each set and of each condition, unless that is all of them."""
    groups = defaultdict(list)
    for recording in recordings:
        for kind, name in {"Set": recording.subset, "Condition": recording.condition}.items():
            if name:
                groups[f"{kind} {name}"].append(recording.id)
    return {label: groups[label] for label in sorted(groups) if len(groups[label]) < len(recordings)}


def _session_table(results: Summary, run: Run) -> Table:
    summaries = [*results["by_session"].items(), *results["by_group"].items(), ("All", results)]
    rows = [
        {"Session": label}
        | _cells(summary, _RATES)
        | {"Overlap": figure_cell(summary["overlap"], ".0f")}
        | {"Speakers": f"{summary['found_speakers']} of {summary['speakers']}"}
        | signal_cells(summary)
        for label, summary in summaries
    ]
    intervals = [
        f"{SESSION_MEASURES[name]} {interval_cell(details['interval'], '.2f')}"
        for name, details in results["details"].items()
        if details["interval"]
    ]
    notes = [f"95 % intervals: {', '.join(intervals)}." if intervals else "", _SESSION_NOTE, _normaliser_note(results)]
    notes += [*session_notes([results]), *run.closing_notes(results["failed"], "counted as missed")]
    return table_of(rows, list(filter(None, notes)))


def _cells(summary: Summary, rates: Mapping[str, str]) -> dict[str, str]:
    """Return the number of words, and those of the rates that a summary has, by their headings."""
    words = {"Words": str(summary["words"])} if "words" in summary else {}
    return words | {name: figure_cell(summary[key], ".2f") for key, name in rates.items() if key in summary}


def _normaliser_note(results: Summary) -> str:
    return normaliser_note(results) if "tcpwer" in results else ""


def _timelines(
    recordings: Sequence[Recording],
    hypotheses: Mapping[str, Sequence[Supervision]],
    scores: Mapping[str, SessionScore],
    summaries: Mapping[str, Summary],
) -> list[Timeline]:
    """Draw the sessions with the highest rates of errors, the worst first."""
    measure = "tcpwer" if "tcpwer" in summaries[recordings[0].id] else "der"
    timelines = []
    for recording in sorted(recordings, key=lambda own: -(summaries[own.id][measure] or 0))[:_TIMELINES]:
        score = scores[recording.id]
        times = score.error_times.get("tcpwer")
        timeline = draw_timeline(
            f"{recording.id}: {SESSION_MEASURES[measure]} {figure_cell(summaries[recording.id][measure], '.1f')} %",
            recording.supervisions or (),
            hypotheses[recording.id],
            score.mapping,
            [] if times is None else [*times.substitutions, *times.deletions, *times.insertions],
        )
        timelines.append(timeline)
    return timelines
