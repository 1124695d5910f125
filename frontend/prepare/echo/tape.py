"""The recent past of a stream."""

import torch
from torch import Tensor
from torch.nn import functional

from ...stft import HOP, SIZE, stft

REACH = SIZE // 2 // HOP
"""Frames on each side of a sample that cover it."""


class Tape:
    """Holds (channel, sample) audio by its place in the stream. What it does not hold reads as zeros."""

    def __init__(self, channels: int, device: torch.device) -> None:
        self.channels = channels
        self.device = device
        self.end = 0  # samples taken so far
        self._blocks = [torch.zeros(channels, 0, device=device)]
        self._start = 0

    def append(self, block: Tensor) -> None:
        """Add a copy of the next samples."""
        self._blocks.append(block.clone())
        self.end += block.shape[1]

    def read(self, start: int, end: int) -> Tensor:
        """Return the samples from `start` up to `end`."""
        held = self._joined()[:, max(start - self._start, 0) : max(end - self._start, 0)]
        before = min(max(self._start - start, 0), end - start)
        return functional.pad(held, (before, end - start - before - held.shape[1]))

    def under(self, frames: range, delay: int = 0) -> Tensor:
        """Return the samples that these frames cover, as they were `delay` samples earlier."""
        return self.read(frames.start * HOP - SIZE // 2 - delay, (frames.stop - 1) * HOP + SIZE // 2 - delay)

    def drop_before(self, sample: int) -> None:
        """Forget what lies before this sample."""
        count = max(min(sample, self.end) - self._start, 0)
        self._blocks = [self._joined()[:, count:]]
        self._start += count

    def _joined(self) -> Tensor:
        if len(self._blocks) > 1:
            self._blocks = [torch.cat(self._blocks, 1)]
        return self._blocks[0]


def whole_frames(waveform: Tensor) -> Tensor:
    """Transform (channel, sample) into (freq, channel, time), with the frames that lie wholly within it."""
    return stft(waveform)[..., REACH : REACH + (waveform.shape[-1] - SIZE) // HOP + 1].transpose(0, 1)
