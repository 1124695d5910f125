"""Progress on stderr: a bar on a terminal, and an occasional plain line in a log."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

log = logging.getLogger("beamscribe")
Item = TypeVar("Item")
_SECONDS_PER_LINE = 30


def track(items: Sequence[Item], label: str) -> Iterator[Item]:
    if sys.stderr.isatty() and len(items) > 1:
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            yield from bar.track(items, description=label)
        return
    start = last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - last > _SECONDS_PER_LINE:
            last = now
            log.info(
                "%s: %d of %d, %.0f min left", label, done, len(items), (now - start) * (len(items) / done - 1) / 60
            )
