"""The one loop over recordings, and the folder that its results go to."""

import logging
import os
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from omegaconf import DictConfig, OmegaConf

from ..data.atomic import write_text
from ..data.inputs import find_inputs
from ..errors import InputError, describe
from ..records import Recording
from .progress import track

log = logging.getLogger("beamscribe")
Result = TypeVar("Result")


class Batch:
    """A recording that fails is reported in one line, and the rest are still done."""

    def __init__(self, recordings: Sequence[Recording], config: DictConfig, folder: Path | None) -> None:
        self.recordings, self.config, self.folder, self.done, self.failed = recordings, config, folder, 0, 0
        self._inputs = {_identity(path) for recording in recordings for path in recording.sources} - {None}

    @classmethod
    def of_inputs(cls, config: DictConfig, arguments: Namespace) -> "Batch":
        choice = {"join": arguments.join, "track": config.track.name, "subset": config.set}
        inputs = find_inputs(arguments.paths, skip=arguments.all_output, **choice)
        batch = cls(inputs.recordings, config, arguments.output)
        for failure in inputs.failures:
            batch._report(failure)
        return batch

    def target(self, recording: Recording, suffix: str) -> Path:
        """Where a recording's output goes."""
        assert self.folder is not None
        path = self.folder / f"{recording.id}{suffix}"
        if _identity(path) in self._inputs:
            raise InputError(f"{path}: is an input, and the output would replace it. Choose another folder with -o.")
        return path

    def run(self, work: Callable[[Recording], Result], label: str) -> Iterator[tuple[Recording, Result]]:
        if self.folder is not None and self.recordings:
            save_config(self.folder, self.config)
        for recording in track(self.recordings, label):
            try:
                result = work(recording)
            except (InputError, OSError) as error:
                self._report(error)
            else:
                self.done += 1
                yield recording, result

    def status(self) -> int:
        """The exit status, after a line that counts the failures."""
        if self.failed and self.done + self.failed > 1:
            log.error("%d of %d inputs failed.", self.failed, self.done + self.failed)
        return int(self.failed > 0)

    def _report(self, error: Exception) -> None:
        self.failed += 1
        log.error("%s", describe(error))


def save_config(folder: Path, config: DictConfig) -> None:
    """Done first, this also finds an unwritable folder before any work is lost."""
    write_text(folder / "config.yaml", OmegaConf.to_yaml(config))


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file."""
    return (path.stat().st_dev, path.stat().st_ino) if os.path.exists(path) else None
