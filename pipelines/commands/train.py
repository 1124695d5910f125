"""beamscribe train MODEL CORPUS... -o DIR"""

import logging
import os
from argparse import Namespace

from omegaconf import DictConfig

from ..training import recipes

log = logging.getLogger("beamscribe")
_RECIPES = {"masks": recipes.masks, "acoustic": recipes.acoustic, "lm": recipes.lm}
_SETTINGS = {"masks": "masks.model", "acoustic": "backend.model", "lm": "lm.model"}


def run(config: DictConfig, arguments: Namespace) -> int:
    # Batches come in many shapes. With oneDNN's usual cache, compiling kernels again takes a fifth of the time.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "8192")
    job = recipes.Job(arguments.paths, arguments.dev, arguments.noise, arguments.output)
    log.info("Done. Use it with %s=%s", _SETTINGS[arguments.model], _RECIPES[arguments.model](config, job))
    return 0
