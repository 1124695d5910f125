"""What the commands that run the pipeline over many recordings share. Only a worker loads torch."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...data.audio.files import AudioFile
from ...data.corpora.chime4 import CorpusSelection
from ...data.corpora.reader import refuse_output_in_corpus
from ...data.inputs import Inputs, find_inputs, without_file
from ...data.transcripts.rttm import read_rttm, turns_of
from ...errors import ConfigError, InputError, describe
from ...records import Recording
from ..batch.folder import OutputFolder, input_files
from ..batch.runner import Batch
from ..batch.settings import JobSettings, class_files
from ..batch.work import Group, Result, attempt
from ..config.compose import Config, as_yaml
from ..config.keys import SPEAKERS
from ..config.settings import BatchSettings, Settings
from ..models.store import is_shipped
from ..request import Request

if TYPE_CHECKING:
    from ..api import Pipeline
    from ..outcome import Outcome

_SHAPE_NO_RESULT = ("threads", "workers", "shard", "set", "normaliser")


@dataclass(kw_only=True)
class PipelineTask:
    """Takes recordings through the pipeline. A command says in `conclude` what it keeps of each."""

    settings: Settings
    profile: Path | None = None
    voices: Path | None = None  # a folder of samples
    playback: Path | None = None

    @cached_property
    def pipeline(self) -> Pipeline:
        from ..api import Pipeline

        return Pipeline(self.settings)

    @property
    def request(self) -> Request:
        """What the command needs of each recording."""
        raise NotImplementedError

    def conclude(self, recording: Recording, outcome: Outcome) -> Result:
        """Write a recording's files, and return what is kept of it."""
        raise NotImplementedError

    def prepare(self) -> None:
        """Load the models."""
        if self.named_request.words:
            _ = self.pipeline.recogniser

    @cached_property
    def named_request(self) -> Request:
        """The request, with the voices by which speakers are named and with what was played."""
        playback = None if self.playback is None else Recording(id=self.playback.stem, sources=(self.playback,))
        return replace(self.request, voices=self.pipeline.enrol(self.voices), playback=playback)

    def __call__(self, groups: Sequence[Group]) -> Iterator[list[Result]]:
        if self.request.words and self.settings.follows_speakers:
            yield from map(self._speaker_results, groups)
            return
        outcomes = self.pipeline.process([recording for group in groups for recording in group], self.named_request)
        for group in groups:
            yield [self._result(recording, next(outcomes)) for recording in group]

    def _speaker_results(self, group: Group) -> list[Result]:
        outcomes = self.pipeline.process_speaker(group, self.named_request, self.profile)
        results = {index: self._result(group[index], outcome) for index, outcome in outcomes}
        return [results[index] for index in range(len(group))]

    def _result(self, recording: Recording, outcome: Outcome | Exception) -> Result:
        if isinstance(outcome, Exception):
            return Result(error=describe(outcome))
        return attempt(recording, partial(self.conclude, recording, outcome))


def batch_settings(settings: BatchSettings) -> JobSettings:
    """Describe a job to the batch that runs it."""
    values = settings.values()
    shard, shards = map(int, (settings.shard or "1/1").split("/"))
    return JobSettings(
        yaml=as_yaml(values),
        values={key: value for key, value in values.items() if key not in _SHAPE_NO_RESULT},
        workers=settings.workers,
        threads=settings.threads,
        shard=(shard, shards),
    )


def pipeline_batch_settings(settings: Settings, *files: Path | None, words: bool) -> JobSettings:
    """Describe a job that runs the pipeline, with the user's files that shape its results."""
    models = [Path(name).expanduser() for name, kind in settings.models().values() if not is_shipped(name, kind)]
    job = batch_settings(settings)
    job = replace(job, files=[*models, *_plugin_files(job.values), *filter(None, files)])
    return replace(job, most_workers=settings.recogniser.most_workers) if words else job


def corpus_selection(settings: Settings, arguments: Namespace) -> CorpusSelection:
    """Return the part of a corpus that the user asked for."""
    return CorpusSelection(track=settings.track.name, subset=settings.set, annotations=arguments.annotations)


def grouping(settings: Settings) -> Callable[[Recording], Hashable]:
    """Return the key of recordings that are recognised together. One without a speaker is a speaker of its own."""

    def key(recording: Recording) -> Hashable:
        return (
            (recording.subset, recording.speaker) if settings.follows_speakers and recording.speaker else recording.id
        )

    return key


def find_recordings(settings: Settings, arguments: Namespace) -> Inputs:
    """Find the recordings that the command line names."""
    selection = corpus_selection(settings, arguments)
    inputs = find_inputs(arguments.paths, selection, join=arguments.join, skip=arguments.all_output)
    if playback := vars(arguments).get("playback"):
        if settings.playback != "auto":
            raise ConfigError(
                f"playback={settings.playback}: cannot apply with --playback, which names a file instead."
            )
        AudioFile(playback)  # a fault in it is reported once, and not for each recording
        inputs = replace(inputs, recordings=without_file(inputs.recordings, playback))
    if arguments.all_output:
        refuse_output_in_corpus(inputs.corpora, arguments.all_output)
    return inputs


def with_given_turns(inputs: Inputs, config: Config, arguments: Namespace) -> Inputs:
    """Give each recording its turns from --rttm, if there is one. A recording that the file lacks fails."""
    if arguments.rttm is None:
        return inputs
    config.refuse(SPEAKERS, "cannot apply with --rttm, which says who speaks.")
    if vars(arguments).get("voices"):
        raise ConfigError("--voices: cannot apply with --rttm, which names the speakers.")
    table = read_rttm(arguments.rttm)
    recordings = []
    failures = list(inputs.failures)
    for recording in inputs.recordings:
        try:
            recordings.append(replace(recording, turns=tuple(turns_of(recording.id, table, arguments.rttm))))
        except InputError as error:
            failures.append(error)
    return replace(inputs, recordings=recordings, failures=failures)


def open_batch(
    inputs: Inputs, job: JobSettings, arguments: Namespace, together: Callable[[Recording], Hashable]
) -> Batch:
    """Make the batch for the user's inputs, and report those that could not be listed."""
    folder = None
    if arguments.output:
        read = [*arguments.paths, *job.files, *input_files(inputs.recordings)]
        folder = OutputFolder(arguments.output, overwrite=arguments.overwrite, inputs=read)
    batch = Batch(inputs.recordings, job, folder, together=together)
    for failure in inputs.failures:
        batch.report(str(failure))
    return batch


def _plugin_files(node: Mapping[str, Any]) -> Iterator[Path]:
    """Yield the source files of the user's own stages, and the files that their arguments name."""
    if sources := class_files(str(node.get("_target_") or "")):
        yield from sources
        yield from (Path(value) for value in node.values() if isinstance(value, str) and os.path.isfile(value))
    for inner in node.values():
        if isinstance(inner, Mapping):
            yield from _plugin_files(inner)
