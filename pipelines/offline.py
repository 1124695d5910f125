"""The way of a recording through the stages: read, diarise, enhance or separate, render, recognise."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ..backend.recogniser import Adaptive, Recogniser
from ..data.audio.sources import Input
from ..errors import InputError
from ..frontend.diarisation.vad import SpeechDetector
from ..frontend.enhancement.blocks import BlockEnhancer, EnhancedBlock
from ..frontend.enhancement.guided import Separator
from ..frontend.enhancement.mixdown import faded, mix_down
from ..frontend.windows import WindowBuffer
from ..records import RATE, REMOTE, Recording, Segment, SpeakerTurn, Utterance, joined_turns
from .notices import each_said_once, fault_notices, notify
from .outcome import Draft, Outcome, Speech
from .progress import track_audio
from .reading import Reader, Reading, Surveyed
from .recognition import Batcher
from .remote import matching_gain, split_given, with_remote_turns
from .rendering import Renderer
from .request import Request
from .speakers import SpeakerFinder
from .summary import Summary
from .survey import survey

_GOLDEN = 0.6180339887
_MOST_SPOOLS = 200  # that may wait for a batch; each can hold a file open
_FIRST_SPEAKER = "S1"
_JOINED_PAUSE = 0.5  # seconds within which a speaker's given turns are separated as one


@dataclass(frozen=True, kw_only=True)
class Cast:
    """The turns of the people in the room, and of what its loudspeaker played."""

    room: tuple[SpeakerTurn, ...]
    remote: tuple[SpeakerTurn, ...] = ()
    are_given: bool = False

    @property
    def turns(self) -> tuple[SpeakerTurn, ...]:
        return tuple(heapq.merge(self.room, self.remote, key=lambda turn: turn.start))

    @property
    def has_one_in_room(self) -> bool:
        """Whether at most one person speaks in the room."""
        return len({turn.speaker for turn in self.room}) <= 1


@dataclass(frozen=True, kw_only=True)
class Enhancement:
    """A recording whose speakers are known, and whose enhanced blocks can be read once."""

    surveyed: Surveyed
    reading: Reading
    cast: Cast
    blocks: Iterator[EnhancedBlock]

    @property
    def turns(self) -> tuple[SpeakerTurn, ...]:
        """Everybody's turns. There are none if nobody speaks, or if there is known to be one speaker."""
        return self.cast.turns

    @property
    def speakers(self) -> list[str]:
        """The speakers whom its speech can have."""
        room = [str(turn.speaker) for turn in self.cast.room] or [_FIRST_SPEAKER]
        return list(dict.fromkeys([*room, *(str(turn.speaker) for turn in self.cast.remote)]))


