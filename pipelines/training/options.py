"""The parts that the recipes' `train` groups are made of, as in conf/train. Each recipe adds its own settings."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from ...backend.metrics.normalise import TOKENISERS
from ...checks import (
    POSITIVE,
    Count,
    Fraction,
    NonNegative,
    OptionalText,
    Positive,
    Text,
    Whole,
    number,
    one_of,
    range_of,
)
from ...data.storage.checkpoint import locate
from ..models.store import model_path
from .schedule import Schedule


class MayChange:
    """Marks a setting with which a run can be resumed at another value."""


class NamesFile:
    """Marks a setting that is a path. A run is known by what the file holds, wherever it lies."""

    def resolve(self, value: str, own_kind: str) -> Path:
        """Return the file that `value` names, in a recipe that trains a model of `own_kind`."""
        return Path(value).expanduser()


@dataclass(frozen=True)
class NamesModel(NamesFile):
    """Marks a setting that is a shipped model's name, a file or a folder. Without a `kind`, it is the recipe's own."""

    kind: str | None = None

    def resolve(self, value: str, own_kind: str) -> Path:
        kind = self.kind or own_kind
        return locate(model_path(value, kind), kind)


Steps = Annotated[Count, MayChange()]
AcousticName = Annotated[Text, NamesModel("acoustic")]
DevLmName = Annotated[Text, MayChange()]
Speeds = Annotated[float | Sequence[float], range_of(number(0.5, 2))]


@dataclass(frozen=True, kw_only=True)
class Options:
    """What every recipe's `train` group has."""

    set: Text

    def fixed_values(self) -> dict[str, Any]:
        """Return the settings that cannot change within a run."""
        free = self._marked(MayChange)
        return {name: value for name, value in vars(self).items() if name not in free}

    def files(self, own_kind: str) -> dict[str, Path]:
        """Return the files that the settings name."""
        return {
            name: mark.resolve(value, own_kind)
            for name, mark in self._marked(NamesFile).items()
            if (value := getattr(self, name)) is not None
        }

    def _marked(self, kind: type) -> dict[str, Any]:
        marks = ((field.name, mark) for field in fields(self) for mark in getattr(field.type, "__metadata__", ()))
        return {name: mark for name, mark in marks if isinstance(mark, kind)}


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(Options):
    """The settings of conf/train/network.yaml."""

    init: Annotated[OptionalText, NamesModel()]
    rate: Positive
    weight_decay: NonNegative
    warmup: Whole
    cooldown: Annotated[Fraction, POSITIVE]
    dev_steps: Annotated[Count, MayChange()]
    save_seconds: Annotated[NonNegative, MayChange()]

    def schedule(self, steps: int) -> Schedule:
        """Return the schedule for a run of this length."""
        return Schedule(
            steps=steps,
            rate=self.rate,
            weight_decay=self.weight_decay,
            warmup=self.warmup,
            cooldown=self.cooldown,
            dev_steps=self.dev_steps,
            save_seconds=self.save_seconds,
        )


@dataclass(frozen=True, kw_only=True)
class MixtureOptions(Options):
    """The settings of a recipe that mixes clean speech with noise."""

    cache: Annotated[OptionalText, MayChange()]
    rooms: Count
    snr: Annotated[float | Sequence[float], range_of(number(-40, 80))]
    clean: Fraction


@dataclass(frozen=True, kw_only=True)
class TextOptions(Options):
    """The settings of conf/train/text.yaml."""

    tokens: Annotated[str, one_of(*TOKENISERS)]
    dictionary: Annotated[OptionalText, NamesFile()]


@dataclass(frozen=True, kw_only=True)
class SpeechOptions(MixtureOptions, TextOptions):
    """The settings of conf/train/speech.yaml."""

    batch_seconds: Positive
    speeds: Speeds
    enhanced: Fraction
    colour: NonNegative
