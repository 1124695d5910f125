"""A first look at a recording: how its recorders' clocks lie, and what a loudspeaker played during it."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ..data.audio.files import AudioFile
from ..data.audio.samples import BlockReader
from ..data.audio.sources import Input, Source, name_of, open_file, open_input
from ..data.storage.atomic import errors_named
from ..errors import InputError
from ..frontend.prepare.clocks.pairs import find_takes
from ..frontend.prepare.clocks.sound import RATE as SOUND_RATE
from ..frontend.prepare.clocks.sound import Sound
from ..frontend.prepare.clocks.timeline import have_equal_lengths, place_recorders
from ..frontend.prepare.echo.playback import PlaybackFinder
from ..records import MOST_PLAYBACK, RATE, Recording, Take
from .notices import clock_notices, notify, playback_notices
from .reading import Playback, Reader, Surveyed
from .request import Request

_STRETCH = 15 * RATE  # samples in which playback is looked for
_LATE = 0.002  # seconds by which playback may follow its echo and still be used as it is
_SLACK = 0.05  # seconds
_LEAD = 0.04  # seconds by which a playback file is put before its echo, for the filter to begin before the direct sound


def survey(recording: Input, reader: Reader, request: Request) -> Surveyed:
    """Align a recording's recorders and find its playback, and tell the user of both."""
    if isinstance(recording, Recording) and recording.separate_clocks and len(recording.sources) > 1:
        recording = _aligned(recording, request.spool_folder)
    source = reader.open_all(recording)
    if isinstance(recording, Recording):
        recording = replace(recording, check_timing=False)  # which opening it has done
    if request.playback is not None:
        return Surveyed(recording=recording, playback=_playback_file(recording, request.playback, request.spool_folder))
    numbers = _playback_channels(recording, source, reader)
    if not numbers:
        return Surveyed(recording=recording)
    if reader.playback is not None:
        return Surveyed(recording=recording, playback=_named_playback(recording, numbers, request.spool_folder))
    notify(source.name, playback_notices(numbers))
    return Surveyed(recording=recording, playback=Playback(numbers=numbers))


def _playback_channels(recording: Input, source: Source, reader: Reader) -> tuple[int, ...]:
    """Return the channels that the settings name, or else those that listening finds."""
    if reader.playback is not None:
        if not set(reader.playback) <= set(source.numbers):
            raise InputError(f"{source.name}: has channels {list(source.numbers)}, but playback={[*reader.playback]}.")
        return reader.playback
    microphones = reader.channels or source.numbers
    if len(source.numbers) == 1 or reader.track.microphones == len(source.numbers):
        return ()
    finder = PlaybackFinder(len(source.numbers), in_step=False)
    for number, stretch in enumerate(BlockReader(source.blocks).stretches(_STRETCH)):
        start = reader.start + number * _STRETCH / RATE
        if _all_run(recording, start, start + stretch.shape[1] / RATE):
            finder.listen(torch.from_numpy(stretch))
    found = tuple(source.numbers[channel] for channel in finder.playback)
    return () if set(microphones) <= set(found) else found


def _all_run(recording: Input, start: float, end: float) -> bool:
    """Say whether every recorder runs throughout these seconds. One that does not is as silent as idle playback."""
    recorders = recording.takes or () if isinstance(recording, Recording) else ()
    return all(any(take.start <= start + _SLACK and end - _SLACK <= take.end for take in own) for own in recorders)


def _aligned(recording: Recording, spool_folder: Path | None) -> Recording:
    """Give each of a recording's files its takes, unless they are the channels of one recorder."""
    name = name_of(recording)
    with ExitStack() as spools:
        sounds = [
            _sound(open_file(AudioFile(path), target=SOUND_RATE), spools, spool_folder) for path in recording.sources
        ]
        placed = place_recorders(sounds)
    if placed is None:
        raise InputError(f"{name}: its recorders were paused at different times. Join the parts between the pauses.")
    if strangers := [path for path, takes in zip(recording.sources, placed, strict=True) if not takes]:
        other = next(path for path in recording.sources if path not in strangers)
        advice = "Join only recordings of one meeting."
        raise InputError(f"{strangers[0]}: shares no sound with {other.name}, so they cannot be aligned. {advice}")
    recording = replace(recording, separate_clocks=False, check_timing=False)
    if have_equal_lengths(sounds) and all(takes[0].is_as_recorded and len(takes) == 1 for takes in placed):
        return recording
    notify(name, clock_notices([path.name for path in recording.sources], placed))
    return replace(recording, takes=tuple(placed))


def _named_playback(recording: Input, numbers: tuple[int, ...], spool_folder: Path | None) -> Playback:
    """Move channels of playback that were recorded later than their echo, as a loopback in software can be."""
    played, heard = (open_input(recording, target=SOUND_RATE) for _ in range(2))
    others = [number for number in heard.numbers if number not in numbers]
    takes = _place_playback(played.select(numbers), heard.select(others), spool_folder) if others else ()
    is_late = any(take.start + _LEAD < take.span[0] - _LATE for take in takes)
    return Playback(numbers=numbers, takes=takes if is_late else ())


def _playback_file(recording: Input, file: Input, spool_folder: Path | None) -> Playback:
    played = open_input(file, target=SOUND_RATE)
    if len(played.numbers) > MOST_PLAYBACK:
        raise InputError(f"{played.name}: has {len(played.numbers)} channels; playback may have {MOST_PLAYBACK}.")
    return Playback(file=file, takes=_place_playback(played, open_input(recording, target=SOUND_RATE), spool_folder))


def _place_playback(playback: Source, microphones: Source, spool_folder: Path | None) -> tuple[Take, ...]:
    """Find where playback lies in a recording. If it is not heard there, the two started together."""
    with ExitStack() as spools:
        played, heard = (_sound(source, spools, spool_folder) for source in (playback, microphones))
        takes = find_takes(played, heard)
    early = [replace(take, start=round((take.start - _LEAD) * RATE) / RATE) for take in takes]
    placed = early or [Take(start=0, span=(0, len(played) / SOUND_RATE))]
    return tuple(_ending_by(take, len(heard) / SOUND_RATE) for take in placed)


def _ending_by(take: Take, seconds: float) -> Take:
    first, last = take.span
    return replace(take, span=(first, min(last, first + (seconds - take.start) * (1 + take.drift))))


def _sound(source: Source, spools: ExitStack, folder: Path | None) -> Sound:
    """Decode the mean of a source's channels into a file without a name, in which it can be read at any place."""
    folder = folder or Path(tempfile.gettempdir())
    file = spools.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
    for block in source.blocks:
        with errors_named(folder):
            file.write(block.mean(0).tobytes())
            file.flush()
    return Sound(np.memmap(file, np.float32, "r") if file.tell() else np.zeros(1, np.float32))
