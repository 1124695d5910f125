"""What the diariser observes, from a window that slides over a stream."""

from collections import deque
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..diarisation.quiet_turns import with_quiet_talkers
from ..diarisation.vad import SpeechDetector, speech_probability
from ..level import rms_normalised
from ..prepare.selection import MicrophoneSelector, Selection
from ..speakers.observations import FRAME_HOP, Bins, at_unit_level, channel_conditions, observe_bins
from ..speakers.signatures import usable_channels
from ..stft import HOP, stft
from .masks import SlidingNetwork

MASK_FRAMES = FRAME_HOP // HOP
"""Frames of the mask network in each of the diariser's."""
_WINDOW = 96  # frames, 3 s, against which the mask network judges the latest ones
_REVISED = 12  # frames before the new ones that are observed again, now that more has been heard
_EDGE = 2  # frames at the start of a stretch, whose spectra or onsets lack the sound before them
_SURE = 1.5  # times the detector's threshold, from which a post-filter's probability is believed
_CHECK_EVERY = 4  # steps
_CHECKS_KEPT = 30


@dataclass(frozen=True, kw_only=True)
class Heard:
    """The latest frames of sound. Digital silence is left out, since it would distort every statistic."""

    bins: Bins
    new: int  # frames at the end of `bins`; those before take the place of what was heard of them last time
    channels: list[int]  # of the directions, those that can be trusted
    speech_mask: Tensor  # (freq, time, MASK_FRAMES), of the same frames and at every frequency


class Hearing:
    """Observes the new frames at each step, and a few before them again."""

    def __init__(self, select: MicrophoneSelector, detector: SpeechDetector, channels: int, reference: int) -> None:
        self.selection = Selection(channels=tuple(range(channels)), reference=reference)
        self._select = select
        self._detector = detector
        self._sound: list[Tensor] = []
        self._sure = torch.zeros(0)
        self._conditions = deque([channel_conditions(self.selection, channels)], _CHECKS_KEPT)
        self._network = SlidingNetwork(network=detector.load_network(), revised=_REVISED * MASK_FRAMES)
        self._frames = 0
        self._steps = 0

    def step(self, frames: Tensor, probability: Tensor) -> Heard:
        """Take (channel, frame, FRAME_HOP) sound, and the probability of speech that a post-filter found in each frame.

        In loud noise a beam shows speech that no single microphone does.
        """
        new = frames.shape[1]
        self._frames += new
        self._sound = [*self._sound, *frames.unbind(1)][-_WINDOW:]
        sure = probability.where(probability > _SURE * self._detector.threshold, 0)
        self._sure = torch.cat([self._sure, sure])[-_WINDOW:]
        waveform = at_unit_level(torch.cat(self._sound, 1))
        if self._steps % _CHECK_EVERY == 0:
            self._check(waveform)
        self._steps += 1

        mask, by_mask = self._find_speech(self.selection.mono(waveform))
        count = min(_EDGE + _REVISED + new, len(self._sound))
        latest = slice((len(self._sound) - count) * MASK_FRAMES, len(self._sound) * MASK_FRAMES)
        bins = observe_bins(waveform[:, -count * FRAME_HOP :], mask[:, latest], by_mask[latest], count)
        bins = replace(bins, speech_probability=torch.maximum(bins.speech_probability, self._sure[-count:]))
        kept = slice(-_REVISED - new, None)
        return Heard(
            bins=bins[kept],
            new=new,
            channels=usable_channels(self._conditions),
            speech_mask=mask[:, latest].unflatten(1, (count, MASK_FRAMES))[:, kept],
        )

    def _find_speech(self, mono: Tensor) -> tuple[Tensor, Tensor]:
        """Return the window's speech mask and its probability of speech, quiet talkers included."""
        spectrum = stft(rms_normalised(mono))
        origin = (self._frames - len(self._sound)) * MASK_FRAMES
        (mask, _), self._network = self._network.run(spectrum, origin)
        return with_quiet_talkers(mono, mask.clone(), speech_probability(mask, spectrum), self._detector)

    def _check(self, waveform: Tensor) -> None:
        self.selection = self._select(waveform, self.selection.reference)
        conditions = channel_conditions(self.selection, len(waveform))
        conditions[-1] |= self._conditions[-1][-1]  # a person's own channel stays theirs, however long they listen
        self._conditions.append(conditions)
