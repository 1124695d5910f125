"""Levels and spectrograms of a recording of any length, in bounded memory."""

import base64
import io

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ...frontend.enhancement.blocks import EnhancedBlock
from ...frontend.stft import BINS, HOP, power, stft

_COLUMNS = 800  # at least this many are kept, and fewer than twice as many
_POOLED = 4  # bins per row of a picture
_ROWS = BINS // _POOLED
_RANGE = 60  # dB that a spectrogram shows


class Timeline:
    """Keeps the mean of every `width` frames as a column. The width doubles whenever there are too many."""

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.width = 1
        self.has_mask = False
        self.sums = np.zeros((2 * _COLUMNS, channels + 3 * _ROWS))
        self.counts = np.zeros(2 * _COLUMNS)

    def add(self, block: EnhancedBlock) -> None:
        """Add the next block's levels, spectrograms and mask."""
        if len(block.audio) == 0:  # two turns began at once
            return
        frames = -(-len(block.audio) // HOP)
        centred = block.mixture - block.mixture.mean(1, keepdim=True)
        by_frame = torch.nn.functional.pad(centred, (0, -centred.shape[1] % HOP)).unflatten(1, (-1, HOP))
        levels = by_frame.double().square().mean(2)
        spectra = power(stft(torch.stack([centred[block.reference or 0], block.audio]).double()))
        mask = torch.zeros_like(spectra[0]) if block.speech_mask is None else block.speech_mask.double()
        self.has_mask |= block.speech_mask is not None
        rows = torch.cat([levels, *(_pooled(x[:, :frames]) for x in (*spectra, mask))]).T.cpu().numpy()
        positions = block.start // HOP + np.arange(frames)
        while positions[-1] // self.width >= len(self.counts):
            self._halve()
        columns, starts, counts = np.unique(positions // self.width, return_index=True, return_counts=True)
        self.sums[columns] += np.add.reduceat(rows, starts)
        self.counts[columns] += counts

    def levels(self) -> np.ndarray:
        """Return each microphone's level, (channel, column), in dB full scale."""
        return 10 * np.log10(self._means()[: self.channels] + 1e-20)

    def pictures(self) -> dict[str, str]:
        """Draw the spectrograms, on one colour scale, and the mask, as data URLs."""
        before, after, mask = np.split(self._means()[self.channels :], 3)
        top = np.percentile(np.maximum(before, after)[2:], 99.8) + 1e-30
        pictures = {}
        for name, spectrogram in ("before", before), ("after", after):
            shades = 1 + 10 * np.log10(spectrogram / top + 1e-30) / _RANGE
            pictures[name] = _png(shades, "#07051f", "#fcf3b0", "#b5367a")
        if self.has_mask:
            pictures["mask"] = _png(mask, "#ffffff", "#0b3d91")
        return pictures

    def _halve(self) -> None:
        for table in (self.sums, self.counts):
            table[:_COLUMNS] = table[::2] + table[1::2]
            table[_COLUMNS:] = 0
        self.width *= 2

    def _means(self) -> np.ndarray:
        used = int(np.flatnonzero(self.counts).max(initial=0)) + 1
        return (self.sums[:used] / self.counts[:used, None].clip(1)).T


def data_url(kind: str, content: bytes) -> str:
    """Embed a file of this media type in a URL."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _pooled(x: Tensor) -> Tensor:
    return x[: _ROWS * _POOLED].unflatten(0, (_ROWS, _POOLED)).mean(1)


def _png(shades: np.ndarray, low: str, high: str, middle: str | None = None) -> str:
    picture = Image.fromarray((63 * shades[::-1].clip(0, 1)).round().astype(np.uint8) * 4)
    coded = io.BytesIO()
    ImageOps.colorize(picture, low, high, middle).quantize(64).save(coded, "PNG")
    return data_url("image/png", coded.getvalue())
