"""Kaldi data folders: wav.scp, and perhaps text, segments and utt2spk."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ...records import Recording, Span
from ..storage.text import read_lines
from ..transcripts.texts import by_id, id_and_rest, require_all


@dataclass(frozen=True, kw_only=True)
class _Segment:
    source: str  # the id in wav.scp, in lower case
    span: Span = (0, None)
    channel: int | None = None  # counted from 1


def read_scp(path: Path) -> tuple[list[tuple[str, Path]], list[str]]:
    """Return the ids with their files, and what is wrong with the other entries."""
    files = []
    faults = []
    for name, target in map(id_and_rest, read_lines(path)):
        if not target:
            faults.append(f"the entry {name} names no file")
        elif target.endswith("|"):
            faults.append(f"the entry {name} is a command, which is never run; list the audio file itself")
        else:
            files.append((name, locate(target, path)))
    return files, faults


def read_kaldi(folder: Path, needs_audio: bool = True) -> list[Recording]:
    """Read a data folder's utterances. Without `needs_audio`, only their words and speakers are read."""
    text_table = _read_table(folder / "text")
    texts = {key: " ".join(text.split()) for key, (_, text) in text_table.items()}
    speakers = {key: speaker for key, (_, speaker) in _read_table(folder / "utt2spk").items()}
    if not needs_audio:
        return [
            Recording(id=name, sources=(), speaker=speakers.get(key), text=texts[key])
            for key, (name, _) in text_table.items()
        ]
    listed, missing = read_scp(folder / "wav.scp")
    audio = by_id(folder / "wav.scp", listed)
    utterances = {
        key: (name, _parse_segment(folder / "segments", name, fields))
        for key, (name, fields) in _read_table(folder / "segments").items()
    } or {key: (name, _Segment(source=key)) for key, (name, _) in audio.items()}
    recordings = []
    for key, (name, segment) in utterances.items():
        if segment.source not in audio:
            missing.append(f"the recording of {name} in wav.scp")
            continue
        if speakers and key not in speakers:
            missing.append(f"{name} in utt2spk")
        _, file = audio[segment.source]
        recordings.append(
            Recording(
                id=name,
                sources=(file,),
                speaker=speakers.get(key),
                text=texts.get(key),
                span=segment.span,
                channel=segment.channel,
            )
        )
    missing += [f"the audio of {name}" for key, (name, _) in text_table.items() if key not in utterances]
    require_all(folder, missing, recordings)
    return recordings


def locate(entry: str, listing: Path) -> Path:
    """Find a path from the working folder, as Kaldi does, or else from the list's own."""
    return Path(entry) if os.path.exists(entry) else listing.parent / entry


def _read_table(path: Path) -> Mapping[str, tuple[str, str]]:
    return by_id(path, map(id_and_rest, read_lines(path))) if path.is_file() else {}


def _parse_segment(path: Path, name: str, fields: str) -> _Segment:
    """Parse `recording start end [channel]`. An end of -1 is the recording's, and Kaldi counts channels from 0."""
    try:
        source, start_field, end_field, *rest = fields.split()
        start = float(start_field)
        end = None if float(end_field) == -1 else float(end_field)
        channel = int(rest[0]) if rest else None
        if not (0 <= start < math.inf if end is None else 0 <= start < end < math.inf):
            raise ValueError("the times are out of order")
        if len(rest) > 1 or (channel or 0) < 0:
            raise ValueError("there is no such channel")
    except ValueError as error:
        form = "an id, a recording, a start before an end, and perhaps a channel from 0"
        raise InputError(f"{path}: '{name} {fields}' is not {form}.") from error
    return _Segment(source=source.casefold(), span=(start, end), channel=None if channel is None else channel + 1)
