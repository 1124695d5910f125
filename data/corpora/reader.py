"""Recordings with transcripts: corpora of utterances, and corpora of sessions in which several people talk."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ...records import Recording
from ..discovery.folders import audio_files, group
from ..storage.text import uncompressed_name
from ..transcripts.forms import first_object
from ..transcripts.hypotheses import merge_sessions
from ..transcripts.texts import by_id, read_transcripts, require_all
from . import chime4, chime8, lhotse, manifests
from .chime4 import CorpusSelection
from .kaldi import read_kaldi
from .references import read_outputs, read_sessions_corpus, reference_files, with_references


def read_corpus(path: Path, selection: CorpusSelection | None = None) -> list[Recording]:
    """Read a corpus in which every recording must have its text."""
    if not os.path.exists(path):
        raise InputError(f"{path}: no such file or folder.")
    if (recordings := find_references(path, selection or CorpusSelection())) is None:
        above = next((root for parent in path.resolve().parents[:4] if (root := chime4.find_root(parent))), None)
        kinds = (
            "a CHiME-4 or CHiME-8 root, a Kaldi data folder, a .jsonl manifest, Lhotse's manifests, or a folder with "
            "*.trans.txt, SegLST, STM or RTTM transcripts"
        )
        hint = f" The CHiME-4 root is {above}." if above else ""
        raise InputError(f"{path}: is not {kinds}.{hint}")
    require_texts(path, recordings)
    return recordings


def require_texts(path: Path, recordings: Sequence[Recording]) -> None:
    """Refuse a corpus that lacks any transcript, and list them all."""
    require_all(path, [f"a transcript of {recording.id}" for recording in recordings if recording.text is None])


def require_references(path: Path, recordings: Sequence[Recording]) -> None:
    """Refuse a corpus in which anything has neither a transcript nor turns, and list it all."""
    require_texts(path, [recording for recording in recordings if recording.supervisions is None])


def find_references(path: Path, selection: CorpusSelection) -> list[Recording] | None:
    """Read a corpus as `find_corpus` does, or else audio with a SegLST, STM or RTTM reference.

    Such files make a corpus only for scoring. To a command that transcribes a folder, they may be anyone's outputs.
    """
    if (recordings := find_corpus(path, selection)) is not None:
        return _with_references_beside(path, recordings)
    files = reference_files(path)
    return (read_sessions_corpus(path, files, selection.audio) or None) if files else None


def read_scored_references(path: Path, selection: CorpusSelection) -> list[Recording]:
    """Read the references of a corpus without its audio, or anything that could be a system's output."""
    recordings = find_corpus(path, replace(selection, audio=False))
    recordings = read_outputs(path) if recordings is None else _with_references_beside(path, recordings)
    if not recordings:
        raise InputError(f"{path}: lists no utterances.")
    require_references(path, recordings)
    return recordings


def _with_references_beside(path: Path, recordings: list[Recording]) -> list[Recording]:
    """Give the recordings of a folder's manifest, if it has no texts, the references that lie in that folder."""
    folder = path.parent if path.name == manifests.NAME else path
    if not os.path.isfile(folder / manifests.NAME) or any(recording.text is not None for recording in recordings):
        return recordings
    return with_references(folder, recordings, merge_sessions(reference_files(folder)))


def find_corpus(path: Path, selection: CorpusSelection, skip: Path | None = None) -> list[Recording] | None:
    """Read a corpus, or return None if `path` is none. Its recordings may lack their text."""
    if (root := chime4.find_root(path)) is not None:
        return chime4.read_chime4(root, selection)
    if selection.annotations is not None:
        raise InputError(f"{path}: is not a CHiME-4 root, so --annotations cannot apply.")
    if scenarios := chime8.find_scenarios(path):
        return chime8.read_chime8(path, scenarios, selection.subset, selection.audio)
    recordings = _read_other(path, skip, selection)
    if recordings == []:
        raise InputError(f"{path}: lists no recordings.")
    if selection.subset is None:
        return recordings
    chosen = [recording for recording in recordings or () if _is_in_set(recording, selection.subset)]
    if not chosen:
        names = sorted({recording.subset for recording in recordings or () if recording.subset})
        cause = f"Its sets are {', '.join(names)}" if names else "It is not a CHiME root or a manifest with sets"
        raise InputError(f"{path}: set={selection.subset} cannot apply. {cause}.")
    return chosen


def refuse_output_in_corpus(corpora: Sequence[Path], folder: Path) -> None:
    """Refuse an output folder that lies in a corpus's folder, or that holds its manifest."""
    output = folder.resolve()
    for corpus in corpora:
        place = corpus.resolve()
        is_inside = place.is_dir() and output.is_relative_to(place)
        holds_manifest = not place.is_dir() and output == place.parent
        if is_inside or holds_manifest:
            raise InputError(f"{folder}: lies in the corpus {corpus}, which is never written to. Choose another -o.")


def _is_in_set(recording: Recording, name: str) -> bool:
    """Tell whether `name` is the recording's set, or the part of that before an underscore."""
    return recording.subset is not None and name in (recording.subset, recording.subset.partition("_")[0])


def _read_other(path: Path, skip: Path | None, selection: CorpusSelection) -> list[Recording] | None:
    if os.path.isfile(path / manifests.NAME):
        return manifests.read_manifest(path / manifests.NAME, selection.audio)
    if os.path.isfile(path / "wav.scp"):
        return read_kaldi(path, selection.audio)
    if found := lhotse.find_manifests(path):
        return lhotse.read_lhotse(path, found, selection.subset, selection.audio)
    if uncompressed_name(path).suffix.lower() == ".jsonl" and not path.is_dir():
        is_seglst = first_object(path).keys() & {"session_id", "id", "audio", "audio_filepath"} == {"session_id"}
        return None if is_seglst else manifests.read_manifest(path, selection.audio)
    return _read_librispeech(path, skip)


def _read_librispeech(path: Path, skip: Path | None) -> list[Recording] | None:
    if not (listings := _listings(path, skip)):
        return None
    texts = by_id(path, (pair for listing in listings for pair in read_transcripts(listing).items()))
    recordings = group(audio_files(path, skip, quiet=True), listen=False)
    audio = by_id(path, ((recording.id, recording) for recording in recordings))
    require_all(path, [f"an audio file named {name}" for key, (name, _) in texts.items() if key not in audio])
    return [
        replace(
            recording,
            speaker=name.partition("-")[0],
            text=texts[key][1] if key in texts else None,
            folder=recording.sources[0].parent.relative_to(path).as_posix(),
        )
        for key, (name, recording) in audio.items()
    ]


def is_librispeech(corpus: Path) -> bool:
    """Tell whether a corpus keeps its transcripts in *.trans.txt files."""
    return chime4.find_root(corpus) is None and bool(_listings(corpus))


def _listings(folder: Path, skip: Path | None = None) -> list[Path]:
    found = (path for path in folder.rglob("*.trans.txt") if not path.name.startswith("."))
    return sorted(path for path in found if not (skip and path.resolve().is_relative_to(skip.resolve())))
