"""Array recordings made from clean speech: draw a recipe from a seed, then render it.

Training's mixtures are short, and all their filtering happens in one long Fourier transform. `scene` renders the same
recipes block by block, for corpora.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import fft

from ...records import RATE
from .noise import NoiseSource, colouring
from .rooms import Range, Responses, RoomBank, fft_size, make_diffuse, spread

VOICE_RIPPLE = 2.0
"""How far a voice is coloured in training, in dB."""
_MICROPHONE_RIPPLE = 0.7  # dB
_RUMBLE = 100  # Hz
_ROLL_OFF = 200  # Hz outside their band in which the microphones fade out
_TELEPHONE = (300, 3400)  # Hz


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Everything about a mixture but its speech and its noise."""

    responses: Responses | None  # None leaves the speech dry
    channels: int
    snr: float  # dB, over all microphones
    level: float = -26.0  # dB full scale, RMS
    point_noises: int = 1
    diffuse_gain: float = 0.0  # dB against the point noises
    bandwidth: float = RATE / 2  # Hz
    lowest: float = 0.0  # Hz, below which the microphones hear nothing
    voice_ripple: float = VOICE_RIPPLE
    seed: int = 0  # of the noise and the microphones' colouring
    positions: int = 1  # how many of the responses' sources are places that talkers speak from


@dataclass(frozen=True, kw_only=True)
class Mixture:
    """Images at the microphones, each (channel, sample)."""

    speech: np.ndarray
    noise: np.ndarray
    early: np.ndarray  # the speech without its late reverberation
    second: np.ndarray | None = None  # a second talker's part of `early`

    @property
    def audio(self) -> np.ndarray:
        """What the microphones record."""
        return self.speech + self.noise


@dataclass(frozen=True, kw_only=True)
class _Spectra:
    """A mixture before its levels are set."""

    size: int  # of the transform
    voice: np.ndarray  # (freq,): what the talker says from the first position
    microphones: np.ndarray  # (channel, freq): their gains
    speech: np.ndarray  # (channel, freq), as recorded
    noise: np.ndarray


def draw_recipe(
    rng: np.random.Generator, rooms: RoomBank, channels: int, snr: tuple[float, float], clean: float
) -> Recipe:
    """Draw a recipe for training. A share `clean` has next to no noise and, on one channel, no room either."""
    quiet = rng.random() < clean
    lowest, bandwidth = _draw_band(rng)
    return Recipe(
        responses=None if quiet and channels == 1 else rooms[int(rng.integers(rooms.count))],
        channels=channels,
        snr=rng.uniform(25, 60) if quiet else rng.uniform(*snr),
        level=rng.uniform(-36, -16),
        point_noises=int(rng.integers(1, 3)),
        diffuse_gain=rng.normal(scale=7),
        bandwidth=bandwidth,
        lowest=lowest,
        seed=int(rng.integers(2**31)),
    )


def _draw_band(rng: np.random.Generator) -> tuple[float, float]:
    """Draw the lowest and the highest frequency that is recorded."""
    kind = rng.random()
    if kind < 0.04:
        return _TELEPHONE
    return 0.0, rng.uniform(3400, 6000) if kind < 0.07 else RATE / 2


def render(recipe: Recipe, dry: np.ndarray, noises: NoiseSource, second: np.ndarray | None = None) -> Mixture:
    """Render a mixture for training, as long as `dry`. The voice is coloured, and the SNR leaves out rumble.

    second: what another talker says, from the room's last source. It keeps its level against `dry`.
    """
    spectra = _propagate(recipe, dry, noises)
    room = recipe.responses
    early = spectra.voice if room is None else spectra.voice * fft.rfft(room.early[0, : recipe.channels], spectra.size)
    parts = [spectra.speech, spectra.noise, early * spectra.microphones]
    if second is not None:
        second_whole, second_early = _second_talker(recipe, second, spectra.size) * spectra.microphones
        parts = [parts[0] + second_whole, parts[1], parts[2] + second_early, second_early]
    whole = fft.irfft(np.stack(parts), spectra.size)
    images = whole[..., : len(dry)]
    speech_level = _audible_level(parts[0], whole[0], images[0])
    noise_level = _audible_level(parts[1], whole[1], images[1])
    _set_levels(images, recipe, speech_level, noise_level)
    return Mixture(speech=images[0], noise=images[1], early=images[2], second=None if second is None else images[3])