@dataclass(frozen=True, kw_only=True)
class Offline:
    """The stages for whole recordings. The commands, the Python API and the benchmarks all go through it."""

    reader: Reader
    find_speakers: SpeakerFinder
    enhancer: BlockEnhancer
    separator: Separator
    remote_cutter: Separator | None  # cuts the playback into turns and leaves it as it is; None drops it
    detector: SpeechDetector
    loudness: float | None

    def diarise(self, recording: Input, request: Request) -> tuple[SpeakerTurn, ...]:
        """Return a recording's turns: those that it comes with, or else those that a pass over it finds."""
        with each_said_once():
            return self._cast(survey(recording, self.reader, request), request).turns

    def enhance(self, recording: Input, request: Request) -> Enhancement:
        """Diarise a recording, and begin to enhance it. Several speakers are separated and mixed down again."""
        surveyed = survey(recording, self.reader, request)
        reading = self.reader(surveyed)
        cast = self._cast(surveyed, request)
        if cast.are_given or not cast.has_one_in_room:
            buffer = WindowBuffer(reading.windows)
            guide = _as_guide(cast.room, reading)
            separator = replace(self.separator, breaks=reading.breaks)
            separated = separator(buffer, guide, reading.reference, postfilter=request.audio or request.tracks)
            blocks = mix_down(separated, buffer, reading.reference)
        else:
            blocks = self.enhancer(reading.windows, reading.reference)
        if surveyed.playback is not None and self.remote_cutter is not None:
            buffer = WindowBuffer(self.reader.read_remote(surveyed, reading).windows)
            remote = self.remote_cutter(buffer, _as_guide(cast.remote, reading), 0, postfilter=False)
            blocks = with_remote_turns(blocks, remote, buffer, len(reading.numbers))
            reading = replace(reading, remote=self._remote_audio(surveyed, cast, reading.scale * RATE))
        if request.progress:
            blocks = track_audio(blocks, reading.name, reading.seconds, lambda block: len(block.audio) / RATE)
        return Enhancement(surveyed=surveyed, reading=reading, cast=cast, blocks=blocks)

    def _cast(self, surveyed: Surveyed, request: Request) -> Cast:
        """Find the turns in the playback, and then those in the room."""
        recording = surveyed.recording
        given = recording.turns if isinstance(recording, Recording) else None
        reader = replace(self.reader, output_rate=RATE, speech_images=False)
        keeps_remote = self.remote_cutter is not None
        one_speaker = replace(self.find_speakers, least=1, most=1)
        remote: tuple[SpeakerTurn, ...] = ()
        if surveyed.playback is not None and (keeps_remote or given is not None):
            played = one_speaker(reader.read_remote(surveyed, reader(surveyed)), {}, request.spool_folder, False)
            remote = tuple(replace(turn, speaker=REMOTE) for turn in played)
        if given is not None:
            room = _within(given, reader.start, reader.end)
            room, remote = split_given(room, remote) if remote else (room, ())
            return Cast(room=room, remote=remote if keeps_remote else (), are_given=True)
        find_speakers = one_speaker if request.one_speaker else self.find_speakers
        if find_speakers.most == 1 and not request.turns and not request.voices and not remote:
            return Cast(room=())
        if surveyed.playback is not None:  # the user may have counted the remote side
            find_speakers = replace(find_speakers, least=max(find_speakers.least - 1, 1))
        room = find_speakers(reader(surveyed), request.voices, request.spool_folder, request.progress)
        return Cast(room=room, remote=remote)

    def _remote_audio(self, surveyed: Surveyed, cast: Cast, rate: int) -> Iterator[np.ndarray]:
        """Yield the playback as one channel, as loud as the room's talkers."""
        room, remote = (_shifted(turns, -self.reader.start) for turns in (cast.room, cast.remote))
        gain = matching_gain(self.reader.open(surveyed), room, self.reader.open_playback(surveyed), remote)
        for block in self.reader.open_playback(surveyed, rate).blocks:
            yield gain * block.mean(0, keepdims=True)

    @torch.no_grad()
    def find_speech(
        self, block: EnhancedBlock, enhancement: Enhancement, recogniser: Recogniser | None = None
    ) -> Speech | None:
        """Return the speech that begins in a block, timed in its recording, or None if there is none.

        Its utterance is without the post-filter if it was separated from others, or if `recogniser` is better so.
        """
        offset = enhancement.reading.offset + block.start / RATE
        if block.turns:
            (separated,) = block.turns
            beam = separated.enhanced.beam
            turn = SpeakerTurn(start=offset, end=offset + len(beam) / RATE, speaker=separated.speaker)
            track = faded(separated.enhanced.audio, RATE)
            return Speech(utterance=Utterance(turn=turn, audio=beam), track=track, stretches=(turn,))
        if block.turns is not None or block.reference is None:
            return None
        stretches = self.detector.stretches(self.detector.probability(block.audio, block.speech_probability))
        if not stretches:
            return None
        speaker = enhancement.speakers[0]
        turn = SpeakerTurn(start=offset, end=offset + len(block.audio) / RATE, speaker=speaker)
        unfiltered = block.unfiltered if recogniser and recogniser.shuns_postfilter else None
        return Speech(
            utterance=Utterance(turn=turn, audio=block.audio if unfiltered is None else unfiltered),
            track=block.audio,
            stretches=tuple(replace(turn, start=offset + start, end=offset + end) for start, end in stretches),
        )

    def render(self, enhancement: Enhancement) -> Iterator[np.ndarray]:
        """Yield a recording's enhanced audio at the output's rate and loudness, without holding it."""
        renderer = Renderer(enhancement.reading, self.loudness)
        summary = Summary(enhancement.reading)
        for block in enhancement.blocks:
            summary.add(block)
            yield renderer.push(block, renderer.needs_speech and self.find_speech(block, enhancement) is not None)
        yield renderer.finish()
        notify(enhancement.reading.name, fault_notices(summary.report()))

    def process(
        self,
        recordings: Sequence[Input],
        recogniser: Recogniser | None,
        request: Request,
        adaptive: Adaptive | None = None,
    ) -> Iterator[Outcome | Exception]:
        """Yield each recording's outcome, in order, as soon as it is complete. Speech is batched across recordings.

        A recording that cannot be read gives its exception instead, and the others are still done.
        adaptive: gives each speaker of a recording with several a recogniser of their own.
        """
        batcher = None if recogniser is None else Batcher[int](recogniser, request.best)
        drafts: dict[int, Draft | Exception] = {}
        for index, recording in enumerate(recordings):
            try:
                with each_said_once():
                    enhancement = self.enhance(recording, request)
                    draft = drafts[index] = Draft(enhancement.reading, enhancement.turns, request, self.loudness)
                    batchers = dict.fromkeys(enhancement.speakers, batcher)
                    if adaptive is not None:  # the only person in the room keeps the session that was handed in
                        others = enhancement.speakers[1:] if enhancement.cast.has_one_in_room else enhancement.speakers
                        batchers |= {speaker: Batcher[int](adaptive.session(), request.best) for speaker in others}
                    needs_speech = batcher is not None or draft.needs_speech
                    for block in enhancement.blocks:
                        speech = self.find_speech(block, enhancement, recogniser) if needs_speech else None
                        draft.add(block, speech)
                        if speech and (own := batchers[str(speech.utterance.turn.speaker)]):
                            _file(own.push(index, speech.utterance), drafts)
                    for own in batchers.values():
                        if own and own is not batcher:
                            _file(own.flush(), drafts)
            except (InputError, OSError) as error:
                drafts[index] = error
            crowded = request.audio and len(drafts) >= _MOST_SPOOLS
            if batcher is not None and (crowded or index == len(recordings) - 1):
                _file(batcher.flush(), drafts)
            while drafts and not (batcher is not None and batcher.holds(min(drafts))):
                finished = drafts.pop(min(drafts))
                yield finished if isinstance(finished, Exception) else finished.conclude()


