"""The defaults that depend on other settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...data.storage.checkpoint import locate
from ...errors import ConfigError
from ..models.store import is_shipped, model_path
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
