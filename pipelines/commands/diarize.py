"""beamscribe diarize INPUT... [-o DIR]"""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from ...data.transcripts.rttm import render_rttm
from ...records import Recording
from ..batch.digests import recording_origin
from ..batch.folder import OutputFolder, output_name
from ..batch.work import Group, Result, attempt
from ..config.compose import Config
from ..config.keys import BATCH, ECHO, MACHINE, SPAN, SPEAKERS
from ..config.settings import Settings
from ..request import Request
from .command import ANNOTATIONS, FOLDER_OPTIONS, JOIN, PLAYBACK, VOICES, Command
from .task import PipelineTask, find_recordings, open_batch, pipeline_batch_settings


@dataclass(kw_only=True)
class DiarizeTask(PipelineTask):
    """Finds each recording's turns, without enhancing it."""

    folder: OutputFolder | None

    @property
    def request(self) -> Request:
        return Request(turns=True, spool_folder=self.folder.path if self.folder else None, progress=True)

    def __call__(self, groups: Sequence[Group]) -> Iterator[list[Result]]:
        for group in groups:
            yield [attempt(recording, partial(self._diarise, recording)) for recording in group]

    def _diarise(self, recording: Recording) -> Result:
        rttm = render_rttm(recording.id, self.pipeline.offline.diarise(recording, self.named_request))
        if self.folder is None:
            return Result(payload=rttm)
        outputs = self.folder.outputs(recording_origin(recording))
        outputs.write_text(output_name(recording, ".rttm"), rttm)
        return outputs.result("")


def run(config: Config, arguments: Namespace) -> int:
    """Write each input's turns as RTTM, to stdout or to the folder."""
    settings = Settings.of(config.values)
    job = pipeline_batch_settings(settings, arguments.voices, arguments.playback, words=False)
    batch = open_batch(find_recordings(settings, arguments), job, arguments, attrgetter("id"))
    task = DiarizeTask(settings=settings, voices=arguments.voices, playback=arguments.playback, folder=batch.folder)
    for _, result in batch.run(task, "Diarising", output_files=lambda recording: [output_name(recording, ".rttm")]):
        print(result.payload, end="", flush=True)
    return batch.status()


COMMAND = Command(
    run=run,
    paths="INPUT...",
    options=(*FOLDER_OPTIONS, ANNOTATIONS, JOIN, PLAYBACK, VOICES),
    settings=(*SPEAKERS, "channels", *ECHO, "check", "masks", *SPAN, *BATCH, *MACHINE),
    example="meeting.wav speakers=[2,6]",
)
