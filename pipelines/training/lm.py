"""The recipe of the language model."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ...backend.kneser_ney import estimate, number_words
from ...backend.lexicon import make_lexicon
from ...backend.ngram import SPECIAL_WORDS, START, UNKNOWN, Ngram
from ...backend.spelling import Phones
from ..language_model import KIND, pronunciations, save_language_model

log = logging.getLogger("beamscribe")


def train_lm(
    sentences: Sequence[str],
    dev: Sequence[str],
    dictionary: Mapping[str, list[Phones]],
    folder: Path,
    *,
    units: str,
    order: int,
    size: int,
    words: int,
) -> Path:
    """Keeps the `words` commonest words. Of rare ones it prefers the dictionary's; the rest are often misprints."""
    log.info("Counting words in %d sentences.", len(sentences))
    counts = Counter(word for sentence in sentences for word in sentence.split())
    ranked = sorted(counts, key=lambda word: (-counts[word] - 1.5 * (word in dictionary), word))[:words]
    log.info("Guessing pronunciations of %d words.", sum(word not in dictionary for word in ranked))
    known = pronunciations(ranked, dictionary)
    vocabulary = [*SPECIAL_WORDS, *sorted(known)]
    log.info("Estimating a %d-gram over %d words.", order, len(known))
    ngram = estimate(number_words(sentences, vocabulary), vocabulary, order, size)
    path = folder / f"{KIND}.safetensors"
    save_language_model(path, ngram, make_lexicon(vocabulary, known, units), units)
    if dev:
        log.info("%d n-grams; dev perplexity %.1f, with %.2f %% unknown words.", len(ngram.words), *_score(ngram, dev))
    return path


def _score(ngram: Ngram, sentences: Sequence[str]) -> tuple[float, float]:
    text = number_words(sentences, ngram.vocabulary)
    total = sum(ngram.log_prob(part[1:-1].tolist()) for part in np.split(text, np.flatnonzero(text == START)[1:]))
    unknown = 100 * np.count_nonzero(text == UNKNOWN) / max(len(text) - 2 * len(sentences), 1)
    return math.exp(-total / (len(text) - len(sentences))), unknown
