"""beamscribe enhance INPUT... -o DIR"""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING

from ...data.corpora.lists import corpus_lists
from ...records import Recording
from ..batch.digests import recording_origin
from ..batch.folder import OutputFolder, output_name
from ..batch.work import Result
from ..config.compose import Config
from ..config.keys import BATCH, FRONTEND, MACHINE, SPAN
from ..config.settings import Settings
from ..request import Request
from .command import ANNOTATIONS, FOLDER_OPTIONS, JOIN, PLAYBACK, RTTM, Command
from .task import PipelineTask, find_recordings, open_batch, pipeline_batch_settings, with_given_turns

if TYPE_CHECKING:
    from ..outcome import Outcome


@dataclass(kw_only=True)
class EnhanceTask(PipelineTask):
    """Writes each recording's audio, and keeps its report."""

    folder: OutputFolder

    @property
    def request(self) -> Request:
        return Request(audio=True, spool_folder=self.folder.path, progress=True)

    def conclude(self, recording: Recording, outcome: Outcome) -> Result:
        assert outcome.audio is not None
        outputs = self.folder.outputs(recording_origin(recording))
        with outputs.writing(_name(recording)) as path:
            outcome.audio.save(path)
        return outputs.result({"id": recording.id} | asdict(outcome.report))


def run(config: Config, arguments: Namespace) -> int:
    """Enhance every input, then write the report and, for a corpus, its lists."""
    config.check()
    settings = Settings.of(config.values)
    if settings.output.loudness is None:
        config.refuse(["speech_floor"], "here it only decides which blocks output.loudness levels. Set that too.")
    inputs = with_given_turns(find_recordings(settings, arguments), config, arguments)
    batch = open_batch(
        inputs, pipeline_batch_settings(settings, arguments.playback, words=False), arguments, attrgetter("id")
    )
    assert batch.folder is not None
    task = EnhanceTask(settings=settings, playback=arguments.playback, folder=batch.folder)
    for _ in batch.run(task, "Enhancing", output_files=lambda recording: [_name(recording)]):
        pass
    with batch.merged() as merged:
        written = [(recording, result) for recording, result in merged.successes if result.files]
        if written:
            merged.outputs.add_lines("report.jsonl", [json.dumps(result.payload) for _, result in written])
        if written and inputs.corpora:
            enhanced = [replace(r, sources=(arguments.output / result.files[0],)) for r, result in written]
            for name, lines in corpus_lists(arguments.output, enhanced, inputs.corpora).items():
                merged.outputs.add_lines(name, lines)
    return batch.status()


def _name(recording: Recording) -> str:
    return output_name(recording, ".wav")


COMMAND = Command(
    run=run,
    paths="INPUT...",
    options=(*FOLDER_OPTIONS, ANNOTATIONS, JOIN, PLAYBACK, RTTM),
    needs_output=True,
    settings=(*FRONTEND, "output", *SPAN, *BATCH, *MACHINE),
    example="talk.wav -o clean",
)
