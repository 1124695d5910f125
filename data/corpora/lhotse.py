"""Lhotse's manifests: recordings with their supervisions, or cuts. Only audio in files is read."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from ...errors import InputError
from ...records import Recording, SpeakerTurn, Supervision
from ..storage.text import uncompressed_name
from ..transcripts.forms import as_object, first_object, json_items
from ..transcripts.sessions import Session, label_of, words_of
from ..transcripts.texts import by_id, require_all
from ..transcripts.times import read_seconds
from .kaldi import locate

log = logging.getLogger("beamscribe")

Item = TypeVar("Item")
Entry = Mapping[str, Any]

# As the recipes name their files: ami-sdm_recordings_dev.jsonl.gz.
_NAME = re.compile(r"(?P<corpus>.*[-_.])?(?:recordings|supervisions|cuts)(?P<rest>(?:[-_.](?P<set>.+?))?\.jsonl?)")
_SLACK = 0.001  # seconds by which a span may fall short of a recording and still be all of it


@dataclass(frozen=True, kw_only=True)
class _Audio:
    """A recording or a cut of one, before it is known whether the corpus is one of sessions."""

    recording: Recording
    seconds: float | None = None  # of the whole files
    supervisions: Sequence[Supervision] | None = None
    is_cut: bool = False


def find_manifests(path: Path) -> list[Path]:
    """Return a file if it is Lhotse's, or a folder's manifests of recordings, or else of cuts or supervisions."""
    if not path.is_dir():
        is_candidate = uncompressed_name(path).suffix.lower() == ".jsonl" or _name_of(path)
        return [path] if is_candidate and _kind_of(path) else []
    named = [file for file in sorted(path.glob("[!.]*.json*")) if _name_of(file)]
    kinds = {file: _kind_of(file) for file in named}
    wanted = next((kind for kind in ("recordings", "cuts", "supervisions") if kind in kinds.values()), "")
    return [file for file in named if kinds[file] == wanted]


def read_lhotse(path: Path, manifests: Sequence[Path], subset: str | None, needs_audio: bool) -> list[Recording]:
    """Read the manifests of the corpus `path`, or those of one set. Without `needs_audio`, no source is looked at.

    Where nothing has more than one supervision, the corpus is one of utterances, and otherwise one of sessions.
    """
    chosen = [file for file in manifests if _set_of(file) == subset] or manifests
    items = [item for file in chosen for item in _read_manifest(file, needs_audio)]
    try:
        by_id(path, ((item.recording.id, None) for item in items))
    except InputError as error:
        raise InputError(f"{error} Name one of its manifests." if len(chosen) > 1 else str(error)) from error
    has_text = [supervision.text is not None for item in items for supervision in item.supervisions or ()]
    if any(has_text) and not all(has_text):
        log.warning("%s: %d supervisions have no text.", path, has_text.count(False))
    are_sessions = any(len(item.supervisions or ()) > 1 for item in items)
    is_labelled = any(item.supervisions for item in items)
    label = _as_session if are_sessions else _as_utterance
    recordings = [label(item) if is_labelled else item.recording for item in items]
    require_all(path, [], recordings)
    return recordings


def _name_of(file: Path) -> re.Match[str] | None:
    return _NAME.fullmatch(uncompressed_name(file).name)


def _set_of(file: Path) -> str | None:
    name = _name_of(file)
    return name["set"] if name else None


def _kind_of(file: Path) -> str | None:
    """Tell from its first entry whether a file holds recordings, supervisions or cuts."""
    entry = first_object(file)
    if str(entry.get("type")).endswith("Cut"):
        return "cuts"
    if "sources" in entry and "sampling_rate" in entry:
        return "recordings"
    return "supervisions" if entry.keys() >= {"recording_id", "start", "duration"} else None


def _read(file: Path, parse: Callable[[Entry], Item]) -> list[Item]:
    items = []
    for number, value in enumerate(json_items(file), 1):
        try:
            items.append(parse(as_object(value)))
        except ValueError as error:
            raise InputError(f"{file}: entry {number} {error}.") from error
    return items


def _read_manifest(file: Path, needs_audio: bool) -> list[_Audio]:
    kind = _kind_of(file)
    if kind == "cuts":
        items = _read(file, lambda entry: _cut(entry, file if needs_audio else None))
    elif kind == "recordings":
        items = _read_pair(file, _sibling(file, "supervisions"), needs_audio)
    else:
        items = _read_pair(_sibling(file, "recordings"), file, needs_audio)
        if needs_audio and not items[0].recording.sources:
            raise InputError(f"{file}: holds supervisions alone. Put the manifest of their recordings beside it.")
    return [replace(item, recording=replace(item.recording, subset=_set_of(file))) for item in items]


def _sibling(file: Path, kind: str) -> Path | None:
    """Find the manifest of another kind that goes with this one. Either may be compressed."""
    if (name := _name_of(file)) is None:
        return None
    plain = f"{name['corpus'] or ''}{kind}{name['rest']}"
    return next((other for other in (file.with_name(plain), file.with_name(f"{plain}.gz")) if other.is_file()), None)


def _read_pair(recordings: Path | None, supervisions: Path | None, needs_audio: bool) -> list[_Audio]:
    by_recording = defaultdict(list)
    for name, supervision in _read(supervisions, _named_supervision) if supervisions else ():
        by_recording[name].append(supervision)
    if recordings is None:
        items = [_Audio(recording=Recording(id=name, sources=())) for name in by_recording]
    else:
        items = _read(recordings, lambda entry: _audio(entry, None, recordings if needs_audio else None))
        listed = {item.recording.id for item in items}
        require_all(recordings, [f"the recording {name}" for name in by_recording if name not in listed])
    return [replace(item, supervisions=by_recording.get(item.recording.id)) for item in items]


def _required_label(entry: Entry, key: str) -> str:
    if (label := label_of(entry, key)) is None:
        raise ValueError(f'has no "{key}"')
    return label


def _list_of(entry: Entry, key: str) -> list[Any]:
    value = entry.get(key) or []
    if not isinstance(value, list):
        raise ValueError(f'needs its "{key}" as a list')
    return value


def _named_supervision(entry: Entry) -> tuple[str, Supervision]:
    return _required_label(entry, "recording_id"), _supervision(entry)


def _supervision(entry: Entry) -> Supervision:
    """Parse a supervision. In a cut, it is timed from the cut's start, and what lies before that is cut off."""
    written = entry.get("start")
    is_early = isinstance(written, int | float) and written < 0
    start = -read_seconds(str(written)[1:], "start") if is_early else read_seconds(written, "start")
    end = start + read_seconds(entry.get("duration"), "duration")
    turn = SpeakerTurn(start=round(max(start, 0), 6), end=round(max(end, 0), 6), speaker=label_of(entry, "speaker"))
    return Supervision(turn=turn, text=words_of(entry, "text"))


