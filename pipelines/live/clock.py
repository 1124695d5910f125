"""Whether a stream's input comes in real time, and whether the machine keeps up with it."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("beamscribe")

_AHEAD = 1.0  # seconds of input that has come sooner than a microphone could give it
_MOST_AHEAD = 5.0
_BEHIND = 10.0  # seconds lost to real time without once having to wait for input
_IDLE_MEMORY = 5.0  # seconds
_IDLE_WEIGHT = 1.5  # so that the lead from a backlog wears off once input comes in real time
_LEAST_IDLE = 0.1  # the share of the time that is spent waiting for live input


class Clock:
    """Compares the input's own time with the time that passes."""

    def __init__(self, is_file: bool = False, now: Callable[[], float] = time.monotonic) -> None:
        """With `is_file`, the input is known to wait for as long as it takes."""
        self._is_file = is_file
        self._now = now
        self._last: float | None = None
        self._lead = 0.0
        self._idle = 0.0  # seconds, of the last _IDLE_MEMORY or so
        self._lost = 0.0
        self._has_warned = False

    @property
    def is_ahead(self) -> bool:
        """Whether input comes faster than real time, as from a file, so that waiting holds nobody up."""
        return self._is_file or self._lead > _AHEAD

    @property
    def is_live(self) -> bool:
        """Whether input has to be waited for, as from a microphone, so that it must not be held up."""
        return self._idle > _LEAST_IDLE * _IDLE_MEMORY and not self.is_ahead

    @contextmanager
    def working(self, seconds: float) -> Iterator[None]:
        """Time the work on this many seconds of input. The time between two pieces of work counts as idle."""
        self._pass_time(idle=True)
        self._lead += seconds
        yield
        self._pass_time(idle=False)
        self._lead = min(self._lead, _MOST_AHEAD)
        self._lost = 0 if self.is_live else max(self._lost - seconds, 0)
        if self._lost > _BEHIND and not self._has_warned and not self._is_file:
            self._has_warned = True
            log.warning(
                "This machine cannot keep up: the stream has fallen %.0f s behind, and a recorder may drop audio. "
                "Use fewer channels=, or a faster backend=.",
                self._lost,
            )

    def _pass_time(self, idle: bool) -> None:
        now = self._now()
        passed = 0 if self._last is None else now - self._last
        self._last = now
        self._lead = max(self._lead - passed * (_IDLE_WEIGHT if idle else 1), 0)
        kept = math.exp(-passed / _IDLE_MEMORY)
        self._idle = kept * self._idle + (1 - kept) * _IDLE_MEMORY * idle
        self._lost += 0 if idle else passed
