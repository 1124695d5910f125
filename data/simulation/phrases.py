"""Read speech cut at its pauses, to be put together again as turns and short replies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...records import RATE, Word

_PAUSE = 0.15  # seconds between words at which speech can be cut
_MARGIN = 0.12  # seconds kept before and after a phrase's words
_FADE = RATE // 50
_FRAME = RATE // 100
_BELOW_SPEECH = 35  # dB under the loud frames at which sound ends
_ABOVE_BACKGROUND = 8  # dB over the quiet ones at which it begins
_REPLY_WORDS = 4
_REPLY_SECONDS = 1.5
_LOOK_AHEAD = 60  # seconds of a talker's speech that are searched for a short reply


@dataclass(frozen=True, kw_only=True)
class Phrase:
    """Speech with a little of the pause on each side."""

    audio: np.ndarray
    first: int  # the sample at which the first word begins
    last: int  # and at which the last one ends
    text: str | None

    @property
    def seconds(self) -> float:
        """The length without the pauses on each side."""
        return (self.last - self.first) / RATE

    @property
    def is_short(self) -> bool:
        """Whether it can stand for a short reply."""
        return self.seconds <= _REPLY_SECONDS and len((self.text or "").split()) <= _REPLY_WORDS


def sounds(audio: np.ndarray) -> list[Word]:
    """Find the stretches that stand out from the background, as words without text."""
    frames = np.pad(audio, (0, -len(audio) % _FRAME)).reshape(-1, _FRAME)
    levels = 10 * np.log10(frames.var(1, float) + 1e-20)
    background, speech = np.percentile(levels, [5, 99])
    threshold = np.clip(background + _ABOVE_BACKGROUND, speech - _BELOW_SPEECH, speech - _BELOW_SPEECH / 2)
    edges = np.flatnonzero(np.diff(levels > threshold, prepend=False, append=False)) * _FRAME / RATE
    return [Word("", start, end, 1.0) for start, end in edges.reshape(-1, 2).tolist()]


def as_one_word(audio: np.ndarray, text: str | None) -> list[Word]:
    """Time a whole utterance, so that it is trimmed but not cut. A silent one has no word."""
    found = sounds(audio)
    return [Word(text or "", found[0].start, found[-1].end, 1.0)] if found else []


def cut_phrases(audio: np.ndarray, words: Sequence[Word], has_text: bool) -> list[Phrase]:
    """Cut an utterance at the pauses between its words, and bring its speech to an RMS of 1."""
    groups = [[words[0]]]
    for word in words[1:]:
        if word.start - groups[-1][-1].end >= _PAUSE:
            groups.append([])
        groups[-1].append(word)
    spans = np.array([(group[0].start, group[-1].end) for group in groups])
    middles = (spans[:-1, 1] + spans[1:, 0]) / 2
    starts = np.maximum(spans[:, 0] - _MARGIN, [0, *middles])
    ends = np.minimum(spans[:, 1] + _MARGIN, [*middles, np.inf])
    bounds = np.rint(np.column_stack([starts, spans, ends]) * RATE).astype(int).clip(0, len(audio)).tolist()
    level = np.concatenate([audio[first:last] for _, first, last, _ in bounds]).std() + np.float32(1e-12)
    return [
        Phrase(
            audio=_faded(audio[start:end] / level),
            first=first - start,
            last=last - start,
            text=" ".join(word.text for word in group) if has_text else None,
        )
        for group, (start, first, last, end) in zip(groups, bounds, strict=True)
    ]


def _faded(audio: np.ndarray) -> np.ndarray:
    rising = np.arange(len(audio), dtype=np.float32) / _FADE
    return audio * np.minimum(rising, rising[::-1]).clip(max=1)


class Script:
    """What one talker has yet to say, in the order in which it was read."""

    def __init__(self, phrases: Iterator[Phrase]) -> None:
        """`phrases` must never end."""
        self._phrases = phrases
        self._waiting: list[Phrase] = []

    def turn(self, seconds: float) -> Phrase:
        """Take the next phrases, up to the pause that is nearest to this length. There is at least one."""
        count = 1
        total = self._peek(0).seconds
        while total < seconds and total + self._peek(count).seconds / 2 < seconds:
            total += len(self._peek(count).audio) / RATE
            count += 1
        taken = self._waiting[:count]
        del self._waiting[:count]
        audio = np.concatenate([phrase.audio for phrase in taken])
        texts = [phrase.text for phrase in taken if phrase.text is not None]
        last = len(audio) - len(taken[-1].audio) + taken[-1].last
        return Phrase(audio=audio, first=taken[0].first, last=last, text=" ".join(texts) if texts else None)

    def reply(self) -> Phrase | None:
        """Take the next short phrase, if one comes soon."""
        index = 0
        searched = 0.0
        while searched < _LOOK_AHEAD:
            if self._peek(index).is_short:
                return self._waiting.pop(index)
            searched += self._peek(index).seconds
            index += 1
        return None

    def _peek(self, index: int) -> Phrase:
        while len(self._waiting) <= index:
            self._waiting.append(next(self._phrases))
        return self._waiting[index]