def _second_talker(recipe: Recipe, dry: np.ndarray, size: int) -> np.ndarray:
    """Return the spectra of a second talker, (whole | early, channel, freq), carried as strongly as the first."""
    voice = fft.rfft(dry.astype(np.float32), size)
    room = recipe.responses
    if room is None:
        return np.tile(voice, (2, 1, 1))
    paths = np.stack([fft.rfft(responses[-1, : recipe.channels], size) for responses in (room.whole, room.early)])
    return paths * (voice * (np.linalg.norm(room.whole[0]) / np.linalg.norm(room.whole[-1])))


def _propagate(recipe: Recipe, dry: np.ndarray, noises: NoiseSource) -> _Spectra:
    """Send the speech and the noises through the room and the microphones."""
    rng = np.random.default_rng(recipe.seed)
    room = recipe.responses
    size = fft_size(len(dry) + (0 if room is None else room.whole.shape[-1]))
    freqs = fft.rfftfreq(size, 1 / RATE)
    voices = fft.rfft(by_position(dry, recipe.positions), size) * colouring(rng, len(freqs), recipe.voice_ripple)
    noise = noises.draw(rng, recipe.channels, size)
    if room is None:
        speech = np.tile(voices[0], (recipe.channels, 1))
    else:
        paths = fft.rfft(room.whole[: recipe.positions + recipe.point_noises, : recipe.channels], size)
        speech = functools.reduce(np.add, (voice * path for voice, path in zip(voices, paths, strict=False)))
        noise = _unit_rms(make_diffuse(spread(noise), room.mixing)) * 10 ** (recipe.diffuse_gain / 20)
        for path in paths[recipe.positions :]:
            noise += _unit_rms(noises.draw(rng, 1, size) * path) / recipe.point_noises**0.5
    noise = _unit_rms(noise) + self_noise(rng, recipe.channels, len(freqs))
    microphones = microphone_gains(rng, recipe, freqs)
    return _Spectra(
        size=size, voice=voices[0], microphones=microphones, speech=speech * microphones, noise=noise * microphones
    )


def by_position(dry: np.ndarray, positions: int, walk: Range = (0, 1)) -> np.ndarray:
    """Cross-fade speech into what a moving talker says from each place, (position, sample).

    walk: where they begin and end, as shares of their way.
    """
    if positions == 1:
        return np.asarray(dry, np.float32)[None]
    place = np.linspace(walk[0] * (positions - 1), walk[1] * (positions - 1), len(dry), dtype=np.float32)
    return dry.astype(np.float32) * (1 - np.abs(place - np.arange(positions, dtype=np.float32)[:, None])).clip(0)


def self_noise(rng: np.random.Generator, channels: int, bins: int) -> np.ndarray:
    """Draw the microphones' own hiss, (channel, freq), for noise whose spectra have an RMS of 1."""
    hiss = rng.random((channels, 2 * bins), np.float32).view(np.complex64) - np.complex64(0.5 + 0.5j)
    return _unit_rms(hiss) * 10 ** (rng.uniform(-45, -20) / 20)


def microphone_gains(rng: np.random.Generator, recipe: Recipe, freqs: np.ndarray) -> np.ndarray:
    """Draw each microphone's gain at each frequency, (channel, freq)."""
    gains = [colouring(rng, len(freqs), _MICROPHONE_RIPPLE) * 10 ** (rng.normal() / 15) for _ in range(recipe.channels)]
    outside = np.maximum(freqs - recipe.bandwidth, recipe.lowest - freqs)
    return np.stack(gains) * np.clip(1 - outside / _ROLL_OFF, 0, 1).astype(np.float32)


def _set_levels(images: np.ndarray, recipe: Recipe, speech_level: float, noise_level: float) -> None:
    """Scale (image, channel, sample) in place to the recipe's SNR and level. The speech and the noise come first."""
    images[1] *= (speech_level + 1e-20) / (noise_level + 1e-20) * 10 ** (-recipe.snr / 20)
    images *= 10 ** (recipe.level / 20) / (float(np.std(images[0] + images[1])) + 1e-12)


def _audible_level(spectra: np.ndarray, whole: np.ndarray, kept: np.ndarray) -> float:
    """Estimate the level above the rumble of the `kept` part of a waveform, from the spectra of the `whole`."""
    return _rms(spectra) / (whole.std() + 1e-20) * kept.std()


def _rms(spectra: np.ndarray) -> float:
    """Measure spectra above the rumble, which can hold most of a noise's power and hide none of the speech."""
    audible = spectra[:, spectra.shape[1] * 2 * _RUMBLE // RATE :]
    return float(np.sqrt(sum(np.vdot(row, row).real for row in audible) / audible.size)) + 1e-12


def _unit_rms(spectra: np.ndarray) -> np.ndarray:
    return spectra * (1 / _rms(spectra))
