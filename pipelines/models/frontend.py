"""Constructing the front-end and loading its networks."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import nn

from ...errors import ConfigError
from ...frontend.enhancement.enhancer import Frontend
from ...frontend.enhancement.filters import MaskBeamformer
from ...frontend.enhancement.masks import EstimatedMasks, MaskSource
from ...frontend.networks.masks import ARCHITECTURES
from .stages import Node, build_plugin, build_stage, is_plugin
from .store import model_path
from .weights import load_network

MaskLoader = Callable[[str], nn.Module]
"""Gives the mask network of a name: a shipped model's, a file's or a folder's."""


def mask_network(architecture: str, **sizes: Any) -> nn.Module:
    """Construct a mask network from the settings that its file stores."""
    return ARCHITECTURES[architecture](**sizes)


def mask_loader(device: torch.device) -> MaskLoader:
    """Return a loader that reads each mask network once, however many stages use it."""
    return cache(lambda name: load_network(model_path(name, "masks"), "masks", mask_network)[0].to(device))


def build_frontend(
    *, frontend: Node, masks: Node, dereverb: Node, postfilter: Node, load_masks: MaskLoader, device: torch.device
) -> Frontend:
    """Construct the front-end from the nodes of its groups. Our own stages get the network that `model` names."""

    def stage(group: str, node: Node) -> Any:
        if not node:
            return None
        if is_plugin(node):
            return build_plugin(group, node, group, device)
        network = {"model": load_masks(str(node["model"]))} if "model" in node else {}
        return build_stage(group, node, **network)

    if "beamformer" in frontend:
        if not masks:
            raise ConfigError("This frontend needs masks. Choose some, as in masks=refined.")
        estimator = stage("masks", masks)
        source = estimator if isinstance(estimator, MaskSource) else EstimatedMasks(estimator)
        spatial_filter = MaskBeamformer(source, build_stage("frontend.beamformer", frontend["beamformer"]))
    elif masks:
        raise ConfigError("masks= cannot apply: this frontend uses no masks. Use frontend=gev or frontend=mvdr.")
    else:
        spatial_filter = build_stage("frontend", frontend)
    # A user's own stage may keep state from one block to the next.
    nodes = (frontend.get("beamformer", frontend), masks, dereverb, postfilter)
    reentrant = device.type == "cpu" and not any(node and is_plugin(node) for node in nodes)
    return Frontend(spatial_filter, stage("dereverb", dereverb), stage("postfilter", postfilter), reentrant).eval()
