"""beamscribe train MODEL CORPUS... -o DIR"""

import logging
from argparse import Namespace

from omegaconf import DictConfig

from ..training import recipes

log = logging.getLogger("beamscribe")
_RECIPES = {"masks": recipes.masks, "acoustic": recipes.acoustic, "lm": recipes.lm}
_SETTINGS = {"masks": "masks.model", "acoustic": "backend.model", "lm": "lm.model"}


def run(config: DictConfig, arguments: Namespace) -> int:
    job = recipes.Job(arguments.paths, arguments.dev, arguments.noise, arguments.output)
    log.info("Done. Use it with %s=%s", _SETTINGS[arguments.model], _RECIPES[arguments.model](config, job))
    return 0
