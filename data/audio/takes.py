"""Reading a file on the timeline of its recording, where its recorder had a clock of its own."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...records import Span, Take
from .samples import BLOCK_SECONDS, BlockReader, resample

_SHORTEST = 0.005  # seconds of a take that are worth reading


def on_timeline(
    read: Callable[[Span], Iterator[np.ndarray]], channels: int, takes: Iterable[Take], span: Span, rate: int
) -> Iterator[np.ndarray]:
    """Yield a span of the recording as (channel, sample) blocks, up to the last take. Between takes is silence.

    read: gives a span of the file, at `rate`.
    """
    position = round(span[0] * rate)  # samples of the recording
    yield np.zeros((channels, 0), np.float32)
    for take in takes:
        first = max(round(take.start * rate), position)
        last = round(min(take.end, span[1] or math.inf) * rate)
        yield from _in_blocks(lambda count: np.zeros((channels, count), np.float32), min(first, last) - position, rate)
        position = max(position, min(first, last))
        if last - first > _SHORTEST * rate:
            speed = 1 + take.drift
            start = max(take.span[0] + (first / rate - take.start) * speed, 0)
            frames = (block.T for block in read((start, None)))
            yield from _in_blocks(BlockReader(resample(frames, rate * speed, rate)).read_padded, last - first, rate)
            position = last


def _in_blocks(read: Callable[[int], np.ndarray], samples: int, rate: int) -> Iterator[np.ndarray]:
    size = BLOCK_SECONDS * rate
    return (read(min(size, samples - start)) for start in range(0, samples, size))
