"""Composing the config from `key=value` words, with every mistake reported in one line."""

import copy
import difflib
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.utils import get_object
from omegaconf import OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from ...checks import check_arguments
from ...errors import ConfigError, settings_of
from .defaults import needs_wrbn, with_partner_lstm
from .hydra_internals import config_loader, group_options
from .migration import migrated
from .overrides import Override
from .settings import BatchSettings, Settings
from .simulation import SimulationSettings

PIPELINE_ROOT = "config"
_REMEMBERED = 256  # configs
_TYPED_ROOTS: dict[str, type[BatchSettings]] = {PIPELINE_ROOT: Settings, "simulation": SimulationSettings}


@dataclass(frozen=True, kw_only=True)
class Config:
    """A composed config as plain values, and the settings that the user gave."""

    values: Mapping[str, Any]
    given: tuple[Override, ...]
    root: str

    def sets(self, keys: Collection[str]) -> bool:
        """Say whether the user gave a setting under one of these top-level keys."""
        return any(override.top in keys for override in self.given)

    def refuse(self, keys: Collection[str], reason: str) -> None:
        """Raise ConfigError if the user gave a setting under one of these top-level keys."""
        for override in self.given:
            if override.top in keys:
                raise ConfigError(f"{override}: {reason}")

    def check(self) -> None:
        """Check the values before any stage is built. If the user changed a stage's arguments, this loads torch."""
        if self.root in _TYPED_ROOTS:
            _TYPED_ROOTS[self.root].of(self.values)
        for group in dict.fromkeys(override.top for override in self.given if override.top != override.key):
            node = self.values[group]
            if isinstance(node, Mapping) and str(node.get("_target_")).startswith("beamscribe."):
                with settings_of(group):
                    check_arguments(get_object(node["_target_"]), node)


def as_yaml(values: Mapping[str, Any]) -> str:
    """Write resolved values as a config that gives them again."""

    def escaped(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: escaped(inner) for key, inner in value.items()}
        return value.replace("${", r"\${") if isinstance(value, str) else value

    return OmegaConf.to_yaml(escaped(values))


def compose(
    words: Sequence[str],
    root: str = PIPELINE_ROOT,
    allowed: Collection[str] | None = None,
    folder: Path | None = None,
    presets: Sequence[str] = (),
) -> Config:
    """Apply the user's words to the YAML files under conf/.

    allowed: the top-level keys that have an effect for the caller. folder: holds the user's own config groups.
    presets: the caller's own defaults, as words, which the user's replace.
    """
    given = tuple(map(Override.parse, words))
    loader = _shipped_loader(root) if folder is None else _Loader(root, folder)
    for override in given:
        _check_name(override, allowed, loader.groups)
    keys = {override.key for override in given}
    overrides = [*(preset for preset in map(Override.parse, presets) if preset.key not in keys), *given]
    choices = [override for override in overrides if override.key in loader.groups]
    changes = [override for override in overrides if override.key not in loader.groups]
    choices += _custom_choices(changes, choices, loader.groups)

    values, chosen = loader.load(choices)
    if chosen.get("backend") == "auto" and needs_wrbn(overrides, values):
        choices = [choice for choice in choices if choice.key != "backend"] + [Override.parse("backend=wrbn")]
        values, _ = loader.load(choices)
    if changes:
        known = set(_leaves(values))
        values, _ = loader.load([*choices, *(_known_change(change, known, loader.groups) for change in changes)])
    if root == PIPELINE_ROOT:
        values = with_partner_lstm(migrated(values), given)
    return Config(values=values, given=given, root=root)


class _Loader:
    """Loads one root config with the groups under conf/ and in the user's own folder."""

    def __init__(self, root: str, folder: Path | None) -> None:
        if folder is not None:
            if not folder.is_dir():
                raise ConfigError(f"{folder}: no such config folder.")
            if str(folder.resolve()) not in sys.path:  # the classes that its files name may lie beside them
                sys.path.append(str(folder.resolve()))
        self._root = root
        self._loader = config_loader(folder)
        self._remembered_load = lru_cache(_REMEMBERED)(self._load)
        self.groups = group_options(self._loader)

    def load(self, overrides: Sequence[Override]) -> tuple[dict[str, Any], dict[str, str]]:
        """Return the resolved values, and the option that was chosen in each group."""
        words = tuple(override.for_hydra() for override in overrides)
        may_vary = any("${" in word for word in words)  # it can read the environment
        try:
            return self._load(words) if may_vary else copy.deepcopy(self._remembered_load(words))
        except (HydraException, OmegaConfBaseException) as error:
            raise ConfigError(f"{' '.join(map(str, overrides))}: {str(error).splitlines()[0]}") from error

    def _load(self, words: tuple[str, ...]) -> tuple[dict[str, Any], dict[str, str]]:
        config = self._loader.load_configuration(self._root, list(words), RunMode.RUN, from_shell=False)
        chosen = dict(config.hydra.runtime.choices)
        with open_dict(config):
            del config["hydra"]
        values: Any = OmegaConf.to_container(config, resolve=True)
        return values, chosen


@cache
def _shipped_loader(root: str) -> _Loader:
    """Return the loader of the files under conf/ alone. They do not change, and Hydra is slow to read them."""
    return _Loader(root, None)


def _check_name(override: Override, allowed: Collection[str] | None, groups: Mapping[str, list[str]]) -> None:
    if allowed is not None and override.top not in allowed:
        close = difflib.get_close_matches(override.top, allowed, 1)
        advice = f"Did you mean {close[0]}?" if close else f"Its settings are {', '.join(allowed)}."
        raise ConfigError(f"{override}: is no setting of this command. {advice}")
    if override.key in groups and override.value not in groups[override.key]:
        raise ConfigError(f"{override}: no such choice. Choose from {', '.join(groups[override.key])}.")


def _custom_choices(
    changes: Sequence[Override], choices: Sequence[Override], groups: Mapping[str, list[str]]
) -> list[Override]:
    """Choose the option `custom` in each group that is given a `_target_` alone."""
    chosen = {choice.key for choice in choices}
    named = [change.top for change in changes if change.key == f"{change.top}._target_"]
    return [
        Override(key=group, value="custom")
        for group in named
        if group not in chosen and "custom" in groups.get(group, ())
    ]


def _known_change(change: Override, known: set[str], groups: Collection[str]) -> Override:
    """Refuse a change to a setting that does not exist. A stage may take arguments that its file does not list."""
    if change.key in known:
        return replace(change, adds=False)
    if change.adds and f"{change.key.rpartition('.')[0]}._target_" in known:
        return change
    close = difflib.get_close_matches(change.key, [*known, *groups], 1)
    advice = f" Did you mean {close[0]}?" if close else ""
    raise ConfigError(f"{change}: no such setting with these stages.{advice}")


def _leaves(node: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}"
