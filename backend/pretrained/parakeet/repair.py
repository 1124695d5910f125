"""Catching Parakeet when it skips speech, repeats itself or invents words, and asking it again in another way."""

import re
import statistics
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

import soxr
import torch
from torch import Tensor

from ....records import RATE, Hypothesis, Word
from ..loops import without_loops
from ..pauses import halves, is_audible, spoken_gaps
from ..words import mean_confidence, retimed, spelling

Decode = Callable[[Sequence[Tensor]], list[list[Word]]]
"""Returns the words of each waveform, (sample,)."""

_SHORTEST_TO_CUT = 4.0  # seconds
_RECOVERED = 0.7  # the mean confidence that a few words need to fill a gap
_SHORTEST_GAP = 1.2  # seconds without words, from which speech is looked for
_FEW_WORDS = 12
_SURE = 0.8  # mean confidence
_AGREED = 0.45  # mean confidence over three decodings, in which a missing word counts as 0
_MARGIN = RATE // 3  # samples
_SLOWER = 1.1
_GRUNT = re.compile(r"[aeiou]?h+|h?m+|u+m*|a|er")


def _hiss(waveform: Tensor, samples: int, decibels: float) -> Tensor:
    """Return white noise, always the same, at a level relative to the waveform's."""
    noise = torch.randn(samples, generator=torch.Generator().manual_seed(0))
    return noise.to(waveform) * waveform.std() * 10 ** (decibels / 20)


def _at_level(waveform: Tensor, level: float) -> Tensor:
    return waveform * (level / waveform.std().clamp_min(1e-20))


# What each attempt does to a waveform. Parakeet's skipping turns on details that mean nothing to the words, above all
# how deep the silences are. Hiss fills them, and so does a level near the floor of its features.
_DISGUISES: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda waveform: _at_level(waveform, 2.5e-3),
    lambda waveform: _at_level(waveform, 3e-4),
    lambda waveform: _at_level(waveform + _hiss(waveform, len(waveform), -20), 0.05),
    lambda waveform: _at_level(waveform, 0.05),
)


def decode_with_care(decode: Decode, waveforms: Sequence[Tensor], in_a_hurry: bool = False) -> list[list[Word]]:
    """Decode a batch, and mend what looks skipped, looped or invented. No result depends on the other waveforms.

    `in_a_hurry`, a short waveform that gives doubtful words counts as unclear, not as skipped, and is left at that.
    """
    audible = [index for index, waveform in enumerate(waveforms) if is_audible(waveform)]
    found = dict(zip(audible, _decode(decode, [waveforms[index] for index in audible], 0, in_a_hurry), strict=True))
    return [found.get(index, []) for index in range(len(waveforms))]


def _decode(decode: Decode, waveforms: Sequence[Tensor], attempt: int, in_a_hurry: bool) -> list[list[Word]]:
    last_try = attempt == len(_DISGUISES) - 1
    disguised = [_DISGUISES[attempt](waveform) for waveform in waveforms]
    found = [without_loops(words, keep_plausible=last_try) for words in decode(disguised)]
    doubtful = [index for index, words in enumerate(found) if _is_doubtful(words)]
    for index, words in zip(doubtful, _confirmed(decode, [(disguised[i], found[i]) for i in doubtful]), strict=True):
        found[index] = words
    if last_try:
        return found
    unclear = {index for index in doubtful if in_a_hurry and len(waveforms[index]) < _SHORTEST_TO_CUT * RATE}
    spans = [
        (index, gap)
        for index, words in enumerate(found)
        if index not in unclear
        for gap in spoken_gaps(waveforms[index], words, _SHORTEST_GAP)
    ]
    if attempt > 0:
        spans = [(index, half) for index, gap in spans for half in _halved(waveforms[index], gap)]
    retried = (
        _decode(decode, [waveforms[index][span] for index, span in spans], attempt + 1, in_a_hurry) if spans else []
    )
    for (index, span), words in zip(spans, retried, strict=True):
        found[index] = _merged(found[index], Hypothesis(tuple(words)).later(span.start / RATE).words)
    return found


def _is_doubtful(words: Sequence[Word]) -> bool:
    return 0 < len(words) <= _FEW_WORDS and mean_confidence(words) < _SURE


def _halved(waveform: Tensor, span: slice) -> list[slice]:
    """Cut a span in two, unless that would leave too little context."""
    if span.stop - span.start < _SHORTEST_TO_CUT * RATE:
        return [span]
    return [slice(span.start + half.start, span.start + half.stop) for half in halves(waveform[span])]


def _merged(words: list[Word], recovered: Sequence[Word]) -> list[Word]:
    """Put the words of a gap among the others, unless they are only the edges of those next to it."""
    if len(recovered) <= _FEW_WORDS and mean_confidence(recovered) < _RECOVERED:
        return words
    place = sum(word.start < recovered[0].start for word in words)
    before = words[:place]
    after = words[place:]
    if before and spelling(before[-1]) == spelling(recovered[0]):
        recovered = recovered[1:]
    if after and recovered and spelling(after[0]) == spelling(recovered[-1]):
        recovered = recovered[:-1]
    return [*before, *recovered, *after] if len(recovered) > 1 else words


def _confirmed(decode: Decode, doubts: Sequence[tuple[Tensor, list[Word]]]) -> list[list[Word]]:
    """Decode each waveform twice more, a little changed. Speech gives the same words again, and noise does not."""
    if not doubts:
        return []
    padded = decode([_padded(waveform) for waveform, _ in doubts])
    slowed = decode([torch.from_numpy(soxr.resample(waveform.cpu().numpy(), 1, _SLOWER)) for waveform, _ in doubts])
    margin = _MARGIN / RATE
    confirmed = []
    for (waveform, words), from_padded, from_slowed in zip(doubts, padded, slowed, strict=True):
        seconds = len(waveform) / RATE
        opinions = [
            words,
            [retimed(word, word.start - margin, word.end - margin, within=seconds) for word in from_padded],
            [retimed(word, word.start / _SLOWER, word.end / _SLOWER, within=seconds) for word in from_slowed],
        ]
        support = [_support(opinion, opinions) for opinion in opinions]
        chosen = opinions[support.index(max(support))]
        only_grunts = all(_GRUNT.fullmatch(spelling(word)) for word in chosen)
        confirmed.append([] if max(support) < _AGREED or only_grunts else chosen)
    return confirmed


def _padded(waveform: Tensor) -> Tensor:
    """Put a faint hiss on both sides, so that steady noise no longer fills the range that features are scaled to."""
    hiss = _hiss(waveform, _MARGIN, -48)
    return torch.cat([hiss, waveform, hiss])


def _support(words: Sequence[Word], opinions: Sequence[Sequence[Word]]) -> float:
    """Return the confidence that the opinions give to these words, as a mean over both."""
    spellings = [spelling(word) for word in words]
    total = 0.0
    for opinion in opinions:
        matcher = SequenceMatcher(None, spellings, [spelling(word) for word in opinion])
        for _, start, length in matcher.get_matching_blocks():
            total += sum(word.confidence for word in opinion[start : start + length])
    typical = statistics.median(len(opinion) for opinion in opinions)
    return total / (len(opinions) * max(len(words), typical, 1))
