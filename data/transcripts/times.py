"""Times as the formats that list turns write them."""

import re

from ...records import SpeakerTurn

LATEST = 1e9
"""Seconds that no time may reach."""

_SECONDS = re.compile(r"\+?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d):([0-5]\d(?:\.\d*)?)", re.ASCII)


def read_seconds(value: object, meaning: str) -> float:
    """Parse a number, its text, or a time such as 1:02:03.45.

    Raises ValueError, in words that follow the name of the line or entry that holds it as its `meaning`.
    """
    if value is None:
        raise ValueError(f"has no {meaning}")
    text = str(value).strip()
    if clock := _CLOCK.fullmatch(text):
        return round(3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]), 6)
    if not _SECONDS.fullmatch(text):
        raise ValueError(f"has the {meaning} {text[:30]!r}, which must be seconds from 0 up, with a decimal point")
    if float(text) >= LATEST:
        raise ValueError(f"has the {meaning} {text[:30]!r}, past the limit of {LATEST:.0f} s")
    return float(text)


def read_turn(start: object, end: object, speaker: str | None = None) -> SpeakerTurn:
    """Parse a start and an end, which may be equal. Raises ValueError as `read_seconds` does."""
    turn = SpeakerTurn(start=read_seconds(start, "start"), end=read_seconds(end, "end"), speaker=speaker)
    if turn.end < turn.start:
        raise ValueError(f"ends at {turn.end:g} s, before it starts at {turn.start:g} s")
    return turn
