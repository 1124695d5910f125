"""The thread that transcribes uploads, one at a time."""

import asyncio
import io
import itertools
import string
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from ...data.audio.files import AudioFile
from ...errors import InputError
from ...records import RATE, Span, Transcript
from ..api import Pipeline, successful
from ..memory import return_freed_memory
from ..reading import Reader
from ..request import Request
from .errors import ApiError
from .fields import Fields

_LONGEST_VOICE_SAMPLE = 60  # seconds


class Abandoned(Exception):
    """Nobody waits for the result any more."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """An upload's transcript, whose speakers are A, B, ... unless they are known."""

    transcript: Transcript
    seconds: float


class _Upload(AudioFile):
    """A file whose reading stops if it turns out too long, or its request is abandoned."""

    def __init__(self, file: BinaryIO, longest: float, abandoned: threading.Event) -> None:
        super().__init__(file)
        self.seconds_read = 0.0
        self._longest = longest
        self._abandoned = abandoned
        self._check((self.seconds or 0) - self.uncertainty)

    def blocks(self, span: Span = (0, None), rate: int = RATE) -> Iterator[np.ndarray]:
        samples = 0
        for block in super().blocks(span, rate):
            samples += block.shape[1]
            self.seconds_read = max(self.seconds_read, span[0] + samples / rate)
            self._check(self.seconds_read)
            yield block

    def _check(self, seconds: float) -> None:
        if self._abandoned.is_set():
            raise Abandoned
        if seconds > self._longest:
            raise InputError(f"{self.name}: is longer than the limit of {self._longest:g} s.")


class Worker:
    """Has the pipeline to itself. Requests are done in the order in which their uploads were complete."""

    def __init__(self, pipeline: Pipeline, longest_seconds: float) -> None:
        self._pipeline = pipeline
        self._longest_seconds = longest_seconds
        self._thread = ThreadPoolExecutor(1, "transcriber")

    async def transcribe(self, fields: Fields) -> Result:
        """Wait for a request's result. If this is cancelled, the work stops, and the file is no longer being read."""
        abandoned = threading.Event()
        job = self._thread.submit(self._transcribe, fields, abandoned)
        self._thread.submit(return_freed_memory)
        result = asyncio.wrap_future(job)
        try:
            return await asyncio.shield(result)
        except asyncio.CancelledError:
            abandoned.set()
            job.cancel()
            await asyncio.gather(result, return_exceptions=True)
            raise

    def _transcribe(self, fields: Fields, abandoned: threading.Event) -> Result:
        pipeline = self._pipeline
        # A known speaker goes by a number until the end, so that no name can be taken for one of ours.
        names = {f"#{number}": name for number, name in enumerate(fields.known_speaker_names)}
        with _blamed_on("known_speaker_references"):
            voices = {}
            for key, content in zip(names, fields.known_speaker_references, strict=True):
                sample = _Upload(io.BytesIO(content), _LONGEST_VOICE_SAMPLE, abandoned)
                voices[key] = pipeline.offline.find_speakers.enrol(Reader.of_everything(pipeline.device)(sample))
        with _blamed_on("file"):
            upload = _Upload(fields.file.file, self._longest_seconds, abandoned)
            ((_, outcome),) = pipeline.process_speaker([upload], Request(words=True, voices=voices))
            transcript = successful(outcome).transcript
        return Result(transcript=_relabelled(transcript, names), seconds=round(upload.seconds_read, 3))


@contextmanager
def _blamed_on(param: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise ApiError(400, "invalid_value", str(error), param) from None


def _relabelled(transcript: Transcript, known: Mapping[str, str]) -> Transcript:
    """Give the `known` speakers their names, and the others letters in the order in which they first speak."""
    spellings = (itertools.product(string.ascii_uppercase, repeat=length) for length in itertools.count(1))
    letters = (label for label in map("".join, itertools.chain.from_iterable(spellings)) if label not in known.values())
    labels = dict(known)
    segments = []
    for segment in transcript.segments:
        speaker = str(segment.speaker)
        if speaker not in labels:
            labels[speaker] = next(letters)
        segments.append(replace(segment, turn=replace(segment.turn, speaker=labels[speaker])))
    return Transcript(segments=tuple(segments))
