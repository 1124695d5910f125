"""Supervisions as the objects of SegLST, which JSON can hold."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...records import SpeakerTurn, Supervision


def as_seglst(name: str, supervisions: Iterable[Supervision]) -> list[dict[str, Any]]:
    """Return the objects of the session `name`. A turn whose text is not known has no `words`."""
    return [
        {
            "session_id": name,
            "speaker": said.turn.speaker,
            "start_time": round(said.turn.start, 3),
            "end_time": round(said.turn.end, 3),
        }
        | ({} if said.text is None else {"words": said.text})
        for said in supervisions
    ]


def from_seglst(segments: Iterable[Mapping[str, Any]]) -> list[Supervision]:
    """Undo `as_seglst`. It checks nothing, and so is not for users' files."""
    return [
        Supervision(
            turn=SpeakerTurn(start=segment["start_time"], end=segment["end_time"], speaker=segment["speaker"]),
            text=segment.get("words"),
        )
        for segment in segments
    ]
