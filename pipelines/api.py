"""The Python interface, which the commands use too."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from torch import Tensor

from ..backend.recogniser import Adaptive, Recogniser
from ..data.audio.output import headroom
from ..data.audio.sources import Input
from ..data.discovery.voices import voice_samples
from ..errors import ConfigError
from ..frontend.enhancement.enhancer import Frontend
from ..records import RATE, Enhanced, Recording, Report, Separated, SpeakerTurn, Transcript
from .assembly import build_offline
from .config.compose import compose
from .config.keys import BACKEND, FRONTEND, MACHINE, SPAN
from .config.settings import Settings
from .live.assembly import open_stream
from .live.stream import Stream
from .models.profiles import needs_earlier_add_on, open_session, save_profile
from .models.recogniser import build_recogniser
from .models.stages import prepare_device
from .models.store import EARLIER_ADD_ON
from .notices import each_said_once
from .offline import scattered
from .outcome import Outcome
from .reading import Audio, Reader, as_playback, as_recording
from .request import Request

log = logging.getLogger("beamscribe")
File = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Run:
    """Enhanced audio that is made as it is read. It may exceed full scale."""

    blocks: Iterator[np.ndarray]
    rate: int


class Pipeline:
    """Models loaded once, to be called often. The recogniser is loaded when it is first needed."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.device = prepare_device(settings.device, settings.threads)
        self.offline = build_offline(settings, self.device)

    @property
    def frontend(self) -> Frontend:
        """The front-end as a batched, differentiable module, without the channel check and the cutting into turns."""
        return self.offline.enhancer.frontend

    @cached_property
    def recogniser(self) -> Recogniser:
        """The recogniser, which takes one channel."""
        recogniser = build_recogniser(self.settings.backend, self.settings.recogniser_groups, self.device)
        if self.offline.enhancer.change_points.longest_block > recogniser.longest_seconds:
            limit = f"backend={self.settings.recogniser.name} takes at most {recogniser.longest_seconds:g} s at a time"
            raise ConfigError(f"turns.longest, and twice turns.shortest: {limit}.")
        return recogniser

    @cached_property
    def first_pass(self) -> Recogniser:
        """The recogniser that is asked for a stream's partial words."""
        if (name := self.settings.recogniser.partials_from) is None:
            return self.recogniser
        settings = Settings.of(compose([f"backend={name}", "lm=ngram"]).values)
        return build_recogniser(settings.backend, settings.recogniser_groups, self.device)

    @cached_property
    def _with_earlier_add_on(self) -> Recogniser:
        """The recogniser for the profiles that were made with the add-on that 0.1 shipped."""
        settings = replace(self.settings, adapt={**self.settings.adapt, "model": EARLIER_ADD_ON})
        return build_recogniser(settings.backend, settings.recogniser_groups, self.device)

    def enhance(self, audio: Audio, rate: float | None = None, *, playback: Audio | None = None) -> Enhanced:
        """Return a recording as one clean channel. `playback` is what a loudspeaker played, if no channel holds it."""
        request = Request(audio=True, playback=as_playback(playback, rate))
        outcome = successful(next(self.process([as_recording(audio, rate)], request)))
        assert outcome.audio is not None
        samples = outcome.audio.read()
        samples *= headroom(outcome.audio.peak)
        report = {field.name: getattr(outcome.report, field.name) for field in fields(Report)}
        return Enhanced(audio=samples, rate=outcome.audio.rate, **report)

    def start(self, audio: Audio, rate: float | None = None, *, playback: Audio | None = None) -> Run:
        """Enhance a recording whose output is too long to hold."""
        request = Request(audio=True, playback=as_playback(playback, rate))
        with each_said_once():
            enhancement = self.offline.enhance(as_recording(audio, rate), request)
        return Run(blocks=self.offline.render(enhancement), rate=enhancement.reading.output_rate)

    def diarize(
        self, audio: Audio, rate: float | None = None, voices: File | None = None, *, playback: Audio | None = None
    ) -> tuple[SpeakerTurn, ...]:
        """Return who speaks when, in order of the turns' starts. `voices` is a folder of samples to name them by."""
        request = Request(turns=True, voices=self.enrol(voices), playback=as_playback(playback, rate))
        return self.offline.diarise(as_recording(audio, rate), request)

    def separate(
        self, audio: Audio, rate: float | None = None, voices: File | None = None, *, playback: Audio | None = None
    ) -> Separated:
        """Return a track for each speaker, as long as the recording."""
        request = Request(tracks=True, turns=True, voices=self.enrol(voices), playback=as_playback(playback, rate))
        outcome = successful(next(self.process([as_recording(audio, rate)], request)))
        tracks = {speaker: track.read() * headroom(track.peak) for speaker, track in outcome.tracks.items()}
        rate = next((track.rate for track in outcome.tracks.values()), RATE)
        return Separated(tracks=tracks, turns=outcome.turns, rate=rate)

    def enrol(self, folder: File | None) -> dict[str, Tensor]:
        """Return the voice of each sample in a folder, by the name of its file."""
        reader = Reader.of_everything(self.device)
        return {
            name: self.offline.find_speakers.enrol(reader(Recording(id=name, sources=(path,))))
            for name, path in (voice_samples(Path(folder)) if folder else {}).items()
        }

    def transcribe(
        self,
        audio: Audio,
        rate: float | None = None,
        profile: File | None = None,
        voices: File | None = None,
        *,
        playback: Audio | None = None,
    ) -> Transcript:
        """Return who said what in a recording. `voices` is a folder of samples to name the speakers by."""
        request = Request(words=True, voices=self.enrol(voices), playback=as_playback(playback, rate))
        return self._transcribe([audio], rate, profile, request)[0]

    def transcribe_speaker(
        self, recordings: Sequence[Audio], rate: float | None = None, profile: File | None = None
    ) -> list[Transcript]:
        """Adapt to all recordings together. A `profile` that exists is used instead; otherwise it is written."""
        return self._transcribe(recordings, rate, profile, Request(words=True, one_speaker=True))

    def _transcribe(
        self, recordings: Sequence[Audio], rate: float | None, profile: File | None, request: Request
    ) -> list[Transcript]:
        opened = [as_recording(audio, rate) for audio in recordings]
        outcomes = self.process_speaker(opened, request, Path(profile) if profile else None)
        transcripts = {index: successful(outcome).transcript for index, outcome in outcomes}
        for notice in dict.fromkeys(filter(None, map(self.recogniser.advice, transcripts.values()))):
            log.info("%s", notice)
        return [transcripts[index] for index in range(len(opened))]

    def process(self, recordings: Sequence[Input], request: Request) -> Iterator[Outcome | Exception]:
        """Yield each recording's outcome or failure, in order and without adaptation."""
        return self.offline.process(recordings, self.recogniser if request.words else None, request)

    def process_speaker(
        self, recordings: Sequence[Input], request: Request, profile: Path | None = None
    ) -> Iterator[tuple[int, Outcome | Exception]]:
        """Yield the index and the outcome of each of one speaker's recordings, adapted if the recogniser adapts."""
        is_earlier = needs_earlier_add_on(self.settings.adapt, profile)
        recogniser = self._with_earlier_add_on if is_earlier else self.recogniser
        if not isinstance(recogniser, Adaptive):
            if profile is not None:
                advice = "Try adapt=transform."
                raise ConfigError(f"A profile holds what backend=wrbn learns with adapt= or bn=online. {advice}")
            yield from enumerate(self.process(recordings, request))
            return
        session = open_session(recogniser, profile, self.device)
        order = scattered(len(recordings)) if session.batch_seconds else list(range(len(recordings)))
        request = replace(request, one_speaker=True) if profile else request
        outcomes = self.offline.process([recordings[index] for index in order], session, request, recogniser)
        yield from zip(order, outcomes, strict=True)
        if profile is not None:
            save_profile(session, profile)

    def speaker_recogniser(self) -> Recogniser:
        """Return the recogniser for a new speaker, which adapts to them if the settings ask for that."""
        return self.recogniser.session() if isinstance(self.recogniser, Adaptive) else self.recogniser

    def stream(self, channels: int, rate: float = RATE, words: bool = True) -> Stream:
        """Begin a stream of live audio. Without `words`, it only enhances and says who speaks when."""
        recognisers = (lambda: (self.recogniser, self.first_pass)) if words else None
        return open_stream(self.settings, self.offline, channels, rate, recognisers)


