"""Short crops of labelled voices, heard through random rooms, noise and equipment."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from ...data.simulation.noise import change_speed, colouring
from ...frontend.networks.voices import spectrogram
from ...records import RATE
from .material import Mixing

CROPS_PER_SCENE = 4
_LEAD = RATE // 5  # samples before a crop, whose reverberation reaches into it
_ENVELOPE_ORDER = 24  # cepstral coefficients: enough for formants, and too few for harmonics
_DRY_SHARE = 0.1
_DEREVERBERATED_SHARE = 0.4
_CROSSTALK_SHARE = 0.25
_LOW_PASS_SHARE = 0.25
_HIGH_PASS_SHARE = 0.4


@dataclass(frozen=True, kw_only=True)
class Voice:
    """A speaker played at some speed, which makes them sound like somebody else."""

    speaker: str
    speed: float  # moves pitch and formants together


class VoiceCrops:
    """Draws crops of the voices that are made by giving every speaker every speed."""

    def __init__(self, material: Mixing, speeds: Sequence[float], pitch_spread: float = 0.0) -> None:
        """`pitch_spread` is the standard deviation of the log pitch between crops of one voice."""
        self.material = material
        self.pitch_spread = pitch_spread
        self.clips_of: dict[str, list[int]] = defaultdict(list)
        for clip, speaker in enumerate(material.speakers):
            self.clips_of[speaker].append(clip)
        self.voices = [Voice(speaker=speaker, speed=speed) for speaker in sorted(self.clips_of) for speed in speeds]

    def draw(self, rng: np.random.Generator, scenes: int, samples: int) -> tuple[Tensor, Tensor]:
        """Draw spectrograms, (crop, time, freq), and the index of each one's voice.

        Several voices share each scene. That saves most of the mixing, and a scene then says nothing about who talks.
        """
        labels = rng.integers(len(self.voices), size=scenes * CROPS_PER_SCENE)
        voices = [self.voices[label] for label in labels]
        pitches = np.exp(rng.normal(scale=self.pitch_spread, size=len(voices)))
        dry = np.stack(
            [
                self._speech(rng, voice.speaker, voice.speed * pitch, _LEAD + samples)
                for voice, pitch in zip(voices, pitches, strict=True)
            ]
        )
        heard = np.concatenate([self._in_scene(rng, talkers) for talkers in np.split(dry, scenes)])
        spectra = spectrogram(torch.from_numpy(heard[:, _LEAD:]))
        if self.pitch_spread > 0:
            # Resampling to another pitch moved the formants too, so they are moved back.
            spectra = shift_formants(spectra, torch.from_numpy(1 / pitches).float())
        return spectra, torch.from_numpy(labels)

    def _speech(self, rng: np.random.Generator, speaker: str, speed: float, samples: int) -> np.ndarray:
        """Draw a stretch of a speaker at unit power: the louder of two, since a pause has no voice to learn."""
        clips = self.clips_of[speaker]
        lengths = self.material.speech.lengths[clips]
        chosen = rng.choice(len(clips), p=lengths / lengths.sum())
        needed = int(samples * speed) + 2
        starts = rng.integers(max(lengths[chosen] - needed, 0) + 1, size=2)
        stretches = [self.material.speech.loop(clips[chosen], start, needed) for start in starts]
        louder = max(stretches, key=lambda stretch: float(np.abs(stretch[_LEAD:]).sum()))
        return _unit_power(change_speed(louder, speed)[:samples])

    def _in_scene(self, rng: np.random.Generator, dry: np.ndarray) -> np.ndarray:
        """Record each of the (crop, sample) talkers in one room, with one noise and one microphone."""
        count, samples = dry.shape
        # The transform is circular: the end's reverberation wraps round into the lead, which is cut off.
        size = fft.next_fast_len(samples, real=True)
        speech = fft.rfft(dry, size)
        bins = speech.shape[1]
        speech = _unit_power(speech * fft.rfft(self._response(rng), size) * colouring(rng, bins, 2.0))

        noise = self.material.noises.draw(rng, 1, size)
        snr = rng.uniform(*self.material.snr, size=(count, 1))
        if rng.random() < self.material.clean:
            snr = rng.uniform(25, 50, size=(count, 1))
        heard = speech + _unit_power(noise) * _amplitude(-snr)
        if rng.random() < _CROSSTALK_SHARE:
            heard += np.roll(speech, 1, axis=0) * _amplitude(-rng.uniform(8, 25, size=(count, 1)))
        return fft.irfft(heard * _equipment(rng, bins), size)[:, :samples]

    def _response(self, rng: np.random.Generator) -> np.ndarray:
        """Draw a room response, whose late part may be weakened as WPE and a beamformer weaken it."""
        if rng.random() < _DRY_SHARE:
            return np.ones(1, np.float32)
        room = self.material.rooms[int(rng.integers(self.material.rooms.count))]
        whole = room.whole[0, 0]
        early = np.pad(room.early[0, 0], (0, len(whole) - room.early.shape[-1]))
        late = whole - early
        late_gain = rng.uniform(0.1, 0.7) if rng.random() < _DEREVERBERATED_SHARE else 1.0
        return early + late_gain * late


def shift_formants(spectra: Tensor, factors: Tensor) -> Tensor:
    """Stretch the spectral envelope along frequency, and leave the harmonics where they are.

    spectra: powers, (batch, time, freq).
    factors: by which each item's formant frequencies are multiplied, (batch,).
    """
    bins = spectra.shape[-1]
    orders = torch.arange(1, _ENVELOPE_ORDER + 1).unsqueeze(-1)
    angles = torch.pi * (torch.arange(bins) + 0.5) / bins
    cosines = torch.cos(orders * angles)
    stretched = torch.cos(orders * (angles / factors[:, None, None]).clamp_max(torch.pi))
    floor = 1e-6 * spectra.mean((1, 2), keepdim=True) + 1e-30
    cepstra = (spectra + floor).log_() @ (cosines.mT * (2 / bins))
    return (cepstra @ (stretched - cosines)).exp_().mul_(spectra)


def _equipment(rng: np.random.Generator, bins: int) -> np.ndarray:
    """Draw the gain of a microphone and its channel at each frequency: colouring, resonances and band limits."""
    freqs = np.linspace(0, RATE / 2, bins, dtype=np.float32)
    knots = np.sort(RATE / 2 * rng.random(24) ** 2)
    resonances = np.interp(freqs, knots, _amplitude(rng.normal(scale=rng.uniform(0, 3), size=len(knots))))
    gains = colouring(rng, bins, rng.uniform(0, 3), rng.normal(scale=1.2)) * resonances.astype(np.float32)
    if rng.random() < _LOW_PASS_SHARE:
        gains *= np.clip((rng.uniform(3600, 7600) - freqs) / 400, 0.003, 1)
    if rng.random() < _HIGH_PASS_SHARE:
        gains *= np.clip(freqs / rng.uniform(60, 350), 0, 1) ** 3
    return gains


def _amplitude(decibels: np.ndarray) -> np.ndarray:
    return (10 ** (decibels / 20)).astype(np.float32)


def _unit_power(signals: np.ndarray) -> np.ndarray:
    """Scale waveforms or spectra to a mean power of 1 along their last axis."""
    powers = np.vecdot(signals, signals).real / signals.shape[-1]
    return signals * (1 / np.sqrt(powers + 1e-20))[..., None]
