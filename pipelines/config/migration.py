"""Reading the `config.yaml` of a results folder in format 1, as `--config-dir` does to run that job again."""

from collections.abc import Mapping
from typing import Any

_FRONTEND = "beamscribe.frontend"
_MODELS = "beamscribe.pipelines.models"
_ADAPTATION = "beamscribe.backend.wrbn.adaptation"
_MOVED_MODULES = {
    f"{_FRONTEND}.beamformers": f"{_FRONTEND}.spatial.beamformers",
    f"{_FRONTEND}.wpe": f"{_FRONTEND}.spatial.wpe",
    f"{_FRONTEND}.masks": f"{_FRONTEND}.enhancement.masks",
    f"{_FRONTEND}.postfilter": f"{_FRONTEND}.enhancement.postfilter",
    "beamscribe.backend.adaptation.streams": f"{_ADAPTATION}.monitor",
    **{
        f"beamscribe.backend.adaptation.{module}": f"{_ADAPTATION}.{module}"
        for module in ("bayes", "cmllr", "codes", "gradient")
    },
}
_BLIND_FILTERS = {"delay_sum": "DelayAndSum", None: "ReferenceMicrophone"}
_NULL_GROUPS = ("lm", "bn", "adapt", "streams")  # format 1 has null for those that its back-end does not use
_BACKENDS = {
    "wrbn": ("wrbn.load_wrbn", ["lm", "bn", "adapt", "streams"]),
    "wav2vec2": ("pretrained.load_wav2vec2", ["lm"]),
    "whisper": ("pretrained.load_whisper", ["lm.words"]),
}


def migrated(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a config in today's form. Format 1 is known by having no `recogniser` section."""
    config = _with_moved_targets(values)
    if "recogniser" in config:
        return config
    config = {key: value for key, value in config.items() if value is not None or key not in _NULL_GROUPS}
    config["turns"]["_target_"] = f"{_FRONTEND}.diarisation.change_points.ChangePoints"
    if not isinstance(beamformer := config["frontend"]["beamformer"], dict):
        config["frontend"] = {"_target_": f"{_FRONTEND}.enhancement.filters.{_BLIND_FILTERS[beamformer]}"}
    if "bn" in config:
        config["bn"]["_target_"] = f"{_MODELS}.wrbn.NormSettings"
    if "lm" in config:
        config["lm"]["_target_"] = f"{_MODELS}.decoder.DecoderSettings"
    config.setdefault("lm", {"words": None})
    config["recogniser"] = {"name": "custom", "uses": [], "most_workers": 1, "pretrained": False}
    if "_target_" not in config["backend"]:
        name = config["backend"].pop("name")
        loader, uses = _BACKENDS[name]
        config["backend"]["_target_"] = f"{_MODELS}.{loader}"
        config["recogniser"] |= {"name": name, "uses": uses, "pretrained": name != "wrbn"}
    return config


def _with_moved_targets(node: Mapping[str, Any]) -> dict[str, Any]:
    moved = {key: _with_moved_targets(value) if isinstance(value, dict) else value for key, value in node.items()}
    module, _, name = str(moved.get("_target_")).rpartition(".")
    if module in _MOVED_MODULES:
        moved["_target_"] = f"{_MOVED_MODULES[module]}.{name}"
    return moved
