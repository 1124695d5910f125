"""Rendering a recipe block by block, by overlap-save, so that sound may have any length.

A room's responses are transformed once, however many utterances or turns are spoken in it.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import fft

from ...records import RATE
from .mixture import Mixture, Recipe, by_position, microphone_gains, self_noise
from .noise import PlainNoise
from .rooms import COHERENCE_BANDS, Range, Responses, fft_size, make_diffuse, spread

_GUARD = 512  # samples left unused at a block's end, since the microphones' colouring is not causal
_SMALLEST_BLOCK = 2**14  # samples


class Acoustics:
    """A room's responses as the spectra of blocks."""

    def __init__(self, responses: Responses) -> None:
        self.responses = responses
        _, self.channels, self.taps = responses.whole.shape
        self.size = fft_size(max(4 * self.taps, _SMALLEST_BLOCK))
        self.hop = self.size - self.taps - _GUARD
        self._paths: dict[int, np.ndarray] = {}

    @cached_property
    def early(self) -> "Acoustics":
        """The same room without its late reverberation."""
        return Acoustics(replace(self.responses, whole=self.responses.early))

    def path(self, source: int) -> np.ndarray:
        """Return the spectra, (channel, freq), that carry a source to the microphones."""
        if source not in self._paths:
            self._paths[source] = fft.rfft(self.responses.whole[source], self.size)
        return self._paths[source]

    def band_gains(self, source: int) -> np.ndarray:
        """Return a path's gain in power, (band,), over all microphones."""
        return np.square(np.abs(self.path(source)[:, :-1])).reshape(self.channels, COHERENCE_BANDS, -1).mean((0, 2))

    def waveform(self, spectra: np.ndarray) -> np.ndarray:
        """Return the `hop` samples of a filtered block that have not wrapped round."""
        return fft.irfft(spectra, self.size)[:, self.taps : self.taps + self.hop]


class Scene:
    """A room with a recipe's microphones and noises in it."""

    def __init__(self, acoustics: Acoustics, recipe: Recipe) -> None:
        self._room = acoustics
        self._recipe = recipe
        freqs = fft.rfftfreq(acoustics.size, 1 / RATE)
        self._microphones = microphone_gains(np.random.default_rng([recipe.seed, 0]), recipe, freqs)

    def carry(self, dry: np.ndarray, way: range, samples: int, walk: Range = (0, 1)) -> np.ndarray:
        """Return the first `samples` of a talker's image, (channel, sample).

        way: the room's sources along which they move. walk: where they begin and end, as shares of that way.
        """
        room = self._room
        voices = np.pad(by_position(dry, len(way), walk), ((0, 0), (room.taps, 0)))
        paths = [room.path(source) * self._microphones for source in way]
        image = np.zeros((room.channels, samples), np.float32)
        for start in range(0, samples, room.hop):
            blocks = voices[:, start : start + room.size]
            heard = [
                path * fft.rfft(block, room.size) for path, block in zip(paths, blocks, strict=True) if block.any()
            ]
            if heard:
                image[:, start : start + room.hop] = room.waveform(sum(heard[1:], heard[0]))[:, : samples - start]
        return image

    def noise(self, noises: PlainNoise) -> Iterator[np.ndarray]:
        """Yield the noise's image for ever, as blocks of (channel, hop). Every call gives the same."""
        room = self._room
        recipe = self._recipe
        rng = np.random.default_rng([recipe.seed, 1])
        diffuse_power = 10 ** (recipe.diffuse_gain / 10)
        diffuse_share = diffuse_power / (diffuse_power + 1) if recipe.point_noises else 1

        # The sources are scaled so that the spectra of their sum have an RMS of 1.
        diffuse = noises.draw(rng, room.channels)
        mixing = room.responses.mixing * np.float32(np.sqrt(diffuse_share / diffuse.powers.mean() / room.size))
        points = []
        for source in range(recipe.positions, recipe.positions + recipe.point_noises):
            loop = noises.draw(rng, 1)
            power = (loop.powers * room.band_gains(source)).mean() * room.size
            gain = np.sqrt((1 - diffuse_share) / recipe.point_noises / power)
            points.append((loop, room.path(source) * np.float32(gain)))
        bins = room.size // 2 + 1
        hiss = self_noise(rng, room.channels, 2 * bins)  # of which each block takes other frequencies

        for start in itertools.count(0, room.hop):
            spectra = make_diffuse(spread(fft.rfft(diffuse.read(start, room.size))), mixing)
            for loop, path in points:
                spectra += path * fft.rfft(loop.read(start, room.size))
            spectra += hiss[:, rng.integers(bins) :][:, :bins]
            spectra *= self._microphones
            yield room.waveform(spectra)


def render_utterance(acoustics: Acoustics, recipe: Recipe, dry: np.ndarray, noises: PlainNoise) -> Mixture:
    """Render a mixture whose SNR anyone can measure on its images. The voice keeps its colour."""
    scene = Scene(acoustics, recipe)
    speech = scene.carry(dry, range(recipe.positions), len(dry))
    early = Scene(acoustics.early, recipe).carry(dry, range(recipe.positions), len(dry))
    noise = np.empty_like(speech)
    for start, block in zip(range(0, len(dry), acoustics.hop), scene.noise(noises), strict=False):
        noise[:, start : start + acoustics.hop] = block[:, : len(dry) - start]
    noise -= noise.mean(1, keepdims=True)
    speech_gain, noise_gain = gains(recipe, energy(speech) / speech.size, energy(noise) / noise.size)
    speech *= speech_gain
    early *= speech_gain
    noise *= noise_gain
    return Mixture(speech=speech, noise=noise, early=early)


def energy(image: np.ndarray) -> float:
    """Return the sum of the squares of (channel, sample), in a way that no number of threads changes."""
    return float(np.einsum("cs,cs->c", image, image).sum(dtype=float))


def gains(recipe: Recipe, speech_power: float, noise_power: float) -> tuple[float, float]:
    """Return the gains that bring speech and noise of these powers to a recipe's SNR and level."""
    total = 10 ** (recipe.level / 10)
    noise_share = 1 / (1 + 10 ** (recipe.snr / 10))
    speech_gain = (total * (1 - noise_share) / (speech_power + 1e-30)) ** 0.5
    return speech_gain, (total * noise_share / (noise_power + 1e-30)) ** 0.5
