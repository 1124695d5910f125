"""Files that give each utterance's words on a line, and what all lists of utterances share."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from ...errors import InputError
from ...records import Recording
from ..storage.text import iter_lines, uncompressed_name

Value = TypeVar("Value")
Entry = tuple[str, str]
"""An utterance's id and its words."""

_FINAL_ID = re.compile(r"\(([^()\s]+)\)\s*$")
# Control characters, and those that turn round the direction of the text after them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # left in output that was copied from a terminal
_COMMENT = re.compile(r"(?:^|\s)(?:;;|#(?=\s|$))|^\s*#")
_ID_LAST_SUFFIXES = (".trn", ".dot", ".dot_all")


def read_transcripts(path: Path) -> dict[str, str]:
    """Read a corpus's transcripts, by id."""
    return texts_by_id(path, split_lines(path, [line for line in iter_lines(path) if line.strip()]))


def split_lines(path: Path, lines: Sequence[str], is_known: Callable[[str], bool] = lambda name: False) -> list[Entry]:
    """Split lines of `ID words` or of `words (ID)`, none of them blank.

    A line such as `u1 Thank you. (applause)` can be read in both ways. The file's name decides, and failing that the
    ids that `is_known` accepts. Only where neither tells do the lines themselves.
    """
    name = uncompressed_name(path).name.lower()
    tabbed = _are_tabbed(path, lines)
    id_first = [_split_id_first(line, tabbed, is_known) for line in lines]
    endings = [_FINAL_ID.search(line) for line in lines]
    id_last = [(ending[1], ending.string[: ending.start()]) for ending in endings if ending]
    if name.endswith(_ID_LAST_SUFFIXES) and id_last:  # with none, it is CHiME's own kind of .trn, with the id first
        if None in endings:
            raise InputError(f"{path}: '{lines[endings.index(None)][:60]}' does not end in an id, such as (u1).")
        return id_last
    if None in endings or name == "text" or name.endswith((".trans.txt", ".trn_all")):
        return id_first
    known_first = sum(is_known(name) for name, _ in id_first)
    known_last = sum(is_known(name) for name, _ in id_last)
    if known_first != known_last:
        return id_first if known_first > known_last else id_last
    if tabbed:
        return id_first
    for entries in id_last, id_first:
        if all(re.search(r"[\d_]", name) for name, _ in entries):
            return entries
    raise InputError(
        f"{path}: in '{lines[0][:60]}', the id could come first or last. End the file's name in .trn if it comes "
        "last, or put a tab after it."
    )


def _are_tabbed(path: Path, lines: Sequence[str]) -> bool:
    """Say whether the lines are `<id><TAB><words>` as we write them, where an id may hold spaces."""
    fields = [line.split("\t") for line in lines]
    if any(len(pair) != 2 or not pair[0].strip() for pair in fields):
        return False
    # A tab may also trail each line, or stand before each `(ID)`.
    return any(name == path.stem or (words.strip() and not _FINAL_ID.match(words.strip())) for name, words in fields)


def _split_id_first(line: str, tabbed: bool, is_known: Callable[[str], bool]) -> Entry:
    field, _, rest = line.strip().partition("\t")
    word, words = id_and_rest(line)
    if is_known(field.strip()) or (tabbed and not is_known(word)):
        return field.strip(), rest
    return word, words


def id_and_rest(line: str) -> Entry:
    """Split a line at its first white space."""
    name, *rest = line.split(maxsplit=1)
    return name, "".join(rest)


def numbered_fields(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the fields of each line that has any before its comment."""
    for number, line in enumerate(iter_lines(path), 1):
        if fields := _COMMENT.split(line, maxsplit=1)[0].split():
            yield number, fields


def token(name: str) -> str:
    """Return a form of an id that cannot be taken for several fields, or for a comment."""
    return re.sub(r"[\s();\x00-\x1f\x7f-\x9f]", "_", name)


def id_key(name: str) -> str:
    """Return what is left of an id in any format and on any file system: macOS stores accents apart from letters."""
    return unicodedata.normalize("NFC", token(name)).casefold()


def one_line(text: str) -> str:
    """Return a text with single spaces in place of its line breaks and control characters."""
    return " ".join(_CONTROLS.sub(" ", text).split())


def plain_line(text: str) -> str:
    """Return `one_line` of a text without a terminal's colour codes."""
    return one_line(_COLOUR.sub("", text))


def by_id(path: Path, pairs: Iterable[tuple[str, Value]]) -> dict[str, tuple[str, Value]]:
    """Index each id and its value by the id in lower case, since case does not tell ids apart. None may come twice."""
    table: dict[str, tuple[str, Value]] = {}
    for name, value in pairs:
        if name.casefold() in table:
            raise InputError(f"{path}: has the id {name} twice.")
        table[name.casefold()] = name, value
    return table


def texts_by_id(path: Path, entries: Iterable[Entry]) -> dict[str, str]:
    """Index texts by their ids as written, with single spaces between their words. No id may come twice."""
    return {name: " ".join(text.split()) for name, text in by_id(path, entries).values()}


def require_all(corpus: Path, missing: Sequence[str], recordings: Sequence[Recording] = ()) -> None:
    """Raise one error for everything that a corpus lacks, the audio of `recordings` included."""
    files = dict.fromkeys(path for recording in recordings for path in recording.sources)
    missing = [*missing, *(str(path) for path in files if not os.path.isfile(path))]
    if missing:
        separator = "\n  " if len(missing) > 1 else " "
        raise InputError(separator.join([f"{corpus}: {len(missing)} missing:", *missing]))
