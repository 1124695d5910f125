"""A separator from outside the package, in the place of ours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import soxr
import torch
from torch import Tensor
from torch.nn import functional

from ...errors import ConfigError
from ...records import RATE, SpeakerTurn
from ..stft import HOP
from ..windows import Window
from .enhancer import EnhancedWindow
from .guided import SeparatedTurn, Separator, _Group, _Turn


class TurnSeparator(Protocol):
    """What `separator._target_` names."""

    def __call__(self, waveform: Tensor, turns: Sequence[SpeakerTurn]) -> Mapping[str, Tensor]:
        """Return each speaker of `turns` alone, (sample,), from (channel, sample). The turns are timed in it."""


@dataclass(frozen=True, kw_only=True)
class OutsideSeparator(Separator):
    """Gives a plug-in the windows that our own separator would take. No stage of the front-end runs around it."""

    plugin: TurnSeparator

    @property
    def reentrant(self) -> bool:
        return False

    @torch.no_grad()
    def _separate(self, group: _Group, reference: int, postfilter: bool) -> list[SeparatedTurn]:
        window = group.window
        start = group.first * HOP
        tracks = self.plugin(window.microphones.clone(), _turns_within(group.nearby, start, window.samples))
        separated = []
        for turn in group.turns:
            track = _track_of(turn.speaker, tracks, window)
            audio = track[turn.first * HOP - start : turn.last * HOP - start]
            wideband = None if window.wideband is None else _upsampled(audio, window.scale)
            enhanced = EnhancedWindow(audio=audio, wideband=wideband, reference=torch.tensor(reference))
            separated.append(
                SeparatedTurn(
                    speaker=turn.speaker, start=turn.first * HOP, enhanced=enhanced, is_spatial=True, faults=(), solo=()
                )
            )
        return separated


def _turns_within(turns: Sequence[_Turn], start: int, samples: int) -> list[SpeakerTurn]:
    """Cut turns to the window that begins at sample `start`, and time them in it."""
    within = []
    for turn in sorted(turns):
        first = max(turn.first * HOP - start, 0)
        last = min(turn.last * HOP - start, samples)
        if last > first:
            within.append(SpeakerTurn(start=first / RATE, end=last / RATE, speaker=turn.speaker))
    return within


def _track_of(speaker: str, tracks: Mapping[str, Tensor], window: Window) -> Tensor:
    """Check what the plug-in gave for a speaker. A track may be short by what framing loses."""
    if not isinstance(tracks, Mapping) or speaker not in tracks:
        raise ConfigError(
            f"separator: must return a waveform for each speaker of the turns, but has none for {speaker}."
        )
    track = torch.as_tensor(tracks[speaker]).to(window.microphones)
    if track.ndim != 1 or abs(len(track) - window.samples) > RATE // 4:
        raise ConfigError(f"separator: must return waveforms shaped ({window.samples},), not {tuple(track.shape)}.")
    if not track.isfinite().all():
        raise ConfigError(f"separator: its waveform for {speaker} holds values that are not finite.")
    return functional.pad(track, (0, window.samples - len(track)))


def _upsampled(audio: Tensor, scale: int) -> Tensor:
    return torch.from_numpy(soxr.resample(audio.cpu().numpy(), RATE, scale * RATE)).to(audio)
