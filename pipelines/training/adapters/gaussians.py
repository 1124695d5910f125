"""`train gaussians`: the Gaussian layer, its prior, and CMLLR's mixtures."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ....backend.wrbn.adaptation.cmllr import labelled_cepstra
from ....backend.wrbn.adaptation.gaussians import GaussianLayer, forward_backward
from ....backend.wrbn.conditioning import Conditioning
from ....checks import Count, checked
from ....errors import ConfigError
from ....records import RATE
from ...progress import track
from ..job import Job
from ..run import Stage
from .add_on import AddOnJob, AddOnOptions
from .speaker_adaptive import Block, fit_layer

_STAGE = Stage("gaussians", trained=False)


@checked
@dataclass(frozen=True, kw_only=True)
class GaussianOptions(AddOnOptions):
    """The settings of conf/train/gaussians.yaml."""

    blocks: Count


@torch.no_grad()
def recipe(job: Job) -> Path:
    """Fit the add-on, and return its file."""
    options = job.options(GaussianOptions)
    job.check_model(GaussianLayer)
    add_on = AddOnJob(job, options)
    recogniser = add_on.recogniser
    layer = job.model_group["layer"]
    probe = recogniser.emit(torch.zeros(RATE, device=job.device))
    depth = len(probe.layers) - 1
    if layer > depth or recogniser.network.units != "phones":
        raise ConfigError(f"The Gaussian layer needs an acoustic model over phones, and model.layer up to {depth}.")
    inputs = probe.layers[layer].shape[1]
    unit_count = probe.log_probs.shape[1]
    model, settings = add_on.network(_STAGE, GaussianLayer, init=None, inputs=inputs, units=unit_count, tied=True)

    speech = add_on.begin([_STAGE])
    clips = speech.batches.clips
    speakers = np.unique(speech.speakers[clips])
    blocks = []
    cepstra = []
    for index in track(range(options.blocks), "Listening"):
        own_clips = clips[speech.speakers[clips] == speakers[index % len(speakers)]]
        frames = []
        labels = []
        for waveform, units in speech.batches.in_one_place(np.random.default_rng([1, index]), own_clips):
            features = recogniser.network.log_mel(waveform[None])
            log_probs, hidden = recogniser.run(features, Conditioning())
            frames.append(hidden[layer][0].float())
            labels.append(forward_backward(log_probs, [units])[0].argmax(1))
            cepstra.append(labelled_cepstra(recogniser, features, units))
        blocks.append(Block(hidden=torch.cat(frames), units=torch.cat(labels)))

    all_cepstra, states = (torch.cat(parts) for parts in zip(*cepstra, strict=True))
    model.spectral.fit(all_cepstra, states)
    fit_layer(model, blocks)
    return job.run.save_model(_STAGE, model, settings)
