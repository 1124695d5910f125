"""Who spoke when, as a lane for each speaker in a drawing."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ...data.transcripts.speakers import all_turns, speaker_name
from ...records import Transcript

WIDTH = 1000  # of a page's drawings, in their own units
_NARROWEST = 1  # so that a short reply shows in a long meeting
_FIRST_HUE = 255
_GOLDEN_ANGLE = 137.5  # degrees, which keep any number of hues apart

Interval = tuple[float, float]
"""From and to, in seconds."""


@dataclass(frozen=True, kw_only=True)
class Lane:
    """One speaker's turns."""

    speaker: str
    hue: int  # degrees, in CSS's oklch
    turns: list[Interval]  # in order, and apart
    outline: str  # an SVG path of the turns, `WIDTH` wide and 1 high

    @property
    def talk_seconds(self) -> float:
        return sum(end - start for start, end in self.turns)


def lanes(transcript: Transcript, start: float, seconds: float) -> list[Lane]:
    """Return a lane for each speaker, in the order in which they first speak, that shows `seconds` from `start`."""
    by_speaker: dict[str, list[Interval]] = defaultdict(list)
    for turn in all_turns(transcript):
        by_speaker[speaker_name(turn)].append((turn.start, turn.end))
    for segment in transcript.segments:
        by_speaker.setdefault(speaker_name(segment), [(segment.turn.start, segment.turn.end)])
    found = []
    for index, (speaker, intervals) in enumerate(by_speaker.items()):
        turns = union(intervals)
        found.append(Lane(speaker=speaker, hue=hue_of(index), turns=turns, outline=outline(turns, start, seconds)))
    return found


def hue_of(index: int) -> int:
    """Return the hue of the speaker with this number, in degrees."""
    return round(_FIRST_HUE + index * _GOLDEN_ANGLE) % 360


def union(intervals: Iterable[Interval]) -> list[Interval]:
    """Sort intervals, and join those that touch."""
    joined: list[Interval] = []
    for start, end in sorted(intervals):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        else:
            joined.append((start, end))
    return joined


def outline(turns: Iterable[Interval], origin: float, seconds: float) -> str:
    """Return an SVG path, `WIDTH` wide and 1 high, of the turns in `seconds` from `origin`."""
    scale = WIDTH / max(seconds, 1e-9)
    return "".join(
        f"M{(start - origin) * scale:.1f} 0v1h{max((end - start) * scale, _NARROWEST):.1f}V0z" for start, end in turns
    )
