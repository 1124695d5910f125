"""From whatever a caller hands in to the windows that the front-end takes."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import torch
from torch import Tensor

from ..data.audio.files import AudioFile
from ..data.audio.samples import BlockReader, resample, side_by_side
from ..data.audio.sources import Input, Samples, Source, open_input, speech_of
from ..data.audio.takes import on_timeline
from ..data.inputs import find_inputs
from ..errors import InputError
from ..frontend.prepare.echo.windows import cancel_echo, treble_gain
from ..frontend.windows import Window
from ..records import RATE, Recording, Span, Take
from .config.settings import Track

Audio = np.ndarray | Tensor | str | os.PathLike[str] | list[str] | list[Path] | BinaryIO | Recording
"""Samples shaped (channel, sample); or a file, a file object, a folder or a list of files that holds one recording."""

_MOST_SCALE = 6  # 96 kHz


@dataclass(frozen=True, kw_only=True)
class Playback:
    """What a loudspeaker played during a recording: some of its channels, or a file."""

    numbers: tuple[int, ...] = ()
    file: Input | None = None
    takes: tuple[Take, ...] = ()  # where it lies in the recording; none for channels that need not be moved


@dataclass(frozen=True, kw_only=True)
class Surveyed:
    """A recording whose recorders are aligned, and whose playback is known."""

    recording: Input
    playback: Playback | None = None


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A recording that has been opened, and whose windows can be read once."""

    name: str  # for messages
    numbers: tuple[int, ...]  # of the microphones, as the user counts them
    reference: int  # the index of the preferred one
    offset: float  # seconds that `start=` skips
    seconds: float | None  # that are to come, where known
    windows: Iterator[Window]
    output_rate: int
    scale: int  # the output is made at this many times 16 kHz
    playback: tuple[int, ...] = ()  # the channels that held it
    is_scattered: bool = False  # its microphones are separate recorders, which need not all run at once
    breaks: tuple[float, ...] = ()  # seconds after `offset` at which one of those starts or stops
    remote: Iterator[np.ndarray] | None = None  # (1, sample) at the output's scale, to be mixed into it


@dataclass(frozen=True, kw_only=True)
class Reader:
    """Opens the microphones and the stretch of time that the settings ask for."""

    channels: Sequence[int] | None
    track: Track
    start: float
    end: float | None
    output_rate: int | str
    speech_images: bool  # whether the front-end needs them
    device: torch.device
    playback: tuple[int, ...] | None = ()  # channels; None is those that are found

    @classmethod
    def of_everything(cls, device: torch.device) -> "Reader":
        """Return a reader of all of any recording."""
        track = Track(name="any", microphones=None, reference=None)
        return cls(channels=None, track=track, start=0, end=None, output_rate=RATE, speech_images=False, device=device)

    def __call__(self, surveyed: Surveyed | Input) -> Reading:
        """Open the microphones, without the echo of any playback that a survey has found."""
        if not isinstance(surveyed, Surveyed):
            surveyed = Surveyed(recording=surveyed)
        recording = surveyed.recording
        source = self.open(surveyed)
        output_rate = round(source.rate) if self.output_rate == "input" else int(self.output_rate)
        scale = min(math.ceil(min(output_rate, source.rate) / RATE), _MOST_SCALE)
        if self.speech_images:
            if not isinstance(recording, Recording) or not recording.speech_images:
                where = "a manifest's \"speech\" or CHiME-4's isolated_ext"
                raise InputError(f"{source.name}: masks=oracle needs the speech alone, as in {where}.")
            windows = self._with_images(source, self.select(self.open_all(speech_of(recording))))
        else:
            windows = self._windows(source.blocks)
        wideband = self.open(surveyed, scale * RATE).blocks if scale > 1 else None
        if surveyed.playback is not None:
            playback = BlockReader(self.open_playback(surveyed).blocks)
            pairs = cancel_echo(windows, lambda count: self._tensor(playback.read_padded(count)))
            if wideband is not None:
                pairs, same_pairs = itertools.tee(pairs)
                wideband = _without_echo(wideband, same_pairs, scale)
            windows = (replace(window, microphones=cancelled) for window, cancelled in pairs)
        takes = [*itertools.chain(*recording.takes or ())] if isinstance(recording, Recording) else []
        return Reading(
            name=source.name,
            numbers=source.numbers,
            reference=self.reference_among(source.numbers),
            offset=self.start,
            seconds=source.seconds,
            windows=windows if wideband is None else self._with_wideband(windows, wideband, scale),
            output_rate=output_rate,
            scale=scale,
            playback=surveyed.playback.numbers if surveyed.playback else (),
            is_scattered=bool(takes),
            breaks=tuple(sorted(edge - self.start for take in takes for edge in (take.start, take.end))),
        )

    def read_remote(self, surveyed: Surveyed, room: Reading) -> Reading:
        """Open the playback as one channel, for as long as the `room` is recorded."""
        blocks = (block.mean(0, keepdims=True) for block in self.open_playback(surveyed).blocks)
        return replace(
            room,
            numbers=(1,),
            reference=0,
            windows=self._windows(blocks),
            output_rate=RATE,
            scale=1,
            is_scattered=False,
        )

    def open_all(self, recording: Input, rate: int = RATE) -> Source:
        """Open all channels of a recording as blocks of samples at `rate`."""
        return open_input(recording, (self.start, self.end), rate)

    def open(self, surveyed: Surveyed, rate: int = RATE) -> Source:
        """Open the microphones, as they were recorded."""
        return self.select(
            self.open_all(surveyed.recording, rate), surveyed.playback.numbers if surveyed.playback else ()
        )

    def open_playback(self, surveyed: Surveyed, rate: int = RATE) -> Source:
        """Open what the loudspeaker played, on the recording's timeline."""
        playback = surveyed.playback
        assert playback is not None

        def open_span(span: Span) -> Source:
            if playback.file is None:
                return open_input(surveyed.recording, span, rate).select(playback.numbers)
            return open_input(playback.file, span, rate)

        span = self.start, self.end
        if not playback.takes:
            return open_span(span)
        source = open_span((0, None))
        blocks = on_timeline(lambda own: open_span(own).blocks, len(source.numbers), playback.takes, span, rate)
        return replace(source, blocks=blocks)

    def select(self, source: Source, playback: Sequence[int] = ()) -> Source:
        """Keep the microphones that `channels` names, and refuse a number of them that `track` does not allow."""
        if self.channels is not None or playback:
            microphones = [number for number in self.channels or source.numbers if number not in playback]
            if not microphones:
                raise InputError(f"{source.name}: playback={list(playback)} leaves no microphone.")
            source = source.select(microphones)
        wanted = self.track.microphones
        found = len(source.numbers)
        if wanted is not None and wanted != found:
            advice = f"Name {wanted} with channels=[...]" if found > wanted else "Use track=any"
            raise InputError(f"{source.name}: has {found} channels, but track={self.track.name}. {advice}.")
        return source

    def reference_among(self, numbers: Sequence[int]) -> int:
        """Return the index of the track's reference among these microphones, or else that of the first."""
        return numbers.index(self.track.reference) if self.track.reference in numbers else 0

    def _tensor(self, block: np.ndarray) -> Tensor:
        return torch.from_numpy(block).to(self.device)

    def _windows(self, blocks: Iterable[np.ndarray]) -> Iterator[Window]:
        return (Window(microphones=self._tensor(block)) for block in blocks)

    def _with_images(self, source: Source, images: Source) -> Iterator[Window]:
        if len(images.numbers) != len(source.numbers):
            counts = f"{len(source.numbers)} channels, but its speech alone has {len(images.numbers)}"
            raise InputError(f"{source.name}: has {counts}.")
        for block in side_by_side([source.blocks, images.blocks]):
            microphones, speech = self._tensor(block).chunk(2)
            yield Window(microphones=microphones, speech_images=speech)

    def _with_wideband(self, windows: Iterator[Window], blocks: Iterator[np.ndarray], scale: int) -> Iterator[Window]:
        wideband = BlockReader(blocks)
        last = None
        for last in windows:
            yield replace(last, wideband=self._tensor(wideband.read(scale * last.samples)), scale=scale)
        # The length at 16 kHz is rounded, and may leave a few of the wide band's samples over.
        rest = wideband.read(scale * RATE)
        if last is not None and rest.shape[1]:
            zeros = torch.zeros(last.channels, math.ceil(rest.shape[1] / scale), device=self.device)
            images = None if last.speech_images is None else zeros
            yield Window(microphones=zeros, speech_images=images, wideband=self._tensor(rest), scale=scale)


