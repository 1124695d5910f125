"""Lexicon-constrained CTC beam search with an n-gram, for any units and frame rate."""

import heapq
import math
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from ...records import Emissions, Hypothesis, Word
from ..lm.ngram import END, START, Ngram, follow
from . import kernel
from .lexicon import Lexicon

_LAST_UNIT = 0.06  # seconds that a word goes on after its last unit has been emitted


@dataclass(frozen=True, kw_only=True)
class Beam:
    """A search that is under way."""

    tokens: np.ndarray
    links: np.ndarray = field(default_factory=lambda: np.empty(0, kernel.LINK))
    used: int = 0  # of the links
    frames: int = 0
    frame_period: float = 0.0


class _Path(NamedTuple):
    """A path that is being followed back through the lattice. Paths sort by their cost, then by `tie_break`."""

    cost: float
    tie_break: int
    link: int  # the next to follow, or -1 at the start of the utterance
    words: tuple[int, ...]  # from there to the end
    word_links: tuple[int, ...]
    closing: float  # the n-gram's log-probability of the sentence's end


class Search:
    """Ranks word sequences by acoustic + lm_weight * ngram + word_bonus * words.

    The acoustic score is that of the best alignment. `beam` and `max_tokens` limit what survives each frame.
    `blank_penalty` lowers the blank's log-odds in every frame: a CTC model that is unsure of a unit tends to emit none.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        ngram: Ngram,
        lm_weight: float,
        word_bonus: float,
        beam: float,
        max_tokens: int,
        blank_penalty: float = 0.0,
    ) -> None:
        self.blank_penalty = blank_penalty
        self.lexicon = lexicon
        self.ngram = ngram
        self.settings = kernel.Settings(float(lm_weight), float(word_bonus), float(beam), int(max_tokens))
        self.tree = kernel.build_tree(lexicon.words, lexicon.units, lexicon.starts, ngram.log_probs[1:])

    def __call__(self, emissions: Emissions, best: int = 1) -> list[Hypothesis]:
        """Search a whole utterance."""
        return self.finish(self.advance(self.start(), emissions), best)

    def start(self) -> Beam:
        """Return the beam before the first frame."""
        tokens = np.zeros(1, kernel.TOKEN)
        tokens["state"] = 1 + START
        tokens["history"] = -1
        return Beam(tokens=tokens)

    def advance(self, beam: Beam, emissions: Emissions) -> Beam:
        """Search more frames. The same `beam` can be advanced again, but that spoils what was made of it before."""
        log_probs = np.ascontiguousarray(emissions.log_probs, np.float32)
        if log_probs.shape[1] <= self.tree["unit"].max() or np.isnan(log_probs).any():
            raise ValueError("Emissions need a log-probability for every unit of the lexicon.")
        tokens, links, used = kernel.advance(
            _with_rarer_blank(log_probs, self.blank_penalty),
            beam.frames,
            beam.tokens,
            beam.links,
            beam.used,
            self.tree,
            self.lexicon.words,
            self.ngram.tables,
            self.settings,
        )
        frames = beam.frames + len(log_probs)
        return Beam(tokens=tokens, links=links, used=used, frames=frames, frame_period=emissions.frame_period)

    def finish(self, beam: Beam, best: int = 1) -> list[Hypothesis]:
        """Return up to `best` different word sequences, best first. The beam can still be advanced afterwards."""
        complete = beam.tokens[beam.tokens["node"] == 0]
        queue: list[_Path] = []
        ties = count(0, -1)  # the newest of equals goes first, so that one path is followed to its end
        for token in complete if len(complete) else beam.tokens:  # failing that, drop the unfinished word
            closing, _ = follow(self.ngram.tables, int(token["state"]), END)
            cost = -float(token["score"]) - self.settings.lm_weight * closing
            link = int(token["history"])
            heapq.heappush(queue, _Path(cost, next(ties), link, words=(), word_links=(), closing=closing))
        hypotheses: list[Hypothesis] = []
        seen = set()
        while queue and len(hypotheses) < best:
            cost, _, link, words, word_links, closing = heapq.heappop(queue)
            if (link, words) in seen:
                continue
            seen.add((link, words))
            if link < 0:
                hypotheses.append(self._hypothesis(beam, beam.links[list(word_links)], -cost, closing))
                continue
            previous, word, other, score, *_ = beam.links[link].item()
            if word < 0:
                heapq.heappush(queue, _Path(cost + score, next(ties), other, words, word_links, closing))
            else:
                words = (word, *words)
                word_links = (link, *word_links)
            heapq.heappush(queue, _Path(cost, next(ties), previous, words, word_links, closing))
        return hypotheses

    def so_far(self, beam: Beam) -> Hypothesis:
        """Return the finished words of the best path, which may be inside another."""
        word_links = []
        link = int(beam.tokens["history"][0])
        while link >= 0:
            if beam.links["word"][link] >= 0:
                word_links.append(link)
            link = int(beam.links["previous"][link])
        return self._hypothesis(beam, beam.links[word_links[::-1]], float(beam.tokens["score"][0]), closing=0)

    def _hypothesis(self, beam: Beam, links: np.ndarray, total: float, closing: float) -> Hypothesis:
        ngram = float(links["score"].sum()) + closing
        acoustic = total - self.settings.lm_weight * ngram - self.settings.word_bonus * len(links)
        units = tuple(unit for entry in links["other"] for unit in self.lexicon.spelling(entry))
        return Hypothesis(self._timed_words(beam, links), {"acoustic": acoustic, "ngram": ngram, "total": total}, units)

    def _timed_words(self, beam: Beam, links: np.ndarray) -> tuple[Word, ...]:
        """Time the words from the last to the first, so that none runs into the next."""
        words = []
        next_start = beam.frames * beam.frame_period
        for _, word, _, _, first_frame, end_frame, fit in reversed(links.tolist()):
            end = min(end_frame * beam.frame_period + _LAST_UNIT, next_start)
            start = min(first_frame * beam.frame_period, end)
            words.append(Word(self.ngram.vocabulary[word], round(start, 3), round(end, 3), round(math.exp(fit), 3)))
            next_start = start
        return tuple(reversed(words))


def _with_rarer_blank(log_probs: np.ndarray, penalty: float) -> np.ndarray:
    """Lower the blank's log-odds in normalised (time, unit) log-probabilities, and keep them normalised."""
    if not penalty:
        return log_probs
    blank = np.exp(log_probs[:, :1])
    lowered = log_probs - np.log1p(blank * math.expm1(-penalty))
    lowered[:, 0] -= penalty
    return lowered
