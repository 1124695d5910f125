"""Tables of scores, as text, CSV and LaTeX."""

import csv
import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .notes import gap_notes
from .scores import Summary

CHANGE_NOTE = "Changes are from the first system, in points; p is the chance of one as large between equals."

_LATEX_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)
_FORMULA = re.compile(r"\s*[-+=@](?![\d.]+( to [-+][\d.]+)?$)")
_NOTE_WIDTH = 110
_NO_FIGURE = "n/a"
_SIGNAL_COLUMNS = {
    "si_sdr": ("SI-SDR", ".1f"),
    "stoi": ("STOI", ".3f"),
    "pesq": ("PESQ", ".2f"),
    "dnsmos": ("DNSMOS", ".2f"),
    "dnsmos_speech": ("SIG", ".2f"),
    "dnsmos_background": ("BAK", ".2f"),
}


@dataclass(frozen=True, kw_only=True)
class Table:
    """Cells of text, with notes that go under them."""

    rows: list[list[str]]  # the first is the heading
    notes: Sequence[str] = ()

    def text(self) -> str:
        """Lay the table out for a terminal."""
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = []
        for label, *figures in self.rows:
            cells = [label.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
            lines.append("  ".join(cells).rstrip())
        lines += [textwrap.fill(note, _NOTE_WIDTH, break_on_hyphens=False) for note in self.notes]
        return "\n".join(lines)

    def csv(self) -> str:
        """Return the table as CSV. A cell that a spreadsheet would run as a formula gets an apostrophe."""
        padding = [""] * (len(self.rows[0]) - 1)
        output = io.StringIO()
        writer = csv.writer(output, lineterminator="\n")
        for row in [*self.rows, *([note, *padding] for note in self.notes)]:
            writer.writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in row)
        return output.getvalue()

    def latex(self) -> str:
        """Return the table as a LaTeX `tabular`, followed by its notes."""
        heading, *body = (" & ".join(cell.translate(_LATEX_ESCAPES) for cell in row) + r" \\" for row in self.rows)
        opening = r"\begin{tabular}{l" + "r" * (len(self.rows[0]) - 1) + "}"
        notes = (r"\par{\footnotesize " + note.translate(_LATEX_ESCAPES) + "}" for note in self.notes)
        return "\n".join([opening, r"\hline", heading, r"\hline", *body, r"\hline", r"\end{tabular}", *notes, ""])

    def export(self, stem: str) -> dict[str, str]:
        """Return the text of the CSV and LaTeX files, by their names."""
        return {f"{stem}.csv": self.csv(), f"{stem}.tex": self.latex()}


def official_table(sets: Mapping[str, Summary], notes: Sequence[str]) -> Table:
    """Make the challenge's table, with a row per set and a column per place. The average is pooled."""
    places = sorted({place for summary in sets.values() for place in summary["conditions"]})
    rows = []
    for name, summary in sets.items():
        row = {"WER %": name}
        for place in places:  # the space keeps a place that is named like another column apart from it
            row[f"{place} "] = _rate(summary["conditions"][place]) if place in summary["conditions"] else ""
        row["Average"] = _rate(summary)
        row |= _details(summary)
        if summary["wer"] is None:
            row["Insertions"] = str(summary["insertions"])
        rows.append(row)
    return table_of(rows, [*notes, *gap_notes(list(sets.values()))])


def comparison_table(systems: Sequence[Summary], notes: Sequence[str]) -> Table:
    """Make a table with a row per system, and its change from the first."""
    rows = []
    for system in systems:
        row = {"System": system["system"], "WER %": _rate(system)} | _details(system)
        row |= {kind.title(): str(system[kind]) for kind in ("substitutions", "deletions", "insertions")}
        if "p" in (change := system.get("against_first", {})):
            row |= change_cells(change)
        rows.append(row)
    notes = list(notes)
    if any("p" in row for row in rows):
        notes.append(CHANGE_NOTE)
    return table_of(rows, [*notes, *gap_notes(systems)])


def change_cells(change: Summary) -> dict[str, str]:
    """Return the cells of a paired test, by their headings."""
    return {
        "Change": figure_cell(change["difference"], "+.2f"),
        "Its interval": interval_cell(change["interval"], "+.2f"),
        "p": figure_cell(change["p"], ".3f"),
    }


def signal_cells(summary: Summary) -> dict[str, str]:
    """Return the cells of the measures of audio that a summary has, by their headings."""
    return {name: format(summary[key], form) for key, (name, form) in _SIGNAL_COLUMNS.items() if key in summary}


def _details(summary: Summary) -> dict[str, str]:
    cells = {"95 % interval": interval_cell(summary["interval"], ".2f"), "Words": str(summary["words"])}
    return cells | signal_cells(summary)


def _rate(summary: Summary) -> str:
    return figure_cell(summary["wer"], ".2f")


def figure_cell(value: float | None, form: str) -> str:
    """Write a figure, which may be missing."""
    return _NO_FIGURE if value is None else format(value, form)


def interval_cell(ends: Sequence[float] | None, form: str) -> str:
    """Write an interval, which may be missing."""
    return _NO_FIGURE if ends is None else " to ".join(format(end, form) for end in ends)


def table_of(rows: Sequence[Mapping[str, str]], notes: Sequence[str]) -> Table:
    """Make a table with every column that any row has."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    heading = [column.strip() for column in columns]
    body = [[row.get(column, "") for column in columns] for row in rows]
    return Table(rows=[heading, *body], notes=notes)
