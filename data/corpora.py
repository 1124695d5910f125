"""Recordings with transcripts: a CHiME-4 root, or a LibriSpeech-style folder."""

from pathlib import Path

from ..errors import InputError
from ..records import Recording
from . import chime4
from .inputs import audio_files, group
from .transcripts import by_id, read_transcripts, require_all


def read_corpus(path: Path, track: str = "any", subset: str | None = None) -> list[Recording]:
    if not path.is_dir():
        raise InputError(f"{path}: {'is not a folder' if path.exists() else 'no such folder'}.")
    if (root := chime4.find_root(path)) is not None:
        return chime4.read_chime4(root, track, subset)
    listings = sorted(listing for listing in path.rglob("*.trans.txt") if not listing.name.startswith("."))
    if not listings:
        above = next((root for parent in path.resolve().parents[:4] if (root := chime4.find_root(parent))), None)
        hint = f" The CHiME-4 root is {above}." if above else ""
        raise InputError(f"{path}: is neither a CHiME-4 root nor a folder with *.trans.txt transcripts.{hint}")
    texts = by_id(path, (pair for listing in listings for pair in read_transcripts(listing).items()))
    if subset is not None:
        raise InputError(f"{path}: is not a CHiME-4 root, so set={subset} cannot apply.")
    audio = {recording.id: recording for recording in group(audio_files(path, quiet=True), listen=False)}
    require_all(path, [f"an audio file named {name}" for name in texts if name not in audio])
    if not texts:
        raise InputError(f"{path}: its transcripts are empty.")
    return [
        Recording(name, audio[name].sources, audio[name].numbers, name.partition("-")[0], text)
        for name, text in texts.items()
    ]
