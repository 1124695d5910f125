"""A corpus's errors by how much people talk at once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...backend.metrics.diarisation import SpeakerErrors, compare_turns
from ...backend.metrics.meeting import SessionScore
from ...backend.metrics.significance import per_cent
from ...backend.metrics.wer import Errors
from ...records import Recording, SpeakerTurn, Supervision
from ..pages.lanes import Interval, union
from .scores import Summary
from .session_scores import DER_PARTS

AT_ONCE = ("While at most one talks", "While two talk", "While three or more talk")
_TIMED_MEASURES = ("tcpwer", "di_tcpwer")  # cpWER may pair words that lie far apart
_BAND = 10  # per cent of overlap


@dataclass(kw_only=True)
class _Counts:
    """The errors in all the time in which some number of people talk."""

    turns: SpeakerErrors = field(default_factory=SpeakerErrors)
    words: dict[str, Errors] = field(default_factory=lambda: defaultdict(Errors))

    def summary(self) -> Summary:
        summary: Summary = {name: per_cent(errors.total, errors.words) for name, errors in self.words.items()}
        summary["der"] = per_cent(self.turns.total, self.turns.speech)
        summary |= {part: per_cent(getattr(self.turns, part), self.turns.speech) for part in DER_PARTS}
        return summary | ({"words": self.words["tcpwer"].words} if self.words else {})


def by_talkers_at_once(
    recordings: Sequence[Recording],
    hypotheses: Mapping[str, Sequence[Supervision]],
    scores: Mapping[str, SessionScore],
    collar: float,
) -> dict[str, Summary]:
    """Share the errors out by how many of the reference's speakers talk at their moment."""
    counts: dict[int, _Counts] = defaultdict(_Counts)
    for recording in recordings:
        turns = [said.turn for said in recording.supervisions or ()]
        found = [said.turn for said in hypotheses.get(recording.id, ())]
        cuts, talkers = talkers_at_once(turns)
        stretches = compare_turns(turns, found, collar=collar, scored=recording.scored, cuts=cuts).stretches
        times = scores[recording.id].error_times
        words = {name: times[name].between(cuts) for name in _TIMED_MEASURES if name in times}
        for index, talking in enumerate(talkers):
            own = counts[min(max(talking, 1), len(AT_ONCE)) - 1]
            own.turns += stretches[index]
            for name, errors in words.items():
                own.words[name] += errors[index]
    return {AT_ONCE[row]: counts[row].summary() for row in sorted(counts)}


def talkers_at_once(turns: Sequence[SpeakerTurn]) -> tuple[list[float], list[int]]:
    """Return the times at which anyone starts or stops, and how many talk before, between and after them."""
    by_speaker: dict[str | None, list[Interval]] = defaultdict(list)
    for turn in turns:
        by_speaker[turn.speaker].append((turn.start, turn.end))
    intervals = np.array([interval for own in by_speaker.values() for interval in union(own)]).reshape(-1, 2)
    cuts = np.unique(intervals)
    begun, ended = (np.sort(times).searchsorted(cuts, "right") for times in intervals.T)
    return cuts.tolist(), [0, *(begun - ended).tolist()]


def in_bands(scores: Mapping[str, SessionScore]) -> dict[str, list[str]]:
    """Group sessions' ids by the share of their speech that is overlapped, in rising order."""
    bands = defaultdict(list)
    for name, score in sorted(scores.items(), key=lambda item: item[1].overlap):
        low = min(round(100 * score.overlap) // _BAND * _BAND, 100 - _BAND)
        bands[f"Sessions with {low} to {low + _BAND} %"].append(name)
    return bands
