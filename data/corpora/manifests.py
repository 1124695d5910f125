"""JSON Lines manifests: one object per utterance, with paths that start from the manifest's folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...records import Recording, Span
from ..storage.text import read_lines, read_object
from ..transcripts.texts import by_id, require_all

NAME = "manifest.jsonl"


def read_manifest(path: Path, audio: bool = True) -> list[Recording]:
    """Read a manifest's recordings. Without `audio`, its entries need name none."""
    recordings = []
    for number, line in enumerate(read_lines(path), 1):
        try:
            recordings.append(_recording(read_object(line), path.parent, audio))
        except ValueError as error:
            raise InputError(f"{path}: entry {number}: {error}.") from error
    by_id(path, ((recording.id, None) for recording in recordings))
    require_all(path, [], recordings if audio else ())
    return recordings


def _recording(entry: Mapping[str, Any], folder: Path, needs_audio: bool) -> Recording:
    sources = _paths(entry, "audio", folder) or _paths(entry, "audio_filepath", folder)
    name = _text(entry, "id")
    if not sources and (needs_audio or not name):
        raise ValueError('has no "audio"')
    span = _span(entry)
    if not name:
        name = f"{sources[0].stem}_{round(1000 * span[0])}" if span[0] else sources[0].stem
    return Recording(
        id=name,
        sources=sources,
        speaker=_text(entry, "speaker"),
        text=_text(entry, "text"),
        subset=_text(entry, "set"),
        condition=_text(entry, "condition"),
        speech_images=_paths(entry, "speech", folder),
        early_images=_paths(entry, "early", folder),
        span=span,
        separate_clocks=entry.get("join") is True,
        folder=_place(sources[0], folder) if sources else "",
    )


def _span(entry: Mapping[str, Any]) -> Span:
    start = _seconds(entry, "start") or 0
    end = _seconds(entry, "end")
    if (offset := _seconds(entry, "offset")) is not None:  # as NeMo writes a span
        duration = _seconds(entry, "duration")
        start = offset
        end = None if duration is None else offset + duration
    if end is not None and start >= end:
        raise ValueError('"start" must be before "end"')
    return start, end


def _place(file: Path, folder: Path) -> str:
    """Return a file's folder within the corpus, or nothing if it lies outside."""
    place = Path(os.path.relpath(file.parent, folder))
    return "" if ".." in place.parts else place.as_posix()


def _paths(entry: Mapping[str, Any], key: str, folder: Path) -> tuple[Path, ...]:
    value = entry.get(key) or []
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) and name for name in names):
        raise ValueError(f'"{key}" must be a path or a list of paths')
    return tuple(folder / name for name in names)


def _text(entry: Mapping[str, Any], key: str) -> str | None:
    if (value := entry.get(key)) is None:
        return None
    if type(value) not in (str, int):
        raise ValueError(f'"{key}" must be text')
    return " ".join(str(value).split())


def _seconds(entry: Mapping[str, Any], key: str) -> float | None:
    value = entry.get(key)
    if value is not None and not (type(value) in (int, float) and 0 <= value < 1e9):
        raise ValueError(f'"{key}" must be a number of seconds')
    return value
