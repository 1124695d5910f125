"""What every recipe starts from: the settings, the user's inputs, and the folder of the run."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from ...backend.wrbn.acoustic_model import AcousticModel
from ...backend.wrbn.recogniser import WrbnRecogniser
from ...checks import Whole, check_arguments, checked
from ...data.corpora.reader import refuse_output_in_corpus
from ...data.discovery.folders import audio_files
from ...errors import ConfigError, InputError, settings_of
from ...frontend.networks.layers import ForwardOptions
from ...records import Recording
from ..models.decoder import build_decoder
from ..models.stages import build_stage
from ..models.store import model_path
from ..models.weights import Network, load_network, load_weights
from .identity import RunIdentity, flatten_settings
from .loop import Task, train
from .options import MixtureOptions, Options
from .run import Run, Stage
from .schedule import Schedule
from .stages import ngram_settings

RecipeOptions = TypeVar("RecipeOptions", bound=Options)


@checked
@dataclass(frozen=True, kw_only=True)
class Job:
    """One call of `train`. A recipe reads its `options`, lists its data, calls `begin`, and then does the work."""

    recipe: str
    train_group: Mapping[str, Any]
    model_group: Mapping[str, Any]
    seed: Whole
    yaml: str  # the text of config.yaml
    device: torch.device
    corpora: Sequence[Path]
    dev: Path | None
    noise: Path | None
    folder: Path
    overwrite: bool = False

    @property
    def inputs(self) -> list[Path]:
        """The paths that the user gave."""
        return [path for path in (*self.corpora, self.dev, self.noise) if path is not None]

    @property
    def trains_plugin(self) -> bool:
        """Whether the network is a class of the user's."""
        return "_target_" in self.model_group

    @cached_property
    def noise_files(self) -> list[Path]:
        """The audio of --noise, which is a file or a folder."""
        if self.noise is None:
            return []
        if not os.path.exists(self.noise):
            raise InputError(f"{self.noise}: no such file or folder.")
        return audio_files(self.noise) if self.noise.is_dir() else [self.noise]

    @cached_property
    def run(self) -> Run:
        """The run's folder."""
        return Run(self.folder, self.yaml, self.overwrite)

    def options(self, kind: type[RecipeOptions]) -> RecipeOptions:
        """Turn the `train` group into a recipe's checked options."""
        if wrong := sorted(self.train_group.keys() ^ {field.name for field in fields(kind)}):
            cause = f"is no setting of `train {self.recipe}`" if wrong[0] in self.train_group else "needs a value"
            raise ConfigError(f"train.{wrong[0]}: {cause}.")
        with settings_of("train"):
            return kind(**self.train_group)

    def cache(self, options: MixtureOptions) -> Path:
        """Return the folder for decoded audio, rooms and alignments."""
        folder = self.folder / "cache" if options.cache is None else Path(options.cache).expanduser()
        refuse_output_in_corpus(self.inputs, folder)
        return folder

    def begin(
        self,
        options: Options,
        stages: Sequence[Stage],
        *,
        recordings: Sequence[Recording] = (),
        sentences: Sequence[str] = (),
    ) -> None:
        """Claim the folder for the run that makes `stages` from this training data. The first stage is its result."""
        named_files = options.files(stages[0].kind)
        identity = RunIdentity(
            settings={"recipe": self.recipe} | flatten_settings(self.seed, self.model_group, options.fixed_values()),
            named_files={f"train.{key}": path for key, path in named_files.items()},
            recordings=recordings,
            sentences=sentences,
            noise=self.noise_files,
        )
        self.run.begin(identity, stages)

    def train(self, task: Task, schedule: Schedule, stage: Stage) -> Path:
        """Train one stage, and return its model file."""
        return train(task, schedule, self.run, stage, self.seed)

    def check_model(self, network_class: type[nn.Module]) -> None:
        """Refuse a wrong `model` group early, for a network that cannot be built until the data has been read."""
        with self._describing_network():
            inspect.signature(network_class).bind_partial(**self.model_group)
            check_arguments(network_class, self.model_group)

    def network(
        self, kind: str, construct: Callable[..., Network], init: str | None, **from_data: Any
    ) -> tuple[Network, dict[str, Any]]:
        """Build the network that `model=` describes, and return it with its settings.

        `from_data` are the sizes that the corpus decides. A model `init` gives the weights, and those sizes too.
        """
        torch.manual_seed(self.seed)
        start = None
        if init is not None:
            start, stored = load_network(model_path(init, kind), kind, construct)
            from_data = {key: stored.get(key, value) for key, value in from_data.items()}
        settings = {**self.model_group, **from_data}
        with self._describing_network():
            network = construct(**settings)
        if start is not None:
            try:
                network.load_state_dict(start.state_dict())
            except RuntimeError as error:
                raise ConfigError(f"train.init={init}: is another size of network. Set model= to match it.") from error
        return network.to(self.device), settings

    def plugin(self, kind: str, init: str | None) -> tuple[nn.Module, dict[str, Any]]:
        """Build the user's class, and return it with its settings."""
        torch.manual_seed(self.seed)
        network = build_stage("model", self.model_group)
        if not isinstance(network, nn.Module):
            raise ConfigError(f"model._target_={self.model_group['_target_']}: is no torch module.")
        if init is not None:
            load_weights(model_path(init, kind), kind, network)
        return network.to(self.device), dict(self.model_group)

    def recogniser(self, network: AcousticModel, lm: str = "books") -> WrbnRecogniser:
        """Put an acoustic model before an n-gram search. Training uses the WRBN, whatever the default recogniser is."""
        decoder = build_decoder(ngram_settings(lm), network.units, self.device)
        return WrbnRecogniser(network=network, decoder=decoder, options=ForwardOptions())

    @contextmanager
    def _describing_network(self) -> Iterator[None]:
        try:
            with settings_of("model"):
                yield
        except (TypeError, KeyError) as error:
            raise ConfigError(f"model= does not describe a network for `train {self.recipe}` ({error}).") from error
