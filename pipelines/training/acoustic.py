"""The recipe of the acoustic model: CTC, helped by a phone-in-context target for every frame."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...backend.features import BANDS, HOP, band_streams
from ...backend.lexicon import encode
from ...backend.spelling import LETTERS
from ...backend.wrbn import FRAME_CLASSES, Wrbn
from ...data.noise import change_speed
from ...frontend.layers import Context, mixed_precision
from ...records import RATE
from .material import Material
from .targets import Target

_SPEEDS = (0.87, 1.15)
_NOISE_ALONE = 0.02  # the share of items that teach the network to say nothing
_LENGTH_STEP = 48 * HOP  # few distinct batch shapes keep oneDNN's compiled kernels in its cache


@dataclass
class AcousticTask:
    """A batch holds utterances of like length, filled up with their own noise, so that nothing is padding.

    A share `enhanced` of them stands for the front-end's output: their noise and late reverberation are turned
    down, as a beamformer would, and they then pass through the real `postfilter`.
    """

    network: Wrbn
    settings: Mapping[str, Any]
    material: Material
    targets: dict[int, Target]
    dev_score: Callable[[], str]
    postfilter: Callable[[Tensor], Tensor]  # (batch, 1, sample) to (batch, sample)
    batch_seconds: float
    frame_weight: float
    enhanced: float
    kind: str = "acoustic"

    def __post_init__(self) -> None:
        lengths = self.material.speech.lengths
        self.clips = np.array(sorted(self.targets, key=lambda clip: lengths[clip]))
        self.ends = np.cumsum(lengths[self.clips])

    def loss(self, rng: np.random.Generator, progress: float) -> Tensor:
        audio, enhanced, units, states = self._draw(rng)
        device = next(self.network.parameters()).device
        waveforms = torch.from_numpy(audio).to(device)
        with torch.no_grad():
            for item in np.flatnonzero(enhanced):
                waveforms[item] = self.postfilter(waveforms[item, None, None])[0]
        features = self.network.log_mel(waveforms)
        mask = _draw_mask(rng, *features.shape[:2]).to(device)
        with mixed_precision(device):
            log_probs, hidden = self.network(features, _draw_context(rng, progress), band_mask=mask)
            frame_logits = self.network.frame_output(hidden).float().flatten(0, 1)
        frames, counts = torch.full((len(units),), log_probs.shape[1]), torch.tensor([len(u) for u in units])
        labels = torch.from_numpy(np.concatenate(units)).long().to(device)
        ctc = functional.ctc_loss(
            log_probs.transpose(0, 1), labels, frames, counts, reduction="sum", zero_infinity=True
        )
        wanted = torch.from_numpy(states[:, :: self.network.time_stride]).long().flatten(0, 1).to(device)
        parts = zip(frame_logits.split(FRAME_CLASSES, -1), wanted.unbind(-1), (1, 0.5, 0.5), strict=True)
        frame = sum(weight * functional.cross_entropy(logits, target) for logits, target, weight in parts)
        return ctc / int(frames.sum()) + self.frame_weight * frame

    def _draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, list[np.ndarray], np.ndarray]:
        """Audio, (batch, sample); which items to post-filter; their units; and frame targets, (batch, time, 3)."""
        lengths, centre = self.material.speech.lengths, np.searchsorted(self.ends, rng.uniform(0, self.ends[-1]))
        near = self.clips[max(centre - 100, 0) : centre + 100]
        count = min(max(round(self.batch_seconds * RATE / lengths[near].mean()), 2), len(near))
        clips, pace = rng.choice(near, count, replace=False), rng.uniform(*_SPEEDS)
        speeds = pace * rng.uniform(0.97, 1.03, count)
        samples = (int((lengths[clips] / speeds).max() + 0.2 * RATE) // _LENGTH_STEP + 1) * _LENGTH_STEP
        audio, units, states = [], [], []
        enhanced = rng.random(count) < self.enhanced
        for clip, speed, beamformed in zip(clips, speeds, enhanced, strict=True):
            dry = change_speed(self.material.speech[clip], speed)
            lead = int(rng.integers(samples - len(dry)))
            mixture = self.material.mix(rng, np.pad(dry, (lead, samples - len(dry) - lead)), 1)
            source = np.round((np.arange(samples // HOP + 1) - lead / HOP) * speed).astype(int)
            spoken = bool(rng.random() > _NOISE_ALONE)
            heard = mixture.audio if spoken else mixture.noise * (mixture.audio.std() / mixture.noise.std())
            if spoken and beamformed:
                heard = mixture.early + rng.uniform(0.3, 1) * (heard - mixture.early)
            audio.append(heard[0])
            units.append(self._units(clip)[: None if spoken else 0])
            states.append(spoken * np.pad(self.targets[clip].states, ((1, 1), (0, 0))).take(source + 1, 0, mode="clip"))
        return np.stack(audio), enhanced, units, np.stack(states)

    def _units(self, clip: int) -> np.ndarray:
        if self.network.units == "phones":
            return self.targets[clip].units
        words = [[c for c in word if c in LETTERS] for word in self.material.texts[clip].split()]
        return np.array([unit for word in words if word for unit in encode(word, "characters")])


def _draw_context(rng: np.random.Generator, progress: float) -> Context:
    """Mostly as the default recogniser runs; late in the run, also as frozen and streaming ones do."""
    pooled = rng.random() < (0.25 if progress > 0.7 else 0.03)
    chunked = rng.random() < (0.12 if progress > 0.7 else 0.02)
    return Context("batch" if pooled else "utterance", (16, 8) if chunked else None)


def _draw_mask(rng: np.random.Generator, batch: int, frames: int) -> Tensor:
    """(batch, time, band): short gaps in time, and either whole sub-band streams or two narrow bands, hidden."""
    mask, streams = np.ones((batch, frames, BANDS), np.float32), band_streams().numpy()
    for item in mask:
        if rng.random() < 0.2:
            kept = rng.random(streams.max() + 1) < 0.7
            kept[rng.integers(len(kept))] = True
            item *= kept[streams]
        else:
            for start in rng.integers(BANDS, size=2):
                item[:, start : start + rng.integers(10)] = 0
        for start in rng.integers(frames, size=frames // 150):
            item[start : start + rng.integers(12)] = 0
    return torch.from_numpy(mask)
