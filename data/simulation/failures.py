"""The ways in which a microphone fails."""

from dataclasses import replace

import numpy as np
from scipy import fft

from ...records import RATE
from .mixture import Mixture

FAILURES = ("dead", "dropout", "crackle", "covered")
_BURST = 800  # samples


def break_microphone(mixture: Mixture, channel: int, failure: str, rng: np.random.Generator) -> Mixture:
    """Give one microphone one of the `FAILURES`. What it loses, every image loses; what it adds is noise."""
    noise = mixture.noise.copy()
    samples = noise.shape[1]
    hiss = mixture.audio[channel].std() * rng.standard_normal(samples, np.float32)
    if failure == "crackle":
        bursts = np.repeat(rng.random(samples // _BURST + 1) < 0.3, _BURST)[:samples]
        noise[channel, bursts] += 3 * hiss[bursts]
        return replace(mixture, noise=noise)
    speech = mixture.speech.copy()
    early = mixture.early.copy()
    start = rng.uniform(0, 0.5) * samples
    end = start + rng.uniform(0.2, 0.5) * samples
    for image in (speech, noise, early):
        if failure == "covered":
            image[channel] = _muffled(image[channel])
        elif failure == "dead":
            image[channel] = 0
        else:
            image[channel, int(start) : int(end)] = 0
    noise[channel] += hiss / 1000
    return replace(mixture, speech=speech, noise=noise, early=early)


def _muffled(waveform: np.ndarray) -> np.ndarray:
    loss = 4 + (fft.rfftfreq(len(waveform), 1 / RATE) / 150) ** 2
    return fft.irfft(fft.rfft(waveform) / loss, len(waveform))
