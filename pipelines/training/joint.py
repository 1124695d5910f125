"""`train joint`: the mask network learns through the beamformer, from the recogniser's loss alone."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn

from ...backend.decoding.lexicon import ways_to_say
from ...backend.wrbn.adaptation.gradient import ctc_loss
from ...backend.wrbn.conditioning import Conditioning
from ...backend.wrbn.recogniser import WrbnRecogniser
from ...checks import Count, Text, checked
from ...data.audio.sources import open_recording
from ...errors import ConfigError, InputError
from ...frontend.enhancement.enhancer import Frontend
from ...frontend.level import rms_normalised
from ...frontend.prepare.selection import MicrophoneSelector
from ...records import Recording
from ..models.frontend import mask_network
from ..models.language_model import pronunciations
from ..models.store import model_path
from ..models.weights import load_network
from ..models.wrbn import load_acoustic
from .corpus import load_dictionary, read_split
from .dev_wer import dev_wer
from .job import Job
from .options import AcousticName, DevLmName, NamesModel, NetworkOptions, Steps, TextOptions
from .run import Stage
from .stages import frontend_without_wpe, microphone_selector

log = logging.getLogger("beamscribe")
_STAGE = Stage("masks")
_LONGEST = 30  # seconds; the memory of a backward pass grows with length

Spelling = list[list[int]]
"""The ways in which one word can be said, as units."""


@checked
@dataclass(frozen=True, kw_only=True)
class JointOptions(NetworkOptions, TextOptions):
    """The settings of conf/train/joint.yaml."""

    init: Annotated[Text, NamesModel()]
    model: AcousticName
    lm: DevLmName
    steps: Steps
    batch: Count


def recipe(job: Job) -> Path:
    """Fine-tune a mask network on noisy recordings with transcripts, and return its file."""
    options = job.options(JointOptions)
    if job.noise is not None or job.model_group:
        raise ConfigError("--noise and model= cannot apply: joint training adapts train.init to the corpus as it is.")
    network, settings = load_network(model_path(options.init, _STAGE.kind), _STAGE.kind, mask_network)
    recogniser = job.recogniser(load_acoustic(options.model, job.device), options.lm)
    split = read_split(job, options.set, options.tokens)
    job.begin(options, [_STAGE], recordings=split.training)
    utterances = _spelled(split.training, options, recogniser.network.units)
    if not utterances:
        raise InputError(f"{job.corpora[0]}: has no utterance of up to {_LONGEST} s whose words can be pronounced.")
    if skipped := len(split.training) - len(utterances):
        log.warning("Skipped %d of %d utterances: empty, too long or not pronounceable.", skipped, len(split.training))
    task = JointTask(
        network=network.to(job.device),
        settings=settings,
        frontend=frontend_without_wpe(lambda _: network, job.device),
        select=microphone_selector(job.device),
        recogniser=recogniser,
        utterances=utterances,
        dev=split.dev,
        batch=options.batch,
        device=job.device,
    )
    return job.train(task, options.schedule(options.steps), _STAGE)


def _spelled(
    recordings: Sequence[Recording], options: JointOptions, units: str
) -> list[tuple[Recording, list[Spelling]]]:
    """Return the recordings that can be trained on, each with the spellings of its words."""
    sentences = [(recording.text or "").split() for recording in recordings]
    known = pronunciations(sorted(set(chain.from_iterable(sentences))), load_dictionary(options))
    spellings = {word: ways_to_say(word, ways, units) for word, ways in known.items()}
    return [
        (recording, [spellings[word] for word in words])
        for recording, words in zip(recordings, sentences, strict=True)
        if words and all(map(spellings.get, words)) and 0 < (open_recording(recording).seconds or 0) <= _LONGEST
    ]


@dataclass(frozen=True, kw_only=True)
class JointTask:
    """Learns from the CTC loss of a frozen recogniser on the front-end's output."""

    network: nn.Module
    settings: Mapping[str, Any]
    frontend: Frontend
    select: MicrophoneSelector
    recogniser: WrbnRecogniser
    utterances: Sequence[tuple[Recording, list[Spelling]]]
    dev: Sequence[Recording]
    batch: int
    device: torch.device

    def output_weights(self) -> Iterable[Tensor]:
        return self.network.get_submodule("output").parameters()

    def loss(self, rng: np.random.Generator, progress: float) -> Tensor:
        self.network.eval()  # a batch of a few utterances is too small to take statistics from
        losses = []
        for index in rng.integers(len(self.utterances), size=self.batch):
            recording, spellings = self.utterances[index]
            features = self.recogniser.network.log_mel(self._enhanced(recording)[None])
            log_probs, _ = self.recogniser.run(features, Conditioning())
            losses.append(ctc_loss(log_probs, [as_spoken(log_probs.detach(), spellings)]))
        return torch.stack(losses).mean()

    def dev_score(self) -> str:
        return dev_wer(self.recogniser, ((self._enhanced(recording), recording.text or "") for recording in self.dev))

    def _enhanced(self, recording: Recording) -> Tensor:
        waveform = torch.from_numpy(open_recording(recording).read()).to(self.device)
        with torch.no_grad():
            healthy = list(self.select(waveform).channels)
        return rms_normalised(self.frontend(waveform[healthy]))


def as_spoken(log_probs: Tensor, spellings: Sequence[Spelling]) -> list[int]:
    """Return the units of the pronunciations that fit best, chosen one word at a time."""
    chosen = [ways[0] for ways in spellings]
    for position, ways in enumerate(spellings):
        if len(ways) > 1:
            before = list(chain.from_iterable(chosen[:position]))
            after = list(chain.from_iterable(chosen[position + 1 :]))
            losses = [float(ctc_loss(log_probs, [before + way + after])) for way in ways]
            chosen[position] = ways[int(np.argmin(losses))]
    return list(chain.from_iterable(chosen))
