"""The language model's file: an n-gram, and its words as the acoustic model's units."""

from pathlib import Path

import numpy as np

from ..backend.lexicon import Lexicon
from ..backend.ngram import Ngram
from ..data import checkpoint
from ..errors import InputError

KIND = "lm"


def save_language_model(path: Path, ngram: Ngram, lexicon: Lexicon, units: str) -> None:
    parts = {"words": lexicon.words, "units": lexicon.units, "lengths": np.diff(lexicon.starts)}
    arrays = {f"lexicon/{name}": part.astype(np.min_scalar_type(part.max())) for name, part in parts.items()}
    checkpoint.save(path, KIND, ngram.pack() | arrays, {"units": units})


def load_language_model(path: Path, units: str) -> tuple[Lexicon, Ngram]:
    arrays, settings = checkpoint.load(path, KIND)
    if settings.get("units") != units:
        raise InputError(
            f"{path}: has no lexicon of {units}. Train one with 'beamscribe train lm TEXT train.units={units}'."
        )
    try:
        ngram, starts = Ngram.unpack(arrays), np.pad(arrays["lexicon/lengths"].cumsum(dtype=np.int32), (1, 0))
        lexicon = Lexicon(arrays["lexicon/words"].astype(np.int32), arrays["lexicon/units"].astype(np.int16), starts)
        sizes_fit = len(starts) == len(lexicon.words) + 1 and starts[-1] == len(lexicon.units)
        if not sizes_fit or lexicon.words.max() >= len(ngram.vocabulary):
            raise ValueError("the lexicon and the n-gram disagree")
    except (KeyError, IndexError, ValueError) as error:
        raise InputError(f"{path}: is damaged ({error}).") from error
    return lexicon, ngram
