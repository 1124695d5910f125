"""The audio files in a folder, and which of them are the microphones of one array."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ...records import Recording
from ..audio.files import SUFFIXES
from .siblings import find_arrays

log = logging.getLogger("beamscribe")

MICROPHONE = re.compile(r"(?P<id>.+)\.ch(?P<number>[0-9]+)(?P<image>\.clean|\.noise)?", re.IGNORECASE)
"""The stem of one microphone's file, as CHiME names it."""


def audio_files(folder: Path, skip: Path | None = None, quiet: bool = False) -> list[Path]:
    """List the audio files at any depth, in natural order, without hidden ones and those under `skip`."""
    files: list[Path] = []
    skipped = 0
    seen = {folder.resolve(), skip and skip.resolve()}

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror}).")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        places = {Path(parent, name).resolve(): name for name in sorted(folders) if not name.startswith(".")}
        folders[:] = [name for place, name in places.items() if place not in seen]
        seen.update(places)
        audio = [name for name in names if not name.startswith(".") and Path(name).suffix.lower() in SUFFIXES]
        files += [Path(parent, name) for name in audio]
        skipped += len(names) - len(audio)
    if not files:
        raise InputError(f"{folder}: holds no audio files.")
    if skipped and not quiet:
        log.info("%s: skipped %d hidden or non-audio %s.", folder, skipped, "file" if skipped == 1 else "files")
    return sorted(files, key=_natural_order)


def group(files: Sequence[Path], listen: bool = True) -> list[Recording]:
    """Make recordings of files. Those named <id>.CH<n> are one array.

    With `listen`, so are numbered siblings that sound like one, and a named array's timing is checked on opening.
    """
    arrays: dict[tuple[Path, str, str], dict[int, Path]] = defaultdict(dict)
    singles = []
    for path in files:
        if match := MICROPHONE.fullmatch(path.stem):
            name = match["id"] + (match["image"] or "")
            arrays[path.parent, name, path.suffix.lower()][int(match["number"])] = path
        else:
            singles.append(path)
    recordings = []
    for (_, name, _), microphones in arrays.items():
        if 0 in microphones and len(microphones) > 1:
            del microphones[0]  # CHiME's headset
        recordings.append(_array(name, microphones, check_timing=listen))
    for name, microphones in find_arrays(singles) if listen else ():
        log.info("%s: taken as one array: %s.", name, ", ".join(path.name for path in microphones.values()))
        recordings.append(_array(name, microphones, check_timing=False))
    joined = {path for recording in recordings for path in recording.sources}
    recordings += [Recording(id=path.stem, sources=(path,)) for path in singles if path not in joined]
    position = {path: index for index, path in enumerate(files)}
    return sorted(recordings, key=lambda recording: position[recording.sources[0]])


def join_files(files: Sequence[Path], folder: Path) -> Recording:
    """Make one recording of all the files, named after `folder`."""
    name = Path(os.path.abspath(folder)).name or "joined"
    if all(MICROPHONE.fullmatch(path.stem) for path in files) and len(arrays := group(files)) == 1:
        return replace(arrays[0], id=name, separate_clocks=True)
    return Recording(id=name, sources=tuple(files), check_timing=True, separate_clocks=True)


def _array(name: str, microphones: Mapping[int, Path], check_timing: bool) -> Recording:
    numbers = tuple(sorted(microphones))
    sources = tuple(microphones[number] for number in numbers)
    return Recording(id=name, sources=sources, numbers=numbers, check_timing=check_timing)


def _natural_order(path: Path) -> list[str | int]:
    """Return a sort key that puts `mic 2` before `mic 10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]
