"""The first pass over a recording, which keeps only the small features that diarisation needs."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from ...records import RATE
from ..diarisation.blocks import Block, cut_blocks
from ..diarisation.quiet_turns import mask_of_all_talkers
from ..diarisation.vad import SpeechDetector
from ..networks.precision import mixed_precision
from ..networks.voices import FRAME_HOP as VOICE_HOP
from ..networks.voices import VoiceFrames, VoiceNetwork
from ..parallel import in_parallel
from ..prepare.selection import ABSENT_REASONS, IDLE_REASONS, MicrophoneSelector, Selection
from ..stft import HOP, power, stft
from ..windows import Window

FRAME_HOP = 2 * HOP
"""Samples between the frames in which talkers are told apart."""
FRAME_SECONDS = FRAME_HOP / RATE
VOICE_STRIDE = VOICE_HOP // FRAME_HOP
"""Frames for each of the voice network's."""
_BINS = slice(10, 298, 3)  # 150 Hz to 4.6 kHz
# Between microphones far apart, the phases above these change whenever a talker leans.
_SCATTERED_BINS = slice(8, 104)  # 125 Hz to 1.6 kHz
_MOST_CHANNELS = 8
_BLOCK_SECONDS = 16


@dataclass(frozen=True, kw_only=True)
class Bins:
    """What some frames say about where their speech comes from. Its fields are CPU tensors, with time last."""

    directions: Tensor  # (freq, channel, real | imaginary, time): the microphones' spectra, at unit length
    speech_mask: Tensor  # (freq, time)
    onsets: Tensor  # (freq, time): how far each bin has just risen, and so how direct its sound is
    speech_probability: Tensor  # (time,)

    def __len__(self) -> int:
        return len(self.speech_probability)

    def __getitem__(self, frames: slice) -> "Bins":
        return Bins(**{field.name: getattr(self, field.name)[..., frames].clone() for field in fields(Bins)})

    @staticmethod
    def joined(parts: Sequence["Bins"]) -> "Bins":
        """Put parts end to end."""
        names = [field.name for field in fields(Bins)]
        return Bins(**{name: torch.cat([getattr(part, name) for part in parts], -1) for name in names})


@dataclass(frozen=True, kw_only=True)
class Observation(Bins):
    """What one block says about who speaks in it. Its fields are CPU tensors, so that it can wait in a file."""

    start: Tensor  # the number of its first frame in the recording
    voice_features: Tensor  # as in `VoiceFrames`
    voice_attention: Tensor
    conditions: Tensor  # as `channel_conditions` gives them

    @property
    def frames(self) -> slice:
        """Its frames in the recording."""
        return slice(int(self.start), int(self.start) + len(self))

    @property
    def voice_frames(self) -> VoiceFrames:
        return VoiceFrames(features=self.voice_features.float(), attention=self.voice_attention)


@dataclass(frozen=True, kw_only=True)
class Observer:
    """Cuts a recording into blocks of equal length, and observes each."""

    select: MicrophoneSelector
    detector: SpeechDetector
    voices: VoiceNetwork
    is_scattered: bool = False  # the microphones are separate recorders, far apart, which may be absent at times

    @cached_property
    def pooling_network(self) -> VoiceNetwork:
        """The voice network on the CPU, where the observations are."""
        return self.voices if self.voices.mel_filters.is_cpu else copy.deepcopy(self.voices).cpu()

    def __call__(self, windows: Iterable[Window], reference: int = 0) -> Iterator[Observation]:
        """Yield the observation of each block that is not digital silence."""
        for detector in (self.detector, self.select.detector):
            detector.load_network()  # now, so that the threads do not each load it
        blocks = _sounding_blocks(windows)
        return in_parallel(lambda placed: self._observe(*placed, reference), blocks, self.voices.mel_filters.is_cpu)

    def _observe(self, block: Block, first: int, count: int, reference: int) -> Observation:
        waveform = at_unit_level(block.window.cut(block.start, block.end).microphones)
        selection = self.select(waveform, reference)
        mono = selection.mono(waveform)
        voice = encode_voice(self.voices, mono, count)
        if self.is_scattered:
            faults = tuple(fault for fault in selection.faults if fault.reason not in ABSENT_REASONS)
            selection = replace(selection, faults=faults)
        mask, probability = mask_of_all_talkers(mono, self.detector)
        return Observation(
            **vars(observe_bins(waveform, mask, probability, count, _SCATTERED_BINS if self.is_scattered else _BINS)),
            start=torch.tensor(first),
            voice_features=voice.features.half(),
            voice_attention=voice.attention,
            conditions=channel_conditions(selection, len(waveform)),
        )


def at_unit_level(waveform: Tensor) -> Tensor:
    """Return (channel, sample) without its offsets, and with a peak of one."""
    waveform = waveform - waveform.mean(1, keepdim=True)
    return waveform / waveform.abs().max().clamp_min(1e-30)


def observe_bins(waveform: Tensor, mask: Tensor, probability: Tensor, count: int, bins: slice = _BINS) -> Bins:
    """Observe the first `count` frames of (channel, sample), given the mask and probability of anybody's speech."""
    spectrum = stft(waveform[_kept_channels(len(waveform))], FRAME_HOP)[:, bins, :count].transpose(0, 1)
    level = power(spectrum).sum(1) + 1e-30
    earlier = functional.pad(level, (1, 0), mode="replicate")[:, :-1]
    return Bins(
        directions=torch.view_as_real(spectrum * level.rsqrt()[:, None]).mT.half().cpu(),
        speech_mask=mask[bins, :: FRAME_HOP // HOP][:, :count].half().cpu(),
        onsets=(1 - earlier / level).clamp_min(0).half().cpu(),
        speech_probability=probability[:: FRAME_HOP // HOP][:count].clone().cpu(),
    )


def encode_voice(network: VoiceNetwork, mono: Tensor, count: int) -> VoiceFrames:
    """Return the voice network's frames that cover the first `count` of ours."""
    with mixed_precision(mono.device):
        voice = network.encode(functional.pad(mono, (0, VOICE_HOP)))
    covering = math.ceil(count / VOICE_STRIDE)
    return VoiceFrames(
        features=voice.features[:covering].float().cpu(), attention=voice.attention[:covering].float().cpu()
    )


def channel_conditions(selection: Selection, channels: int) -> Tensor:
    """Flag the observed channels, (3, channel): left out for a fault, left out for being quiet, and enhanced alone."""
    kept = _kept_channels(channels)
    reasons = {fault.channel: fault.reason for fault in selection.faults}
    failed = [channel in reasons and reasons[channel] not in IDLE_REASONS for channel in kept]
    idle = [reasons.get(channel) in IDLE_REASONS for channel in kept]
    return torch.tensor([failed, idle, [channel in selection.solo for channel in kept]])


def _kept_channels(channels: int) -> list[int]:
    return torch.linspace(0, channels - 1, min(channels, _MOST_CHANNELS)).round().long().tolist()


def _sounding_blocks(windows: Iterable[Window]) -> Iterator[tuple[Block, int, int]]:
    """Yield each block that is not digital silence, with its first frame and its number of frames."""
    position = 0
    for block in cut_blocks(windows, _equal_blocks, _BLOCK_SECONDS):
        first = round(position / FRAME_HOP)
        position += block.end - block.start
        count = round(position / FRAME_HOP) - first
        if count and not block.silent:
            yield block, first, count


def _equal_blocks(waveform: Tensor) -> list[int]:
    samples = waveform.shape[1]
    count = max(round(samples / RATE / _BLOCK_SECONDS), 1)
    return [samples * number // count for number in range(1, count + 1)]
