"""Putting a stream together from the settings and the offline stages."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...backend.recogniser import Adaptive, Incremental, Persistent, Recogniser
from ...data.audio.samples import check_shape
from ...data.audio.sources import Source
from ...errors import ConfigError, InputError
from ...frontend.enhancement.enhancer import Frontend
from ...frontend.live.turns import Tracking, TurnTracker
from ...frontend.live.window import STEP, SlidingWindow
from ...frontend.prepare.echo.canceller import Pace
from ...records import REMOTE
from ..config.settings import OutputSettings, Settings
from ..offline import Offline
from ..reading import Reader
from .clock import Clock
from .finals import FinalWords, Finishing
from .listener import Listener, Side
from .partials import PartialWords
from .relay import Relay
from .stream import Stream, Wiring

Recognisers = tuple[Recogniser, Recogniser]
"""For the final and for the partial words."""
_ECHO_PATIENCE = 1.5  # seconds for which words may wait, once, so that no word of a first prompt leaks


def open_stream(
    settings: Settings,
    offline: Offline,
    channels: int,
    rate: float,
    load_recognisers: Callable[[], Recognisers] | None,
    *,
    gives_events: bool = True,
    waits_when_ahead: bool = True,
    is_file: bool = False,
) -> Stream:
    """Begin a stream. Without recognisers its events are only starts and ends."""
    words = load_recognisers is not None
    _check_live(settings, words)
    wiring = _wiring(settings, offline.reader, channels, rate, words, is_file)
    recognisers = None if load_recognisers is None else load_recognisers()
    if recognisers and isinstance(recognisers[0], Adaptive) and not recognisers[0].causal:
        raise ConfigError("adapt= cannot apply to a stream.")
    window = SlidingWindow(
        frontend=_without_dereverberation(offline.enhancer.frontend),
        select=offline.enhancer.select,
        detector=offline.detector,
        seconds=settings.stream.window,
        speech_memory=settings.stream.speech_memory,
        noise_memory=settings.stream.noise_memory,
    )
    return Stream(
        wiring=wiring,
        echo_pace=Pace(step=STEP, patience=_ECHO_PATIENCE if words else 0),
        window=window,
        start_relay=partial(start_relay, settings, offline, wiring, recognisers) if gives_events else None,
        waits_when_ahead=waits_when_ahead,
        device=offline.reader.device,
    )


def start_relay(
    settings: Settings, offline: Offline, wiring: Wiring, recognisers: Recognisers | None, clock: Clock
) -> Relay:
    """Put together what listens to the room, and to the remote side if that is kept."""
    device = offline.reader.device
    _, most = settings.speaker_range
    observer = offline.find_speakers.load_observer() if most > 1 else None
    offline.separator.detector.load_network()  # now, so that the threads do not each load it
    room = Tracking(
        select=offline.separator.select,
        detector=offline.separator.detector,
        observer=observer,
        most=most,
        pause=settings.stream.pause,
    )
    finals = None
    if recognisers is not None:
        separator = offline.separator
        if not _asks_for_wpe(settings):
            separator = replace(separator, frontend=_without_dereverberation(separator.frontend))
        recogniser = recognisers[0].hurried() if isinstance(recognisers[0], Persistent) else recognisers[0]
        finals = FinalWords(Finishing(separator=separator, separates=most > 1, recogniser=recogniser), clock)
    turn_numbers = itertools.count(1)

    def side(tracking: Tracking, channels: int, reference: int) -> Side:
        partials = None
        if recognisers is not None and isinstance(first_pass := recognisers[1], Incremental):
            partials = PartialWords(first_pass.partials(settings.stream.statistics), device)
        return Side(TurnTracker(tracking, channels, reference, turn_numbers, device), partials, finals)

    sides = [side(room, len(wiring.microphones), wiring.reference)]
    if wiring.keeps_remote:
        sides.append(side(replace(room, observer=None, only_speaker=REMOTE), 1, 0))
    return Relay(Listener(sides), finals)


def _wiring(settings: Settings, reader: Reader, channels: int, rate: float, words: bool, is_file: bool) -> Wiring:
    check_shape("stream", channels, rate)
    playback = settings.playback_channels
    if playback and max(playback) > channels:
        raise InputError(f"stream: has {channels} channels, but playback={list(playback)}.")
    others = tuple(number for number in range(1, channels + 1) if number not in (playback or ()))
    if not others:
        raise InputError(f"stream: playback={settings.playback} leaves no microphone.")
    numbers = reader.select(Source(name="stream", numbers=others, blocks=iter(()), rate=rate)).numbers
    return Wiring(
        channels=channels,
        rate=rate,
        microphones=[number - 1 for number in numbers],
        reference=reader.reference_among(numbers),
        playback=None if playback is None else [number - 1 for number in playback],
        keeps_remote=playback != () and channels > 1 and settings.keeps_remote(by_default=words),
        is_file=is_file,
    )


def _asks_for_wpe(settings: Settings) -> bool:
    """Say whether dereverberation was chosen. `auto` leaves it out of a stream, where it costs more than it gains."""
    return bool(settings.dereverb) and settings.dereverb.get("threshold") is None


def _without_dereverberation(frontend: Frontend) -> Frontend:
    return Frontend(frontend.spatial_filter, postfilter=frontend.postfilter)


def _check_live(settings: Settings, words: bool) -> None:
    """Refuse the settings that need a whole recording, or a whole turn."""
    offline_only = {
        "masks=oracle": settings.oracle_masks,
        "output.*": settings.output != OutputSettings(),
        "diariser= and separator=": settings.diariser or settings.separator,
        "start= and end=": settings.start or settings.end,
    }
    for name, chosen in offline_only.items():
        if chosen:
            raise ConfigError(f"{name} cannot apply to a stream.")
    if _asks_for_wpe(settings) and not words:
        raise ConfigError("dereverb=wpe cannot apply to a stream's audio, only to its final words.")
