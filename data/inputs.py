"""From the paths that a user gives to recordings with distinct ids."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import InputError
from ..records import Recording
from . import chime4
from .audio import CONVERTIBLE, SUFFIXES
from .siblings import check_in_step, find_arrays, natural_order
from .text import read_lines

log = logging.getLogger("beamscribe")
_MICROPHONE = re.compile(r"(.+)\.ch([0-9]+)(\.clean|\.noise)?", re.IGNORECASE)


@dataclass
class Inputs:
    recordings: list[Recording] = field(default_factory=list)
    failures: list[InputError] = field(default_factory=list)  # one bad path does not stop the rest


def find_inputs(
    paths: Sequence[Path],
    *,
    join: bool = False,
    track: str = "any",
    subset: str | None = None,
    skip: Path | None = None,
) -> Inputs:
    """`skip` is an output folder, which is not read back. `track` and `subset` choose within a CHiME-4 root."""
    found, files = Inputs(), []
    for path in paths:
        try:
            if path.is_dir() and join:
                found.recordings.append(_join(audio_files(path, skip), path))
            elif (root := chime4.find_root(path)) is not None:
                found.recordings += chime4.read_chime4(root, track, subset)
            elif subset is not None:
                raise InputError(f"{path}: is not a CHiME-4 root, so set={subset} cannot apply.")
            elif path.is_dir():
                files += audio_files(path, skip)
            elif path.suffix == ".scp":
                _read_scp(path, found)
            else:
                files.append(path)
        except InputError as error:
            found.failures.append(error)
    files = list({os.path.abspath(path): path for path in files}.values())
    try:
        found.recordings += [_join(files, files[0].parent)] if join and files else group(files)
    except InputError as error:
        found.failures.append(error)
    found.recordings = _with_distinct_ids(found.recordings)
    return found


def audio_files(folder: Path, skip: Path | None = None, quiet: bool = False) -> list[Path]:
    """At any depth, in natural order, without hidden files."""
    files: list[Path] = []
    others, seen = 0, {folder.resolve(), skip and skip.resolve()}

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror}).")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        places = {Path(parent, name).resolve(): name for name in sorted(folders) if not name.startswith(".")}
        folders[:] = [name for place, name in places.items() if place not in seen]
        seen.update(places)
        audio = [n for n in names if not n.startswith(".") and Path(n).suffix.lower() in SUFFIXES | CONVERTIBLE]
        files += [Path(parent, name) for name in audio]
        others += len(names) - len(audio)
    if not files:
        raise InputError(f"{folder}: holds no audio files.")
    if others and not quiet:
        log.info("%s: skipped %d hidden or non-audio file%s.", folder, others, "s" * (others > 1))
    return sorted(files, key=natural_order)


def group(files: Sequence[Path], listen: bool = True) -> list[Recording]:
    """Files named <id>.CH<n> are one array; with `listen`, so are numbered siblings that sound like one."""
    arrays: dict[tuple[Path, str, str], dict[int, Path]] = defaultdict(dict)
    singles = []
    for path in files:
        if (name := _MICROPHONE.fullmatch(path.stem)) is None:
            singles.append(path)
        else:
            arrays[path.parent, name[1] + (name[3] or ""), path.suffix.lower()][int(name[2])] = path
    recordings = []
    for (_, stem, _), microphones in arrays.items():
        if 0 in microphones and len(microphones) > 1:
            del microphones[0]  # CHiME's headset
        recordings.append(_numbered(stem, microphones))
    for stem, microphones in find_arrays(singles) if listen else ():
        log.info("%s: taken as one array: %s.", stem, ", ".join(path.name for path in microphones.values()))
        recordings.append(_numbered(stem, microphones))
    joined = {path for recording in recordings for path in recording.sources}
    recordings += [Recording(path.stem, (path,)) for path in singles if path not in joined]
    position = {path: index for index, path in enumerate(files)}
    return sorted(recordings, key=lambda recording: position[recording.sources[0]])


def _numbered(name: str, microphones: dict[int, Path]) -> Recording:
    numbers = tuple(sorted(microphones))
    return Recording(name, tuple(microphones[number] for number in numbers), numbers)


def _join(files: Sequence[Path], folder: Path) -> Recording:
    name = Path(os.path.abspath(folder)).name or "joined"
    if all(_MICROPHONE.fullmatch(path.stem) for path in files) and len(groups := group(files)) == 1:
        recording = replace(groups[0], id=name)
    else:
        recording = Recording(name, tuple(files))
    check_in_step(recording.sources)
    return recording


def _read_scp(path: Path, found: Inputs) -> None:
    for line in read_lines(path):
        name, *rest = line.split(maxsplit=1)
        if not rest or rest[0].endswith("|"):
            cause = "is a command, which is never run; list the audio file itself" if rest else "names no file"
            found.failures.append(InputError(f"{path}: the entry {name} {cause}."))
        else:
            audio = Path(rest[0]) if Path(rest[0]).exists() else path.parent / rest[0]
            found.recordings.append(Recording(re.sub(r"[/\\]", "_", name), (audio,)))


def _with_distinct_ids(recordings: list[Recording]) -> list[Recording]:
    """Colliding ids take their relative folder as a prefix, and failing that a number. Case does not tell apart."""
    rivals = defaultdict(list)
    for recording in recordings:
        rivals[recording.id.casefold()].append(os.path.abspath(recording.sources[0].parent))
    names = []
    for recording in recordings:
        common = os.path.commonpath(rivals[recording.id.casefold()])
        folders = Path(os.path.abspath(recording.sources[0].parent)).relative_to(common).parts
        names.append(re.sub(r"[\t\r\n]", " ", "_".join([*folders, recording.id])))
    taken, uses = {name.casefold() for name in names}, Counter[str]()
    for index, name in enumerate(names):
        uses[name.casefold()] += 1
        if (number := uses[name.casefold()]) > 1:
            while f"{name}_{number}".casefold() in taken:
                number += 1
            names[index] = f"{name}_{number}"
            taken.add(names[index].casefold())
    return [replace(recording, id=name) for recording, name in zip(recordings, names, strict=True)]
