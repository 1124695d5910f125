"""Audio with its reference in SegLST, STM or RTTM files, and perhaps a UEM."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ...records import Recording, Regions
from ..discovery.folders import audio_files, group, join_files
from ..storage.text import uncompressed_name
from ..transcripts.forms import Form
from ..transcripts.hypotheses import Output, merge_sessions, visible_files
from ..transcripts.readers import TranscriptFile
from ..transcripts.sessions import Session
from ..transcripts.texts import id_key, require_all
from ..transcripts.uem import read_uem

log = logging.getLogger("beamscribe")

_SUFFIXES = (".json", ".seglst", ".stm", ".rttm")
_FORMS = (Form.SEGLST, Form.STM, Form.RTTM)


def reference_files(path: Path) -> list[TranscriptFile]:
    """Return a file if it is a reference, or those of a folder that lie nearest its top. Deeper ones may be outputs."""
    files = [file for file in visible_files(path) if uncompressed_name(file).suffix.lower() in _SUFFIXES]
    for depth in sorted({len(file.parts) for file in files}):
        candidates = [TranscriptFile(file) for file in files if len(file.parts) == depth]
        if found := [file for file in candidates if file.form in _FORMS]:
            return found
    return []


def read_sessions_corpus(path: Path, files: Sequence[TranscriptFile], needs_audio: bool) -> list[Recording]:
    """Find the audio of each session in `files`: in the folder `path` or, if that is the reference, beside it."""
    sessions = merge_sessions(files)
    if not needs_audio:
        return with_references(path, (Recording(id=name, sources=()) for name in sessions), sessions)
    audio = _audio_by_id(path)
    missing = [name for name in sessions if not audio.get(id_key(name))]
    require_all(path, [f"an audio file or a folder of microphones named {name}" for name in missing])
    return with_references(path, (_nearest_top(name, audio[id_key(name)]) for name in sessions), sessions)


def read_outputs(path: Path) -> list[Recording]:
    """Take a file or folder of transcripts in any form as references, with their turns where they have them."""
    output = Output(path)
    texts = output.texts()
    sessions = output.sessions()
    names = {id_key(name): name for name in [*sessions, *texts]}
    recordings = with_references(path, (Recording(id=name, sources=()) for name in names.values()), sessions)
    return [replace(recording, text=texts.get(recording.id, recording.text)) for recording in recordings]


def with_references(path: Path, recordings: Iterable[Recording], sessions: Mapping[str, Session]) -> list[Recording]:
    """Give recordings the references of their ids, and their regions from any UEM of the corpus `path`."""
    by_key = {id_key(name): session for name, session in sessions.items()}
    regions = _regions(path) if sessions else {}
    labelled = []
    for recording in recordings:
        key = id_key(recording.id)
        labelled.append(by_key[key].as_reference(recording, regions.get(key)) if key in by_key else recording)
    return labelled


def _regions(path: Path) -> dict[str, Regions]:
    """Read a folder's UEM files, or the one that is named like a reference."""
    candidates = visible_files(path) if path.is_dir() else [path.with_name(f"{_stem(path)}.uem")]
    regions: dict[str, Regions] = {}
    for file in candidates:
        if file.suffix.lower() != ".uem" or not file.is_file():
            continue
        log.info("%s: only its regions are scored.", file)
        for key, own in read_uem(file).items():
            if regions.setdefault(key, own) != own:
                raise InputError(f"{file}: another UEM in {path} gives other regions for {key}. Keep one.")
    return regions


def _stem(reference: Path) -> str:
    return uncompressed_name(reference).stem.removesuffix(".seglst")


def _audio_by_id(path: Path) -> dict[str, dict[Path, Recording]]:
    """Index files and arrays by their names, and folders of microphones by theirs, each under its own place."""
    folder = path
    if not path.is_dir():
        folder = named if (named := path.with_name(_stem(path))).is_dir() else path.parent
    files = audio_files(folder, quiet=True)
    candidates: dict[str, dict[Path, Recording]] = defaultdict(dict)
    for recording in group(files):
        candidates[id_key(recording.id)][recording.sources[0]] = recording
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.parent].append(file)
    for place, own in by_folder.items():
        namesakes = candidates[id_key(place.name)]
        if namesakes.keys().isdisjoint(own):
            namesakes[place] = join_files(own, place)
    return candidates


def _nearest_top(name: str, candidates: Mapping[Path, Recording]) -> Recording:
    """Choose among audio of one name: further down, a corpus may keep each talker's speech under it too."""
    first, *others = sorted(candidates, key=lambda place: len(place.parts))
    if others and len(others[0].parts) == len(first.parts):
        raise InputError(f"{first} and {others[0]} could both be {name}. List the audio in a manifest.")
    return replace(candidates[first], id=name)
