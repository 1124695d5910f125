"""Training a recogniser that is defined outside the package."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...frontend.level import rms_normalised
from ...records import RATE
from .dev_wer import dev_utterances, dev_wer
from .material import Material


@dataclass(frozen=True, kw_only=True)
class PluginRecogniserTask:
    """Trains a recogniser by its own method `loss(waveforms, texts)`, which takes a list of each."""

    network: Any
    settings: Mapping[str, Any]
    material: Material
    dev: Material
    batch_seconds: float
    device: torch.device

    def output_weights(self) -> Iterable[Tensor]:
        return []

    def loss(self, rng: np.random.Generator, progress: float) -> Tensor:
        speech = self.material.speech
        count = max(round(self.batch_seconds * RATE / speech.lengths.mean()), 1)
        clips = rng.integers(len(speech), size=count).tolist()
        mixtures = [self.material.mix(rng, speech[clip], 1) for clip in clips]
        waveforms = [rms_normalised(torch.from_numpy(mixture.audio[0]).to(self.device)) for mixture in mixtures]
        return self.network.loss(waveforms, [self.material.texts[clip] for clip in clips])

    def dev_score(self) -> str:
        return dev_wer(lambda waveform: self.network(rms_normalised(waveform)), dev_utterances(self.dev, self.device))
