"""The ids, words and turns in one file of any system's output."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..storage.text import uncompressed_name
from .forms import Form, as_object, content_lines, form_of, json_values, own_id
from .sessions import Session, read_session_file, words_of
from .subtitles import read_subtitles
from .texts import Entry, split_lines


class TranscriptFile:
    """A file in any form. Its turns are parsed once, when they are first needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.form = form_of(path)

    @cached_property
    def sessions(self) -> dict[str, Session]:
        """Its turns by their sessions' ids, if its form lists any."""
        return read_session_file(self.path, self.form)

    def entries(self, is_known: Callable[[str], bool] = lambda name: False) -> list[Entry]:
        """Read its ids and words. Subtitles take their id from the file's name, and turns alone give nothing."""
        path = self.path
        stem = uncompressed_name(path).stem
        match self.form:
            case Form.SUBTITLES:
                return [(stem, read_subtitles(path))]
            case Form.RTTM:
                return []
            case Form.STM | Form.SEGLST:
                return [(name, text) for name, session in self.sessions.items() if (text := session.text) is not None]
            case Form.JSON | Form.OTHER_JSON:
                return [_json_entry(path, number, value) for number, value in enumerate(json_values(path), 1)]
            case Form.CTM:  # a recording without words leaves no line
                return _ctm_entries(path, content_lines(path)) or [(stem, "")]
        if lines := list(content_lines(path)):
            return split_lines(path, lines, is_known)
        return [(stem, "")] if is_known(stem) else []


def _json_entry(path: Path, number: int, value: Any) -> Entry:
    """Read an object's `text`, or else join those of its `segments`, which is all that WhisperX writes."""
    try:
        entry = as_object(value)
        parts = entry["segments"] if "text" not in entry and isinstance(entry.get("segments"), list) else [entry]
        texts = [words_of(as_object(part), "text") for part in parts]
        if None in texts:
            raise ValueError('needs an "id" and a "text", or "segments" that each have a "text"')
        return own_id(entry, path), " ".join(filter(None, texts))
    except ValueError as error:
        raise InputError(f"{path}: entry {number} {error}.") from error


def _ctm_entries(path: Path, lines: Iterable[str]) -> list[Entry]:
    """Join the words of each id in order of time."""
    timed_words = defaultdict(list)
    for line in lines:
        try:
            name, _, start, length, word, *_ = re.findall(r"\S+", line, re.ASCII)
            float(length)  # a line that lacks a field would give its confidence as its word
            timed_words[name].append((float(start), word))
        except ValueError as error:
            raise InputError(f"{path}: '{line}' is not an id, a channel, a start, a length and a word.") from error
    return [
        (name, " ".join(word for _, word in sorted(words, key=lambda timed: timed[0])))
        for name, words in timed_words.items()
    ]
