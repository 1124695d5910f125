"""What the add-ons' recipes share: the frozen recogniser, its speech, and who says what."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ....checks import Count, checked
from ...models.store import model_digest
from ...models.weights import Network
from ...models.wrbn import load_acoustic
from ...progress import track
from ..batches import Batch, Batches
from ..corpus import read_split
from ..job import Job
from ..material import transcribed
from ..options import AcousticName, NetworkOptions, SpeechOptions, Steps
from ..prefetch import ahead, mixing_processes
from ..run import Stage

Items = TypeVar("Items", list[Any], Tensor)
_PACES = 3  # slow, middling and fast speech count as three voices


@dataclass(frozen=True, kw_only=True)
class AddOnOptions(SpeechOptions):
    """The settings that every add-on has."""

    model: AcousticName


@checked
@dataclass(frozen=True, kw_only=True)
class CodeOptions(NetworkOptions, AddOnOptions):
    """The settings of conf/train/codes.yaml."""

    steps: Steps


@checked
@dataclass(frozen=True, kw_only=True)
class SurveyOptions(CodeOptions):
    """The settings of an add-on that first learns from a fixed set of batches."""

    survey: Count


@dataclass(frozen=True, kw_only=True)
class Surveyed:
    """The items of a batch that hold speech."""

    features: Tensor  # (batch, time, band)
    voices: Tensor  # (batch,)


class AddOnJob:
    """A job that adds to a frozen acoustic model."""

    def __init__(self, job: Job, options: AddOnOptions) -> None:
        self.job = job
        self.recogniser = job.recogniser(load_acoustic(options.model, job.device))
        self._options = options

    def begin(self, stages: Sequence[Stage]) -> "VoiceBatches":
        """Claim the run's folder, and prepare its speech."""
        split = read_split(self.job, self._options.set, self._options.tokens)
        self.job.begin(self._options, stages, recordings=split.training)
        material, _ = transcribed(self.job, self._options, split)
        batches = Batches(self.job, self._options, material, self.recogniser.network.units)
        return VoiceBatches(batches, self.recogniser.network.log_mel)

    def network(
        self, stage: Stage, network_class: type[Network], init: str | None, **from_data: Any
    ) -> tuple[Network, dict[str, Any]]:
        """Build the add-on as `Job.network` does. Its settings gain `base`, the digest of its acoustic model."""

        def construct(base: str | None = None, **sizes: Any) -> Network:
            return network_class(**sizes)

        network, settings = self.job.network(stage.kind, construct, init, **from_data)
        return network, settings | {"base": model_digest(self._options.model, "acoustic")}


class VoiceBatches:
    """Batches as an add-on sees them: as features, each of a voice. A voice is a speaker at one pace."""

    def __init__(self, batches: Batches, log_mel: torch.nn.Module) -> None:
        self.batches = batches
        self._log_mel = log_mel
        names, self.speakers = np.unique(batches.material.speakers, return_inverse=True)  # of each clip
        self.voice_count = len(names) * _PACES

    def features(self, batch: Batch) -> Tensor:
        """Compute the log-mel features, at the level at which the recogniser is given speech."""
        return self._log_mel(batch.at_recognisers_level())

    def voices(self, batch: Batch) -> Tensor:
        """Return the number of each item's voice."""
        edges = np.linspace(*self.batches.speeds, _PACES + 1)[1:-1]
        numbers = self.speakers[batch.clips] * _PACES + np.digitize(batch.speeds, edges)
        return torch.from_numpy(numbers).to(batch.waveforms.device)

    def survey(self, count: int) -> Iterator[Surveyed]:
        """Yield the same `count` batches every time."""
        indices = range(count)
        processes = mixing_processes(self.batches.device)
        mixed = ahead(lambda index: self.batches.mix(np.random.default_rng([1, index])), indices, processes)
        for _, batch in zip(track(indices, "Listening"), map(self.batches.finish, mixed), strict=True):
            has_speech = torch.tensor([len(units) > 0 for units in batch.units])
            yield Surveyed(features=self.features(batch)[has_speech], voices=self.voices(batch)[has_speech])


def split_off_tenth(items: Items) -> tuple[Items, Items]:
    """Return the items to train on, and the last tenth for the dev score. A lone item serves as both."""
    cut = len(items) * 9 // 10
    return items[: max(cut, 1)], items[cut:]
