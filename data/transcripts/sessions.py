"""Files that say who said what, and when: SegLST, STM, RTTM, and the JSON of WhisperX, OpenAI and this package."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...records import Recording, Regions, Supervision
from ..storage.text import iter_lines, uncompressed_name
from .forms import SEGLST_SUFFIX, Form, as_object, json_items, json_values, own_id
from .rttm import read_rttm
from .texts import id_key, plain_line
from .times import LATEST, read_turn

_STM_EXAMPLE = "standup 1 ana 12.34 14.84 shall we begin"
_STM_LABEL = re.compile(r"\A<[^<>]*>")
_STM_GAP = "inter_segment_gap"
_EXCLUDED = "ignore_time_segment_in_scoring"
_MARGIN = 1e-6  # seconds round an excluded region, so that a turn that just fills it touches nothing scored


@dataclass(frozen=True, kw_only=True)
class Session:
    """What a file says of one recording."""

    supervisions: tuple[Supervision, ...]  # in order of their start
    excluded: Regions = ()  # marked in the file as not to be scored

    @classmethod
    def of(cls, supervisions: Iterable[Supervision]) -> "Session":
        """Sort supervisions, and set apart those that only mark a region as excluded."""
        spoken = []
        excluded = []
        for supervision in sorted(supervisions, key=lambda supervision: supervision.turn.start):
            if (supervision.text or "").casefold() == _EXCLUDED:
                excluded.append((supervision.turn.start, supervision.turn.end))
            else:
                spoken.append(supervision)
        return cls(supervisions=tuple(spoken), excluded=tuple(excluded))

    @property
    def text(self) -> str | None:
        """All the words, turn after turn. None if only the turns are known."""
        texts = [supervision.text for supervision in self.supervisions if supervision.text is not None]
        return " ".join(filter(None, texts)) if texts or not self.supervisions else None

    @property
    def speakers(self) -> set[str]:
        """The names of those who have a turn."""
        return {supervision.turn.speaker for supervision in self.supervisions if supervision.turn.speaker}

    def as_reference(self, recording: Recording, scored: Regions | None = None) -> Recording:
        """Make this the reference of a recording, of which the regions `scored` count, or else all."""
        for start, end in self.excluded:
            scored = tuple(_without(((0, LATEST),) if scored is None else scored, start - _MARGIN, end + _MARGIN))
        return replace(recording, supervisions=self.supervisions, text=self.text, scored=scored)


def read_session_file(path: Path, form: Form) -> dict[str, Session]:
    """Read a file's sessions by their ids. A form that lists no turns has none."""
    name = uncompressed_name(path).name
    name = name[: -len(SEGLST_SUFFIX)] if name.lower().endswith(SEGLST_SUFFIX) else Path(name).stem
    match form:
        case Form.RTTM:
            turns = read_rttm(path)
            found = {key: Session.of(Supervision(turn=turn) for turn in own) for key, own in turns.items()}
        case Form.STM:
            found = _by_session(_stm_supervisions(path))
        case Form.SEGLST:
            found = _by_session(_seglst_supervisions(path))
        case Form.JSON:
            return _diarised_sessions(path)
        case _:
            return {}
    return found or {name: Session(supervisions=())}  # a silent recording leaves no line


def label_of(entry: Mapping[str, Any], key: str) -> str | None:
    """Return a name that may be written as a whole number. Raises ValueError as `read_seconds` does."""
    value = entry.get(key)
    if value is None:
        return None
    if type(value) not in (str, int):
        raise ValueError(f'has a "{key}" that is not text')
    return unicodedata.normalize("NFC", plain_line(str(value))) or None


def words_of(entry: Mapping[str, Any], *keys: str) -> str | None:
    """Return the text under the first of `keys` that has one. Raises ValueError as `read_seconds` does."""
    key = next((key for key in keys if entry.get(key) is not None), None)
    if key is None:
        return None
    if not isinstance(entry[key], str):
        raise ValueError(f'needs its "{key}" as one text')
    return plain_line(entry[key])


def _without(regions: Regions, gap_start: float, gap_end: float) -> Iterator[tuple[float, float]]:
    for start, end in regions:
        if start < gap_start:
            yield start, min(end, gap_start)
        if gap_end < end:
            yield max(start, gap_end), end


def _by_session(named: Iterable[tuple[str, Supervision]]) -> dict[str, Session]:
    spellings: dict[str, str] = {}
    by_name = defaultdict(list)
    for name, supervision in named:
        by_name[spellings.setdefault(id_key(name), name)].append(supervision)
    return {name: Session.of(supervisions) for name, supervisions in by_name.items()}


def _stm_supervisions(path: Path) -> Iterator[tuple[str, Supervision]]:
    for number, line in enumerate(iter_lines(path), 1):
        fields = plain_line(line).split()
        if not fields or fields[0].startswith(";;"):
            continue
        try:
            if len(fields) < 5:
                raise ValueError("lacks an id, a channel, a speaker, a start or an end")
            name, _, speaker, start, end, *words = fields
            turn = read_turn(start, end, unicodedata.normalize("NFC", speaker))
        except ValueError as error:
            raise InputError(f"{path}: line {number} {error}. A segment is written as: {_STM_EXAMPLE}") from error
        text = _STM_LABEL.sub("", " ".join(words)).strip()
        if text or speaker.casefold() != _STM_GAP:
            yield name, Supervision(turn=turn, text=text)


def _seglst_supervisions(path: Path) -> Iterator[tuple[str, Supervision]]:
    first_has: dict[str, bool] = {}
    for number, segment in enumerate(json_items(path), 1):
        try:
            entry = as_object(segment)
            if (name := label_of(entry, "session_id")) is None:
                raise ValueError("has no session_id")
            turn = read_turn(entry.get("start_time"), entry.get("end_time"), label_of(entry, "speaker"))
            text = words_of(entry, "words", "text")
            for key, has_it in {"speaker": "speaker" in entry, "words": text is not None}.items():
                if first_has.setdefault(key, has_it) != has_it:
                    raise ValueError(f'and the first differ in whether they have "{key}"')
        except ValueError as error:
            form = "SegLST is a JSON list of objects with session_id, speaker, start_time, end_time and words"
            raise InputError(f"{path}: segment {number} {error}. {form}.") from error
        yield name, Supervision(turn=turn, text=text)


def _diarised_sessions(path: Path) -> dict[str, Session]:
    """Read the objects whose `segments` name speakers. A word's own speaker, which WhisperX also gives, is not read."""
    sessions = {}
    for value in json_values(path):
        try:
            entry = as_object(value)
            segments = entry.get("segments")
            if isinstance(segments, list) and _are_diarised(segments, entry.get("text")):
                sessions[own_id(entry, path)] = Session.of(_diarised_supervisions(segments))
        except ValueError as error:
            raise InputError(f"{path}: {error}.") from error
    return sessions


def _are_diarised(segments: Sequence[Any], text: Any) -> bool:
    if not segments:
        return not str(text or "").strip()
    return any(isinstance(segment, dict) and as_object(segment).get("speaker") is not None for segment in segments)


def _diarised_supervisions(segments: Sequence[Any]) -> Iterator[Supervision]:
    for number, segment in enumerate(segments, 1):
        try:
            entry = as_object(segment)
            if (text := words_of(entry, "text")) is None:
                raise ValueError('has no "text"')
            if text or "start" in entry:  # our own segments have no times without words
                turn = read_turn(entry.get("start"), entry.get("end"), label_of(entry, "speaker"))
                yield Supervision(turn=turn, text=text)
        except ValueError as error:
            raise ValueError(f"segment {number} {error}") from error
