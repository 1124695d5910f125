"""Constructing the method of adaptation from the config."""

import torch
from omegaconf import DictConfig

from ..backend.adaptation.speaker import Adapter, Conditioned, Fixed
from ..backend.recogniser import CtcRecogniser, Recogniser, WrbnRecogniser
from .build import build_stage


def build_adapter(config: DictConfig, recogniser: Recogniser, device: torch.device) -> Adapter:
    if isinstance(recogniser, CtcRecogniser):
        return Fixed(recogniser)
    if not isinstance(recogniser, WrbnRecogniser):
        return Fixed(lambda waveform, best: recogniser(waveform)[:best])
    if not config.get("adapt"):
        return Conditioned(recogniser)
    return build_stage("adapt", config.adapt, ("name",), recogniser=recogniser)
