"""What `evaluate` keeps of each recording, for each kind of corpus."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...backend.metrics.quality import measure_quality
from ...backend.metrics.signal import measure
from ...data.audio.sources import has_images, open_recording, speech_of
from ...data.transcripts.scoring import supervisions_of
from ...data.transcripts.seglst import as_seglst
from ...records import Recording, Supervision
from ..batch.work import Group, Result, attempt
from ..request import Request
from .task import PipelineTask

if TYPE_CHECKING:
    from ..outcome import Outcome


@dataclass(kw_only=True)
class EvaluateTask(PipelineTask):
    """Keeps each recording's words, and measures its audio where the speech alone is known or `quality` asks."""

    words: bool
    quality: Sequence[str]  # of the `QUALITY_MEASURES`
    foreign: bool  # the audio is another tool's output
    spool_folder: Path | None  # None if no recording's audio is measured

    @property
    def request(self) -> Request:
        audio = self.spool_folder is not None
        return Request(words=self.words, audio=audio, spool_folder=self.spool_folder, progress=True)

    def conclude(self, recording: Recording, outcome: Outcome) -> Result:
        text = {"text": outcome.transcript.text} if self.words else {}
        return Result(payload=text | self._measures(recording, outcome))

    def _measures(self, recording: Recording, outcome: Outcome) -> dict[str, Any]:
        measures = {"snr": outcome.report.snr_before}
        if outcome.audio is None:
            return measures
        audio = outcome.audio.read()
        target = speech = _speech_alone(recording)
        if recording.early_images:
            target = _speech_alone(replace(recording, speech_images=recording.early_images))
        if target is not None:
            measures |= measure(audio, target)
        if speech is not None and not self.foreign:
            mixture = open_recording(recording).read()
            if mixture.shape == speech.shape:
                ratio = (speech.var() + 1e-20) / ((mixture - speech).var() + 1e-20)
                measures["snr"] = round(10 * float(np.log10(ratio)), 2)
        return measures | measure_quality(audio, target, self.quality)


@dataclass(kw_only=True)
class SessionTask(EvaluateTask):
    """Keeps who said what, or without `words` who spoke when."""

    @property
    def request(self) -> Request:
        return replace(super().request, turns=True)

    def __call__(self, groups: Sequence[Group]) -> Iterator[list[Result]]:
        if self.request.words or self.request.audio:
            return super().__call__(groups)
        return ([attempt(recording, partial(self._diarise, recording)) for recording in group] for group in groups)

    def conclude(self, recording: Recording, outcome: Outcome) -> Result:
        found = supervisions_of(outcome.transcript) if self.words else [Supervision(turn=own) for own in outcome.turns]
        payload = _segments(recording, found)
        if outcome.audio is not None:  # no one microphone is the reference throughout, as SI-SDR would need
            speech = _speech_alone(recording) if "pesq" in self.quality else None
            payload |= measure_quality(outcome.audio.read(), speech, self.quality)
        return Result(payload=payload)

    def _diarise(self, recording: Recording) -> Result:
        turns = self.pipeline.offline.diarise(recording, self.named_request)
        return Result(payload=_segments(recording, [Supervision(turn=turn) for turn in turns]))


def with_true_turns(session: Recording) -> Recording:
    """Give a session its reference's turns, so that they need not be found."""
    return replace(session, turns=tuple(said.turn for said in session.supervisions or ()))


def _speech_alone(recording: Recording) -> np.ndarray | None:
    return open_recording(speech_of(recording)).read() if has_images(recording) else None


def _segments(session: Recording, found: Sequence[Supervision]) -> dict[str, Any]:
    return {"segments": as_seglst(session.id, found)}
