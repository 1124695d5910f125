"""The thread that listens to a stream, so that neither tracking nor words hold up its audio."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait

from ...records import RATE
from .events import Event
from .finals import FinalWords
from .listener import Listener, Outcome, Sound

_MOST_UNHEARD = 5 * RATE  # samples that may wait for the listener


class Relay:
    """Hands sound to the listener, and takes back the events that are ready."""

    def __init__(self, listener: Listener, finals: FinalWords | None) -> None:
        self._listener = listener
        self._finals = finals
        self._thread = ThreadPoolExecutor(1, "listener")
        self._unheard: deque[tuple[Future[list[Outcome]], int]] = deque()  # each with its number of samples
        self._outcomes: list[Outcome] = []

    def send(self, sounds: list[Sound], last: bool) -> None:
        """Pass on the next sound. This waits only if the listener is far behind."""
        while sum(samples for _, samples in self._unheard) > _MOST_UNHEARD:
            self._take_oldest()
        self._unheard.append((self._thread.submit(self._listener.hear, sounds, last), len(sounds[0])))

    def wait_for_listener(self, seconds: float) -> None:
        """Give the listener this long to catch up."""
        wait([future for future, _ in self._unheard], seconds)

    def ready_events(self, in_order: bool) -> list[Event]:
        """Return the events that are ready. With `in_order`, none passes a final one that is not."""
        while self._unheard and self._unheard[0][0].done():
            self._take_oldest()
        events = []
        held: list[Outcome] = []
        for outcome in self._outcomes:
            is_final = isinstance(outcome, Future)
            if (held and (in_order or is_final)) or (isinstance(outcome, Future) and not outcome.done()):
                held.append(outcome)
            else:
                events.append(_event_of(outcome))
        self._outcomes = held
        return events

    def all_events(self) -> list[Event]:
        """Wait for the events of all that has been sent."""
        while self._unheard:
            self._take_oldest()
        outcomes, self._outcomes = self._outcomes, []
        return list(map(_event_of, outcomes))

    def close(self) -> None:
        """Drop the work that still waits."""
        self._thread.shutdown(wait=False, cancel_futures=True)
        if self._finals is not None:
            self._finals.close()

    def _take_oldest(self) -> None:
        future, _ = self._unheard.popleft()
        self._outcomes += future.result()


def _event_of(outcome: Outcome) -> Event:
    return outcome.result() if isinstance(outcome, Future) else outcome
