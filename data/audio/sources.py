"""A recording's microphones as one stream of blocks, whether they come from files or from memory."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...records import IN_STEP, RATE, Recording, Span, Take
from .files import AudioFile
from .lags import channel_lags, opening
from .samples import check_array, check_shape, checked_frames, cut_span, resample, side_by_side
from .takes import on_timeline

log = logging.getLogger("beamscribe")
_ARRAY_BLOCK = 2**16  # samples


@dataclass(frozen=True, kw_only=True)
class Source:
    """Audio that is about to be read, once."""

    name: str  # for messages
    numbers: tuple[int, ...]  # of the microphones, as the user counts them
    blocks: Iterator[np.ndarray]  # (channel, sample)
    rate: float  # of the recording itself; the highest, if its files differ
    seconds: float | None = None  # of what will be read, where that is known; in MP3 and the like, to about 0.1 s

    def read(self) -> np.ndarray:
        """Return all the blocks as one."""
        return np.concatenate(list(self.blocks), 1)

    def select(self, wanted: Sequence[int]) -> "Source":
        """Keep only the microphones with these numbers, in this order."""
        if not set(wanted) <= set(self.numbers):
            raise InputError(f"{self.name}: has channels {list(self.numbers)}, but channels={list(wanted)}.")
        rows = [self.numbers.index(number) for number in wanted]
        return replace(self, numbers=tuple(wanted), blocks=(block[rows] for block in self.blocks))


@dataclass(frozen=True, kw_only=True)
class Samples:
    """A recording in memory, shaped (channel, sample)."""

    audio: object
    rate: float


Input = Recording | Samples | AudioFile
"""A recording in files, in memory, or in a file object."""


def open_input(recording: Input, span: Span = (0, None), target: int = RATE) -> Source:
    """Open a span of any kind of recording, counted from that recording's own start."""
    if isinstance(recording, Samples):
        return open_array(recording.audio, recording.rate, span, target)
    if isinstance(recording, AudioFile):
        return open_file(recording, span, target)
    first, last = recording.span
    ends = [end for end in (last, None if span[1] is None else first + span[1]) if end is not None]
    return open_recording(replace(recording, span=(first + span[0], min(ends, default=None))), target)


def open_recording(recording: Recording, target: int = RATE) -> Source:
    """Open a recording's files, to be read at the rate `target`."""
    files = [AudioFile(path) for path in recording.sources]
    name = files[0].name if len(files) == 1 else name_of(recording)
    source = _open_files(name, files, recording.span, target, recording.takes)
    if recording.numbers:
        if crowded := [file for file in files if file.channels > 1]:
            raise InputError(f"{crowded[0].name}: is named as one microphone, but has {crowded[0].channels} channels.")
        source = replace(source, numbers=recording.numbers)
    if recording.check_timing and len(files) > 1:
        _check_in_step(files)
    if recording.channel is not None and len(source.numbers) > 1:
        if recording.channel not in source.numbers:
            last = len(source.numbers) - 1
            raise InputError(f"{name}: has channels 0 to {last}, but {recording.id} asks for {recording.channel - 1}.")
        source = source.select([recording.channel])
    return source


def name_of(recording: Recording) -> str:
    """Name a recording of several files in messages: by its folder, if it is named after that."""
    folder = recording.sources[0].parent
    return str(folder if folder.name == recording.id else folder / recording.id)


def open_file(file: AudioFile, span: Span = (0, None), target: int = RATE) -> Source:
    """Start a new reading of one file, such as `AudioFile(file_object)`, at the rate `target`."""
    return _open_files(file.name, [file], span, target)


def open_array(audio: Any, rate: float, span: Span = (0, None), target: int = RATE) -> Source:
    """Open (channel, sample) or (sample,) values, integer or float, which are never changed."""
    array = check_array("audio", audio)
    if array.size == 0:
        raise InputError("audio: holds no samples.")
    check_shape("audio", len(array), rate)
    starts = range(0, array.shape[1], _ARRAY_BLOCK)
    frames = (checked_frames("audio", array[:, start : start + _ARRAY_BLOCK], rate, start) for start in starts)
    blocks = resample(cut_span("audio", frames, span, rate), rate, target)
    return Source(name="audio", numbers=tuple(range(1, len(array) + 1)), blocks=blocks, rate=rate)


def has_images(recording: Recording) -> bool:
    """Tell whether the files of the speech alone are there."""
    return bool(recording.speech_images) and all(map(os.path.exists, recording.speech_images))


def speech_of(recording: Recording) -> Recording:
    """Return the speech alone, over the same stretch of time as the recording."""
    span = recording.speech_span or recording.span
    return replace(recording, sources=recording.speech_images, numbers=None, span=span, speech_span=None)


def first_channels(files: Sequence[AudioFile]) -> np.ndarray:
    """Return the opening of each file's first channel, (file, sample), for comparing the files."""
    return opening(side_by_side((block[:1] for block in file.blocks()) for file in files))


def _open_files(
    name: str, files: Sequence[AudioFile], span: Span, target: int, takes: Sequence[Sequence[Take]] | None = None
) -> Source:
    channels = sum(file.channels for file in files)
    check_shape(name, channels, RATE)
    if takes is None:
        seconds = _common_length(name, files)
        streams = [file.blocks(span, target) for file in files]
    else:
        seconds = max(take.end for own in takes for take in own)
        if span[0] >= seconds:
            raise InputError(f"{name}: has no samples between the start and the end that were asked for.")
        streams = [
            on_timeline(partial(file.blocks, rate=target), file.channels, own, span, target)
            for file, own in zip(files, takes, strict=True)
        ]
    if seconds is not None:
        seconds = max(min(seconds, span[1] or seconds) - span[0], 0)
    return Source(
        name=name,
        numbers=tuple(range(1, channels + 1)),
        blocks=side_by_side(streams),
        rate=max(file.rate for file in files),
        seconds=seconds,
    )


def _common_length(name: str, files: Sequence[AudioFile]) -> float | None:
    """Return the longest file's length, unless the files differ too much to be of one recording."""
    lengths = [length for file in files if (length := file.seconds) is not None]
    if not lengths:
        return None
    spread = max(lengths) - min(lengths) - max(file.uncertainty for file in files)
    if spread > 2 / RATE:
        listed = ", ".join(f"{Path(file.name).name} {file.seconds or 0:.2f} s" for file in files)
        if spread > max(1, 0.01 * max(lengths)):
            raise InputError(f"{name}: its microphones' files differ in length ({listed}).")
        log.warning("%s: padded the shorter files with silence (%s).", name, listed)
    return max(lengths)


def _check_in_step(files: Sequence[AudioFile]) -> None:
    lags = zip(files, channel_lags(first_channels(files)), strict=True)
    known = {file: lag for file, lag in lags if lag is not None}
    for file, lag in known.items():
        if abs(lag) > IN_STEP:
            other = Path(min(known, key=lambda other: abs(known[other])).name).name
            when = f"{abs(lag):.3f} s {'before' if lag > 0 else 'after'}"
            raise InputError(f"{file.name}: started {when} {other}. Add --join to align them.")
