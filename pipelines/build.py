"""Constructing the front-end and its networks from the config."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig
from torch import nn

from ..data.checkpoint import ASSETS
from ..errors import ConfigError
from ..frontend.activity import speech_share
from ..frontend.blocks import BlockFrontend
from ..frontend.chain import Frontend
from ..frontend.mask_network import ARCHITECTURES
from ..frontend.turns import Turns
from .weights import load_network


def model_path(name: str, kind: str) -> Path:
    """The shipped model of this name, or else the user's file or folder."""
    shipped = ASSETS / f"{kind}-{name}.safetensors"
    return shipped if name.isalnum() and shipped.exists() else Path(name).expanduser()


def prepare_device(config: DictConfig) -> torch.device:
    """Also applies `threads`, which torch holds for the whole process."""
    if config.threads is not None:
        torch.set_num_threads(config.threads)
    if config.device not in ("auto", "cpu", "cuda"):
        raise ConfigError(f"device={config.device}: choose from auto, cpu and cuda.")
    if config.device == "cuda" and not torch.cuda.is_available():
        raise ConfigError("device=cuda: torch finds no GPU. Use device=cpu, or install a CUDA build of torch.")
    return torch.device("cuda" if config.device != "cpu" and torch.cuda.is_available() else "cpu")


def mask_network(architecture: str, **sizes: Any) -> nn.Module:
    return ARCHITECTURES[architecture](**sizes)


def mask_loader(device: torch.device) -> Callable[[str], nn.Module]:
    """Loads each mask network once, however many stages use it."""
    return cache(lambda name: load_network(model_path(name, "masks"), "masks", mask_network)[0].to(device))


def build_frontend(config: DictConfig, network: Callable[[str], nn.Module]) -> BlockFrontend:
    def stage(group: str) -> Any:
        """Our own stages are handed the network that their `model` names."""
        node = config.get(group)
        ours = node and "model" in node and node._target_.startswith("beamscribe.")
        return build_stage(group, node, **{"model": network(node.model)} if ours else {}) if node else None

    beamformer = config.frontend.beamformer
    if isinstance(beamformer, DictConfig):
        beamformer = build_stage("frontend", beamformer)
    elif config.get("masks"):
        raise ConfigError("masks= cannot apply: this frontend uses no masks. Use frontend=gev or frontend=mvdr.")
    frontend = Frontend(beamformer, stage("masks"), stage("dereverb"), stage("postfilter")).eval()
    return BlockFrontend(frontend, Turns(**config.turns), lambda x: speech_share(network("unet"), x), config.check)


def build_stage(group: str, node: DictConfig, **arguments: object) -> Any:
    try:
        return instantiate(node, **arguments)
    except InstantiationException as error:
        raise ConfigError(f"{group}: {' '.join(str(error).splitlines()[:2])}") from error
