"""The front-end on a stream: a short sliding window, of which each step enhances the latest frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...records import RATE
from ..diarisation.vad import SpeechDetector
from ..enhancement.enhancer import Frontend
from ..enhancement.filters import MaskBeamformer
from ..prepare.selection import MicrophoneSelector, Selection
from ..stft import HOP
from ..windows import Gated, SilenceGate, Window, cross_fade
from .beam import LiveBeam
from .covariances import RecursiveCovariance, RecursiveStatistics
from .masks import SlidingNetwork
from .steering import AIM_EVERY, Steering

STEP = 8 * HOP
"""Samples by which the window slides."""
_LOOK_AHEAD = 3 * HOP  # read past a sample before it is given out
_CHECKED = 20 * STEP  # the samples that the channel check is given
_CHECK_EVERY = 3  # steps
_REVISED = 8  # frames that the post-filter estimates again: those held back, and those that overlap or precede them
_LONGEST_GAP = HOP  # zeros for longer than this are digital silence


@dataclass(frozen=True, kw_only=True)
class LiveAudio:
    """Enhanced audio and the probability of speech, both (sample,)."""

    audio: Tensor
    speech_probability: Tensor

    def __len__(self) -> int:
        return len(self.audio)

    def __getitem__(self, samples: slice) -> "LiveAudio":
        return LiveAudio(audio=self.audio[samples], speech_probability=self.speech_probability[samples])

    @classmethod
    def silence(cls, samples: int, device: torch.device) -> "LiveAudio":
        """Make this many samples of silence."""
        zeros = torch.zeros(samples, device=device)
        return cls(audio=zeros, speech_probability=zeros)

    @classmethod
    def joined(cls, parts: Sequence["LiveAudio"]) -> "LiveAudio":
        """Put parts end to end."""
        audio = torch.cat([part.audio for part in parts])
        return cls(audio=audio, speech_probability=torch.cat([part.speech_probability for part in parts]))


_Beams = dict[tuple[int, ...], LiveBeam]  # by their channels


@dataclass(frozen=True, kw_only=True)
class _State:
    mixture: Tensor  # (channel, sample), the latest input
    selection: Selection
    beams: _Beams
    tail: LiveAudio  # the last step's version of the samples that it held back
    solo: frozenset[int] = frozenset()  # the channels that have ever been enhanced alone
    steps: int = 0


@dataclass(frozen=True, kw_only=True)
class SlidingWindow:
    """Enhances a stream one step at a time. It keeps no state itself."""

    frontend: Frontend
    select: MicrophoneSelector
    detector: SpeechDetector
    seconds: float  # against which the networks judge the latest frames
    speech_memory: float  # seconds in which a covariance forgets all but 1/e
    noise_memory: float

    @property
    def _steps(self) -> int:
        """The window's length. No frame may leave it before the steering has seen it."""
        return max(round(self.seconds * RATE / STEP), AIM_EVERY + 1)

    def start(self, channels: int, reference: int, device: torch.device) -> _State:
        """Return the state before any input."""
        return _State(
            mixture=torch.zeros(channels, 0, device=device),
            selection=Selection(channels=tuple(range(channels)), reference=reference),
            beams={},
            tail=LiveAudio.silence(0, device),
        )

    @torch.no_grad()
    def step(self, block: Tensor, state: _State) -> tuple[LiveAudio, _State]:
        """Take STEP samples, or fewer if nothing follows. The new state's `tail` then completes the output."""
        past = (self._steps - 1) * STEP
        mixture = torch.cat([state.mixture[:, -max(past, _CHECKED) :], block], 1)
        selection = state.selection
        if state.steps % _CHECK_EVERY == 0:
            selection = _with_listeners(self.select(mixture, selection.reference), state.solo, mixture)
        window = Window(microphones=mixture[:, -past - block.shape[1] :])
        origin = max(state.steps * STEP - past, 0) // HOP

        audio, by_frame, beams = self._enhance(window, origin, selection, state.beams)
        by_sample = by_frame.repeat_interleave(HOP)[HOP // 2 :][: window.samples]
        new = slice(-len(state.tail) - block.shape[1], None)
        enhanced = LiveAudio(
            audio=cross_fade(state.tail.audio[:HOP], audio[new]),
            speech_probability=cross_fade(state.tail.speech_probability[:HOP], by_sample[new]),
        )
        tail = enhanced[-_LOOK_AHEAD:]
        following = _State(
            mixture=mixture,
            selection=selection,
            beams=beams,
            tail=tail,
            solo=state.solo.union(selection.solo),
            steps=state.steps + 1,
        )
        return enhanced[:-_LOOK_AHEAD], following

    def _enhance(
        self, window: Window, origin: int, selection: Selection, beams: _Beams
    ) -> tuple[Tensor, Tensor, _Beams]:
        """Step a beam for the selected array, and one for each other channel, and combine what they give."""
        references = {selection.channels: selection.reference_row} | {(channel,): 0 for channel in selection.others}
        steps = [
            (beams.get(channels) or self._new_beam(len(channels))).step(window.select(channels), origin, reference)
            for channels, reference in references.items()
        ]
        outputs, probabilities, following = zip(*steps, strict=True)
        return (
            torch.stack(outputs).sum(0),
            torch.stack(probabilities).amax(0),
            dict(zip(references, following, strict=True)),
        )

    def _new_beam(self, channels: int) -> LiveBeam:
        spatial_filter, postfilter = self.frontend.spatial_filter, self.frontend.postfilter
        steering = None
        if channels > 1 and isinstance(spatial_filter, MaskBeamformer):
            hindsight = (self._steps - AIM_EVERY) * STEP // HOP
            steering = Steering(spatial_filter=spatial_filter, statistics=self._blank_statistics(), hindsight=hindsight)
        network = self.detector.load_network() if postfilter is None else postfilter.model
        return LiveBeam(
            frontend=self.frontend, network=SlidingNetwork(network=network, revised=_REVISED), steering=steering
        )

    def _blank_statistics(self) -> RecursiveStatistics:
        speech, noise = (
            RecursiveCovariance(decay=1 - min(HOP / RATE / seconds, 0.5))
            for seconds in (self.speech_memory, self.noise_memory)
        )
        return RecursiveStatistics(memories=(speech, noise))


def _with_listeners(selection: Selection, solo: frozenset[int], mixture: Tensor) -> Selection:
    """Keep the channels of people who have spoken and are now quiet, so that their next first word is not lost."""
    if len(solo) < 2:
        return selection
    levels = mixture.std(1, correction=0)
    listeners = [
        channel for channel in sorted(solo - set(selection.used)) if levels[channel] < levels[selection.reference]
    ]
    return replace(selection, others=(*selection.others, *listeners))


class LiveEnhancer:
    """Takes blocks of any size. Digital silence passes by the front-end, which takes the sound around it as one."""

    def __init__(self, window: SlidingWindow, channels: int, reference: int, device: torch.device) -> None:
        self._window = window
        self._device = device
        self._gate = SilenceGate(_LONGEST_GAP)
        self._state = window.start(channels, reference, device)
        self._pending = torch.zeros(channels, 0, device=device)  # less than a step of sound
        self._given_early = 0  # samples that a flush gave out ahead of their step

    def push(self, block: Tensor) -> LiveAudio:
        """Take (channel, sample), and return the output that is ready."""
        return self._enhance(self._gate.push(Window(microphones=block)))

    def finish(self) -> LiveAudio:
        """Return the rest of the output."""
        return LiveAudio.joined([self._enhance(self._gate.finish()), self._flush()])

    def _enhance(self, parts: Sequence[Gated]) -> LiveAudio:
        outputs = [LiveAudio.silence(0, self._device)]
        for part in parts:
            if part.silent:
                outputs += [self._flush(), LiveAudio.silence(part.window.samples, self._device)]
            else:
                outputs += self._feed(part.window.microphones)
        return LiveAudio.joined(outputs)

    def _feed(self, sound: Tensor) -> list[LiveAudio]:
        self._pending = torch.cat([self._pending, sound], 1)
        outputs = []
        while self._pending.shape[1] >= STEP:
            output, self._state = self._window.step(self._pending[:, :STEP], self._state)
            outputs.append(output[self._given_early :])
            self._pending = self._pending[:, STEP:]
            self._given_early = max(self._given_early - len(output), 0)
        return outputs

    def _flush(self) -> LiveAudio:
        """Return the rest of the sound so far, without waiting for more. The window's state stays as it is."""
        rest = self._state.tail
        if self._given_early == len(rest) + self._pending.shape[1]:
            return rest[:0]
        if self._pending.shape[1]:
            output, state = self._window.step(self._pending, self._state)
            rest = LiveAudio.joined([output, state.tail])
        new = rest[self._given_early :]
        self._given_early = len(rest)
        return new
