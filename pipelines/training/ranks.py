"""Training in several processes, as `torchrun` starts them. Each draws its own batch, and all take the same step."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed, nn


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


@contextmanager
def together() -> Iterator[None]:
    """The first process alone speaks. The others may wait for hours while it prepares the corpus."""
    if count() == 1:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    logging.getLogger("beamscribe").setLevel(logging.ERROR if rank() else logging.INFO)
    distributed.init_process_group(timeout=timedelta(days=1))
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def first_goes_first() -> Iterator[None]:
    """For filling a cache that the others then read."""
    if rank() > 0:
        distributed.barrier()
    yield
    if rank() == 0 and count() > 1:
        distributed.barrier()


def average_gradients(network: nn.Module) -> None:
    if count() == 1:
        return
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    flat = torch.cat([(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights])
    distributed.all_reduce(flat)
    for weight, total in zip(weights, flat.split([weight.numel() for weight in weights]), strict=True):
        weight.grad = total.view_as(weight) / count()
