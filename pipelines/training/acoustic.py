"""`train acoustic`: CTC, helped by a phone-in-context target for every frame."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...backend.wrbn.acoustic_model import FRAME_CLASSES, AcousticModel
from ...backend.wrbn.adaptation.gradient import ctc_loss
from ...backend.wrbn.features import BANDS, STREAMS, band_streams
from ...backend.wrbn.recogniser import WrbnRecogniser
from ...checks import Fraction, NonNegative, OptionalText, checked
from ...frontend.networks.layers import ForwardOptions
from ...frontend.networks.precision import mixed_precision
from ..models.store import digest
from ..models.wrbn import acoustic_model
from . import ranks
from .batches import Batch, Batches
from .coded import CodedModel
from .corpus import read_split
from .dev_wer import dev_utterances, dev_wer
from .job import Job
from .material import Material, transcribed
from .options import DevLmName, NamesModel, NetworkOptions, SpeechOptions, Steps
from .plugins import PluginRecogniserTask
from .run import Stage

_STAGE = Stage("acoustic")
_CODED = Stage("coded_acoustic")
_CODED_RESULTS = (Stage("acoustic", trained=False), Stage("dcode", trained=False))
_FRAME_TARGET_WEIGHTS = (1, 0.5, 0.5)  # of the FRAME_CLASSES
_LATE = 0.7  # the progress from which the network often runs as in a stream
_CHUNKS = (16, 8)  # frames after the stride
_STREAM_KEPT = 0.7  # the chance of each sub-band, in an item that loses some at random
_MOST_NEIGHBOURS = 5  # sub-bands that an item loses in one piece
_FRAMES_PER_GAP = 150
_LONGEST_GAP = 12  # frames
_WIDEST_GAP = 10  # bands


@checked
@dataclass(frozen=True, kw_only=True)
class AcousticOptions(NetworkOptions, SpeechOptions):
    """The settings of conf/train/acoustic.yaml."""

    steps: Steps
    frame_weight: NonNegative
    hidden_bands: Fraction
    dcode: Annotated[OptionalText, NamesModel("dcode")]
    lm: DevLmName


def recipe(job: Job) -> Path:
    """Train an acoustic model, and return its file."""
    options = job.options(AcousticOptions)
    if job.trains_plugin:
        return _train_plugin(job, options)
    network, settings = job.network(_STAGE.kind, acoustic_model, options.init)
    coded = None if options.dcode is None else CodedModel.around(network, options.dcode)
    recogniser = job.recogniser(network, options.lm)
    material, dev = _prepare(job, options, [_STAGE] if coded is None else [*_CODED_RESULTS, _CODED])
    task = AcousticTask(
        acoustic=network,
        coded=coded,
        settings=settings,
        batches=Batches(job, options, material, network.units),
        recogniser=recogniser,
        dev=dev,
        options=options,
    )
    if coded is None:
        return job.train(task, options.schedule(options.steps), _STAGE)
    job.train(task, options.schedule(options.steps), _CODED)
    acoustic_stage, dcode_stage = _CODED_RESULTS
    path = job.run.save_model(acoustic_stage, network, settings)
    if ranks.is_main():
        job.run.save_model(dcode_stage, coded.extractor, coded.extractor_settings | {"base": digest(path)})
    return path


def _train_plugin(job: Job, options: AcousticOptions) -> Path:
    network, settings = job.plugin(_STAGE.kind, options.init)
    material, dev = _prepare(job, options, [_STAGE])
    task = PluginRecogniserTask(
        network=network,
        settings=settings,
        material=material,
        dev=dev,
        batch_seconds=options.batch_seconds,
        device=job.device,
    )
    return job.train(task, options.schedule(options.steps), _STAGE)


def _prepare(job: Job, options: AcousticOptions, stages: list[Stage]) -> tuple[Material, Material]:
    split = read_split(job, options.set, options.tokens)
    job.begin(options, stages, recordings=split.training)
    return transcribed(job, options, split)


@dataclass(frozen=True, kw_only=True)
class AcousticTask:
    """Learns the units of each utterance and the state of each frame, with parts of the input hidden."""

    acoustic: AcousticModel
    coded: CodedModel | None  # of the same network, if it learns with D-codes
    settings: Mapping[str, Any]
    batches: Batches
    recogniser: WrbnRecogniser  # of the same network
    dev: Material
    options: AcousticOptions

    @property
    def network(self) -> nn.Module:
        return self.acoustic if self.coded is None else self.coded

    def output_weights(self) -> Iterable[Tensor]:
        injection = [] if self.coded is None else [self.coded.extractor.injection.output]
        return [self.acoustic.output.weight, self.acoustic.frame_output.weight, *injection]

    def mix(self, rng: np.random.Generator) -> Batch:
        return self.batches.mix(rng)

    def loss_of(self, mixed: Batch, rng: np.random.Generator, progress: float) -> Tensor:
        batch = self.batches.finish(mixed)
        device = batch.waveforms.device
        features = self.acoustic.log_mel(batch.waveforms)
        mask = draw_mask(rng, len(features), features.shape[1], self.options.hidden_bands).to(device)
        options = _draw_forward_options(rng, progress)
        if self.coded is not None:
            options = replace(options, shifts=self.coded.draw_shifts(rng, batch))
        with mixed_precision(device):
            log_probs, hidden = self.acoustic(features, options, band_mask=mask)
            frame_logits = self.acoustic.frame_output(hidden[-1]).float().flatten(0, 1)
        frame_targets = torch.from_numpy(batch.states[:, :: self.acoustic.time_stride]).long().flatten(0, 1).to(device)
        parts = zip(frame_logits.split(FRAME_CLASSES, -1), frame_targets.unbind(-1), _FRAME_TARGET_WEIGHTS, strict=True)
        frame_loss = sum(weight * functional.cross_entropy(logits, targets) for logits, targets, weight in parts)
        return ctc_loss(log_probs, batch.units) + self.options.frame_weight * frame_loss

    def dev_score(self) -> str:
        return dev_wer(self.recogniser, dev_utterances(self.dev, self.batches.device))


def _draw_forward_options(rng: np.random.Generator, progress: float) -> ForwardOptions:
    """Run mostly as the default recogniser does; late in the run, also as frozen and streaming ones do."""
    is_late = progress > _LATE
    pooled = rng.random() < (0.25 if is_late else 0.03)
    chunked = rng.random() < (0.12 if is_late else 0.02)
    return ForwardOptions("batch" if pooled else "utterance", chunks=_CHUNKS if chunked else None)


def draw_mask(rng: np.random.Generator, batch: int, frames: int, hidden_bands: float) -> Tensor:
    """Draw a (batch, time, band) mask that hides short gaps in time, and whole sub-bands in a share of the items.

    The other items lose two narrow bands, unless that share, `hidden_bands`, is 0.
    """
    mask = np.ones((batch, frames, BANDS), np.float32)
    streams = band_streams().numpy()
    for item in mask:
        if rng.random() < hidden_bands:
            item[:, _draw_hidden_streams(rng)[streams]] = 0
        elif hidden_bands > 0:
            for start in rng.integers(BANDS, size=2):
                item[:, start : start + rng.integers(_WIDEST_GAP)] = 0
        for start in rng.integers(frames, size=frames // _FRAMES_PER_GAP):
            item[start : start + rng.integers(_LONGEST_GAP)] = 0
    return torch.from_numpy(mask)


def _draw_hidden_streams(rng: np.random.Generator) -> np.ndarray:
    """Choose the sub-bands to hide, never all: any at random, or neighbours, as a band-limited noise covers them."""
    if rng.random() < 0.4:
        hidden = rng.random(STREAMS) >= _STREAM_KEPT
        hidden[rng.integers(STREAMS)] = False
        return hidden
    count = rng.integers(1, _MOST_NEIGHBOURS + 1)
    first = rng.integers(STREAMS - count + 1)
    return (first <= np.arange(STREAMS)) & (np.arange(STREAMS) < first + count)
