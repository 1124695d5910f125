"""What `evaluate` writes for a corpus of utterances."""

import json
import math
from collections.abc import Mapping, Sequence

from ...backend.metrics.normalise import choose_normaliser
from ...backend.metrics.wer import align
from ...records import Recording
from ..pages.render import render_page
from .notes import normaliser_note, punctuation_notes
from .run import RESULTS, FinishedJob, Run, job_notes, json_lines
from .scores import (
    Outcome,
    ScoredUtterance,
    Summary,
    grouped,
    score_set,
    summarise,
    summarise_change,
    summarise_normaliser,
    summarise_sets,
)
from .tables import Table, comparison_table, official_table

FILES = (RESULTS, "hypotheses.txt", "utterances.jsonl", "table.csv", "table.tex", "report.html")
_WORST_SHOWN = 20
_SNR_BARS = 8


def render_evaluation(
    recordings: Sequence[Recording], outcomes: Mapping[str, Outcome], run: Run
) -> tuple[str, dict[str, str]]:
    """Score the recordings, and return the table and the text of each of `FILES`, in the order to write them."""
    normalise = choose_normaliser(run.normaliser, recordings)
    utterances = score_set(recordings, outcomes, normalise)
    results = summarise_sets(utterances) | summarise_normaliser(normalise)
    results |= {"corpus": "utterances", "rules": run.rules} | run.summary()
    notes = [f"{normaliser_note(results)} {run.rules}", *punctuation_notes(utterances, normalise)]
    table = official_table(results["sets"], [*notes, *run.closing_notes(results["failed"], "counted as deletions")])
    hypotheses = {recording.id: outcomes.get(recording.id, {}).get("text", "") for recording in recordings}
    files = {
        "hypotheses.txt": "".join(f"{name}\t{' '.join(text.split())}\n" for name, text in hypotheses.items()),
        "utterances.jsonl": json_lines(utterance.as_json() for utterance in utterances),
        **table.export("table"),
        "report.html": _evaluation_page(table, utterances, results["set"], run.settings),
        RESULTS: json.dumps(results, indent=2) + "\n",
    }
    return table.text(), files


def render_comparison(jobs: Sequence[FinishedJob]) -> tuple[Table, str]:
    """Return the table and the page that compare the jobs' headline sets.

    A job is tested against the first only where both have the same utterances with the same references.
    """
    baseline = _headline(jobs[0])
    systems = [jobs[0].results]
    for job in jobs[1:]:
        utterances = _headline(job)
        is_paired = _references(utterances) == _references(baseline)
        systems.append(job.results | {"against_first": summarise_change(baseline, utterances) if is_paired else {}})
    firsts = [f"{system['set']}. {normaliser_note(system)} {system['rules']}" for system in systems]
    table = comparison_table(systems, job_notes(jobs, firsts))
    plots = _plottable({"system": {system["system"]: system for system in systems}})
    return table, render_page("evaluation", table=table, plots=plots)


def _headline(job: FinishedJob) -> list[ScoredUtterance]:
    utterances = map(ScoredUtterance.from_json, job.lines("utterances.jsonl"))
    return [utterance for utterance in utterances if utterance.subset == job.results["set"]]


def _references(utterances: Sequence[ScoredUtterance]) -> list[tuple[str, str]]:
    return [(utterance.id, utterance.reference) for utterance in utterances]


def _evaluation_page(table: Table, utterances: Sequence[ScoredUtterance], headline: str, settings: str) -> str:
    plotted = [utterance for utterance in utterances if utterance.subset == headline]
    groupings = {
        "speaker": grouped(plotted, lambda utterance: utterance.speaker),
        "place": grouped(plotted, lambda utterance: utterance.condition),
        "SNR": _grouped_by_snr(plotted),
    }
    plots = {title: {name: summarise(group) for name, group in groups.items()} for title, groups in groupings.items()}
    wrong = [utterance for utterance in utterances if utterance.errors.total]
    worst = sorted(wrong, key=lambda utterance: -utterance.errors.total)[:_WORST_SHOWN]
    return render_page(
        "evaluation",
        table=table,
        headline=headline,
        plots=_plottable(plots),
        worst=[(utterance, align(utterance.reference, utterance.hypothesis)) for utterance in worst],
        config=settings,
    )


def _grouped_by_snr(utterances: Sequence[ScoredUtterance]) -> dict[str, list[ScoredUtterance]]:
    measured = [utterance for utterance in utterances if "snr" in utterance.measures]
    ratios = [utterance.measures["snr"] for utterance in measured]
    spread = max(ratios, default=0) - min(ratios, default=0)
    step = max(math.ceil(spread / _SNR_BARS), 2)
    groups = grouped(measured, lambda utterance: int(utterance.measures["snr"] // step * step))
    return {f"{low} to {low + step} dB": group for low, group in groups.items()}


def _plottable(plots: Mapping[str, Mapping[str, Summary]]) -> dict[str, dict[str, Summary]]:
    """Leave out the bars that have no rate, and the plots that have no bars."""
    rated = {
        title: {name: summary for name, summary in bars.items() if summary["wer"] is not None}
        for title, bars in plots.items()
    }
    return {title: bars for title, bars in rated.items() if bars}
