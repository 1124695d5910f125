"""Mixing batches ahead of their steps, in other processes, so that a GPU does not wait for them."""

import multiprocessing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset

Mixed = TypeVar("Mixed")


def mixing_processes(device: torch.device) -> int:
    """Say how many processes should mix. On a CPU, the network needs every thread itself."""
    can_fork = "fork" in multiprocessing.get_all_start_methods()
    return torch.get_num_threads() - 1 if device.type == "cuda" and can_fork else 0


def ahead(mix: Callable[[int], Mixed], steps: range, processes: int) -> Iterator[Mixed]:
    """Yield what `mix` makes for each step. It must not touch the GPU. Its tensors come through shared memory."""
    if processes == 0:
        return map(mix, steps)
    loader = DataLoader(
        _Steps(mix),
        batch_size=None,
        sampler=steps,
        num_workers=processes,
        collate_fn=lambda mixed: mixed,
        worker_init_fn=lambda _: threadpool_limits(1),
        multiprocessing_context="fork",
    )
    return iter(loader)


@dataclass
class _Steps(Dataset):
    mix: Callable[[int], Any]

    def __getitem__(self, step: int) -> Any:
        return self.mix(step)