def _cut(entry: Entry, manifest: Path | None) -> _Audio:
    """Parse a cut. Its audio is looked for only if the `manifest` is given."""
    if entry.get("type") not in ("MonoCut", "MultiCut", "Cut"):
        raise ValueError("is not a MonoCut or a MultiCut. Store mixed and padded cuts with save_audios first")
    if manifest and "recording" not in entry:
        raise ValueError("has no recording, and features cannot stand in for audio")
    start = read_seconds(entry.get("start"), "start")
    end = round(start + read_seconds(entry.get("duration"), "duration"), 6)
    item = _Audio(recording=Recording(id="", sources=()))
    if "recording" in entry:
        item = _audio(as_object(entry["recording"]), _channels(entry.get("channel")), manifest)
    recording = _with_span(item, start, end)
    return replace(
        item,
        recording=replace(recording, id=_required_label(entry, "id")),
        supervisions=[_supervision(as_object(value)) for value in _list_of(entry, "supervisions")],
        is_cut=True,
    )


def _channels(value: Any) -> list[int]:
    channels = value if isinstance(value, list) else [value]
    if not channels or any(type(channel) is not int for channel in channels):
        raise ValueError("needs its channels as whole numbers")
    return channels


def _audio(entry: Entry, wanted: Sequence[int] | None, manifest: Path | None) -> _Audio:
    """Parse a recording, of which the `wanted` channels are read, or else all."""
    recording = Recording(id=_required_label(entry, "id"), sources=())
    seconds = read_seconds(entry.get("duration"), "duration")
    if manifest is None:
        return _Audio(recording=recording, seconds=seconds)
    if any(as_object(transform).get("name") != "Resample" for transform in _list_of(entry, "transforms")):
        raise ValueError("has transforms, which are not applied. Store its audio with save_audios first")
    sources = [_source(as_object(value), manifest) for value in _list_of(entry, "sources")]
    sources = [(channels, file) for channels, file in sources if wanted is None or set(channels) & set(wanted)]
    held = [channel for channels, _ in sources for channel in channels]
    if not held or not set(wanted or ()) <= set(held):
        raise ValueError("has no source for some of its channels")
    recording = replace(recording, sources=tuple(file for _, file in sources))
    if wanted is not None and set(wanted) != set(held):
        if len(wanted) > 1:
            raise ValueError("takes several of a file's channels, but not all. Cut them all, and choose with channels=")
        recording = replace(recording, channel=held.index(wanted[0]) + 1)
    return _Audio(recording=recording, seconds=seconds)


def _source(entry: Entry, manifest: Path) -> tuple[list[int], Path]:
    if entry.get("type") == "command":
        raise ValueError("has a command as its source, which is never run. List the audio file itself")
    name = entry.get("source")
    if entry.get("type") != "file" or not isinstance(name, str) or not name.isprintable():
        raise ValueError("has a source that is not a file. Store its audio with save_audios first")
    return _channels(entry.get("channels")), locate(name, manifest)


def _with_span(item: _Audio, start: float, end: float) -> Recording:
    is_whole = start == 0 and item.seconds is not None and end >= item.seconds - _SLACK
    return item.recording if is_whole else replace(item.recording, span=(start, end))


def _as_session(item: _Audio) -> Recording:
    if item.supervisions is None:
        return item.recording
    start, end = item.recording.span
    return Session.of(item.supervisions).as_reference(
        item.recording, None if end is None else ((0, round(end - start, 6)),)
    )


def _as_utterance(item: _Audio) -> Recording:
    if not item.supervisions:
        return replace(item.recording, text="" if item.is_cut else None)
    (supervision,) = item.supervisions
    turn = supervision.turn
    recording = item.recording if item.is_cut else _with_span(item, turn.start, turn.end)
    return replace(recording, text=supervision.text, speaker=turn.speaker)
