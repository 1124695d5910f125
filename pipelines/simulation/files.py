"""The audio files of a simulated corpus, and the noise that it is made from."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...data.audio.files import AudioFile
from ...data.audio.output import writing
from ...data.simulation.noise import PlainNoise
from ...data.storage.clips import Clips
from ...records import RATE
from ..batch.folder import Outputs
from ..progress import track

_LARGEST_WAV = 2**31  # bytes of samples


@dataclass(frozen=True, kw_only=True)
class NoiseFiles:
    """The first `count` of some recordings that are not silent. A small corpus need not wait for all to be decoded."""

    paths: Sequence[Path]
    count: int
    cache: Path  # a folder

    def load(self) -> PlainNoise:
        """The first call decodes the noise into the cache, which later ones and the workers map."""
        return PlainNoise(Clips.cached(self.cache, self.paths, self._decode, self.count))

    def _decode(self) -> Iterator[np.ndarray]:
        paths = itertools.chain(track(self.paths[: self.count], "Decoding noise"), self.paths[self.count :])
        decoded = (AudioFile(path).read()[0] for path in paths)
        return itertools.islice((clip - clip.mean() for clip in decoded if np.ptp(clip)), self.count)


@dataclass(frozen=True)
class SampleFormat:
    """Whole numbers of some bits. Images that are rounded apart add up to their mixture exactly."""

    bits: int

    @classmethod
    def for_snr(cls, snr: float) -> "SampleFormat":
        """Choose 16 bits, unless they would drown a very faint image."""
        return cls(16 if abs(snr) <= 40 else 24)

    def rounded(self, image: np.ndarray, gain: float = 1.0) -> np.ndarray:
        """Turn (channel, sample) into the (sample, channel) that a file takes."""
        scaled = image * np.float32(gain * 2 ** (self.bits - 1))
        samples = np.empty(image.shape[::-1], np.int16 if self.bits == 16 else np.int32)
        np.rint(scaled, out=scaled)
        for channel, row in enumerate(scaled):
            samples[:, channel] = row
        return samples if self.bits == 16 else samples << (32 - self.bits)

    @contextmanager
    def file(self, outputs: Outputs, name: str, samples: int, channels: int) -> Iterator[Any]:
        """Yield a `soundfile.SoundFile` for about this many samples."""
        container = "WAV" if samples * channels * self.bits // 8 < _LARGEST_WAV else "RF64"
        with outputs.writing(name) as path, writing(path, RATE, channels, f"PCM_{self.bits}", container) as file:
            yield file

    def write(self, outputs: Outputs, name: str, samples: np.ndarray) -> None:
        """Write a whole file of (sample, channel)."""
        with self.file(outputs, name, *samples.shape) as file:
            file.write(samples)
