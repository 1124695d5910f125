"""beamscribe transcribe INPUT... [-o DIR]"""

from __future__ import annotations

import logging
import sys
from argparse import Namespace
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...data.transcripts.formats import FORMATS
from ...data.transcripts.minutes import write_for_terminal
from ...errors import ConfigError
from ...records import Recording
from ..batch.digests import recording_origin
from ..batch.folder import OutputFolder, output_name
from ..batch.work import Result
from ..config.compose import Config
from ..config.keys import BACKEND, BATCH, FRONTEND, MACHINE, SPAN
from ..config.settings import OutputSettings, Settings
from ..request import Request
from .command import ANNOTATIONS, FOLDER_OPTIONS, JOIN, PLAYBACK, RTTM, VOICES, Command, Option
from .task import PipelineTask, find_recordings, grouping, open_batch, pipeline_batch_settings, with_given_turns

if TYPE_CHECKING:
    from ..outcome import Outcome

log = logging.getLogger("beamscribe")
_AUDIO = "wav"
_PAGE = "html"
_WITH_SOUND = {_PAGE, _AUDIO}  # the formats beside `FORMATS`, each named for its suffix


@dataclass(kw_only=True)
class TranscribeTask(PipelineTask):
    """Writes each recording's formats, and keeps the text for stdout."""

    formats: list[str]
    folder: OutputFolder | None

    @property
    def request(self) -> Request:
        spool_folder = self.folder.path if self.folder else None
        audio = not _WITH_SOUND.isdisjoint(self.formats)
        return Request(
            words=True,
            audio=audio,
            tracks=_PAGE in self.formats,
            turns="rttm" in self.formats,
            spool_folder=spool_folder,
            progress=True,
        )

    def names(self, recording: Recording) -> list[str]:
        """Return the name of each format's file."""
        suffixes = [f".{name}" if name in _WITH_SOUND else FORMATS[name].suffix for name in self.formats]
        return [output_name(recording, suffix) for suffix in suffixes]

    def conclude(self, recording: Recording, outcome: Outcome) -> Result:
        transcript = outcome.transcript
        shown = FORMATS["text" if self.folder else self.formats[0]].write(recording.id, transcript)
        payload = {"shown": shown, "advice": self.pipeline.recogniser.advice(transcript)}
        if self.folder or self.formats == ["text"]:
            payload["on_terminal"] = write_for_terminal(recording.id, transcript)
        if self.folder is None:
            return Result(payload=payload)
        outputs = self.folder.outputs(recording_origin(recording))
        for name, file in zip(self.formats, self.names(recording), strict=True):
            if name == _AUDIO:
                assert outcome.audio is not None
                with outputs.writing(file) as path:
                    outcome.audio.save(path)
            elif name == _PAGE:
                from ..pages.listening import write_listening_page

                start = self.settings.start or 0
                assert outcome.audio is not None
                with outputs.writing(file) as path:
                    write_listening_page(path, recording.id, transcript, outcome.audio, outcome.tracks, start=start)
            else:
                outputs.write_text(file, FORMATS[name].write(recording.id, transcript))
        result = outputs.result(payload)
        return replace(result, files=(*result.files, str(self.profile.absolute()))) if self.profile else result


def run(config: Config, arguments: Namespace) -> int:
    """Transcribe every input, to stdout and to the folder if there is one."""
    config.check()
    settings = Settings.of(config.values)
    formats = _formats(settings, arguments.output)
    if _AUDIO not in formats:
        config.refuse(["output"], "shapes the enhanced audio, which is not being written. Add format=[text,wav].")
        settings = replace(settings, output=OutputSettings())
    speaker = arguments.speaker or arguments.profile
    if speaker and not settings.follows_speakers:
        raise ConfigError("--speaker and --profile need a method that adapts to a speaker. Add adapt=transform.")

    inputs = with_given_turns(find_recordings(settings, arguments), config, arguments)
    if arguments.output is None and len(inputs.recordings) > 1 and not FORMATS[formats[0]].joins:
        raise ConfigError(f"format={formats[0]}: holds one recording, not {len(inputs.recordings)}. Add -o DIR.")
    if speaker:
        recordings = [replace(recording, speaker=str(speaker), subset=None) for recording in inputs.recordings]
        inputs = replace(inputs, recordings=recordings)
    job = pipeline_batch_settings(settings, arguments.profile, arguments.voices, arguments.playback, words=True)
    batch = open_batch(inputs, job, arguments, grouping(settings))
    task = TranscribeTask(
        settings=settings,
        formats=formats,
        folder=batch.folder,
        profile=arguments.profile,
        voices=arguments.voices,
        playback=arguments.playback,
    )
    advised = defaultdict(list)
    for recording, result in batch.run(task, "Transcribing", output_files=task.names):
        on_terminal = result.payload.get("on_terminal") if sys.stdout.isatty() else None
        print(on_terminal or result.payload["shown"], end="", flush=True)
        if result.payload["advice"]:
            advised[result.payload["advice"]].append(recording.id)
    for advice, (first, *others) in advised.items():
        log.info("%s: %s", f"{first} and {len(others)} more" if others else first, advice)
    return batch.status()


def _presets(arguments: Namespace) -> list[str]:
    """A profile is the WRBN's, and it and --speaker are each of one person."""
    if arguments.profile:
        return ["backend=wrbn", "speakers=1"]
    return ["speakers=1"] if arguments.speaker else []


def _formats(settings: Settings, folder: Path | None) -> list[str]:
    formats = list(dict.fromkeys([settings.format] if isinstance(settings.format, str) else settings.format))
    if not all(name in (*FORMATS, *_WITH_SOUND) for name in formats):
        raise ConfigError(f"format={settings.format}: choose from {', '.join(FORMATS)}, {_PAGE} and {_AUDIO}.")
    if folder is None and (len(formats) > 1 or _WITH_SOUND.intersection(formats)):
        raise ConfigError(f"format={settings.format}: needs a folder. Add -o DIR.")
    return formats


COMMAND = Command(
    run=run,
    paths="INPUT...",
    options=(
        *FOLDER_OPTIONS,
        ANNOTATIONS,
        JOIN,
        PLAYBACK,
        VOICES,
        RTTM,
        Option("--speaker", metavar="NAME", help="adapt to all inputs as one speaker"),
        Option(
            "--profile",
            type=Path,
            metavar="FILE",
            help="use what was learned about this speaker; if FILE is new, write it",
        ),
    ),
    settings=(*FRONTEND, *BACKEND, "format", "output", *SPAN, *BATCH, *MACHINE),
    example="talk.wav format=srt",
    presets=_presets,
)
