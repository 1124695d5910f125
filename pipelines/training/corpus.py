"""The user's corpora, as a training set and a dev set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from ...backend.decoding.g2p import Phones
from ...backend.decoding.lexicon import PHONES
from ...backend.metrics.normalise import TOKENISERS
from ...data.corpora.chime4 import CorpusSelection, find_root
from ...data.corpora.reader import read_corpus
from ...data.inputs import find_inputs
from ...data.storage.lm_files import CMUDICT, read_dictionary
from ...errors import InputError
from ...records import Recording
from .job import Job
from .options import TextOptions

Item = TypeVar("Item")
DEV_SET = "dt05"
DEV_UTTERANCES = 40
_ITEMS_PER_HELD_OUT = 20


@dataclass(frozen=True, kw_only=True)
class Split:
    """The recordings to train on, and those for the dev score."""

    training: list[Recording]
    dev: list[Recording]


def read_split(job: Job, subset: str, tokens: str | None) -> Split:
    """Read the job's corpora as `read_set` does. Without --dev, some of the recordings are held out."""
    recordings = [recording for path in job.corpora for recording in read_set(path, subset, tokens)]
    if job.dev is not None:
        return Split(training=recordings, dev=spread(read_set(job.dev, DEV_SET, tokens), DEV_UTTERANCES))
    training, dev = hold_out(recordings, DEV_UTTERANCES)
    if not training:
        raise InputError(f"{job.corpora[0]}: has one utterance; training needs another for the dev score.")
    return Split(training=training, dev=dev)


def read_set(path: Path, subset: str, tokens: str | None) -> list[Recording]:
    """Read a corpus, or its part `subset` if it has several sets.

    The texts are split into words by the tokeniser `tokens`. Without one, any audio will do, and has no text.
    """

    def read(selection: CorpusSelection) -> list[Recording]:
        if tokens is None:
            return [replace(recording, text=None) for recording in find_inputs([path], selection).all_or_raise()]
        tokenise = TOKENISERS[tokens]
        return [replace(recording, text=tokenise(recording.text or "")) for recording in read_corpus(path, selection)]

    if not find_root(path):
        recordings = read(CorpusSelection())
        if len({recording.subset for recording in recordings}) == 1:
            return recordings
    return read(CorpusSelection(subset=subset))


def load_dictionary(options: TextOptions) -> dict[str, list[Phones]]:
    """Return the shipped pronunciations, with those of `train.dictionary`."""
    own = {} if options.dictionary is None else read_dictionary(Path(options.dictionary).expanduser(), PHONES)
    return _shipped_dictionary() | own


@cache
def _shipped_dictionary() -> dict[str, list[Phones]]:
    return read_dictionary(CMUDICT, PHONES)


def hold_out(items: Sequence[Item], most: int) -> tuple[list[Item], list[Item]]:
    """Return the items to train on, and one in twenty for the dev score. No copy of those is trained on."""
    dev = spread(items, min(len(items) // _ITEMS_PER_HELD_OUT + 1, most))
    held_out = set(dev)
    return [item for item in items if item not in held_out], dev


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Choose at most this many items, evenly spaced."""
    return list(items[:: max(math.ceil(len(items) / most), 1)])
