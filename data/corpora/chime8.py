"""CHiME-8's layout, as chime-utils writes CHiME-6, DiPCo, Mixer 6 and NOTSOFAR-1: a file for each microphone."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ...records import Recording
from ..discovery.folders import audio_files
from ..transcripts.forms import Form, as_object, json_values
from ..transcripts.sessions import read_session_file
from ..transcripts.texts import id_key, require_all
from ..transcripts.uem import read_uem

log = logging.getLogger("beamscribe")

_SCENARIOS = ("chime6", "dipco", "mixer6", "notsofar1")
_SIGNS = ("devices/*/*.json", "transcriptions_scoring/*/*.json", "uem/*/all.uem")
_TRANSCRIPTS = ("transcriptions_scoring", "transcriptions")  # the challenge scores with the first
_CLOSE_TALK = re.compile(r"_P\d+$|_CH0[1-3]$")


def find_scenarios(path: Path) -> list[Path]:
    """Return the folder of one scenario, or those of the challenge's four that lie in `path`."""
    folders = [folder for folder in (path, *(path / name for name in _SCENARIOS)) if os.path.isdir(folder)]
    return [folder for folder in folders if any(any(folder.glob(sign)) for sign in _SIGNS)]


def read_chime8(root: Path, scenarios: Sequence[Path], subset: str | None, needs_audio: bool) -> list[Recording]:
    """Read the far-field microphones of one set, or else of those that have transcripts and are not for training."""
    sets = [(scenario, name) for scenario in scenarios for name in _set_names(scenario)]
    if subset:
        chosen = [(scenario, name) for scenario, name in sets if subset in (name, name.partition("_")[0])]
    else:
        held_out = [(scenario, name) for scenario, name in sets if not name.startswith("train")]
        chosen = [pair for pair in held_out if _transcripts(*pair)] or held_out
        for scenario, name in sorted(set(held_out) - set(chosen)):
            log.info("%s: left out %s, which has no transcripts. set=%s reads it.", scenario, name, name)
    if not chosen:
        wanted = f"set={subset}" if subset else "set but for training"
        raise InputError(f"{root}: has no {wanted}. It has: {', '.join(sorted({name for _, name in sets}))}.")
    recordings = [recording for scenario, name in chosen for recording in _read_set(scenario, name, needs_audio)]
    silent = [recording.id for recording in recordings if needs_audio and not recording.sources]
    require_all(root, [f"the far-field audio of {name}" for name in silent])
    return recordings


def _set_names(scenario: Path) -> list[str]:
    folders = (folder for kind in ("audio", *_TRANSCRIPTS) for folder in scenario.glob(f"{kind}/[!.]*"))
    return sorted({folder.name for folder in folders if folder.is_dir()})


def _files_by_session(folder: Path) -> dict[str, Path]:
    return {file.stem: file for file in sorted(folder.glob("[!.]*.json"))}


def _transcripts(scenario: Path, subset: str) -> dict[str, Path]:
    return next(filter(None, (_files_by_session(scenario / kind / subset) for kind in _TRANSCRIPTS)), {})


def _read_set(scenario: Path, subset: str, needs_audio: bool) -> list[Recording]:
    transcripts = _transcripts(scenario, subset)
    devices = _files_by_session(scenario / "devices" / subset)
    audio_folder = scenario / "audio" / subset
    audio = audio_files(audio_folder, quiet=True) if needs_audio and audio_folder.is_dir() else []
    uem = scenario / "uem" / subset / "all.uem"
    regions = read_uem(uem) if uem.is_file() else {}
    recordings = []
    for name in sorted({*transcripts, *devices} or {file.stem.rpartition("_")[0] for file in audio}):
        files = [file for file in audio if file.stem.startswith(f"{name}_")]
        sources = _far_field(files, devices.get(name))
        recording = Recording(id=name, sources=sources, subset=subset, condition=scenario.resolve().name)
        if name in transcripts:
            sessions = read_session_file(transcripts[name], Form.SEGLST)
            if list(map(id_key, sessions)) != [id_key(name)]:
                raise InputError(f"{transcripts[name]}: must hold the session {name} and no other.")
            recording = sessions.popitem()[1].as_reference(recording, regions.get(id_key(name)))
        recordings.append(recording)
    return recordings


def _far_field(files: Sequence[Path], devices: Path | None) -> tuple[Path, ...]:
    """Leave out the microphones that the list of devices marks as close-talk or, without one, that are named so."""
    if devices is None:
        return tuple(file for file in files if not _CLOSE_TALK.search(file.stem))
    try:
        (table,) = json_values(devices)
        close = {name for name, device in as_object(table).items() if as_object(device).get("is_close_talk")}
    except ValueError as error:
        raise InputError(f"{devices}: is not a JSON object that describes each microphone by its name.") from error
    return tuple(file for file in files if file.stem.lower() not in close)
