"""The one loop over recordings, and the folder that its results go to."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from omegaconf import DictConfig, OmegaConf

from ..data.atomic import write_text
from ..errors import InputError, describe
from ..records import Recording
from .progress import track

log = logging.getLogger("beamscribe")
Result = TypeVar("Result")


class Batch:
    """A recording that fails is reported in one line, and the rest are still done."""

    def __init__(self, recordings: Sequence[Recording], failures: Iterable[InputError] = ()) -> None:
        self.recordings, self.done, self.failed = recordings, 0, 0
        for failure in failures:
            self._report(failure)

    def run(self, work: Callable[[Recording], Result], label: str) -> Iterator[tuple[Recording, Result]]:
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


def prepare_output(folder: Path, config: DictConfig) -> None:
    """Save the resolved config. That also finds an unwritable folder before any work is done."""
    write_text(folder / "config.yaml", OmegaConf.to_yaml(config))