def successful(outcome: Outcome | Exception) -> Outcome:
    """Return an outcome, or raise the failure that stands in its place."""
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def load(*overrides: str, config_dir: File | None = None) -> Pipeline:
    """Load a pipeline with the command line's settings, such as `load("track=6ch", "frontend=mvdr")`."""
    allowed = *FRONTEND, *BACKEND, *SPAN, *MACHINE, "output", "stream"
    config = compose(overrides, allowed=allowed, folder=Path(config_dir) if config_dir else None)
    pipeline = Pipeline(Settings.of(config.values))
    if config.sets(BACKEND):
        _ = pipeline.recogniser  # a mistake in its settings is reported now
    return pipeline


_default = lru_cache(1)(load)


def enhance(audio: Audio, rate: float | None = None, *, playback: Audio | None = None) -> Enhanced:
    """Return a recording as one clean 16 kHz channel, with the default settings."""
    return _default().enhance(audio, rate, playback=playback)


def transcribe(audio: Audio, rate: float | None = None, *, playback: Audio | None = None) -> Transcript:
    """Return a recording's words, with the default settings."""
    return _default().transcribe(audio, rate, playback=playback)


def diarize(audio: Audio, rate: float | None = None, *, playback: Audio | None = None) -> tuple[SpeakerTurn, ...]:
    """Return who speaks when in a recording, with the default settings."""
    return _default().diarize(audio, rate, playback=playback)


def separate(audio: Audio, rate: float | None = None, *, playback: Audio | None = None) -> Separated:
    """Return a track for each of a recording's speakers, with the default settings."""
    return _default().separate(audio, rate, playback=playback)
