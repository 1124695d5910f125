"""Networks to and from model files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from ..data import checkpoint
from ..errors import InputError

Network = TypeVar("Network", bound=nn.Module)


def save_network(path: Path, kind: str, network: nn.Module, settings: Mapping[str, Any]) -> None:
    """Matrices are stored as float16; vectors, which include variances, need the range of float32."""
    state = network.state_dict()
    checkpoint.save(
        path,
        kind,
        {k: (v.half() if v.ndim > 1 and v.is_floating_point() else v).cpu().numpy() for k, v in state.items()},
        settings,
    )


def load_network(path: Path, kind: str, construct: Callable[..., Network]) -> tuple[Network, dict[str, Any]]:
    """The network in evaluation mode, and the settings that `construct` made it from."""
    arrays, settings = checkpoint.load(path, kind)
    try:
        with torch.random.fork_rng(devices=[]):
            network = construct(**settings)
        network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: its weights do not fit its settings ({str(error).splitlines()[0]}).") from error
    return network.eval(), settings
