"""Checks and conversions of blocks of samples.

Decoders give `frames`, shaped (sample, channel). The rest of the package takes `blocks`, shaped (channel, sample).
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import soxr

from ...errors import InputError
from ...records import RATE, Span

MAX_CHANNELS = 64
RATES = (4000, 768000)
BLOCK_SECONDS = 2


def check_shape(name: str, channels: int, rate: float) -> None:
    """Refuse a number of channels or a rate that is past the limits."""
    if channels < 1:
        raise InputError(f"{name}: needs at least one channel.")
    if channels > MAX_CHANNELS:
        raise InputError(f"{name}: has {channels} channels; the limit is {MAX_CHANNELS}.")
    if not RATES[0] <= rate <= RATES[1]:
        raise InputError(f"{name}: has a rate of {rate} Hz; it must be from {RATES[0]} to {RATES[1]} Hz.")


def check_finite(name: str, frames: np.ndarray, rate: float, position: int) -> None:
    """Refuse frames with a NaN or an infinity. They start at sample `position` of their recording."""
    if not np.isfinite(frames).all():
        first = position + int(np.isfinite(frames).all(1).argmin())
        raise InputError(f"{name}: has a NaN or infinite sample at {first / rate:.3f} s.")


def check_array(name: str, audio: Any, channels: int | None = None) -> np.ndarray:
    """Return a caller's (channel, sample) or (sample,) values as a 2-D array, without copying them, or refuse them."""
    array = np.asarray(audio)
    block = np.atleast_2d(array)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu" or channels not in (None, len(block)):
        rows = "channel" if channels is None else f"{channels} channels"
        raise InputError(f"{name}: expected real numbers shaped ({rows}, sample), found {array.dtype} {array.shape}.")
    if len(block) > max(MAX_CHANNELS, block.shape[1]):
        raise InputError(f"{name}: is shaped {array.shape}, but must be (channel, sample). Transpose it: audio.T")
    return block


def checked_frames(name: str, audio: Any, rate: float, position: int = 0, channels: int | None = None) -> np.ndarray:
    """Check a caller's (channel, sample) block, and copy it to float32 frames, (sample, channel).

    Integers are scaled by their type's range. The block starts at sample `position` of its recording, and must have
    `channels` rows if that is given.
    """
    frames = scaled_to_float(check_array(name, audio, channels).T)
    check_finite(name, frames, rate, position)
    return frames


def scaled_to_float(samples: np.ndarray) -> np.ndarray:
    """Copy samples to float32. Integers are scaled by their type's range."""
    scaled = samples.astype(np.float32)
    if samples.dtype.kind != "f":
        scaled *= 2.0 ** (1 - 8 * samples.itemsize)
    if samples.dtype.kind == "u":
        scaled -= 1
    return scaled


def cut_span(
    name: str, frames: Iterable[np.ndarray], span: Span, rate: float, position: int = 0
) -> Iterator[np.ndarray]:
    """Keep the frames that lie in `span`. They start at sample `position` of their recording."""
    first = round(span[0] * rate)
    last = None if span[1] is None else round(span[1] * rate)
    for block in frames:
        kept = block[max(first - position, 0) : None if last is None else last - position]
        if len(kept):
            yield kept
        position += len(block)
        if last is not None and position >= last:
            break
    if position <= first or first == last:
        raise InputError(f"{name}: has no samples between the start and the end that were asked for.")


def resample(frames: Iterable[np.ndarray], rate: float, target: float = RATE) -> Iterator[np.ndarray]:
    """Turn frames, (sample, channel) at `rate`, into blocks, (channel, sample) at `target`."""
    frames = iter(frames)
    if rate == target:
        yield from (block.T for block in frames)
    elif (first := next(frames, None)) is not None:
        channels = first.shape[1]
        resampler = soxr.ResampleStream(rate, target, channels)
        for block in itertools.chain([first], frames):
            yield resampler.resample_chunk(np.ascontiguousarray(block)).T
        yield resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True).T


def fit_channels(frames: np.ndarray, channels: int) -> np.ndarray:
    """Give frames another number of channels, and lose no sound.

    Mono is copied to every channel, other missing channels are silent, and spare ones are mixed into the rest.
    """
    present = frames.shape[1]
    if present == channels:
        return frames
    if present == 1:
        return frames.repeat(channels, 1)
    padded = np.pad(frames, ((0, 0), (0, -present % channels)))
    return padded.reshape(len(frames), padded.shape[1] // channels, channels).mean(1)


def side_by_side(streams: Iterable[Iterator[np.ndarray]]) -> Iterator[np.ndarray]:
    """Stack streams of (channel, sample) blocks of any sizes. Those that end early are padded with silence."""
    running = dict(enumerate(streams))
    held = [next(stream) for stream in running.values()]
    yield np.concatenate([block[:, :0] for block in held])  # resampling can leave nothing, and the rows must be known
    while running:
        shortest = min(running, key=lambda index: held[index].shape[1])
        if count := held[shortest].shape[1]:
            yield np.concatenate([_first_samples(block, count) for block in held])
            held = [block[:, count:] for block in held]
        elif (block := next(running[shortest], None)) is None:
            del running[shortest]
        else:
            held[shortest] = block


class BlockReader:
    """Cuts a stream of (channel, sample) blocks anew."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        self._blocks = iter(blocks)
        self._held: np.ndarray | None = None

    def read(self, count: int) -> np.ndarray:
        """Return the next samples, or fewer at the end of the stream."""
        parts = [next(self._blocks) if self._held is None else self._held]
        missing = count - parts[0].shape[1]
        while missing > 0 and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            missing -= block.shape[1]
        wanted, self._held = np.split(parts[0] if len(parts) == 1 else np.concatenate(parts, 1), [count], 1)
        return wanted

    def read_padded(self, count: int) -> np.ndarray:
        """Return the next samples, with silence past the end of the stream."""
        return _first_samples(self.read(count), count)

    def stretches(self, count: int) -> Iterator[np.ndarray]:
        """Yield the rest, this many samples at a time."""
        while (stretch := self.read(count)).shape[1]:
            yield stretch


def _first_samples(block: np.ndarray, count: int) -> np.ndarray:
    missing = count - block.shape[1]
    return np.pad(block, ((0, 0), (0, missing))) if missing > 0 else block[:, :count]
