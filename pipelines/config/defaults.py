"""The defaults that depend on other settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...data.storage.checkpoint import locate
from ...errors import ConfigError
from ..models.first_wrbn import needs_first, with_first
from ..models.store import is_shipped, model_path
from .keys import WRBN_MODEL_GROUPS
from .overrides import Override

_WRBN_GROUPS = ("adapt", "bn", "streams")


def needs_wrbn(overrides: Sequence[Override], values: Mapping[str, Any]) -> bool:
    """Say whether the user's words or experiment hold a setting that the default recogniser lacks and the WRBN has."""
    if any(values.get(group) for group in _WRBN_GROUPS) or set(values["lm"]) - {"words"}:
        return True
    if values["tune"] is True or _is_wrbn_model(str(values["backend"]["model"])):
        return True
    return any(map(_is_for_wrbn, overrides))


def with_partner_lstm(values: Mapping[str, Any], given: Sequence[Override]) -> dict[str, Any]:
    """Fill in `lm.lstm` with the LSTM that comes with `lm.model`. Without one, the n-gram is not rescored."""
    lm = values["lm"]
    if "lstm" not in lm or lm["lstm"] is not None:
        return dict(values)
    name = str(lm["model"])
    partner = model_path(name, "lstm")
    if is_shipped(name, "lstm") or (partner.is_dir() and locate(partner, "lstm").exists()):
        return {**values, "lm": {**lm, "lstm": name}}
    if any(override.key in ("lm", "lm.lstm", "lm.lstm_share") for override in given):
        raise ConfigError(f"lm=lstm: {name} comes with no LSTM. Name one, as in lm.lstm=books.")
    return dict(values)


def with_fitting_wrbn(values: Mapping[str, Any], profile: Path | None = None) -> dict[str, Any]:
    """Name the first WRBN and its add-ons in place of `wrbn`, where another model or the profile belongs to it."""
    if values["recogniser"]["name"] != "wrbn":
        return dict(values)
    nodes = {group: node for group in WRBN_MODEL_GROUPS if "model" in (node := values.get(group) or {})}
    add_ons = [(str(node["model"]), node["kind"]) for node in nodes.values() if "kind" in node]
    if not needs_first(str(values["backend"].get("model")), add_ons, profile):
        return dict(values)
    return {**values, **{group: with_first(node, "model") for group, node in nodes.items()}}


def _is_wrbn_model(name: str) -> bool:
    """Say whether a name is that of the shipped WRBN, or of a file or folder that is not in the hub's layout."""
    path = Path(name).expanduser()
    return is_shipped(name, "acoustic") or (path.exists() and not (path / "config.json").is_file())


def _is_for_wrbn(override: Override) -> bool:
    if override.key == "backend.model":
        return not Path(override.value.strip("'\""), "config.json").expanduser().is_file()
    if override.key == "tune":
        return override.value.lower() == "true"
    return override.top in (*_WRBN_GROUPS, "lm") and override.key != "lm.words"
