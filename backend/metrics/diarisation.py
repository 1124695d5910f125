"""The diarisation error rate (DER), counted as pyannote.metrics counts it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...records import Regions, SpeakerTurn


@dataclass(frozen=True, kw_only=True)
class SpeakerErrors:
    """Seconds that add up. Where two people talk at once, a second counts twice."""

    missed: float = 0.0
    false_alarm: float = 0.0
    confusion: float = 0.0
    speech: float = 0.0  # of the reference

    def __add__(self, other: "SpeakerErrors") -> "SpeakerErrors":
        return SpeakerErrors(
            missed=self.missed + other.missed,
            false_alarm=self.false_alarm + other.false_alarm,
            confusion=self.confusion + other.confusion,
            speech=self.speech + other.speech,
        )

    @property
    def total(self) -> float:
        """The seconds of errors of all three kinds."""
        return self.missed + self.false_alarm + self.confusion

    @property
    def size(self) -> float:
        """What the rate is a share of."""
        return self.speech


@dataclass(frozen=True, kw_only=True)
class Diarisation:
    """How a hypothesis's turns compare with a reference's."""

    stretches: list[SpeakerErrors]
    mapping: dict[str | None, str | None]  # the reference's speaker for each of the hypothesis's that has one


def compare_turns(
    reference: Sequence[SpeakerTurn],
    hypothesis: Sequence[SpeakerTurn],
    *,
    collar: float,
    scored: Regions | None = None,
    cuts: Sequence[float] = (),
) -> Diarisation:
    """Match speakers one to one so that they share the most time, and count the errors between the `cuts`.

    collar: seconds on each side of every start and end in the reference that are not scored.
    scored: the regions that count, if not all time does.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and `SpeakerErrors` is needed without it

    said = _intervals_by_speaker(reference)
    heard = _intervals_by_speaker(hypothesis)
    boundaries = np.concatenate([[], *(intervals.ravel() for intervals in said.values())])
    collars = boundaries[:, None] + [-collar, collar]
    regions = np.array(scored or (), float).reshape(-1, 2)
    every_time = [boundaries, collars, regions, np.array(cuts), *heard.values()]
    edges = np.unique(np.concatenate([times.ravel() for times in every_time]))
    seconds = np.diff(edges) * (_coverage(collars, edges) == 0)
    if scored is not None:
        seconds *= _coverage(regions, edges) > 0

    talking = _activity(said, edges)
    found = _activity(heard, edges)
    shared = (talking * seconds) @ found.T
    columns, rows = linear_sum_assignment(shared.T, maximize=True)
    correct = np.minimum(talking[rows], found[columns]).sum(0)
    talkers = talking.sum(0)
    found_talkers = found.sum(0)
    stretch_of = np.searchsorted(cuts, edges[:-1], "right")

    def per_stretch(people: np.ndarray) -> list[float]:
        return np.bincount(stretch_of, people * seconds, len(cuts) + 1).astype(float).tolist()

    sums = zip(
        per_stretch((talkers - found_talkers).clip(0)),
        per_stretch((found_talkers - talkers).clip(0)),
        per_stretch(np.minimum(talkers, found_talkers) - correct),
        per_stretch(talkers),
        strict=True,
    )
    pairs = [(row, column) for row, column in zip(rows, columns, strict=True) if shared[row, column]]
    return Diarisation(
        stretches=[
            SpeakerErrors(missed=missed, false_alarm=false_alarm, confusion=confusion, speech=speech)
            for missed, false_alarm, confusion, speech in sums
        ],
        mapping={list(heard)[column]: list(said)[row] for row, column in pairs},
    )


def speech_and_overlap(turns: Sequence[SpeakerTurn]) -> tuple[float, float]:
    """Return the seconds in which anyone talks, and those in which two or more people do."""
    intervals = _intervals_by_speaker(turns)
    edges = np.unique([time for turn in turns for time in (turn.start, turn.end)])
    talkers = (_activity(intervals, edges) > 0).sum(0)
    return float(np.diff(edges) @ (talkers > 0)), float(np.diff(edges) @ (talkers > 1))


def _intervals_by_speaker(turns: Sequence[SpeakerTurn]) -> dict[str | None, np.ndarray]:
    """Return each speaker's starts and ends, (turn, 2), in order of their names. Turns of no length are left out."""
    intervals: dict[str | None, list[tuple[float, float]]] = {}
    for turn in turns:
        if turn.end > turn.start:
            intervals.setdefault(turn.speaker, []).append((turn.start, turn.end))
    return {speaker: np.array(intervals[speaker], float) for speaker in sorted(intervals, key=str)}


def _coverage(intervals: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Count the intervals, (interval, 2), that cover each piece between two edges. Their ends are among the edges."""
    begun, ended = (np.sort(times).searchsorted(edges[:-1], "right") for times in intervals.T)
    return begun - ended


def _activity(intervals: dict[str | None, np.ndarray], edges: np.ndarray) -> np.ndarray:
    """Count each speaker's turns in each piece between two edges, (speaker, piece)."""
    counts = [_coverage(own, edges) for own in intervals.values()]
    return np.array(counts, np.int32).reshape(len(intervals), len(edges[:-1]))
