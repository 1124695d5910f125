"""Telling which form a file of transcripts has, and reading those that are JSON."""

import json
import re
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..storage.text import iter_lines, read_json, uncompressed_name
from .texts import one_line

SEGLST_SUFFIX = ".seglst.json"

_CTM_LINE = re.compile(r"\s*\S+\s+\S+\s+\d+\.?\d*\s+\d+\.\d*\s+\S+(\s+[-+\d.e]+)?\s*", re.ASCII)
# Our own `<id><TAB><words>` is no STM, whatever numbers are said.
_STM_LINE = re.compile(r"(?!\S+\t[^\t]*$)\s*\S+\s+\S+\s+\S+\s+\d+\.\d+\s+\d+\.\d+(\s.*)?", re.ASCII)
_RTTM_LINE = re.compile(r"\s*(SPEAKER|SPKR-INFO)(\s+\S+){4}\s+<NA>\s.*")
_JSON_LINE = re.compile(r'\s*\{\s*".*\}\s*')
_JSON_START = re.compile(r'\s*(\[\s*\]\s*\Z|(\[\s*)?\{\s*")')


class Form(Enum):
    """How a file holds its transcripts. Those that say more of a session come first."""

    SEGLST = auto()
    STM = auto()
    JSON = auto()  # objects with `text` or `segments`
    RTTM = auto()
    CTM = auto()
    SUBTITLES = auto()
    LINES = auto()  # an id and its words on each
    OTHER_JSON = auto()  # sound, but no transcript, such as an evaluation's `results.json`


_BY_SUFFIX = {".stm": Form.STM, ".rttm": Form.RTTM, ".ctm": Form.CTM, ".srt": Form.SUBTITLES, ".vtt": Form.SUBTITLES}


def form_of(path: Path) -> Form:
    """Go by a file's suffix. Redirected output may have any name, so under other suffixes, go by what it holds."""
    name = uncompressed_name(path)
    suffix = name.suffix.lower()
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if name.name.lower().endswith((SEGLST_SUFFIX, ".seglst")):
        return Form.SEGLST
    opening = "".join(islice(content_lines(path), 3))
    if not opening:
        return Form.LINES
    if suffix in (".json", ".jsonl") or _JSON_START.match(opening):
        return _json_form(path)
    for form, pattern in {Form.CTM: _CTM_LINE, Form.RTTM: _RTTM_LINE, Form.STM: _STM_LINE}.items():
        if suffix != ".trn" and all(map(pattern.fullmatch, content_lines(path))):
            return form
    return Form.LINES


def content_lines(path: Path) -> Iterator[str]:
    """Yield the lines that are neither blank nor comments."""
    return (line for line in iter_lines(path) if line.strip() and not _is_comment(line))


def json_values(path: Path) -> list[Any]:
    """Parse the object on each line, or the one value that is spread over them all."""
    lines = ["" if _is_comment(line) else line for line in iter_lines(path)]
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if numbered and not _JSON_LINE.fullmatch(numbered[0][1]):
        numbered = [(1, "\n".join(lines))]
    values = []
    for number, text in numbered:
        try:
            values.append(read_json(text))
        except ValueError as error:
            fault = error.__cause__
            if not isinstance(fault, json.JSONDecodeError):
                raise InputError(f"{path}: is not JSON that can be read ({one_line(str(error))}).") from error
            place = f"line {number + fault.lineno - 1}, column {fault.colno}"
            raise InputError(f"{path}: is not one JSON object or list ({place}: {fault.msg}).") from error
    return values


def json_items(path: Path) -> list[Any]:
    """Parse the items of a file's list, or the object on each of its lines."""
    return [item for value in json_values(path) for item in (value if isinstance(value, list) else [value])]


def first_object(path: Path) -> dict[str, Any]:
    """Peek at the first of a file's `json_items`. If that is no object, or the file is faulty, the result is empty."""
    try:
        if uncompressed_name(path).suffix.lower() == ".jsonl":
            return as_object(read_json(next((line for line in iter_lines(path) if line.strip()), "")))
        return as_object(next(iter(json_items(path)), None))
    except ValueError:
        return {}


def as_object(value: Any) -> dict[str, Any]:
    """Put an object's keys in lower case. Raises ValueError, in words that follow the name of the value."""
    if not isinstance(value, dict):
        raise ValueError("is not a JSON object")
    return {key.lower(): inner for key, inner in value.items()}


def own_id(entry: Mapping[str, Any], path: Path) -> str:
    """Return the `id` of an object in the file `path`, or else the file's name. Raises ValueError."""
    name = entry.get("id", uncompressed_name(path).stem)
    if type(name) not in (str, int):
        raise ValueError('has an "id" that is not text')
    return str(name)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(";;")


def _json_form(path: Path) -> Form:
    first = json_values(path)[0]
    if first == []:
        return Form.SEGLST
    item = first[0] if isinstance(first, list) else first
    keys = as_object(item).keys() if isinstance(item, dict) else set()
    if keys & {"session_id", "start_time"} and (isinstance(first, list) or "id" not in keys):
        return Form.SEGLST
    return Form.JSON if isinstance(first, dict) and keys & {"text", "segments"} else Form.OTHER_JSON
