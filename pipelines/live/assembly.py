"""Putting a stream together from the settings and the offline stages."""

from collections.abc import Callable

from ...backend.recogniser import Recogniser
from ...errors import ConfigError
from ...frontend.enhancement.enhancer import Frontend
from ...frontend.live.window import SlidingWindow
from ..config.settings import OutputSettings, Settings
from ..offline import Offline
from .stream import LiveWords, Stream


def open_stream(
    settings: Settings,
    offline: Offline,
    channels: int,
    rate: float,
    load_recognisers: Callable[[], tuple[Recogniser, Recogniser]] | None,
) -> Stream:
    """Begin a stream. The recognisers are those for the final and for the partial words."""
    _check_live(settings)
    frontend = offline.enhancer.frontend
    window = SlidingWindow(
        frontend=Frontend(frontend.spatial_filter, postfilter=frontend.postfilter),
        select=offline.enhancer.select,
        detector=offline.detector,
        seconds=settings.stream.window,
        speech_memory=settings.stream.speech_memory,
        noise_memory=settings.stream.noise_memory,
    )
    return Stream(
        channels=channels,
        rate=rate,
        reader=offline.reader,
        window=window,
        pause=settings.stream.pause,
        words=LiveWords(*load_recognisers(), settings.stream.statistics) if load_recognisers else None,
    )


def _check_live(settings: Settings) -> None:
    """Refuse the settings that need a whole recording."""
    offline_only = {
        "dereverb=wpe": settings.dereverb and settings.dereverb.get("threshold") is None,
        "masks=oracle": settings.oracle_masks,
        "output.*": settings.output != OutputSettings(),
        "speakers=": settings.speaker_range[0] > 1,
        "start= and end=": settings.start or settings.end,
    }
    for name, chosen in offline_only.items():
        if chosen:
            raise ConfigError(f"{name} cannot apply to a stream.")
