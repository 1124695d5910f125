"""A session's reference and a hypothesis on one timeline."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...data.transcripts.speakers import speaker_name, timestamp
from ...records import Supervision
from .lanes import hue_of, outline

_MOST_MARKS = 100
_SHORTEST_STEP = 5  # seconds between marks


@dataclass(frozen=True, kw_only=True)
class Row:
    """One speaker's turns, in the reference or in the hypothesis."""

    speaker: str
    is_reference: bool
    hue: int  # shared by the speakers that were matched
    turns: Sequence[Supervision]
    outline: str  # an SVG path of the turns


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """Rows of turns, and the moments of the word errors."""

    title: str
    start: float  # seconds
    seconds: float
    step: int  # seconds between marks
    marks: Sequence[str]  # their labels
    rows: Sequence[Row]
    errors: Sequence[float]
    errors_outline: str


def draw_timeline(
    title: str,
    reference: Sequence[Supervision],
    hypothesis: Sequence[Supervision],
    mapping: Mapping[str | None, str | None],
    errors: Sequence[float],
) -> Timeline:
    """Put each of the hypothesis's speakers under the reference's that `mapping` gives, or else at the end."""
    turns = [said.turn for said in (*reference, *hypothesis)]
    start = min((turn.start for turn in turns), default=0) // _SHORTEST_STEP * _SHORTEST_STEP
    end = max((turn.end for turn in turns), default=0)
    step = _SHORTEST_STEP * max(math.ceil((end - start) / _SHORTEST_STEP / _MOST_MARKS), 1)
    marks = [timestamp(start + step * index) for index in range(int((end - start) // step) + 1)]
    seconds = step * len(marks)

    def row(own: Sequence[Supervision], is_reference: bool, index: int) -> Row:
        path = outline([(said.turn.start, said.turn.end) for said in own], start, seconds)
        return Row(
            speaker=speaker_name(own[0].turn), is_reference=is_reference, hue=hue_of(index), turns=own, outline=path
        )

    said = _by_speaker(reference)
    heard = _by_speaker(hypothesis)
    rows = []
    for index, (speaker, own) in enumerate(said.items()):
        rows.append(row(own, True, index))
        rows += [row(heard.pop(found), False, index) for found, partner in mapping.items() if partner == speaker]
    rows += [row(own, False, index) for index, own in enumerate(heard.values(), len(said))]
    return Timeline(
        title=title,
        start=start,
        seconds=seconds,
        step=step,
        marks=marks,
        rows=rows,
        errors=errors,
        errors_outline=outline([(moment, moment) for moment in errors], start, seconds),
    )


def _by_speaker(supervisions: Sequence[Supervision]) -> dict[str | None, list[Supervision]]:
    """Group turns by speaker, in the order in which they first speak."""
    groups = defaultdict(list)
    for said in sorted(supervisions, key=lambda said: said.turn.start):
        groups[said.turn.speaker].append(said)
    return dict(groups)
