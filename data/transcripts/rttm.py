"""NIST's RTTM, which lists who spoke when."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ...errors import InputError
from ...records import SpeakerTurn
from .speakers import named_turns, speaker_name
from .texts import id_key, numbered_fields, token
from .times import read_seconds

_EXAMPLE = "SPEAKER standup 1 12.34 2.5 <NA> <NA> ana <NA> <NA>"
_OTHER_TYPES = frozenset(
    "A/P CB EDIT FILLER IP LEXEME NO_RT_METADATA NON-LEX NON-SPEECH NOSCORE SEGMENT SPKR-INFO SU".split()
)
_UNUSED_OR_NUMBER = re.compile(r"<NA>|[-+]?\d*\.?\d+(e[-+]?\d+)?", re.IGNORECASE)


def render_rttm(name: str, turns: Iterable[SpeakerTurn]) -> str:
    """Return a line for each turn of the recording `name`, in order of their start."""
    lines = []
    for turn in named_turns(turns):
        start = round(turn.start, 3)
        duration = round(turn.end, 3) - start
        speaker = token(speaker_name(turn))
        lines.append(f"SPEAKER {token(name)} 1 {start:.3f} {duration:.3f} <NA> <NA> {speaker} <NA> <NA>\n")
    return "".join(lines)


def read_rttm(path: Path) -> dict[str, list[SpeakerTurn]]:
    """Read each recording's turns, in order of their start. Comments, other types and empty turns are left out."""
    turns_by_id: dict[str, list[SpeakerTurn]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for number, fields in numbered_fields(path):
        if fields[0].upper() in _OTHER_TYPES:
            continue
        try:
            turn = _turn(fields)
        except ValueError as error:
            raise InputError(f"{path}: line {number} {error}. A turn is written as: {_EXAMPLE}") from error
        turns = turns_by_id[spellings.setdefault(id_key(fields[1]), fields[1])]
        if turn.end > turn.start:
            turns.append(turn)
    return {name: sorted(turns, key=lambda turn: turn.start) for name, turns in turns_by_id.items()}


def turns_of(name: str, turns_by_id: dict[str, list[SpeakerTurn]], path: Path) -> list[SpeakerTurn]:
    """Find a recording's turns in what was read from `path`, where its id has no spaces and may differ in case."""
    for other, turns in turns_by_id.items():
        if id_key(other) == id_key(name):
            return turns
    found = f"It has {', '.join(list(turns_by_id)[:3])}" if turns_by_id else "It has no SPEAKER line"
    raise InputError(f"{path}: has no turns for {name}. {found}; the second field of a line must be {token(name)}.")


def _turn(fields: list[str]) -> SpeakerTurn:
    """Parse a line. Raises ValueError, in words that follow the line's number."""
    if fields[0].upper() != "SPEAKER":
        raise ValueError(f"starts with {fields[0][:30]!r}, which is no type of RTTM line")
    if len(fields) not in (9, 10):
        raise ValueError(f"has {len(fields)} fields, not nine or ten (ids and names cannot hold spaces)")
    speaker = fields[7]
    if not _UNUSED_OR_NUMBER.fullmatch(fields[8]) or (speaker.upper() == "<NA>"):
        raise ValueError("needs a speaker's name, without spaces, as its eighth field")
    start = read_seconds(fields[3], "start")
    duration = read_seconds(fields[4], "duration")
    return SpeakerTurn(start=start, end=round(start + duration, 6), speaker=speaker)
