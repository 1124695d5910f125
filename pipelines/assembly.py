"""Putting the offline stages together from the settings."""

from dataclasses import replace
from functools import cache, partial

import torch

from ..frontend.diarisation.vad import SpeechDetector
from ..frontend.enhancement.blocks import BlockEnhancer
from ..frontend.enhancement.enhancer import Frontend
from ..frontend.enhancement.filters import ReferenceMicrophone
from ..frontend.enhancement.guided import Separator
from ..frontend.enhancement.outside import OutsideSeparator
from ..frontend.networks.voices import VoiceNetwork
from ..frontend.prepare.selection import MicrophoneSelector
from ..frontend.speakers.observations import Observer
from .config.settings import Settings
from .models.frontend import build_frontend, mask_loader
from .models.stages import build_plugin, build_stage
from .models.store import model_path
from .models.weights import load_network
from .offline import Offline
from .reading import Reader
from .speakers import SpeakerFinder


def build_offline(settings: Settings, device: torch.device) -> Offline:
    """Construct the stages. Networks that a job may not need are loaded when it first does."""
    load_masks = mask_loader(device)
    frontend = build_frontend(
        frontend=settings.frontend,
        masks=settings.masks,
        dereverb=settings.dereverb,
        postfilter=settings.postfilter,
        load_masks=load_masks,
        device=device,
    )
    detector = SpeechDetector(load_network=partial(load_masks, settings.speech_model), threshold=settings.speech_floor)
    reader = Reader(
        channels=settings.channels,
        track=settings.track,
        start=settings.start or 0,
        end=settings.end,
        output_rate=settings.output.rate,
        speech_images=settings.oracle_masks,
        device=device,
        playback=settings.playback_channels,
    )
    select = MicrophoneSelector(detector=detector, check=settings.check)
    guide = replace(detector, load_network=partial(load_masks, settings.masks.get("model", settings.speech_model)))
    change_points = build_stage("turns", settings.turns)

    @cache
    def load_observer() -> Observer:
        voices, _ = load_network(model_path(settings.voices.model, "voices"), "voices", VoiceNetwork)
        return Observer(select=select, detector=guide, voices=voices.to(device))

    least, most = settings.speaker_range
    diariser = build_plugin("diariser", settings.diariser, "diariser", device) if settings.diariser else None
    separator = Separator(frontend=frontend, select=select, detector=guide, longest=change_points.longest_block)
    remote_cutter = replace(separator, frontend=Frontend(ReferenceMicrophone())) if settings.keeps_remote() else None
    if settings.separator:
        plugin = build_plugin("separator", settings.separator, "separator", device)
        separator = OutsideSeparator(**vars(separator), plugin=plugin)
    return Offline(
        reader=reader,
        find_speakers=SpeakerFinder(load_observer=load_observer, least=least, most=most, plugin=diariser),
        enhancer=BlockEnhancer(frontend=frontend, change_points=change_points, select=select),
        separator=separator,
        remote_cutter=remote_cutter,
        detector=detector,
        loudness=settings.output.loudness,
    )
