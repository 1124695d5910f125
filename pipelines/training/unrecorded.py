"""Runs that the folder's ledger does not know: those of version 0.1, and copies without the hidden sub-folder.

Their config.yaml gives the settings. Nothing gives the data.
"""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...data.storage import checkpoint
from ...errors import InputError
from .identity import flatten_settings
from .state import TrainingState


def stored_settings(config_file: Path) -> dict[str, Any]:
    """Return the settings of a run's config.yaml, or none if the file is missing or is something else."""
    try:
        config = yaml.safe_load(config_file.read_bytes())
        return flatten_settings(config["seed"], config.get("model") or {}, config["train"])
    except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
        return {}


def was_saved_with(state: TrainingState, model_file: Path, kind: str) -> bool:
    """Tell whether a model file holds the state's weights. Vectors are left out, as a recipe may go on to set them."""
    try:
        arrays, _ = checkpoint.load(model_file, kind)
    except InputError:
        return False
    return arrays.keys() == state.weights.keys() and all(
        np.array_equal(array, state.weights[name].astype(array.dtype))
        for name, array in arrays.items()
        if array.ndim > 1
    )
