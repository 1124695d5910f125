"""The one training loop: seeded by step, resumable, and the same for every network."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from ..models.weights import fitting_weights
from ..progress import track
from . import ranks
from .optimiser import Optimisers
from .prefetch import ahead, mixing_processes
from .run import Run, Stage
from .schedule import Schedule
from .state import TrainingState

log = logging.getLogger("beamscribe")
_LARGEST_GRADIENT = 5.0


class _Learner(Protocol):
    """A network, and what it is to learn."""

    @property
    def network(self) -> nn.Module:
        """The network, of which the weights that require gradients are trained."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """The settings that rebuild the network."""

    def output_weights(self) -> Iterable[Tensor]:
        """Return the weights of output layers and embeddings. Their rows are unrelated, so Muon does not suit them."""

    def dev_score(self) -> str:
        """Describe the network's score on held-out data."""


class PlainTask(_Learner, Protocol):
    """A task that draws each batch as it needs it."""

    def loss(self, rng: np.random.Generator, progress: float) -> Tensor:
        """Compute the loss of a fresh batch, `progress` (0 to 1) of the way through the run."""


@runtime_checkable
class MixingTask(_Learner, Protocol):
    """A task whose batches take long to mix, and can be mixed ahead."""

    def mix(self, rng: np.random.Generator) -> Any:
        """Mix a batch on the CPU, without any network."""

    def loss_of(self, mixed: Any, rng: np.random.Generator, progress: float) -> Tensor:
        """Compute that batch's loss."""


Task = PlainTask | MixingTask
_Loss = Callable[[np.random.Generator, float], Tensor]


def train(task: Task, schedule: Schedule, run: Run, stage: Stage, seed: int) -> Path:
    """Train, or go on from the run's state, and return the model file."""
    state = run.stored_state(stage, task.settings, schedule)
    first_step = 0
    optimiser_state = None
    if state is not None:
        task.network.load_state_dict(fitting_weights(run.path / stage.state_name, state.weights, task.network))
        optimiser_state = state.optimisers
        first_step = schedule.steps_for(state.step)
        log.info("Resuming after step %d.", first_step)
    optimisers = Optimisers(task.network, task.output_weights(), schedule.weight_decay, optimiser_state)

    steps = schedule.own_steps
    last_saved = time.monotonic()
    losses = []
    remaining = range(first_step, steps)
    for step, batch_loss in zip(
        track(remaining, f"Training {stage.kind}"), _losses(task, remaining, seed), strict=True
    ):
        rng = np.random.default_rng([seed, step, ranks.rank()])
        progress = (step + ranks.rank() / ranks.count()) / steps
        loss = _take_step(task.network, batch_loss, optimisers, rng, progress, schedule.rate_at(step))
        if not ranks.is_main():
            continue
        done = step + 1
        if loss is None:
            log.warning("Step %d skipped: its gradient is not finite.", done)
        else:
            losses.append(loss)
        if done == steps or time.monotonic() - last_saved > schedule.save_seconds:
            _save(task, optimisers, run, stage, schedule, done)
            last_saved = time.monotonic()
        if done == steps or done % schedule.dev_steps == 0:
            _report(task, f"Step {done} of {steps}", fmean(losses) if losses else math.nan)
            losses.clear()
    if not run.holds(stage):  # it was taken away from a finished run
        run.save_model(stage, task.network, task.settings)
    return run.path / stage.model_name


def _losses(task: Task, steps: range, seed: int) -> Iterator[_Loss]:
    """Yield the function that gives each step's loss."""
    if not isinstance(task, MixingTask):
        return (task.loss for _ in steps)

    def mix(step: int) -> Any:
        return task.mix(np.random.default_rng([seed, step, ranks.rank(), 1]))

    processes = mixing_processes(next(task.network.parameters()).device)
    return (partial(task.loss_of, mixed) for mixed in ahead(mix, steps, processes))


def _take_step(
    network: nn.Module,
    batch_loss: _Loss,
    optimisers: Optimisers,
    rng: np.random.Generator,
    progress: float,
    rate: float,
) -> float | None:
    """Learn from one batch and return its loss. A gradient that is not finite changes nothing, and gives None."""
    torch.manual_seed(int(rng.integers(2**31)))
    network.train().zero_grad()
    buffers_before = [buffer.clone() for buffer in network.buffers()]
    loss = batch_loss(rng, progress)
    loss.backward()
    ranks.average_gradients(network)
    if nn.utils.clip_grad_norm_(network.parameters(), _LARGEST_GRADIENT).isfinite():
        optimisers.step(rate)
        return loss.item()
    for buffer, before in zip(network.buffers(), buffers_before, strict=True):
        buffer.copy_(before)
    return None


def _save(task: Task, optimisers: Optimisers, run: Run, stage: Stage, schedule: Schedule, steps_done: int) -> None:
    run.save_model(stage, task.network, task.settings)
    weights = {name: weight.cpu().numpy() for name, weight in task.network.state_dict().items()}
    state = TrainingState(
        step=schedule.count_after(steps_done),
        counts_batches=schedule.divided,
        settings=task.settings,
        weights=weights,
        optimisers=optimisers.state(),
    )
    with run.writing(stage.state_name) as path:
        state.save(path, stage.kind)


@torch.no_grad()
def _report(task: Task, position: str, loss: float) -> None:
    task.network.eval()
    log.info("%s: loss %.4f, dev %s", position, loss, task.dev_score())
