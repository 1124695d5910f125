"""Constructing the search and its language models from the `lm` group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import torch

from ...backend.decoding.decoder import Decoder
from ...backend.decoding.lexicon import Lexicon
from ...backend.decoding.search import Search
from ...backend.lm.lstm import LstmLm, LstmScorer
from ...checks import Count, NonNegative, Number, OptionalText, Positive, Text, checked, number
from .language_model import lexicon_for, load_ngram, read_words
from .stages import Node, build_stage
from .store import model_path
from .weights import load_network


@checked
@dataclass(frozen=True, kw_only=True)
class DecoderSettings:
    """The `lm` group, whose files in conf/lm comment each setting."""

    model: Text
    words: OptionalText
    lm_weight: NonNegative
    word_bonus: Number
    search_weight: NonNegative
    search_bonus: Number
    candidates: Count
    beam: Positive
    max_tokens: Count
    blank_penalty: Annotated[float, number(0, 10)] = 0.0
    lstm: OptionalText = None
    lstm_share: Annotated[float | None, number(0, 1).or_null()] = None


def build_decoder(lm: Node, units: str | Callable[[Sequence[str]], Lexicon], device: torch.device) -> Decoder:
    """Load a decoder. `units` names our own units, or is a function that spells a vocabulary in another model's."""
    settings: DecoderSettings = build_stage("lm", lm)
    ngram, stored_lexicons = load_ngram(model_path(settings.model, "lm"))
    added_words = read_words(Path(settings.words)) if settings.words else {}
    ngram = ngram.with_words(added_words)
    if callable(units):
        lexicon = units(ngram.vocabulary)
    else:
        lexicon = lexicon_for(ngram.vocabulary, units, stored_lexicons.get(units), added_words)
    search = Search(
        lexicon,
        ngram,
        settings.search_weight,
        settings.search_bonus,
        settings.beam,
        settings.max_tokens,
        settings.blank_penalty,
    )
    scorer = None
    share = 0.0
    if settings.lstm:
        lstm = load_network(model_path(settings.lstm, "lstm"), "lstm", LstmLm)[0].to(device)
        scorer = LstmScorer(lstm, ngram)
        share = lstm.share if settings.lstm_share is None else settings.lstm_share
    return Decoder(
        search=search,
        lm_weight=settings.lm_weight,
        word_bonus=settings.word_bonus,
        candidates=settings.candidates,
        lstm=scorer,
        lstm_share=share,
    )
