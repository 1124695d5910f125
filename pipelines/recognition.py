"""From utterances to segments, for recordings and streams alike."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from string import punctuation
from typing import Generic, TypeVar

import torch

from ..backend.recogniser import Recogniser
from ..frontend.level import rms_normalised
from ..records import RATE, Hypothesis, Segment, Utterance, Word

Key = TypeVar("Key", bound=Hashable)
_SAME_TIME = 0.17  # seconds between the starts of two copies of a word


def recognise(recogniser: Recogniser, utterances: Sequence[Utterance], best: int = 1) -> list[Segment]:
    """Recognise a batch of utterances, keeping up to `best` hypotheses of each, timed in their recordings."""
    with torch.no_grad():
        ranked = recogniser.recognise([rms_normalised(utterance.audio) for utterance in utterances], best)
    segments = []
    for utterance, hypotheses in zip(utterances, ranked, strict=True):
        timed = tuple(hypothesis.later(utterance.turn.start) for hypothesis in hypotheses)
        segments.append(Segment(turn=utterance.turn, hypotheses=timed or (Hypothesis(()),)))
    return segments


def without_leaks(segments: Sequence[Segment]) -> tuple[Segment, ...]:
    """Remove the words that were written twice because one person leaked into another's beam.

    segments: in order of their start. Of the same word at the same time, the copy in the segment that has more words
    of its own stays.
    """
    leaked: set[tuple[int, Word]] = set()
    for index, first in enumerate(segments):
        for other in range(index + 1, len(segments)):
            second = segments[other]
            if second.turn.start >= first.turn.end:
                break
            if first.speaker != second.speaker:
                twins = [(one, two) for one in first.words for two in second.words if _are_one_word(one, two)]
                keeps_first = len(first.words) >= len(second.words)
                leaked.update((other, two) if keeps_first else (index, one) for one, two in twins)
    return tuple(
        _with_words(segment, (word for word in segment.words if (index, word) not in leaked))
        for index, segment in enumerate(segments)
    )


def without_repeats(segment: Segment, earlier: Sequence[Segment]) -> Segment:
    """Remove from a live segment the words that leaked into it, and those that its speaker has already been given."""
    in_order = sorted([*earlier, segment], key=lambda other: other.turn.start)
    segment = next(kept for kept in without_leaks(in_order) if kept.turn is segment.turn)
    given = [word for other in earlier if other.speaker == segment.speaker for word in other.words]
    return _with_words(segment, (word for word in segment.words if not any(_are_one_word(word, old) for old in given)))


def _with_words(segment: Segment, words: Iterable[Word]) -> Segment:
    best, *alternatives = segment.hypotheses
    return replace(segment, hypotheses=(replace(best, words=tuple(words)), *alternatives))


def _are_one_word(one: Word, other: Word) -> bool:
    if abs(one.start - other.start) > _SAME_TIME:
        return False
    return one.text.casefold().strip(punctuation) == other.text.casefold().strip(punctuation)


class Batcher(Generic[Key]):
    """Holds utterances until they make the batch that the recogniser asks for. Segments come back in their order.

    Each utterance has a key, such as its recording, which its segment is returned with.
    """

    def __init__(self, recogniser: Recogniser, best: int = 1) -> None:
        self._recogniser = recogniser
        self._best = best
        self._held: list[tuple[Key, Utterance]] = []

    def holds(self, key: Key) -> bool:
        """Say whether an utterance with this key still waits."""
        return any(held == key for held, _ in self._held)

    def push(self, key: Key, utterance: Utterance) -> list[tuple[Key, Segment]]:
        """Take an utterance, and return the segments that are ready."""
        seconds = (sum(len(held.audio) for _, held in self._held) + len(utterance.audio)) / RATE
        ready = self.flush() if seconds > self._recogniser.batch_seconds else []
        self._held.append((key, utterance))
        return ready + self.flush() if self._recogniser.batch_seconds == 0 else ready

    def flush(self) -> list[tuple[Key, Segment]]:
        """Recognise all that waits."""
        if not self._held:
            return []
        segments = recognise(self._recogniser, [utterance for _, utterance in self._held], self._best)
        keys = [key for key, _ in self._held]
        self._held = []
        return list(zip(keys, segments, strict=True))
