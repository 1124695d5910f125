"""`train monitor`: the autoencoder learns the network's outputs, under the same hidden sub-bands as in its training."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....backend.adaptation.streams import Autoencoder, emitted, m_measure
from ....records import Conditioning
from ...weights import save_network
from .. import ranks
from ..acoustic import draw_mask
from ..job import Job
from .setting import Setting

_CROP, _CROPS = 16, 64  # frames, and how many such stretches make a batch


def recipe(job: Job) -> Path:
    setting, rng, outputs = Setting(job), np.random.default_rng(0), list[Tensor]()
    for features, _ in setting.survey("Listening"):
        with torch.no_grad():
            mask = draw_mask(rng, len(features), 1, 0.5).to(features)
            outputs += setting.recogniser.run(features, Conditioning(band_mask=mask))[0].unbind()
    model, settings = setting.add_on("monitor", units=outputs[0].shape[1])
    path = job.train(MonitorTask(model, settings, torch.cat(outputs)))
    with torch.no_grad():
        scores = torch.tensor([(m_measure(emitted(item)), model(item[None])) for item in outputs])
    model.deviations[:] = scores.std(0, correction=0) + 1e-6
    if ranks.rank() == 0:
        save_network(path, "monitor", model, settings)
    return path


@dataclass
class MonitorTask:
    network: Autoencoder
    settings: Mapping[str, Any]
    log_probs: Tensor  # (time, unit); the last tenth is held out
    kind: str = "monitor"

    def loss(self, rng: np.random.Generator, progress: float) -> Tensor:
        starts = rng.integers(max(len(self.log_probs) * 9 // 10 - _CROP, 1), size=(_CROPS, 1))
        return self.network(self.log_probs[starts + np.arange(_CROP)]).mean()

    def dev_score(self) -> str:
        return f"squared error {float(self.network(self.log_probs[None, -len(self.log_probs) // 10 - _CROP :])):.4f}"
