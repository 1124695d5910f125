"""Parakeet as a recogniser."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ....errors import InputError
from ....records import RATE, Hypothesis, Transcript, Word
from ...recogniser import Recogniser
from ..words import mean_confidence, scored
from .boosting import Booster
from .encoder import Encoder
from .linear import Kernel, Weights
from .repair import decode_with_care
from .settings import LONGEST_SECONDS, Settings
from .transducer import Token, Transducer

_WORDS_TO_JUDGE = 6
_FOREIGN_CONFIDENCE = 0.8  # a mean: noisy English stays above it, and languages that the model lacks below
_ENCODER_SECONDS = 60.0  # of speech at a time: enough to keep the products busy, and little enough to reuse its memory


class Parakeet(Recogniser):
    """Writes cased and punctuated words with their times. `phrases` are the user's own, which it favours."""

    def __init__(
        self,
        weights: Weights,
        settings: Settings,
        kernel: type[Kernel],
        dtype: torch.dtype,
        phrases: Sequence[str] = (),
    ) -> None:
        self.settings = settings
        self.encoder = Encoder(weights, settings, kernel, dtype)
        self.booster = Booster(phrases, settings.tokens)
        self.transducer = Transducer(weights, settings, kernel, self.booster)
        self.in_a_hurry = False

    @property
    def longest_seconds(self) -> float:
        return LONGEST_SECONDS

    @property
    def batch_seconds(self) -> float:
        return 480.0  # the transducer takes as many steps for a large batch as for a small one

    @property
    def shuns_postfilter(self) -> bool:
        return True

    def recognise(self, waveforms: Sequence[Tensor], best: int = 1) -> list[list[Hypothesis]]:
        longest = max(map(len, waveforms), default=0) / RATE
        if longest > LONGEST_SECONDS:
            raise InputError(f"Parakeet takes at most {LONGEST_SECONDS:g} s at a time, not {longest:g}. Cut it up.")
        found = decode_with_care(self.decode, waveforms, self.in_a_hurry)
        return [[scored(self.booster.respelled(words))] for words in found]

    def hurried(self) -> Recogniser:
        """Return one that does not try again on a few seconds in which it has found only doubtful words."""
        other = copy.copy(self)
        other.in_a_hurry = True
        return other

    def advice(self, transcript: Transcript) -> str | None:
        words = transcript.words
        if len(words) < _WORDS_TO_JUDGE or mean_confidence(words) >= _FOREIGN_CONFIDENCE:
            return None
        return "Parakeet is unsure of these words. If the language is not one of its 25, use backend=whisper."

    @torch.inference_mode()
    def decode(self, waveforms: Sequence[Tensor]) -> list[list[Word]]:
        """Return the words of each waveform, as the model first writes them."""
        frames = [each for group in _groups(waveforms) for each in self.encoder(group)]
        utterances = zip(self.transducer(frames), waveforms, strict=True)
        return [words_of(tokens, self.settings, len(waveform) / RATE) for tokens, waveform in utterances]


def _groups(waveforms: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    group: list[Tensor] = []
    for waveform in waveforms:
        if group and sum(map(len, group)) + len(waveform) > _ENCODER_SECONDS * RATE:
            yield group
            group = []
        group.append(waveform)
    if group:
        yield group


def words_of(tokens: Sequence[Token], settings: Settings, seconds: float) -> list[Word]:
    """Join tokens into words. Punctuation stays with its word, but has no part in its time or its confidence."""
    groups: list[list[Token]] = []
    for token in tokens:
        if not groups or settings.tokens[token.number].startswith(" "):
            groups.append([])
        groups[-1].append(token)
    words: list[Word] = []
    for group in groups:
        spoken = [token for token in group if any(map(str.isalnum, settings.tokens[token.number]))]
        text = "".join(settings.tokens[token.number] for token in group).strip()
        if spoken:
            start = group[0].frame * settings.frame_seconds
            end = min((spoken[-1].frame + max(spoken[-1].duration, 1)) * settings.frame_seconds, seconds)
            confidence = math.exp(sum(token.log_prob for token in spoken) / len(spoken))
            if words and words[-1].end > start:
                words[-1] = replace(words[-1], end=round(start, 3))
            words.append(Word(text, round(start, 3), round(end, 3), round(confidence, 3)))
        elif words and text:
            words[-1] = replace(words[-1], text=f"{words[-1].text} {text}")
    return words