def _without_echo(
    wideband: Iterator[np.ndarray], pairs: Iterable[tuple[Window, Tensor]], scale: int
) -> Iterator[np.ndarray]:
    """Give the wide band the cancelled microphones below 8 kHz, and turn it down above while that is echo."""

    def corrections() -> Iterator[np.ndarray]:
        for window, cancelled in pairs:
            gain = treble_gain(window.microphones, cancelled)
            yield torch.cat([1 - gain, cancelled - gain * window.microphones]).T.cpu().numpy()

    upsampled = BlockReader(resample(corrections(), RATE, scale * RATE))
    for block in wideband:
        removed, added = np.split(upsampled.read_padded(block.shape[1]), [1])
        yield (1 - removed) * block + added


def as_recording(audio: Audio, rate: float | None) -> Input:
    """Tell files from samples, and check that only samples come with a rate."""
    if isinstance(audio, Recording):
        return audio
    if hasattr(audio, "read"):
        if rate is not None:
            raise InputError("audio: a file has its own rate; leave rate out.")
        return AudioFile(cast(BinaryIO, audio))
    items = audio if isinstance(audio, list | tuple) else [audio]
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    if not paths:
        if not isinstance(rate, int | float | np.number):
            raise InputError("audio: samples need their rate, as in enhance(audio, 16000).")
        return Samples(audio=as_array(audio), rate=rate)
    if rate is not None:
        raise InputError(f"{paths[0]}: a file has its own rate; leave rate out.")
    return one_recording(paths, join=len(paths) > 1)


def as_playback(audio: Audio | None, rate: float | None) -> Input | None:
    """Do the same for what was played. Its samples are at the recording's `rate`, and its files at their own."""
    if audio is None:
        return None
    are_samples = isinstance(audio, np.ndarray | Tensor)
    if are_samples and rate is None:
        raise InputError("playback: samples are taken at the rate of the audio's samples. Beside a file, give a file.")
    return as_recording(audio, rate if are_samples else None)


def as_array(audio: object) -> object:
    """Turn a tensor into an array, and leave anything else as it is."""
    if isinstance(audio, Tensor):
        return (audio.float() if audio.is_floating_point() else audio).numpy(force=True)
    return audio


def one_recording(paths: Sequence[Path], join: bool) -> Recording:
    """Find the recording that the paths hold, and refuse any other number."""
    recordings = find_inputs(paths, join=join).all_or_raise()
    if len(recordings) != 1:
        raise InputError(f"{paths[0]}: holds {len(recordings)} recordings. Pass one, or all files of one.")
    return recordings[0]
