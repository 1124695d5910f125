"""beamscribe train MODEL CORPUS... -o DIR"""

import importlib
import logging
from argparse import Namespace
from pathlib import Path

from ...data.corpora.reader import refuse_output_in_corpus
from ...errors import ConfigError
from ..batch.folder import report_refusals
from ..config.compose import Config, as_yaml
from ..config.keys import MACHINE
from ..config.settings import MachineSettings
from ..training.recipes import RECIPES
from .command import DEV, FOLDER_OPTIONS, Command, Option

log = logging.getLogger("beamscribe")


def run(config: Config, arguments: Namespace) -> int:
    """Train a model, and say how to use it."""
    from ..models.stages import prepare_device
    from ..training import ranks
    from ..training.job import Job

    if any(override.key == "train" for override in config.given):
        raise ConfigError("train=: the first argument names the model.")
    name = _model(arguments)
    recipe = RECIPES[name]
    values = config.values
    machine = MachineSettings(device=values["device"], threads=values["threads"])
    job = Job(
        recipe=name,
        train_group=values["train"],
        model_group=values.get("model") or {},
        seed=values["seed"],
        yaml=as_yaml(values),
        device=prepare_device(machine.device, machine.threads),
        corpora=arguments.paths[1:],
        dev=arguments.dev,
        noise=arguments.noise,
        folder=arguments.output,
        overwrite=arguments.overwrite,
    )
    refuse_output_in_corpus(job.inputs, arguments.all_output)
    if job.trains_plugin and recipe.plugin_group is None:
        raise ConfigError("model._target_: a class of your own can be trained as masks or as acoustic.")

    module = importlib.import_module(f"..training.{recipe.module}", __package__)
    with ranks.process_group(job.device):
        result = module.recipe(job)
    if job.trains_plugin:
        usage = f"{recipe.plugin_group}._target_={job.model_group['_target_']} {recipe.plugin_group}.weights={result}"
    else:
        usage = recipe.usage.format(result)
    log.info("Done. Use it with %s", usage)
    return report_refusals(job.run.refusals)


def _model(arguments: Namespace) -> str:
    name = str(arguments.paths[0]) if arguments.paths else ""
    if name not in RECIPES:
        raise ConfigError(f"The first argument names the model: {', '.join(RECIPES)}.")
    return name


COMMAND = Command(
    run=run,
    paths="MODEL CORPUS...",
    options=(
        *FOLDER_OPTIONS,
        Option("--noise", type=Path, metavar="PATH", help="a recording of noise to mix in, or a folder of them"),
        DEV,
    ),
    needs_output=True,
    settings=("model", "train", "seed", *MACHINE),
    example=f"masks speech --noise noise -o run\n\nmodels:\n  {', '.join(RECIPES)}",
    root="training",
    presets=lambda arguments: [f"train={_model(arguments)}"],
    cached_kernels=8192,  # training meets its shapes again, and is a fifth faster with them all kept
)
