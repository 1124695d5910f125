"""What every recogniser does, and what only some can do. No other code asks which recogniser it has."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from torch import Tensor

from ..records import Hypothesis, Transcript


@runtime_checkable
class Recogniser(Protocol):
    """Turns waveforms of one channel at 16 kHz, each shaped (sample,), into words.

    A class that inherits from this need only write `recognise`.
    """

    @property
    def longest_seconds(self) -> float:
        """The longest waveform that it takes."""
        return math.inf

    @property
    def batch_seconds(self) -> float:
        """How much speech it is best given in its next batch. Zero asks for each waveform as it comes."""
        return 0.0

    @property
    def shuns_postfilter(self) -> bool:
        """Whether it copes with noise better than with the gaps that a post-filter leaves in speech."""
        return False

    def recognise(self, waveforms: Sequence[Tensor], best: int = 1) -> list[list[Hypothesis]]:
        """Return up to `best` hypotheses of each waveform, best first, timed from that waveform's start."""

    def advice(self, transcript: Transcript) -> str | None:
        """Return a notice for the user if its own transcript shows that another recogniser would suit the speech."""
        return None

    def __call__(self, waveform: Tensor, best: int = 1) -> list[Hypothesis]:
        """Recognise a single waveform."""
        return self.recognise([waveform], best)[0]


@dataclass(frozen=True)
class OneAtATime(Recogniser):
    """A user's recogniser, which takes a single waveform."""

    recognise_one: Callable[[Tensor], list[Hypothesis]]

    def recognise(self, waveforms: Sequence[Tensor], best: int = 1) -> list[list[Hypothesis]]:
        return [self.recognise_one(waveform)[:best] for waveform in waveforms]


@dataclass(frozen=True, kw_only=True)
class Profile:
    """What a recogniser has learned about a speaker, in the form that is stored."""

    tensors: Mapping[str, Tensor]
    owner: Mapping[str, Any]  # the method and the models that it belongs to, as JSON


class SpeakerSession(Recogniser, Protocol):
    """A recogniser for one speaker. It is fitted on its first batch, and may go on learning."""

    def profile(self) -> Profile:
        """Return what has been learned so far."""


@runtime_checkable
class Adaptive(Protocol):
    """A recogniser that adapts to a speaker."""

    @property
    def causal(self) -> bool:
        """Whether it can adapt in a stream."""

    def session(self, profile: Profile | None = None) -> SpeakerSession:
        """Begin with a new speaker, or go on from a profile. One that is not its own raises InputError."""


@runtime_checkable
class Persistent(Protocol):
    """A recogniser that tries again and again where it is unsure."""

    def hurried(self) -> Recogniser:
        """Return one that gives up sooner, for words that somebody is waiting for."""


class Partials(Protocol):
    """The words so far of an utterance that is still going on."""

    def begin(self) -> None:
        """Start a new utterance."""

    def due(self, samples: int) -> bool:
        """Say whether an utterance of this length has enough new audio for `advance`."""

    def advance(self, waveform: Tensor) -> Hypothesis:
        """Return the words of the utterance so far, (sample,)."""


@runtime_checkable
class Incremental(Protocol):
    """A recogniser that gives words before an utterance has ended."""

    def partials(self, memory_seconds: float) -> Partials:
        """Begin a stream, whose statistics forget all but 1/e in `memory_seconds`."""
