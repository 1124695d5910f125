"""Files that give each utterance's words."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from .text import read_lines


def read_transcripts(path: Path) -> dict[str, str]:
    """By id, from lines of `ID words`, or of `words (ID)` where every line is so."""
    lines = read_lines(path)
    bracketed = [match for line in lines if (match := re.fullmatch(r"(.*)\(([^()\s]+)\)", line))]
    if len(bracketed) == len(lines):
        return by_id(path, ((match[2], match[1]) for match in bracketed))
    return by_id(path, ((line.split()[0], line[len(line.split()[0]) :]) for line in lines))


def by_id(path: Path, pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for name, text in pairs:
        if name in texts:
            raise InputError(f"{path}: has the id {name} twice.")
        texts[name] = " ".join(text.split())
    return texts


def require_all(corpus: Path, missing: list[str]) -> None:
    """One error for everything that a corpus lacks, before any work starts."""
    if missing:
        raise InputError(f"{corpus}: {len(missing)} missing:" + "".join(f"\n  {item}" for item in missing))
