"""The way of live audio: cancel the echo, enhance, and pass the sound on to be listened to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import soxr
import torch
from torch import Tensor

from ...data.audio.samples import checked_frames
from ...frontend.live.window import LiveAudio, LiveEnhancer, SlidingWindow
from ...frontend.prepare.echo.canceller import Cancelled, Pace
from ...frontend.prepare.echo.remover import EchoRemover
from ...records import RATE
from ..notices import notify, playback_notices
from ..reading import as_array
from .clock import Clock
from .events import Event, Update
from .listener import Sound
from .relay import Relay

_LONGEST_PIECE = 4  # seconds of a block that are worked on at a time


@dataclass(frozen=True, kw_only=True)
class Wiring:
    """What a stream's input is. Channels are given by their indices."""

    channels: int
    rate: float
    microphones: Sequence[int]
    reference: int  # among the microphones
    playback: Sequence[int] | None  # None is to be found
    keeps_remote: bool
    is_file: bool  # known not to be live


class Stream:
    """Enhances and recognises audio as it comes. The output does not depend on how the input is cut into blocks.

    Input that comes in real time is never held up for its words, and final events then come in later updates.
    """

    def __init__(
        self,
        *,
        wiring: Wiring,
        echo_pace: Pace,
        window: SlidingWindow,
        start_relay: Callable[[Clock], Relay] | None,
        waits_when_ahead: bool,
        device: torch.device,
    ) -> None:
        """With `waits_when_ahead`, input that comes faster than real time gets its events in its own update."""
        self.channels = wiring.channels
        self.rate = wiring.rate
        self._wiring = wiring
        self._echo_pace = echo_pace
        self._window = window
        self._start_relay = start_relay
        self._waits_when_ahead = waits_when_ahead
        self._device = device
        self._relay: Relay | None = None
        self.reset()

    def reset(self) -> None:
        """Forget all input so far. Time starts from zero again."""
        wiring = self._wiring
        quality = "MQ" if self.rate > RATE else "LQ"  # the best that holds back no more than about 60 ms
        self._resampler = soxr.ResampleStream(self.rate, RATE, self.channels, quality=quality)
        self._remover = EchoRemover(self.channels, wiring.microphones, wiring.playback, self._echo_pace, self._device)
        self._enhancer = LiveEnhancer(self._window, len(wiring.microphones), wiring.reference, self._device)
        self._unenhanced: list[Cancelled] = []
        self._frames_taken = 0
        self._clock = Clock(wiring.is_file)
        if self._relay is not None:
            self._relay.close()
        self._relay = None if self._start_relay is None else self._start_relay(self._clock)

    def push(self, block: np.ndarray | Tensor) -> Update:
        """Take a block of any length, (channel, sample). Integers are scaled by their type's range."""
        frames = checked_frames("stream", as_array(block), self.rate, self._frames_taken, self.channels)
        self._frames_taken += len(frames)
        seconds = len(frames) / self.rate
        with self._clock.working(seconds):
            size = round(_LONGEST_PIECE * self.rate)
            audio = [self._process(piece, last=False) for piece in np.split(frames, range(size, len(frames), size))]
            return Update(audio=np.concatenate(audio), events=self._events(patience=seconds / 2))

    def poll(self) -> Update:
        """Return the events that have become ready since the last update."""
        events = [] if self._relay is None else self._relay.ready_events(in_order=self._clock.is_ahead)
        return Update(audio=np.zeros(0, np.float32), events=events)

    def finish(self) -> Update:
        """Return the audio and the words that are still held back. The stream is then reset."""
        audio = self._process(np.zeros((0, self.channels), np.float32), last=True)
        events = [] if self._relay is None else self._relay.all_events()
        self.reset()
        return Update(audio=audio, events=events)

    def _events(self, patience: float) -> list[Event]:
        if self._relay is not None and self._waits_when_ahead:
            if self._clock.is_ahead:
                return self._relay.all_events()
            self._relay.wait_for_listener(patience)  # or the caller would wait a whole block longer for its words
        return self.poll().events

    def _process(self, frames: np.ndarray, last: bool) -> np.ndarray:
        """Take (sample, channel) input, and return the audio that is ready."""
        if self.rate != RATE:
            frames = self._resampler.resample_chunk(np.ascontiguousarray(frames), last)
        known_playback = self._remover.playback
        cancelled = self._remover.push(torch.from_numpy(frames.T).to(self._device))
        if self._remover.playback != known_playback:
            notify("stream", playback_notices([channel + 1 for channel in self._remover.playback]))
        if last:
            cancelled = Cancelled.joined([cancelled, self._remover.finish()])
        enhanced = self._enhancer.push(cancelled.microphones)
        if last:
            enhanced = LiveAudio.joined([enhanced, self._enhancer.finish()])
        self._unenhanced.append(cancelled)
        if not len(enhanced) and not last:
            return np.zeros(0, np.float32)

        held = Cancelled.joined(self._unenhanced)
        self._unenhanced = [held.after(len(enhanced))]
        sounds = [Sound(microphones=held.microphones[:, : len(enhanced)], enhanced=enhanced)]
        if self._wiring.keeps_remote:
            playback = held.playback[:, : len(enhanced)]
            remote = LiveAudio(audio=playback[0], speech_probability=torch.zeros_like(playback[0]))
            sounds.append(Sound(microphones=playback, enhanced=remote))
        if self._relay is not None:
            self._relay.send(sounds, last)
        return torch.stack([sound.enhanced.audio for sound in sounds]).sum(0).cpu().numpy()
