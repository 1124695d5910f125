"""Tables of the scores of sessions."""

from collections.abc import Mapping, Sequence

from ...backend.metrics.meeting import STRETCH_SECONDS
from ...backend.metrics.significance import FEWEST_UTTERANCES
from .scores import Summary
from .session_scores import DER_PARTS, SESSION_MEASURES
from .tables import CHANGE_NOTE, Table, change_cells, figure_cell, interval_cell, table_of

_RESAMPLED = {
    "sessions": "Intervals and tests resample whole sessions.",
    "stretches": (
        f"Intervals and tests resample stretches of {STRETCH_SECONDS} s, as there are too few sessions of like length. "
        "They say how sure the figures are for these sessions, not for others."
    ),
    None: f"An interval needs {FEWEST_UTTERANCES} or more sessions, or as many minutes of talk.",
}


def systems_table(systems: Sequence[Summary], notes: Sequence[str]) -> Table:
    """Make a table with a block of rows for each system, and its changes from the first."""
    rows = []
    for system in systems:
        rows.append({"": system["system"]})
        for measure, details in system["details"].items():
            row = {"": f"  {SESSION_MEASURES[measure]} %", "Score": figure_cell(system[measure], ".2f")}
            row["Of"] = f"{details['speech']:.0f} s" if measure == "der" else f"{details['words']} words"
            row["95 % interval"] = interval_cell(details["interval"], ".2f")
            change = system.get("against_first", {}).get(measure)
            rows.append(row | change_cells(change) if change else row)
        rows += [{"": f"    {name}", "Score": figure_cell(system[part], ".2f")} for part, name in DER_PARTS.items()]
        sessions = f"{system['sessions']} {'session' if system['sessions'] == 1 else 'sessions'}"
        rows.append({"": "  Miscounted", "Score": str(system["miscounted"]), "Of": sessions})
        rows.append({"": "    Mean error, speakers", "Score": f"{system['count_error']:.2f}"})
    changes = [CHANGE_NOTE] if any("p" in row for row in rows) else []
    return table_of(rows, [*notes, *session_notes(systems), *changes])


def session_cells(summary: Summary) -> dict[str, str]:
    """Return the rates of a summary, and the speakers that were found of those that there are, by their headings."""
    names = {measure: SESSION_MEASURES[measure] for measure in summary["details"]} | DER_PARTS
    cells = {name: figure_cell(summary[key], ".2f") for key, name in names.items()}
    return cells | {"Speakers": f"{summary['found_speakers']} of {summary['speakers']}"}


def sessions_table(heading: str, summaries: Mapping[str, Summary], notes: Sequence[str] = ()) -> Table:
    """Make a table with a row for each session, or each group of them."""
    return table_of([{heading: label} | session_cells(summary) for label, summary in summaries.items()], notes)


def session_notes(summaries: Sequence[Summary]) -> list[str]:
    """State the collars, which `summarise_collars` added to the summaries, and what was resampled."""
    first = summaries[0]
    notes = [f"DER counts overlaps, and leaves out {first['collar']:g} s on each side of the reference's boundaries."]
    if any("tcpwer" in summary for summary in summaries):
        notes.append(f"tcpWER has a collar of {first['word_collar']:g} s. DI-tcpWER is the same, ignoring speakers.")
    return notes + [_RESAMPLED[unit] for unit in dict.fromkeys(summary["resampled"] for summary in summaries)]
