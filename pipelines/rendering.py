"""From the front-end's blocks to audio at the rate and loudness that were asked for."""

import numpy as np
import soxr

from ..data.audio.samples import BlockReader
from ..frontend.enhancement.blocks import EnhancedBlock
from ..records import RATE
from .reading import Reading


class Renderer:
    """Renders the blocks of one recording, in order. Its output may exceed full scale."""

    def __init__(self, reading: Reading, loudness: float | None) -> None:
        rate = reading.scale * RATE
        self._resampler = None if rate == reading.output_rate else soxr.ResampleStream(rate, reading.output_rate, 1)
        self._remote = None if reading.remote is None else BlockReader(reading.remote)
        self._speech_begins = False
        self._leveller = None
        if loudness is not None:
            from ..frontend.enhancement.loudness import Leveller  # scipy.signal is as slow to import as torch

            self._leveller = Leveller(target=loudness, rate=rate)

    @property
    def needs_speech(self) -> bool:
        """Whether it matters which blocks hold speech."""
        return self._leveller is not None

    def push(self, block: EnhancedBlock, speech: bool) -> np.ndarray:
        """Return the samples that are ready after this block."""
        samples = (block.audio if block.wideband is None else block.wideband).cpu().numpy()
        speech = speech or self._speech_begins
        self._speech_begins = speech and len(samples) == 0
        if len(samples) == 0:  # it only carries a turn, which the next block holds
            return samples
        if self._remote is not None:
            samples = samples + self._remote.read_padded(len(samples))[0]
        if self._leveller is not None:
            samples = self._leveller(samples, speech)
        return samples if self._resampler is None else self._resampler.resample_chunk(np.ascontiguousarray(samples))

    def finish(self) -> np.ndarray:
        """Return the samples that the resampler still holds."""
        nothing = np.zeros(0, np.float32)
        return nothing if self._resampler is None else self._resampler.resample_chunk(nothing, last=True)