def scattered(count: int) -> list[int]:
    """Order a speaker's recordings so that the first ten minutes, which are fitted on, come from all over them."""
    return sorted(range(count), key=lambda index: index * _GOLDEN % 1)


def _file(segments: Sequence[tuple[int, Segment]], drafts: dict[int, Draft | Exception]) -> None:
    """Give each segment to its recording's draft."""
    for index, segment in segments:
        if isinstance(draft := drafts[index], Draft):
            draft.segments.append(segment)


def _within(turns: Sequence[SpeakerTurn], start: float, end: float | None) -> tuple[SpeakerTurn, ...]:
    """Cut turns to the stretch that is read."""
    cut = (replace(turn, start=max(turn.start, start), end=min(turn.end, end or turn.end)) for turn in turns)
    return tuple(turn for turn in cut if turn.end > turn.start)


def _as_guide(turns: Sequence[SpeakerTurn], reading: Reading) -> list[SpeakerTurn]:
    """Time turns from the start of what is read, and join those of a speaker that nearly touch."""
    return _shifted(joined_turns(turns, _JOINED_PAUSE), -reading.offset)


def _shifted(turns: Sequence[SpeakerTurn], seconds: float) -> list[SpeakerTurn]:
    return [replace(turn, start=turn.start + seconds, end=turn.end + seconds) for turn in turns]
