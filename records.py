"""What passes between the stages."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

RATE = 16000
"""Samples per second of all audio inside the package."""

IN_STEP = 0.03
"""Seconds by which the channels of one recorder may lag, in which sound travels 10 m."""
REMOTE = "remote"
"""The speaker of what a loudspeaker in the room played."""
MOST_PLAYBACK = 8
"""Channels of it."""

Span = tuple[float, float | None]
"""From and to, in seconds; None is the end."""
Regions = tuple[tuple[float, float], ...]
"""Stretches of a recording, each from and to, in seconds."""

_UNSPACED = re.compile("[\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f\U00020000-\U000323af]")


def is_unspaced(character: str) -> bool:
    """Say whether a character is Chinese or Japanese, and so has no space between it and the next word."""
    return _UNSPACED.match(character) is not None


def joined(texts: Iterable[str]) -> str:
    """Join words with spaces, but for those next to Chinese or Japanese."""
    parts: list[str] = []
    for text in texts:
        if parts and not is_unspaced(parts[-1][-1:]) and not is_unspaced(text[:1]):
            parts.append(" ")
        parts.append(text)
    return "".join(parts)


@dataclass(frozen=True, kw_only=True)
class Take:
    """A stretch of a file that was recorded without a break, and where it lies in its recording."""

    start: float  # seconds of the recording
    span: tuple[float, float]  # seconds of the file
    drift: float = 0.0  # by which its clock runs faster than the recording's; 1e-6 is one ppm

    @property
    def end(self) -> float:
        return self.start + (self.span[1] - self.span[0]) / (1 + self.drift)

    @property
    def is_as_recorded(self) -> bool:
        """Whether its times in the file are those in the recording."""
        return self.start == self.span[0] and self.drift == 0


@dataclass(frozen=True, kw_only=True)
class Recording:
    """One multi-channel file, or one file per microphone."""

    id: str
    sources: tuple[Path, ...]
    numbers: tuple[int, ...] | None = None  # of each source's microphone, where the names give them
    speaker: str | None = None
    text: str | None = None
    subset: str | None = None  # such as et05_real
    condition: str | None = None  # such as BUS
    speech_images: tuple[Path, ...] = ()  # like `sources`, but the speech alone
    early_images: tuple[Path, ...] = ()  # the same without its late reverberation, which audio is measured against
    span: Span = (0, None)  # of the sources
    speech_span: Span | None = None  # of the speech images, where it is not that of the sources
    channel: int | None = None  # the only one to read, counted from 1
    check_timing: bool = False  # the sources are loose files, which may not have started together
    separate_clocks: bool = False  # the sources may be separate recorders, and are to be aligned
    takes: tuple[tuple[Take, ...], ...] | None = None  # of each source, once that has been done
    turns: tuple[SpeakerTurn, ...] | None = None  # where they are given, and need not be found
    supervisions: tuple[Supervision, ...] | None = None  # the reference of a session: who said what, and when
    scored: Regions | None = None  # the parts of a session that count, where not all of it does
    folder: str = ""  # where it lies in its corpus, and so where its output goes


@dataclass(frozen=True, kw_only=True)
class Dropped:
    """A microphone, counted from 1, that was left out for a fault from `start` to `end` seconds."""

    channel: int
    reason: str
    start: float
    end: float


@dataclass(frozen=True, kw_only=True)
class Report:
    """What the front-end did to a recording."""

    reference: int  # the microphone, counted from 1, that was the reference for longest
    dropped: tuple[Dropped, ...] = ()
    playback: tuple[int, ...] = ()  # the channels that held what a loudspeaker played
    snr_before: float | None = None  # dB, estimated from the masks
    snr_after: float | None = None
    gain: float = 0.0  # dB by which the whole output was lowered to keep it from clipping


@dataclass(frozen=True, kw_only=True)
class Enhanced(Report):
    """One channel of audio, and how it was made."""

    audio: np.ndarray
    rate: int = RATE

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return self.audio.astype(dtype or self.audio.dtype, copy=bool(copy))


@dataclass(frozen=True, kw_only=True)
class SpeakerTurn:
    """A stretch in which one person speaks, in seconds of the recording. Turns may overlap."""

    start: float
    end: float
    speaker: str | None = None  # None where speakers are not told apart


def joined_turns(turns: Iterable[SpeakerTurn], pause: float) -> list[SpeakerTurn]:
    """Join each speaker's turns that overlap or are less than `pause` seconds apart, and sort all by their start."""
    joined: list[SpeakerTurn] = []
    latest: dict[str | None, int] = {}
    for turn in sorted(turns, key=lambda turn: turn.start):
        index = latest.get(turn.speaker)
        if index is not None and turn.start - joined[index].end < pause:
            joined[index] = replace(joined[index], end=max(joined[index].end, turn.end))
        else:
            latest[turn.speaker] = len(joined)
            joined.append(turn)
    return joined


@dataclass(frozen=True, kw_only=True)
class Supervision:
    """A turn and its text, as a reference or a system that is scored gives them."""

    turn: SpeakerTurn
    text: str | None = None  # None where only the turn is known


@dataclass(frozen=True, kw_only=True)
class Separated:
    """A recording's speakers, each alone."""

    tracks: dict[str, np.ndarray]  # by speaker, each as long as the recording and silent outside their turns
    turns: tuple[SpeakerTurn, ...]
    rate: int = RATE


@dataclass(frozen=True, kw_only=True)
class Utterance:
    """A turn and its enhanced audio, (sample,)."""

    turn: SpeakerTurn
    audio: Tensor


@dataclass(frozen=True, kw_only=True)
class Emissions:
    """What a CTC model makes of a waveform."""

    log_probs: np.ndarray  # (time, unit); unit 0 is the CTC blank
    frame_period: float  # seconds
    layers: tuple[Tensor, ...] = ()  # hidden ones, each (time, feature)


@dataclass(frozen=True)
class Word:
    """A word, its times and how sure the recogniser is of it."""

    text: str
    start: float  # seconds
    end: float
    confidence: float  # 0 to 1


@dataclass(frozen=True)
class Hypothesis:
    """One guess at the words of a waveform."""

    words: tuple[Word, ...]
    scores: dict[str, float] = field(default_factory=dict)  # natural logs: acoustic, ngram, lstm, total
    units: tuple[int, ...] = ()  # the pronunciation that the search chose

    @property
    def text(self) -> str:
        return joined(word.text for word in self.words)

    def later(self, seconds: float) -> Hypothesis:
        """Return the same words, this many seconds later."""
        words = (replace(w, start=round(w.start + seconds, 3), end=round(w.end + seconds, 3)) for w in self.words)
        return replace(self, words=tuple(words))


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A turn and its words, timed in the recording."""

    turn: SpeakerTurn
    hypotheses: tuple[Hypothesis, ...]  # best first; at least one, which may have no words

    @property
    def speaker(self) -> str | None:
        return self.turn.speaker

    @property
    def words(self) -> tuple[Word, ...]:
        return self.hypotheses[0].words

    @property
    def text(self) -> str:
        return self.hypotheses[0].text

    @property
    def scores(self) -> dict[str, float]:
        return self.hypotheses[0].scores


@dataclass(frozen=True, kw_only=True)
class Transcript:
    """The segments of a recording that hold words, in order of their start."""

    segments: tuple[Segment, ...]
    turns: tuple[SpeakerTurn, ...] = ()  # the diariser's, with or without words

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(word for segment in self.segments for word in segment.words)

    @property
    def text(self) -> str:
        return joined(word.text for word in self.words)
