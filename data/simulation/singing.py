"""A singing voice made from speech, so that training meets long notes and high pitches."""

import numpy as np
from scipy import ndimage, signal

from ...records import RATE

_SLOWING = (1.5, 4)
_KEYNOTES = (110, 550)  # Hz
_NOTE_SECONDS = (0.2, 1.2)
_GLIDE = 0.06  # seconds from one note to the next
_FRAME = 512  # samples
_ENVELOPE_BINS = 4  # the deviation of the smoothing that hides the speech's own harmonics


def sing(rng: np.random.Generator, speech: np.ndarray, samples: int) -> np.ndarray:
    """Sing a stretch of `speech`: its spectral envelope, slowed down, filters a melody's harmonics."""
    _, _, source = signal.stft(_glottal_source(rng, _melody(rng, samples)), nperseg=_FRAME)
    _, _, spoken = signal.stft(np.resize(np.roll(speech, rng.integers(len(speech))), samples), nperseg=_FRAME)
    envelope = np.sqrt(ndimage.gaussian_filter1d(np.abs(spoken) ** 2, _ENVELOPE_BINS, axis=0))
    slowed = ndimage.zoom(envelope, (1, rng.uniform(*_SLOWING)), order=1)[:, : source.shape[1]]
    return signal.istft(source * slowed, nperseg=_FRAME)[1][:samples].astype(np.float32)


def _melody(rng: np.random.Generator, samples: int) -> np.ndarray:
    """Draw the pitch at each sample, in Hz: notes that glide into each other, with vibrato and some wander."""
    time = np.arange(samples) / RATE
    ends = np.cumsum(rng.uniform(*_NOTE_SECONDS, int(time[-1] / _NOTE_SECONDS[0]) + 1))
    notes = rng.integers(-5, 6, len(ends)).astype(float)[np.searchsorted(ends, time)]
    vibrato = rng.uniform(0, 0.7) * np.sin(2 * np.pi * rng.uniform(4.5, 7) * time)
    wander = np.interp(time, time[::800], rng.normal(scale=rng.uniform(0, 0.12), size=len(time[::800])))
    semitones = ndimage.uniform_filter1d(notes, int(_GLIDE * RATE)) + vibrato + wander
    return np.exp(rng.uniform(*np.log(_KEYNOTES))) * 2 ** (semitones / 12)


def _glottal_source(rng: np.random.Generator, pitch: np.ndarray) -> np.ndarray:
    """Sum equally strong harmonics up to the Nyquist frequency, by Dirichlet's formula, and add breath."""
    half_phase = np.pi * (np.cumsum(pitch / RATE) % 1) + 1e-9
    harmonics = RATE / 2 // pitch
    pulses = (np.sin((2 * harmonics + 1) * half_phase) / np.sin(half_phase) - 1) / np.sqrt(2 * harmonics)
    return pulses + np.diff(rng.normal(scale=rng.uniform(0.02, 0.3), size=len(pitch) + 1))
