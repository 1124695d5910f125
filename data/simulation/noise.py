"""Noise for mixtures: recordings, babble and synthetic sounds, endlessly varied."""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy import fft

from ...records import RATE
from ..storage.clips import Clips
from .rooms import COHERENCE_BANDS


def change_speed(audio: np.ndarray, factor: float) -> np.ndarray:
    """Play `factor` times as fast, which moves pitch and formants too."""
    return audio if factor == 1 else soxr.resample(audio, RATE * factor, RATE, "LQ")


def colouring(rng: np.random.Generator, bins: int, spread: float, tilt: float = 0.0) -> np.ndarray:
    """Draw a smooth random gain from 0 to 8 kHz: `spread` dB of ripple on a slope of `tilt` dB per octave."""
    octaves = np.linspace(-4, 4, 13)
    gains = 10 ** ((rng.normal(scale=spread, size=len(octaves)) + tilt * octaves) / 20)
    return np.interp(np.linspace(0, RATE / 2, bins), 500 * 2**octaves, gains).astype(np.float32)


def _unit_power(audio: np.ndarray) -> np.ndarray:
    return audio / np.float32(np.sqrt(np.vdot(audio, audio).real / audio.size) + 1e-12)


class PlainNoise:
    """Gives noise recordings as they are, for corpora."""

    def __init__(self, recordings: Clips) -> None:
        self._recordings = recordings
        self._powers: dict[int, np.ndarray] = {}

    def draw(self, rng: np.random.Generator, count: int) -> "NoiseLoop":
        """Draw a recording, and `count` places to play it from that lie far apart."""
        index = self._recordings.draw(rng)
        if index not in self._powers:
            self._powers[index] = _band_powers(self._recordings[index])
        starts = _spread_starts(self._recordings, index, rng, count)
        return NoiseLoop(clips=self._recordings, index=index, starts=starts, powers=self._powers[index])


@dataclass(frozen=True, kw_only=True)
class NoiseLoop:
    """A recording that repeats for ever, played from several places at once."""

    clips: Clips
    index: int
    starts: np.ndarray
    powers: np.ndarray  # (band,): the whole recording's spectrum, whose mean is its power

    def read(self, start: int, samples: int) -> np.ndarray:
        """Return (place, sample)."""
        return _stretches(self.clips, self.index, self.starts + start, samples)


def _band_powers(clip: np.ndarray) -> np.ndarray:
    frames = np.pad(clip, (0, -len(clip) % (2 * COHERENCE_BANDS))).reshape(-1, 2 * COHERENCE_BANDS)
    return np.square(np.abs(fft.rfft(frames)[:, :-1])).sum(0, float) / len(clip) + 1e-20


class NoiseSource:
    """Gives varied noise for training. Babble is made of `speech`; without `recordings` the rest is synthetic."""

    def __init__(self, speech: Clips, recordings: Clips | None) -> None:
        self.speech = speech
        self.recordings = recordings

    def draw(self, rng: np.random.Generator, count: int, samples: int) -> np.ndarray:
        """Draw `count` independent stretches of babble, a synthetic sound or a recording, as coloured spectra."""
        kind = rng.random()
        if kind < 0.22:
            audio = self._babble(rng, count, samples)
            tilt = rng.uniform(-3, 1)
        elif kind < 0.34 or self.recordings is None:
            audio = _synthetic(rng, count, samples)
            tilt = rng.uniform(-7, 0)
        else:
            audio = _recorded(self.recordings, rng, count, samples)
            tilt = rng.uniform(-3, 1.5)
        spectra = fft.rfft(_unit_power(audio))
        return spectra * colouring(rng, spectra.shape[1], 3.0, tilt)

    def _babble(self, rng: np.random.Generator, count: int, samples: int) -> np.ndarray:
        talkers = rng.integers(3, 10)
        voices = [
            self.speech.loop(int(rng.integers(len(self.speech))), int(rng.integers(2**30)), samples)
            for _ in range(talkers + count)
        ]
        # Channels share voices, but at unrelated times.
        crowd = sum(_unit_power(voice) for voice in voices[count:])
        shifts = np.arange(count) * samples // count
        return np.stack([np.roll(crowd, shift) + _unit_power(own) for shift, own in zip(shifts, voices, strict=False)])


def _spread_starts(clips: Clips, index: int, rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.integers(2**30) + np.arange(count) * (clips.lengths[index] // count)


def _stretches(clips: Clips, index: int, starts: np.ndarray, samples: int) -> np.ndarray:
    return np.stack([clips.loop(index, start, samples) for start in starts])


def _recorded(clips: Clips, rng: np.random.Generator, count: int, samples: int) -> np.ndarray:
    index = clips.draw(rng, power=0.8)
    speed = float(np.exp(rng.uniform(-0.35, 0.35)))
    stretches = _stretches(clips, index, _spread_starts(clips, index, rng, count), int(samples * speed) + 2).ravel()
    audio = change_speed(stretches, speed)[: count * samples].reshape(count, samples)
    return audio[:, ::-1] if rng.random() < 0.2 else audio


def _synthetic(rng: np.random.Generator, count: int, samples: int) -> np.ndarray:
    """Make hiss that swells and fades, sometimes with knocks or the hum of a machine."""
    knots = np.linspace(0, samples, 2 + int(samples / RATE * np.exp(rng.uniform(-1, 2.5))))
    envelope = np.interp(np.arange(samples), knots, np.exp(rng.normal(scale=rng.uniform(0, 0.9), size=len(knots))))
    if rng.random() < 0.4:
        for start in rng.integers(samples, size=rng.integers(1, 12)):
            decay = np.exp(-np.arange(min(4000, samples - start)) / rng.uniform(50, 800))
            envelope[start : start + len(decay)] += rng.uniform(2, 12) * decay
    audio = rng.standard_normal((count, samples), np.float32) * envelope.astype(np.float32)
    if rng.random() < 0.3:
        cycle = rng.standard_normal(rng.integers(30, 400), np.float32) * np.float32(rng.uniform(0.3, 2))
        audio += np.stack([np.resize(np.roll(cycle, rng.integers(len(cycle))), samples) for _ in range(count)])
    return audio
