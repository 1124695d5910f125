"""From the paths that a user gives to recordings with distinct ids."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from ..records import Recording
from .corpora.chime4 import CorpusSelection, speaker_of
from .corpora.kaldi import read_scp
from .corpora.reader import find_corpus
from .discovery.folders import MICROPHONE, audio_files, group, join_files
from .transcripts.texts import require_all, token


@dataclass(kw_only=True)
class Inputs:
    """What a user's paths hold."""

    recordings: list[Recording]
    failures: list[InputError]  # one bad path does not stop the rest
    corpora: list[Path]  # those of the paths that are corpora

    def all_or_raise(self) -> list[Recording]:
        """Return the recordings, for a caller that cannot go on without every one of them."""
        if self.failures:
            raise self.failures[0]
        return self.recordings


def find_inputs(
    paths: Sequence[Path], selection: CorpusSelection | None = None, *, join: bool = False, skip: Path | None = None
) -> Inputs:
    """Find the recordings in files, folders, lists and corpora. `skip` is an output folder, which is not read back."""
    recordings: list[Recording] = []
    failures: list[InputError] = []
    corpora: list[Path] = []
    files: list[Path] = []
    for path in paths:
        try:
            if path.is_dir() and join:
                recordings.append(join_files(audio_files(path, skip), path))
            elif (corpus := find_corpus(path, selection or CorpusSelection(), skip)) is not None:
                recordings += corpus
                corpora.append(path)
            elif path.is_dir():
                files += audio_files(path, skip)
            elif path.suffix == ".scp":
                listed, faults = read_scp(path)
                recordings += [Recording(id=name, sources=(audio,)) for name, audio in listed]
                failures += [InputError(f"{path}: {fault}.") for fault in faults]
            else:
                files.append(path)
        except InputError as error:
            failures.append(error)
    files = list({os.path.abspath(path): path for path in files}.values())
    recordings += [join_files(files, files[0].parent)] if join and files else group(files)
    named = [
        replace(recording, id=file_name(recording.id), speaker=recording.speaker or speaker_of(recording.id))
        for recording in recordings
    ]
    return Inputs(recordings=_with_distinct_ids(named), failures=failures, corpora=corpora)


def find_enhanced(path: Path, recordings: Sequence[Recording]) -> list[Recording]:
    """Give `recordings` the audio that another tool made of them, from a folder or a wav.scp."""
    listed, faults = ([(file.stem, file) for file in audio_files(path)], []) if path.is_dir() else read_scp(path)
    files: dict[str, list[Path]] = defaultdict(list)
    microphones: dict[str, list[Path]] = defaultdict(list)  # a tool may keep the name of the microphone that it read
    for name, file in listed:
        files[token(name).casefold()].append(file)
        if (match := MICROPHONE.fullmatch(name)) and not match["image"]:
            microphones[token(match["id"]).casefold()].append(file)
    enhanced = []
    for recording in recordings:
        # CHiME's real and simulated halves share their names, and differ in their folders.
        name = token(file_name(recording.id)).casefold()
        kind = (recording.subset or "")[4:]
        names = (name, name + kind, name.removesuffix(kind))
        candidates = next((table[key] for table in (files, microphones) for key in names if key in table), [])
        if len(candidates) > 1:
            candidates = [file for file in candidates if file.parent.name == Path(recording.folder).name]
        if len(candidates) == 1:
            enhanced.append(_with_audio(recording, candidates[0]))
        else:
            faults.append(f"one audio file named {recording.id}")
    require_all(path, faults, enhanced)
    return enhanced


def without_file(recordings: Sequence[Recording], path: Path) -> list[Recording]:
    """Leave out a file that lies among the recordings, but is neither one nor one of their microphones."""
    unwanted = path.resolve()
    kept = []
    for recording in recordings:
        rows = [row for row, source in enumerate(recording.sources) if source.resolve() != unwanted]
        numbers = recording.numbers and tuple(recording.numbers[row] for row in rows)
        if rows:
            kept.append(replace(recording, sources=tuple(recording.sources[row] for row in rows), numbers=numbers))
    if recordings and not kept:
        raise InputError(f"{path}: cannot be both the recording and what was played during it.")
    return kept


def file_name(name: str) -> str:
    """Make an id from a list safe to name a file with."""
    return re.sub(r"[/\\\0]", "_", name)


def _with_audio(recording: Recording, file: Path) -> Recording:
    """Put a file of the utterance alone in place of its sources. The speech images keep their own stretch."""
    return replace(recording, sources=(file,), numbers=None, channel=None, span=(0, None), speech_span=recording.span)


def _with_distinct_ids(recordings: Sequence[Recording]) -> list[Recording]:
    """Give colliding ids their relative folder as a prefix, and failing that a number. Case does not tell ids apart."""
    folders = [os.path.abspath(recording.sources[0].parent) for recording in recordings]
    folders_by_id = defaultdict(list)
    for recording, folder in zip(recordings, folders, strict=True):
        folders_by_id[recording.id.casefold()].append(folder)
    common = {name: os.path.commonpath(rivals) for name, rivals in folders_by_id.items()}
    names = []
    for recording, folder in zip(recordings, folders, strict=True):
        prefix = Path(folder).relative_to(common[recording.id.casefold()]).parts
        names.append(re.sub(r"[\t\r\n]", " ", "_".join([*prefix, recording.id])))
    return [replace(recording, id=name) for recording, name in zip(recordings, _numbered(names), strict=True)]


def _numbered(names: Sequence[str]) -> list[str]:
    """Add a number to each name that has come before."""
    taken = {name.casefold() for name in names}
    uses = Counter[str]()
    distinct = []
    for name in names:
        key = name.casefold()
        uses[key] += 1
        if uses[key] > 1:
            while f"{key}_{uses[key]}" in taken:
                uses[key] += 1
            name = f"{name}_{uses[key]}"
            taken.add(name.casefold())
        distinct.append(name)
    return distinct
