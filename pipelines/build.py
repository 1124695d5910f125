"""Every model and stage is constructed here, from the config."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig
from torch import nn

from ..data.checkpoint import ASSETS
from ..errors import ConfigError
from ..frontend.blocks import BlockFrontend
from ..frontend.chain import Frontend
from ..frontend.mask_network import ARCHITECTURES
from ..frontend.masks import speech_share
from ..frontend.turns import Turns
from .weights import load_network

if TYPE_CHECKING:
    from ..backend.recogniser import Recogniser
    from ..backend.search import Search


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


def build_frontend(config: DictConfig, device: torch.device) -> BlockFrontend:
    @cache
    def network(name: str) -> nn.Module:
        return load_network(model_path(name, "masks"), "masks", mask_network)[0].to(device)

    beamformer = config.frontend.beamformer
    if isinstance(beamformer, DictConfig):
        beamformer = _stage("frontend", beamformer, network)
    elif config.get("masks"):
        raise ConfigError("masks= cannot apply: this frontend uses no masks. Use frontend=gev or frontend=mvdr.")
    stages = {group: _stage(group, config.get(group), network) for group in ("masks", "dereverb", "postfilter")}
    frontend = Frontend(beamformer, **stages).eval()
    return BlockFrontend(frontend, Turns(**config.turns), lambda x: speech_share(network("unet"), x), config.check)


def build_search(config: DictConfig, units: str) -> Search:
    """config: the `lm` group."""
    from ..backend.search import Search
    from .language_model import load_language_model

    lexicon, ngram = load_language_model(model_path(config.model, "lm"), units)
    return Search(lexicon, ngram, config.lm_weight, config.word_bonus, config.beam, config.max_tokens)


def build_recogniser(config: DictConfig, device: torch.device) -> Recogniser:
    from ..backend.recogniser import WrbnRecogniser  # numba is slow to import, and `enhance` does without
    from ..backend.wrbn import Wrbn

    network = load_network(model_path(config.backend.model, "acoustic"), "acoustic", Wrbn)[0].to(device)
    return WrbnRecogniser(network, build_search(config.lm, network.units))


def _stage(group: str, node: DictConfig | None, network: Callable[[str], nn.Module]) -> Any:
    """Our own stages are handed the network that their `model` names."""
    if not node:
        return None
    ours = "model" in node and node._target_.startswith("beamscribe.")
    loaded = {"model": network(node.model)} if ours else {}
    try:
        return instantiate(node, **loaded)
    except InstantiationException as error:
        raise ConfigError(f"{group}: {' '.join(str(error).splitlines()[:2])}") from error
