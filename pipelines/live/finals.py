"""The final words of the turns that have ended. A worker separates each turn from the others, and recognises it."""

import logging
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import torch
from torch import Tensor

from ...backend.recogniser import Adaptive, Recogniser
from ...frontend.enhancement.guided import Separator
from ...frontend.live.turns import LiveTurn, Scene
from ...frontend.windows import Window
from ...records import RATE, REMOTE, Segment, Utterance, Word
from ..memory import return_freed_memory
from ..recognition import recognise, without_repeats
from .clock import Clock
from .events import Event

log = logging.getLogger("beamscribe")
MOST_WAITING = 60.0
"""Seconds of audio that may wait for the worker."""
_NOTICE_EVERY = 60.0  # seconds
_COMPARED = 8  # of the latest segments, for words that leaked from one beam into another


@dataclass(frozen=True, kw_only=True)
class Finishing:
    """The stages that an ended turn goes through."""

    separator: Separator
    separates: bool  # without this, a turn is enhanced as one talker's
    recogniser: Recogniser

    @torch.no_grad()
    def audio_of(self, scene: Scene, is_remote: bool) -> Tensor:
        """Return a turn's audio as the recogniser should hear it."""
        window = Window(microphones=scene.microphones)
        own = slice(round(scene.own.start * RATE), round(scene.own.end * RATE))
        is_alone = all(turn.speaker == scene.own.speaker for turn in scene.guide)
        postfilter = is_alone and not self.recogniser.shuns_postfilter
        if is_remote:
            return scene.microphones[0, own]
        if self.separates:
            return self.separator.one_turn(
                window, scene.own, scene.guide, scene.reference, postfilter, scene.speech_mask
            ).audio
        selection = self.separator.select(scene.microphones, scene.reference)
        enhanced = self.separator.frontend.process_selection(window, selection)
        return (enhanced.audio if postfilter else enhanced.beam)[own]


class FinalWords:
    """Has a thread of its own. Turns are done in the order in which they ended."""

    def __init__(self, finishing: Finishing, clock: Clock) -> None:
        self._finishing = finishing
        self._clock = clock
        self._thread = ThreadPoolExecutor(1, "final words")
        self._waiting: deque[tuple[Future[Event], float]] = deque()  # each with its seconds of audio
        self._sessions: dict[str | None, Recogniser] = {}
        self._latest: deque[Segment] = deque(maxlen=_COMPARED)
        self._next_notice = 0.0

    def submit(self, live: LiveTurn, partial: tuple[Word, ...]) -> Event | Future[Event]:
        """Return an ended turn's final event, or what will give it.

        If too much waits already, a file waits too. A microphone cannot, so its `partial` words have to do.
        """
        if live.scene is None:
            return Event.of("final", live)
        while self._seconds_waiting() > MOST_WAITING:
            if self._clock.is_live:
                self._report_skipping(live)
                return Event.of("final", live, partial)
            wait([self._waiting[0][0]])
        future = self._thread.submit(self._finish, live, live.scene)
        self._thread.submit(return_freed_memory)
        self._waiting.append((future, live.scene.microphones.shape[1] / RATE))
        return future

    def close(self) -> None:
        """Drop the turns that still wait."""
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _seconds_waiting(self) -> float:
        while self._waiting and self._waiting[0][0].done():
            self._waiting.popleft()
        return sum(seconds for _, seconds in self._waiting)

    def _report_skipping(self, live: LiveTurn) -> None:
        if live.turn.start >= self._next_notice:
            self._next_notice = live.turn.start + _NOTICE_EVERY
            log.warning(
                "The recogniser cannot keep up: from %.0f s, it skips some segments, which keep their partial words "
                "if they have any. Use a faster backend=, or record and transcribe afterwards.",
                live.turn.start,
            )

    def _finish(self, live: LiveTurn, scene: Scene) -> Event:
        audio = _without_last_zeros(self._finishing.audio_of(scene, live.turn.speaker == REMOTE))
        (segment,) = recognise(self._session(live.turn.speaker), [Utterance(turn=live.turn, audio=audio)])
        segment = without_repeats(segment, list(self._latest))
        self._latest.append(segment)
        return Event.of("final", live, segment.words)

    def _session(self, speaker: str | None) -> Recogniser:
        recogniser = self._finishing.recogniser
        if speaker not in self._sessions:
            self._sessions[speaker] = recogniser.session() if isinstance(recogniser, Adaptive) else recogniser
        return self._sessions[speaker]


def _without_last_zeros(audio: Tensor) -> Tensor:
    """Cut off the digital silence that ended an utterance, as `transcribe` would."""
    sound = audio.nonzero()
    return audio[: int(sound[-1]) + 1 if len(sound) else 1]
