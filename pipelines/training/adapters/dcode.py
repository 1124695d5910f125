"""`train dcode`: first the BLSTM that tells voices apart, then what its code does to the network."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.cluster import hierarchy
from torch import Tensor
from torch.nn import functional

from ....backend.adaptation.dcode import Dcode
from ...build_adapter import load_add_on
from ..job import Job
from .setting import Setting, mixed_codes, surveyed, voice_codes

_DEV_BATCHES = 6


def recipe(job: Job) -> Path:
    setting, options = Setting(job), job.config.train
    survey, classes = list(setting.survey("Listening")), torch.arange(setting.voices, device=job.device)
    if options.clusters is not None:
        ivectors = load_add_on(options.ivector, "ivector", options.model, job.device)
        points = voice_codes(ivectors, *surveyed(ivectors, survey), setting.voices).cpu().numpy()
        classes = torch.from_numpy(hierarchy.fcluster(hierarchy.ward(points), options.clusters, "maxclust") - 1).to(
            classes
        )
    model, settings = setting.add_on("dcode", layers=setting.layers, classes=int(classes.max()) + 1)
    task = ExtractorTask(model, settings, setting, classes)
    setting.within("extractor").train(task, steps=options.extractor_steps, rate=options.extractor_rate)
    statistics, voices = surveyed(model.eval(), survey)
    model.calibrate(statistics, classes[voices])
    by_voice = voice_codes(model, statistics, voices, setting.voices)
    return setting.train_injection("dcode", model, settings, mixed_codes(model, by_voice))


@dataclass
class ExtractorTask:
    network: Dcode
    settings: Mapping[str, Any]
    setting: Setting
    classes: Tensor  # of each voice
    kind: str = "dcode"

    def loss(self, rng: np.random.Generator, progress: float) -> Tensor:
        logits, weights, labels = self._classify(rng)
        errors = functional.cross_entropy(logits.mT, labels[:, None].expand_as(weights), reduction="none")
        return (errors * weights).sum() / weights.sum().clamp_min(1)

    def dev_score(self) -> str:
        tried = (self._classify(np.random.default_rng([2, index])) for index in range(_DEV_BATCHES))
        right = torch.cat([(x.log_softmax(-1) * weights[..., None]).sum(1).argmax(1) == y for x, weights, y in tried])
        return (
            f"{100 * right.float().mean():.0f} % of fresh mixtures given to the right one of {len(self.network.codes)}"
        )

    def _classify(self, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        batch = self.setting.batches.draw(rng)
        _, logits, weights = self.network(self.setting.features(batch))
        spoken = torch.tensor([len(units) > 0 for units in batch.units]).to(weights)
        return logits, weights * spoken[:, None], self.classes[self.setting.voice(batch)]
