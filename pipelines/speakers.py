"""Finding a recording's speakers: the first pass over it, and their names."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from ..data.storage.spool import RecordSpool
from ..errors import ConfigError, InputError
from ..frontend.speakers.diariser import diarise
from ..frontend.speakers.naming import match_voices
from ..frontend.speakers.observations import FRAME_SECONDS, Observation, Observer
from ..frontend.speakers.recorders import diarise_recorders
from ..records import RATE, SpeakerTurn
from .progress import track_audio
from .reading import Reading


class Diariser(Protocol):
    """What `diariser._target_` names."""

    def __call__(self, waveform: Tensor) -> Iterable[SpeakerTurn]:
        """Return who speaks when in a whole recording, (channel, sample)."""


class TrueTurns:
    """Stands for `diariser=oracle`. `evaluate` gives each session its turns, so a call means that there are none."""

    def __call__(self, waveform: Tensor) -> Iterable[SpeakerTurn]:
        raise ConfigError("diariser=oracle: applies to `evaluate` on a corpus of sessions. Give turns with --rttm.")


@dataclass(frozen=True, kw_only=True)
class SpeakerFinder:
    """Finds from `least` to `most` speakers in a recording."""

    load_observer: Callable[[], Observer]  # called when the voice model is first needed
    least: int
    most: int
    plugin: Diariser | None = None  # takes the place of ours wherever there may be several speakers

    def __call__(
        self, reading: Reading, voices: Mapping[str, Tensor], spool_folder: Path | None, progress: bool
    ) -> tuple[SpeakerTurn, ...]:
        """Return the turns, timed in the recording. A speaker who matches one of `voices` takes its name."""
        if self.plugin is not None and self.most > 1:
            turns = _ask(self.plugin, reading)
        else:
            turns = self._find(reading, voices, spool_folder, progress)
        return tuple(
            replace(turn, start=round(reading.offset + turn.start, 3), end=round(reading.offset + turn.end, 3))
            for turn in turns
        )

    def _find(
        self, reading: Reading, voices: Mapping[str, Tensor], spool_folder: Path | None, progress: bool
    ) -> list[SpeakerTurn]:
        observer = self.load_observer()
        observations = replace(observer, is_scattered=reading.is_scattered)(reading.windows, reading.reference)
        if progress:
            observations = track_audio(observations, f"{reading.name}: speakers", reading.seconds, _seconds)
        with RecordSpool(Observation, spool_folder) as spool:
            for observation in observations:
                spool.append(observation)
            find = diarise_recorders if reading.is_scattered else diarise
            found = find(spool, observer.pooling_network, self.least, self.most)
        names = match_voices(found.voices, voices)
        return [replace(turn, speaker=names.get(str(turn.speaker), turn.speaker)) for turn in found.turns]

    def enrol(self, reading: Reading) -> Tensor:
        """Return the voice of a sample of one person."""
        if self.plugin is not None:
            raise ConfigError("--voices: cannot apply with another diariser, which names the speakers itself.")
        observer = self.load_observer()
        voices = diarise(list(observer(reading.windows, reading.reference)), observer.pooling_network, 1, 1).voices
        if not voices:
            raise InputError(f"{reading.name}: holds too little speech to know a voice by. Record about ten seconds.")
        return next(iter(voices.values()))


@torch.no_grad()
def _ask(plugin: Diariser, reading: Reading) -> list[SpeakerTurn]:
    """Return a plug-in's turns, checked, cut to the recording and in order of their start."""
    waveform = torch.cat([window.microphones for window in reading.windows], -1)
    seconds = waveform.shape[-1] / RATE
    found = plugin(waveform)
    turns = []
    for turn in found if isinstance(found, Iterable) else [found]:
        if not isinstance(turn, SpeakerTurn) or turn.speaker is None or not -math.inf < turn.start <= turn.end:
            wanted = "SpeakerTurns, each with a speaker, a start and a later end"
            raise ConfigError(f"diariser: must return {wanted}, not {turn!r:.80}.")
        start = max(float(turn.start), 0)
        end = min(float(turn.end), seconds)
        if end > start:
            turns.append(SpeakerTurn(start=start, end=end, speaker=str(turn.speaker)))
    return sorted(turns, key=lambda turn: turn.start)


def _seconds(observation: Observation) -> float:
    return len(observation.speech_probability) * FRAME_SECONDS
