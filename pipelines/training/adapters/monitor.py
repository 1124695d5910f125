"""`train monitor`: the autoencoder learns the network's outputs on its training data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....backend.wrbn.adaptation.monitor import Autoencoder, emitted
from ....backend.wrbn.conditioning import Conditioning
from ....backend.wrbn.recogniser import WrbnRecogniser
from ....errors import InputError
from ..job import Job
from ..run import Stage
from .add_on import AddOnJob, Surveyed, SurveyOptions, split_off_tenth

_STAGE = Stage("monitor")
_BATCH = 512  # tokens


def recipe(job: Job) -> Path:
    """Train the add-on, and return its file."""
    options = job.options(SurveyOptions)
    add_on = AddOnJob(job, options)
    units = add_on.recogniser.network.output.out_features
    model, settings = add_on.network(_STAGE, Autoencoder, options.init, units=units)
    emissions = _emissions(add_on.recogniser, add_on.begin([_STAGE]).survey(options.survey))
    if not emissions:
        raise InputError(f"{options.model}: recognises nothing in this speech. Train it further first.")
    training, dev = split_off_tenth(emitted(torch.cat(emissions)))
    task = MonitorTask(network=model, settings=settings, tokens=training, dev=dev)
    job.train(task, options.schedule(options.steps), _STAGE)
    with torch.no_grad():
        model.deviations *= torch.stack(list(map(model.measures, emissions))).std(0, correction=0) + 1e-6
    return job.run.save_model(_STAGE, model, settings)


@torch.no_grad()
def _emissions(recogniser: WrbnRecogniser, survey: Iterable[Surveyed]) -> list[Tensor]:
    """Return the log-probabilities of each utterance that has any token. Its blanks count towards its entropy."""
    utterances = (log_probs for batch in survey for log_probs in recogniser.run(batch.features, Conditioning())[0])
    return [log_probs for log_probs in utterances if len(emitted(log_probs))]


@dataclass(frozen=True, kw_only=True)
class MonitorTask:
    """Reconstructs the log-probabilities of emitted tokens."""

    network: Autoencoder
    settings: Mapping[str, Any]
    tokens: Tensor
    dev: Tensor

    def output_weights(self) -> Iterable[Tensor]:
        return [self.network.output.weight]

    def loss(self, rng: np.random.Generator, progress: float) -> Tensor:
        return self.network(self.tokens[rng.integers(len(self.tokens), size=_BATCH)])

    def dev_score(self) -> str:
        return f"squared error {float(self.network(self.dev)):.5f}"
