"""The Python interface, which the commands use too."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from omegaconf import DictConfig

from ..data.audio import headroom
from ..data.inputs import find_inputs
from ..data.sources import Source, open_array, open_recording, side_by_side
from ..errors import InputError
from ..frontend.activity import has_speech, levelled
from ..frontend.blocks import Piece
from ..frontend.chain import Frontend
from ..frontend.masks import OracleMasks
from ..records import RATE, Enhanced, Hypothesis, Recording, Transcript
from .build import build_frontend, mask_loader, prepare_device
from .config import compose
from .settings import BACKEND, FRONTEND, MACHINE
from .summary import Summary

if TYPE_CHECKING:
    from ..backend.recogniser import Recogniser

Audio = np.ndarray | torch.Tensor | str | os.PathLike[str] | list[str] | list[Path] | Recording
"""Samples shaped (channel, sample); or a file, a folder or a list of files that holds one recording."""


class Pipeline:
    """Models loaded once, to be called often."""

    def __init__(self, config: DictConfig, recognise: bool = False) -> None:
        """With `recognise`, the recogniser is loaded now rather than on first use."""
        self.config, self.device = config, prepare_device(config)
        self._mask_network = mask_loader(self.device)
        self._blocks = build_frontend(config, self._mask_network)
        if recognise:
            _ = self.recogniser

    @property
    def frontend(self) -> Frontend:
        """The front-end as a batched, differentiable module, without the channel check and the cutting into turns."""
        return self._blocks.frontend

    @cached_property
    def recogniser(self) -> Recogniser:
        from .build_backend import build_recogniser

        return build_recogniser(self.config, self.device)

    def enhance(self, audio: Audio, rate: float | None = None) -> Enhanced:
        summary, blocks = self.enhance_blocks(audio, rate)
        samples = np.concatenate([np.zeros(0, np.float32), *blocks])
        samples *= headroom(float(max(samples.max(initial=0), -samples.min(initial=0))))
        return Enhanced(samples, **summary.fields())

    def enhance_blocks(self, audio: Audio, rate: float | None = None) -> tuple[Summary, Iterator[np.ndarray]]:
        """For output too long to hold: blocks that may exceed full scale, and a summary that fills as they are read."""
        summary, pieces = self._pieces(audio, rate)
        return summary, (piece.audio.cpu().numpy() for piece in pieces)

    def transcribe(self, audio: Audio, rate: float | None = None) -> Transcript:
        segments, blocks = self.transcribe_blocks(audio, rate)
        deque(blocks, maxlen=0)
        return Transcript(tuple(segments))

    def transcribe_blocks(
        self, audio: Audio, rate: float | None = None
    ) -> tuple[list[Hypothesis], Iterator[np.ndarray]]:
        """The blocks of `enhance_blocks`, and a list of segments that fills as they are read."""
        segments: list[Hypothesis] = []

        def blocks() -> Iterator[np.ndarray]:
            for piece in self._pieces(audio, rate)[1]:
                segments.extend(self._recognise(piece))
                yield piece.audio.cpu().numpy()

        return segments, blocks()

    @torch.no_grad()
    def _recognise(self, piece: Piece) -> list[Hypothesis]:
        """The best hypothesis, timed in the recording, if it has any words."""
        waveform, offset = levelled(piece.audio), piece.start / RATE
        if piece.reference is None or not has_speech(self._mask_network("unet"), waveform, self.config.speech_floor):
            return []
        best = self.recogniser(waveform)[0]
        words = [replace(w, start=round(w.start + offset, 3), end=round(w.end + offset, 3)) for w in best.words]
        return [replace(best, words=tuple(words))] if words else []

    def _pieces(self, audio: Audio, rate: float | None) -> tuple[Summary, Iterator[Piece]]:
        recording = _as_recording(audio, rate)
        if recording is None:
            assert rate is not None
            source = self._choose(open_array(_as_array(audio), rate))
        else:
            source = self._choose(open_recording(recording))
        blocks = source.blocks
        if isinstance(self.frontend.masks, OracleMasks):
            if recording is None or not recording.speech_images:
                raise InputError(f"{source.name}: masks=oracle needs the speech alone, as in CHiME-4's isolated_ext.")
            speech = self._choose(open_recording(replace(recording, sources=recording.speech_images)))
            blocks = side_by_side([blocks, speech.blocks])
        wanted = self.config.track.reference
        preferred = source.numbers.index(wanted) if wanted in source.numbers else 0
        tensors = (torch.from_numpy(block).to(self.device) for block in blocks)
        summary = Summary(source.name, source.numbers)
        return summary, summary.gather(self._blocks(tensors, len(source.numbers), preferred))

    def _choose(self, source: Source) -> Source:
        if self.config.channels is not None:
            source = source.select(self.config.channels)
        track, found = self.config.track, len(source.numbers)
        if track.microphones not in (None, found):
            advice = f"Name {track.microphones} with channels=[...]" if found > track.microphones else "Use track=any"
            raise InputError(f"{source.name}: has {found} channels, but track={track.name}. {advice}.")
        return source


def _as_array(audio: object) -> object:
    if isinstance(audio, torch.Tensor):
        return (audio.float() if audio.is_floating_point() else audio).numpy(force=True)
    return audio


def _as_recording(audio: Audio, rate: float | None) -> Recording | None:
    """None for samples."""
    if isinstance(audio, Recording):
        return audio
    items = audio if isinstance(audio, list | tuple) else [audio]
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    if not paths:
        if not isinstance(rate, int | float | np.number):
            raise InputError("audio: samples need their rate, as in enhance(audio, 16000).")
        return None
    if rate is not None:
        raise InputError(f"{paths[0]}: a file has its own rate; leave rate out.")
    inputs = find_inputs(paths, join=len(paths) > 1)
    if inputs.failures:
        raise inputs.failures[0]
    if len(inputs.recordings) != 1:
        raise InputError(f"{paths[0]}: holds {len(inputs.recordings)} recordings. Pass one, or a list of its files.")
    return inputs.recordings[0]


def load(*overrides: str) -> Pipeline:
    """A pipeline with the command line's settings, such as `load("track=6ch", "frontend=mvdr")`."""
    recognise = any(word.lstrip("+").startswith(BACKEND) for word in overrides)
    return Pipeline(compose(overrides, allowed=(*FRONTEND, *BACKEND, *MACHINE)), recognise)


_default = lru_cache(1)(load)


def enhance(audio: Audio, rate: float | None = None) -> Enhanced:
    """One clean 16 kHz channel, with the default settings."""
    return _default().enhance(audio, rate)


def transcribe(audio: Audio, rate: float | None = None) -> Transcript:
    """The words, with the default settings."""
    return _default().transcribe(audio, rate)
