"""beamscribe separate INPUT... -o DIR"""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING

from ...data.transcripts.rttm import render_rttm
from ...records import Recording
from ..batch.digests import recording_origin
from ..batch.folder import OutputFolder, Refusal, output_name
from ..batch.work import Result
from ..config.compose import Config
from ..config.keys import BATCH, FRONTEND, MACHINE, SPAN
from ..config.settings import OutputSettings, Settings
from ..request import Request
from .command import ANNOTATIONS, FOLDER_OPTIONS, JOIN, PLAYBACK, RTTM, VOICES, Command
from .task import PipelineTask, find_recordings, open_batch, pipeline_batch_settings, with_given_turns

if TYPE_CHECKING:
    from ..outcome import Outcome


@dataclass(kw_only=True)
class SeparateTask(PipelineTask):
    """Writes each recording's tracks and turns."""

    folder: OutputFolder

    @property
    def request(self) -> Request:
        return Request(tracks=True, turns=True, spool_folder=self.folder.path, progress=True)

    def conclude(self, recording: Recording, outcome: Outcome) -> Result:
        outputs = self.folder.outputs(recording_origin(recording))
        names = []
        for stem, track in zip(_file_stems(outcome.tracks), outcome.tracks.values(), strict=True):
            names.append(output_name(recording, f"/{stem}.wav"))
            with outputs.writing(names[-1]) as path:
                track.save(path)
        outputs.write_text(output_name(recording, ".rttm"), render_rttm(recording.id, outcome.turns))
        self._remove_earlier_tracks(recording, names)
        return outputs.result({"speakers": list(outcome.tracks)})

    def _remove_earlier_tracks(self, recording: Recording, current: list[str]) -> None:
        """Remove the tracks of speakers that only an earlier run on this input found, and no other files."""
        for path in (self.folder.path / output_name(recording, "")).glob("*.wav"):
            if (name := output_name(recording, f"/{path.name}")) not in current:
                with suppress(Refusal):
                    OutputFolder(self.folder.path).remove(name, recording_origin(recording))


def run(config: Config, arguments: Namespace) -> int:
    """Separate every input's speakers."""
    config.check()
    settings = replace(Settings.of(config.values), output=OutputSettings())
    inputs = with_given_turns(find_recordings(settings, arguments), config, arguments)
    job = pipeline_batch_settings(settings, arguments.voices, arguments.playback, words=False)
    batch = open_batch(inputs, job, arguments, attrgetter("id"))
    assert batch.folder is not None
    task = SeparateTask(settings=settings, voices=arguments.voices, playback=arguments.playback, folder=batch.folder)
    for _ in batch.run(task, "Separating", output_files=lambda recording: [output_name(recording, ".rttm")]):
        pass
    return batch.status()


def _file_stems(speakers: Iterable[str]) -> list[str]:
    """Make each name safe for a file on any system, and distinct from the others whatever its case."""
    stems: list[str] = []
    for speaker in speakers:
        stem = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.', "_", speaker)[:60]
        while stem.casefold() in map(str.casefold, stems):
            stem += "_"
        stems.append(stem)
    return stems


COMMAND = Command(
    run=run,
    paths="INPUT...",
    options=(*FOLDER_OPTIONS, ANNOTATIONS, JOIN, PLAYBACK, VOICES, RTTM),
    needs_output=True,
    settings=(*FRONTEND, *SPAN, *BATCH, *MACHINE),
    example="meeting.wav -o tracks",
)
