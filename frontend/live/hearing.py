"""What the diariser observes, from a window that slides over a stream."""

from collections import deque
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..diarisation.quiet_turns import mask_of_all_talkers
from ..diarisation.vad import SpeechDetector
from ..prepare.selection import MicrophoneSelector, Selection
from ..speakers.observations import FRAME_HOP, Bins, at_unit_level, channel_conditions, observe_bins
from ..speakers.signatures import usable_channels

_WINDOW = 96  # frames, 3 s, that the mask network hears
_REVISED = 24  # frames before the new ones that are observed again, now that more has been heard
_SURE = 1.5  # times the detector's threshold, from which a post-filter's probability is believed
_CHECK_EVERY = 4  # steps
_CHECKS_KEPT = 30


@dataclass(frozen=True, kw_only=True)
class Heard:
    """The latest frames of sound. Digital silence is left out, since it would distort every statistic."""

    bins: Bins
    new: int  # frames at the end of `bins`; those before take the place of what was heard of them last time
    channels: list[int]  # of the directions, those that can be trusted


class Hearing:
    """Observes the last seconds again at each step."""

    def __init__(self, select: MicrophoneSelector, detector: SpeechDetector, channels: int, reference: int) -> None:
        self.selection = Selection(channels=tuple(range(channels)), reference=reference)
        self._select = select
        self._detector = detector
        self._sound: list[Tensor] = []
        self._sure = torch.zeros(0)
        self._conditions = deque([channel_conditions(self.selection, channels)], _CHECKS_KEPT)
        self._steps = 0

    def step(self, frames: Tensor, probability: Tensor) -> Heard:
        """Take (channel, frame, FRAME_HOP) sound, and the probability of speech that a post-filter found in each frame.

        In loud noise a beam shows speech that no single microphone does.
        """
        self._sound = [*self._sound, *frames.unbind(1)][-_WINDOW:]
        self._sure = torch.cat([self._sure, probability.where(probability > _SURE * self._detector.threshold, 0)])[
            -_WINDOW:
        ]
        waveform = at_unit_level(torch.cat(self._sound, 1))
        if self._steps % _CHECK_EVERY == 0:
            self._check(waveform)
        self._steps += 1
        mask, by_mask = mask_of_all_talkers(self.selection.mono(waveform), self._detector)
        bins = observe_bins(waveform, mask, by_mask, waveform.shape[1] // FRAME_HOP)
        bins = replace(bins, speech_probability=torch.maximum(bins.speech_probability, self._sure))
        return Heard(
            bins=bins[-_REVISED - frames.shape[1] :], new=frames.shape[1], channels=usable_channels(self._conditions)
        )

    def _check(self, waveform: Tensor) -> None:
        self.selection = self._select(waveform, self.selection.reference)
        conditions = channel_conditions(self.selection, len(waveform))
        conditions[-1] |= self._conditions[-1][-1]  # a person's own channel stays theirs, however long they listen
        self._conditions.append(conditions)
