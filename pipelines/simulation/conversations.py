"""A corpus of conversations: each session's files, and the reference of them all."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import soxr

from ...data.audio.output import CEILING
from ...data.corpora import manifests
from ...data.simulation.conversation import Conversation, ConversationPlan, Recorder
from ...data.simulation.plan import Facts
from ...data.transcripts.rttm import render_rttm
from ...data.transcripts.seglst import as_seglst, from_seglst
from ...records import RATE, Recording
from ..batch.folder import Outputs
from .files import SampleFormat
from .speech import Speakers
from .task import SimulationTask

log = logging.getLogger("beamscribe")
_SEGLST = "reference.seglst.json"
_RTTM = "reference.rttm"
_SHORTFALL = 0.6  # of the least share asked for, under which the user is told


def sessions(count: int) -> list[Recording]:
    """Name the sessions of a corpus."""
    return [Recording(id=f"session_{number:06}", sources=()) for number in range(count)]


@dataclass(kw_only=True)
class ConversationTask(SimulationTask):
    """Draws and writes each session, and keeps its turns."""

    SUMMARY_FILES = (manifests.NAME, _SEGLST, _RTTM)

    plan: ConversationPlan
    speakers: Speakers

    def names(self, recording: Recording) -> list[str]:
        return [f"speech/{recording.id}.wav", f"noise/{recording.id}.wav"]

    def simulate(self, recording: Recording, outputs: Outputs) -> Facts:
        conversation = self.plan.draw(int(recording.id.rpartition("_")[2]), self.speakers.script)
        recorders = conversation.recorders
        audio = [f"audio/{recording.id}.wav"]
        if len(recorders) > 1:
            audio = [f"audio/{recording.id}/recorder{number}.wav" for number in range(1, len(recorders) + 1)]
        images = [_image_name(recording, number, name) for number, name in enumerate(conversation.speakers, 1)]
        speech, noise = self.names(recording)
        self._write(conversation, outputs, audio, [speech, noise, *images])

        files = {"audio": audio if len(audio) > 1 else audio[0], "speech": speech, "noise": noise}
        entry: Facts = {"id": recording.id, **files, **conversation.facts}
        for talker, image in zip(conversation.facts["talkers"].values(), images, strict=True):
            talker["image"] = image
        if len(recorders) > 1:
            entry["join"] = True
            entry["recorders"] = [{"start": each.first / RATE, "drift": each.drift} for each in recorders]
        return entry | {"segments": as_seglst(recording.id, conversation.reference)}

    def summary(self, entries: Sequence[Facts]) -> dict[str, str]:
        self._tell_shortfalls(entries)
        files = super().summary([{**entry, "segments": None} for entry in entries])
        turns = {entry["id"]: [said.turn for said in from_seglst(entry["segments"])] for entry in entries}
        files[_RTTM] = "".join(render_rttm(name, own) for name, own in turns.items())
        if self.speakers.has_text:
            files[_SEGLST] = (
                json.dumps([segment for entry in entries for segment in entry["segments"]], indent=1) + "\n"
            )
        return files

    def _write(self, conversation: Conversation, outputs: Outputs, audio: Sequence[str], images: Sequence[str]) -> None:
        """Write each recorder's audio, and the images of the speech, the noise and each talker."""
        session = conversation.session
        sample_format = SampleFormat.for_snr(session.recipe.snr)
        with ExitStack() as files:
            speech_file, noise_file, *talker_files = (
                files.enter_context(sample_format.file(outputs, name, session.samples, session.channels))
                for name in images
            )
            recorders = [
                files.enter_context(_recording(recorder, sample_format, outputs, name))
                for recorder, name in zip(conversation.recorders, audio, strict=True)
            ]
            for block in session.blocks(self.noises, CEILING):
                noise = sample_format.rounded(block.noise)
                silence = np.zeros_like(noise)
                heard = {talker: sample_format.rounded(image) for talker, image in block.talkers.items()}
                for talker, file in enumerate(talker_files):
                    file.write(heard.get(talker, silence))
                speech = sum(heard.values(), silence)
                speech_file.write(speech)
                noise_file.write(noise)
                for recorder in recorders:
                    recorder.push(speech + noise)

    def _tell_shortfalls(self, entries: Sequence[Facts]) -> None:
        causes = {
            "replies": (self.plan.replies, "the speech has few short phrases, or could not be cut into phrases"),
            "overlap": (self.plan.overlap, "the sessions or their turns are too short for more"),
        }
        for name, ((least, _), cause) in causes.items():
            share = fmean(entry[name] for entry in entries)
            if share < _SHORTFALL * least and self.plan.talkers[0] > 1:
                log.warning("%s came to %.2f, where at least %g was asked for: %s.", name, share, least, cause)


class _RecorderFile:
    """Writes what one recorder hears of a session, on its own clock."""

    def __init__(self, recorder: Recorder, file: Any) -> None:
        self._recorder = recorder
        self._file = file
        self._position = 0
        rate = RATE * (1 + recorder.drift / 1e6)
        self._clock = soxr.ResampleStream(RATE, rate, len(recorder.channels)) if recorder.drift else None

    def push(self, mixture: np.ndarray) -> None:
        """Take the session's next whole numbers, (sample, channel)."""
        recorder = self._recorder
        first, last = (max(sample - self._position, 0) for sample in (recorder.first, recorder.last))
        own = np.ascontiguousarray(mixture[first:last, recorder.channels.start : recorder.channels.stop])
        self._position += len(mixture)
        if self._clock is None:
            self._file.write(own)
        elif len(own):
            scaled = own.astype(np.float32) / -np.iinfo(own.dtype).min
            self._file.write(self._clock.resample_chunk(scaled, last=self._position >= recorder.last))


@contextmanager
def _recording(recorder: Recorder, sample_format: SampleFormat, outputs: Outputs, name: str) -> Iterator[_RecorderFile]:
    with sample_format.file(outputs, name, recorder.last - recorder.first, len(recorder.channels)) as file:
        yield _RecorderFile(recorder, file)


def _image_name(recording: Recording, number: int, speaker: str) -> str:
    """Name a talker's file. The number keeps apart names that are alike once they are safe in a path."""
    safe = re.sub(r"[^\w-]", "_", speaker)[:40]
    return f"talkers/{recording.id}/{number}_{safe}.wav"
