"""Batches of transcribed speech, for the acoustic model and for what is trained beside it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...backend.decoding.lexicon import ways_to_say
from ...backend.wrbn.features import HOP
from ...checks import as_range
from ...data.simulation.mixture import Mixture
from ...data.simulation.noise import change_speed
from ...frontend.level import rms_normalised
from ...records import RATE
from ..models.frontend import mask_loader
from . import ranks
from .corpus import load_dictionary
from .job import Job
from .material import Material
from .options import SpeechOptions
from .stages import frontend_without_wpe
from .targets import make_targets

_NOISE_ALONE = 0.02  # the share of items that teach the network to say nothing
_LENGTH_STEP = 48 * HOP  # few distinct batch shapes keep oneDNN's compiled kernels in its cache
_NEIGHBOURS = 100  # to each side, in order of length, that a batch is drawn from
_SPEED_JITTER = (0.97, 1.03)
_LEAST_PADDING = 0.2 * RATE


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Utterances of one length, and their targets."""

    waveforms: Tensor  # (batch, sample)
    units: list[np.ndarray]
    states: np.ndarray  # (batch, time, 3), as in `Target`
    clips: np.ndarray
    speakers: np.ndarray
    speeds: np.ndarray
    enhanced: np.ndarray  # which items stand for the front-end's output

    def at_recognisers_level(self) -> Tensor:
        """Return the waveforms at the level at which a recogniser is given speech."""
        return torch.stack([rms_normalised(waveform) for waveform in self.waveforms])


@dataclass(frozen=True, kw_only=True)
class _Item:
    audio: np.ndarray
    units: np.ndarray
    states: np.ndarray


class Batches:
    """Draws utterances of like length, filled up with their own noise, so that nothing is padding.

    A share `train.enhanced` of them stands for the front-end's output: their noise and late reverberation are turned
    down, as a beamformer would, and they then pass through the shipped post-filter.
    """

    def __init__(self, job: Job, options: SpeechOptions, material: Material, units: str) -> None:
        self.material = material
        self.speeds = as_range(options.speeds)
        self._units = units
        self.device = job.device
        self._samples = options.batch_seconds * RATE
        self._enhanced_share = options.enhanced
        # On one channel, the front-end is its post-filter alone.
        self._postfilter = frontend_without_wpe(mask_loader(job.device), job.device)
        with ranks.main_process_first():
            self._targets = make_targets(material, load_dictionary(options), job.cache(options))
        self._lengths = material.speech.lengths
        self.clips = np.array(sorted(self._targets, key=lambda clip: self._lengths[clip]))
        self._ends = np.cumsum(self._lengths[self.clips])

    def draw(self, rng: np.random.Generator) -> Batch:
        """Draw a batch of about `train.batch_seconds`."""
        return self.finish(self.mix(rng))

    def mix(self, rng: np.random.Generator) -> Batch:
        """Draw a batch on the CPU, up to the post-filter."""
        centre = np.searchsorted(self._ends, rng.uniform(0, self._ends[-1]))
        neighbours = self.clips[max(centre - _NEIGHBOURS, 0) : centre + _NEIGHBOURS]
        count = min(max(round(self._samples / self._lengths[neighbours].mean()), 2), len(neighbours))
        clips = rng.choice(neighbours, count, replace=False)
        jitter = rng.uniform(*_SPEED_JITTER, count) if self.speeds[0] < self.speeds[1] else np.ones(count)
        speeds = rng.uniform(*self.speeds) * jitter
        longest = int((self._lengths[clips] / speeds).max() + _LEAST_PADDING)
        samples = (longest // _LENGTH_STEP + 1) * _LENGTH_STEP
        enhanced = rng.random(count) < self._enhanced_share

        items = [self._item(rng, clips[index], speeds[index], enhanced[index], samples) for index in range(count)]
        return Batch(
            waveforms=torch.from_numpy(np.stack([item.audio for item in items])),
            units=[item.units for item in items],
            states=np.stack([item.states for item in items]),
            clips=clips,
            speakers=np.array([self.material.speakers[clip] for clip in clips]),
            speeds=speeds,
            enhanced=enhanced,
        )

    @torch.no_grad()
    def finish(self, mixed: Batch) -> Batch:
        """Bring a batch to the device, and post-filter its enhanced items."""
        waveforms = mixed.waveforms.to(self.device)
        if rows := np.flatnonzero(mixed.enhanced).tolist():
            waveforms[rows] = self._postfilter(waveforms[rows, None])
        return replace(mixed, waveforms=waveforms)

    @torch.no_grad()
    def in_one_place(self, rng: np.random.Generator, clips: np.ndarray) -> Iterator[tuple[Tensor, list[int]]]:
        """Yield a batch's worth of `clips` with their units, all at one speed, in one room and one kind of noise."""
        speed = rng.uniform(*self.speeds)
        enhanced = rng.random() < self._enhanced_share
        place = rng.integers(2**31)
        clips = rng.permutation(clips)
        count = 1 + np.searchsorted(np.cumsum(self._lengths[clips]), self._samples)
        for clip in clips[:count]:
            place_rng = np.random.default_rng(place)
            dry = np.pad(change_speed(self.material.speech[clip], speed), RATE // 4)
            mixture = self.material.mix(place_rng, dry, 1)
            if enhanced:
                waveform = self._postfilter(torch.from_numpy(_as_if_beamformed(mixture, place_rng)).to(self.device))
            else:
                waveform = torch.from_numpy(mixture.audio[0]).to(self.device)
            yield rms_normalised(waveform), self._units_of(clip).tolist()

    def _item(self, rng: np.random.Generator, clip: int, speed: float, enhanced: bool, samples: int) -> _Item:
        """Mix a clip at a random place within `samples`, and move its targets with it."""
        dry = change_speed(self.material.speech[clip], speed)
        lead = int(rng.integers(samples - len(dry)))
        mixture = self.material.mix(rng, np.pad(dry, (lead, samples - len(dry) - lead)), 1)
        source_frames = np.round((np.arange(samples // HOP + 1) - lead / HOP) * speed).astype(int)
        between_silences = np.pad(self._targets[clip].states, ((1, 1), (0, 0)))
        states = between_silences.take(source_frames + 1, 0, mode="clip")
        if rng.random() <= _NOISE_ALONE:
            noise = mixture.noise * (mixture.audio.std() / mixture.noise.std())
            return _Item(audio=noise[0], units=np.empty(0, int), states=np.zeros_like(states))
        audio = _as_if_beamformed(mixture, rng) if enhanced else mixture.audio
        return _Item(audio=audio[0], units=self._units_of(clip), states=states)

    def _units_of(self, clip: int) -> np.ndarray:
        if self._units == "phones":
            return self._targets[clip].units
        spellings = (way for word in self.material.texts[clip].split() for way in ways_to_say(word, (), self._units))
        return np.array([unit for spelling in spellings for unit in spelling])


def _as_if_beamformed(mixture: Mixture, rng: np.random.Generator) -> np.ndarray:
    return mixture.early + rng.uniform(0.3, 1) * (mixture.audio - mixture.early)
