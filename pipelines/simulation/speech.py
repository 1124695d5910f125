"""Clean speech by speaker, for the talkers of conversations."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...data.audio.sources import open_recording
from ...data.simulation.phrases import Phrase, Script, as_one_word, cut_phrases, sounds
from ...errors import InputError
from ...records import Recording, Word

if TYPE_CHECKING:
    from .aligner import Aligner


class Speakers:
    """Reads and cuts a speaker's utterances as a conversation needs them."""

    def __init__(self, utterances: Sequence[Recording], cut: bool) -> None:
        """Where no speaker is named, each of the top folders is one, and so is each file beside them."""
        self.has_text = all(utterance.text is not None for utterance in utterances)
        self._cut = cut
        self._utterances: dict[str, list[Recording]] = defaultdict(list)
        self._words: dict[str, list[Word]] = {}  # by utterance
        files = [Path(os.path.abspath(utterance.sources[0])) for utterance in utterances]
        top = os.path.commonpath([file.parent for file in files])
        for utterance, file in zip(utterances, files, strict=True):
            folders = file.parent.relative_to(top).parts
            self._utterances[utterance.speaker or (folders[0] if folders else utterance.id)].append(utterance)

    @property
    def names(self) -> list[str]:
        return sorted(self._utterances)

    def script(self, name: str, rng: np.random.Generator) -> Script:
        """Return a speaker's speech from a random utterance on, and again when it runs out."""
        own = self._utterances[name]
        first = rng.integers(len(own))
        return Script(self._phrases(name, [*own[first:], *own[:first]]))

    @cached_property
    def _align(self) -> Aligner:
        from .aligner import Aligner

        return Aligner()

    def _phrases(self, name: str, utterances: Sequence[Recording]) -> Iterator[Phrase]:
        silent = 0
        for utterance in itertools.cycle(utterances):
            audio = open_recording(utterance).read()[0]
            if words := self._timed_words(utterance, audio):
                silent = 0
                yield from cut_phrases(audio, words, self.has_text)
            elif (silent := silent + 1) == len(utterances):
                raise InputError(f"{utterance.sources[0]}: is silent, as is all the speech of {name}.")

    def _timed_words(self, utterance: Recording, audio: np.ndarray) -> list[Word]:
        if utterance.id not in self._words:
            text = utterance.text if self.has_text else None
            words = None
            if self._cut:
                words = sounds(audio) if text is None else self._align(audio, text)
            self._words[utterance.id] = words or as_one_word(audio, text)
        return self._words[utterance.id]
