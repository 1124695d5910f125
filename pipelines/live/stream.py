"""Live audio in; enhanced audio and words out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import soxr
import torch
from torch import Tensor

from ...backend.recogniser import Adaptive, Incremental, Recogniser
from ...data.audio.samples import check_shape, checked_frames
from ...data.audio.sources import Source
from ...errors import ConfigError
from ...frontend.live.endpoints import Endpointer, OpenUtterance
from ...frontend.live.window import LiveAudio, LiveEnhancer, SlidingWindow
from ...records import RATE, SpeakerTurn, Utterance, Word, joined
from ..reading import Reader, as_array
from ..recognition import recognise

EventKind = Literal["start", "partial", "end", "final"]


@dataclass(frozen=True, kw_only=True)
class Event:
    """Each stretch of speech gives "start", any number of "partial", "end" and then "final", which may be empty."""

    kind: EventKind
    start: float  # of the speech, in seconds of the stream
    end: float
    words: tuple[Word, ...] = ()

    @property
    def text(self) -> str:
        return joined(word.text for word in self.words)


@dataclass(frozen=True, kw_only=True)
class Update:
    """What a stream has to give after a block of input."""

    audio: np.ndarray  # at 16 kHz. All updates together are as long as the input, and in step with it.
    events: list[Event]


class LiveWords:
    """Follows the utterances of a stream, and gives their partial and final words."""

    def __init__(self, recogniser: Recogniser, first_pass: Recogniser, statistics_seconds: float) -> None:
        """`recogniser` gives the final words, and `first_pass` the partial ones if it can."""
        if isinstance(recogniser, Adaptive) and not recogniser.causal:
            raise ConfigError("adapt= cannot apply to a stream.")
        self._recogniser = recogniser
        self._first_pass = first_pass
        self._statistics_seconds = statistics_seconds
        self.reset()

    def reset(self) -> None:
        """Forget what has been learned of the stream."""
        recogniser = self._recogniser
        self._session = recogniser.session() if isinstance(recogniser, Adaptive) else recogniser
        self._partials = None
        if isinstance(self._first_pass, Incremental):
            self._partials = self._first_pass.partials(self._statistics_seconds)
        self._shown = ""

    def events(self, utterance: OpenUtterance, turn: SpeakerTurn) -> Iterator[Event]:
        """Yield the words that the utterance's latest tick brings."""
        if utterance.stage == "end":
            (segment,) = recognise(self._session, [Utterance(turn=turn, audio=_without_last_zeros(utterance.audio))])
            yield _event("final", segment.words, turn)
        elif self._partials is not None:
            if utterance.stage == "start":
                self._partials.begin()
                self._shown = ""
            if self._partials.due(utterance.samples):
                so_far = self._partials.advance(utterance.audio)
                if so_far.text != self._shown:
                    self._shown = so_far.text
                    yield _event("partial", so_far.later(turn.start).words, turn)


class Stream:
    """Enhances and recognises audio as it comes. The output does not depend on how the input is cut into blocks."""

    def __init__(
        self,
        *,
        channels: int,
        rate: float,
        reader: Reader,
        window: SlidingWindow,
        pause: float,
        words: LiveWords | None,
    ) -> None:
        check_shape("stream", channels, rate)
        self.channels = channels
        self.rate = rate
        source = Source(name="stream", numbers=tuple(range(1, channels + 1)), blocks=iter(()), rate=rate)
        numbers = reader.select(source).numbers
        self._columns = [number - 1 for number in numbers]
        self._reference = reader.reference_among(numbers)
        self._device = reader.device
        self._window = window
        self._pause = pause
        self._words = words
        self.reset()

    def reset(self) -> None:
        """Forget all input so far. Time starts from zero again."""
        self._enhancer = LiveEnhancer(self._window, len(self._columns), self._reference, self._device)
        self._endpointer = Endpointer(self._window.detector, self._pause, self._device)
        quality = "MQ" if self.rate > RATE else "LQ"  # the best that holds back no more than about 60 ms
        self._resampler = soxr.ResampleStream(self.rate, RATE, len(self._columns), quality=quality)
        self._frames_taken = 0
        if self._words is not None:
            self._words.reset()

    def push(self, block: np.ndarray | Tensor) -> Update:
        """Take a block of any length, (channel, sample). Integers are scaled by their type's range."""
        frames = checked_frames("stream", as_array(block), self.rate, self._frames_taken, self.channels)
        self._frames_taken += len(frames)
        return self._update(self._enhancer.push(self._resampled(frames[:, self._columns], last=False)))

    def finish(self) -> Update:
        """Return the audio and the words that are still held back. The stream is then reset."""
        nothing = np.zeros((0, len(self._columns)), np.float32)
        rest = self._enhancer.push(self._resampled(nothing, last=True))
        update = self._update(LiveAudio.joined([rest, self._enhancer.finish()]))
        update.events.extend(self._events(self._endpointer.finish()))
        self.reset()
        return update

    def _resampled(self, frames: np.ndarray, last: bool) -> Tensor:
        if self.rate != RATE:
            frames = self._resampler.resample_chunk(np.ascontiguousarray(frames), last)
        return torch.from_numpy(frames.T).to(self._device)

    def _update(self, enhanced: LiveAudio) -> Update:
        events = list(self._events(self._endpointer.push(enhanced)))
        return Update(audio=enhanced.audio.cpu().numpy(), events=events)

    def _events(self, utterances: Iterable[OpenUtterance]) -> Iterator[Event]:
        for utterance in utterances:
            start = utterance.start / RATE
            turn = SpeakerTurn(start=start, end=round(start + utterance.samples / RATE, 3))
            if utterance.stage != "more":
                yield _event(utterance.stage, (), turn)
            if self._words is not None:
                yield from self._words.events(utterance, turn)


def _event(kind: EventKind, words: tuple[Word, ...], turn: SpeakerTurn) -> Event:
    """Make an event that spans its words, or without any the whole turn."""
    if not words:
        return Event(kind=kind, start=turn.start, end=turn.end)
    return Event(kind=kind, start=words[0].start, end=words[-1].end, words=words)


def _without_last_zeros(audio: Tensor) -> Tensor:
    """Cut off the digital silence that ended an utterance, as `transcribe` would."""
    sound = audio.nonzero()
    return audio[: int(sound[-1]) + 1 if len(sound) else 1]
