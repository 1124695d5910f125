"""The shipped acoustic model, as what tells where read speech can be cut. Importing this loads torch."""

import numpy as np
import torch

from ...backend.decoding.lexicon import PHONES
from ...backend.wrbn.word_times import time_words
from ...data.storage.lm_files import CMUDICT, read_dictionary
from ...records import Word
from ..models.stages import prepare_device
from ..models.wrbn import load_acoustic


class Aligner:
    """Times the words of utterances. It runs on one thread of the CPU, so that every worker finds the same times."""

    def __init__(self) -> None:
        self._network = load_acoustic("wrbn", prepare_device("cpu", threads=1))
        self._dictionary = read_dictionary(CMUDICT, PHONES)

    def __call__(self, audio: np.ndarray, text: str) -> list[Word] | None:
        """Return the words of (sample,), or None if they cannot be timed."""
        return time_words(self._network, self._dictionary, torch.from_numpy(audio), text)
