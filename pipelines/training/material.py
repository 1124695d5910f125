"""The speech, noise and rooms that training mixes afresh at every step."""

from dataclasses import dataclass

import numpy as np

from ...data.clips import Clips
from ...data.mixture import Mixture, draw_recipe, render
from ...data.noise import NoiseSource, change_speed
from ...data.rooms import RoomBank
from ...records import RATE


@dataclass(frozen=True)
class Material:
    speech: Clips
    texts: list[str]  # of each clip
    noises: NoiseSource
    rooms: RoomBank
    snr: tuple[float, float]  # dB
    clean: float  # the share of mixtures with next to no noise

    def mix(self, rng: np.random.Generator, dry: np.ndarray, channels: int) -> Mixture:
        return render(draw_recipe(rng, self.rooms, channels, self.snr, self.clean), dry, self.noises)

    def crop(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        """A stretch of speech at a random speed, which may start or end in a pause."""
        clip = change_speed(self.speech[self.speech.draw(rng)], rng.uniform(0.88, 1.14))
        padded = np.pad(clip, max(RATE, samples - len(clip)))
        return padded[rng.integers(len(padded) - samples + 1) :][:samples]
