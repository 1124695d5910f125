"""The alignments behind cpWER, tcpWER and DI-tcpWER, by MeetEval's conventions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rapidfuzz.distance import Levenshtein
from scipy.optimize import linear_sum_assignment

from ...records import Supervision
from .normalise import scored_words
from .timed_alignment import UNPAIRED, TimedWords, relabel, timed_distances, timed_partners
from .wer import align

_DIGITS = 9  # of a time, so that a word exactly one collar away is outside it whatever the rounding of floats


@dataclass(frozen=True, kw_only=True)
class Side:
    """The words of a reference or a hypothesis, segment after segment in order of their start."""

    words: TimedWords
    speakers: list[str | None]  # in the order in which they first speak
    labels: np.ndarray  # (segment,): indices into `speakers`
    bounds: np.ndarray  # (segment + 1,): where each segment's words begin

    @property
    def times(self) -> np.ndarray:
        """The middle of each word."""
        return (self.words.starts + self.words.ends) / 2

    def by_speaker(self, count: int) -> list[np.ndarray]:
        """Return the indices of the words of `count` speakers, of whom those past the last have none."""
        word_labels = np.repeat(self.labels, np.diff(self.bounds))
        return [np.flatnonzero(word_labels == label) for label in range(count)]


class Attribution:
    """Aligns a session's hypothesis with its reference in three ways.

    Each gives the *partners*: for each word of the hypothesis, the index of its word in the reference, or `UNPAIRED`.
    """

    def __init__(self, reference: Sequence[Supervision], hypothesis: Sequence[Supervision], collar: float) -> None:
        vocabulary: dict[str, int] = {}
        self.reference = _side(reference, vocabulary)
        found = _side(hypothesis, vocabulary)
        widened = replace(
            found.words, starts=(found.times - collar).round(_DIGITS), ends=(found.times + collar).round(_DIGITS)
        )
        self.hypothesis = replace(found, words=widened)
        # Silent speakers make up the shorter side, so that an unmatched speaker's words count in full.
        count = max(len(self.reference.speakers), len(self.hypothesis.speakers))
        self._said = self.reference.by_speaker(count)
        self._heard = self.hypothesis.by_speaker(count)
        self._said_words = [self.reference.words[indices] for indices in self._said]
        self._heard_words = [self.hypothesis.words[indices] for indices in self._heard]
        distances = [timed_distances(self._said_words, words) for words in self._heard_words]
        self._timed_distances = np.array(distances).reshape(count, count).T  # (said, heard)

    def concatenated(self) -> np.ndarray:
        """Align for cpWER: each speaker's words are joined, and speakers are matched one to one."""
        said = [words.ids.tolist() for words in self._said_words]
        heard = [words.ids.tolist() for words in self._heard_words]
        distances = np.array([[Levenshtein.distance(expected, found) for found in heard] for expected in said])
        partners = self._no_partners()
        for row, column in zip(*linear_sum_assignment(distances.reshape(len(said), len(heard))), strict=True):
            _enter(partners, self._said[row], self._heard[column], _untimed_partners(said[row], heard[column]))
        return partners

    def time_constrained(self) -> np.ndarray:
        """Align for tcpWER: as for cpWER, but a word pairs only with one that lies within the collar."""
        _, columns = linear_sum_assignment(self._timed_distances)
        return self._timed_partners([self._heard[column] for column in columns])

    def ignoring_speakers(self) -> np.ndarray:
        """Align for DI-tcpWER: as for tcpWER, but each segment may go to any speaker. The search is greedy."""
        count = len(self.reference.speakers)
        if not count:
            return self._no_partners()
        _, matched = linear_sum_assignment(self._timed_distances.T)
        nearest = self._timed_distances[:count].argmin(0)
        first_labels = np.where(matched < count, matched, nearest)
        has_words = np.diff(self.hypothesis.bounds) > 0
        labels = first_labels[self.hypothesis.labels[has_words]]
        bounds = np.unique(self.hypothesis.bounds)
        relabel(self._said_words[:count], self.hypothesis.words, bounds, labels)
        return self._timed_partners(replace(self.hypothesis, labels=labels, bounds=bounds).by_speaker(count))

    def _timed_partners(self, heard_by_speaker: Sequence[np.ndarray]) -> np.ndarray:
        partners = self._no_partners()
        for said, words, heard in zip(self._said, self._said_words, heard_by_speaker, strict=False):
            _enter(partners, said, heard, timed_partners(words, self.hypothesis.words[heard]))
        return partners

    def _no_partners(self) -> np.ndarray:
        return np.full(len(self.hypothesis.words), UNPAIRED)


def _side(supervisions: Sequence[Supervision], vocabulary: dict[str, int]) -> Side:
    """Number the words, adding new ones to `vocabulary`, and share each segment's time by their characters."""
    ordered = sorted(supervisions, key=lambda supervision: supervision.turn.start)
    turns = [supervision.turn for supervision in ordered]
    segments = [scored_words(supervision.text or "") for supervision in ordered]
    words = [word for segment in segments for word in segment]
    bounds = np.cumsum([0, *map(len, segments)])
    characters = np.cumsum([0, *map(len, words)])  # before each word
    segment_of = np.repeat(np.arange(len(segments)), np.diff(bounds))
    starts = np.array([turn.start for turn in turns], float)
    durations = np.array([turn.end - turn.start for turn in turns], float)
    pace = durations / np.diff(characters[bounds]).clip(1)

    def time_at(character: np.ndarray) -> np.ndarray:
        return (starts[segment_of] + pace[segment_of] * (character - characters[bounds][segment_of])).round(_DIGITS)

    ids = np.array([vocabulary.setdefault(word, len(vocabulary)) for word in words], np.int64)
    speakers: dict[str | None, int] = {}
    labels = np.array([speakers.setdefault(turn.speaker, len(speakers)) for turn in turns], np.int64)
    timed = TimedWords(ids=ids, starts=time_at(characters[:-1]), ends=time_at(characters[1:]))
    return Side(words=timed, speakers=list(speakers), labels=labels, bounds=bounds)


def _untimed_partners(reference: Sequence[int], hypothesis: Sequence[int]) -> np.ndarray:
    pairs = align(" ".join(map(str, reference)), " ".join(map(str, hypothesis)))
    in_reference = np.array([expected is not None for expected, _ in pairs], bool)
    in_hypothesis = np.array([found is not None for _, found in pairs], bool)
    return np.where(in_reference, np.cumsum(in_reference) - 1, UNPAIRED)[in_hypothesis]


def _enter(partners: np.ndarray, said: np.ndarray, heard: np.ndarray, own_partners: np.ndarray) -> None:
    """Enter the partners of one pair of speakers, whose words have the indices `said` and `heard`, in the session's."""
    is_paired = own_partners != UNPAIRED
    partners[heard[is_paired]] = said[own_partners[is_paired]]
