"""The sound of a conversation, made block by block so that memory does not grow with its images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .mixture import Recipe
from .noise import PlainNoise
from .rooms import Range
from .scene import Acoustics, Scene, energy, gains

_SATURATION = 8.0  # times the RMS of speech, towards which a loudspeaker's output bends


@dataclass(frozen=True, kw_only=True)
class Spoken:
    """A turn's audio, and where in the room it is said."""

    talker: int
    offset: int  # samples into the session
    dry: np.ndarray  # with an RMS of about 1
    gain: float
    way: range  # of the room's sources
    walk: Range  # where on that way it begins and ends, from 0 to 1


@dataclass(frozen=True, kw_only=True)
class Loudspeaker:
    """What plays a remote talker into the room. What it is sent is recorded as a last channel."""

    talker: int
    latency: int  # samples by which that channel is early
    gain: float  # of that channel


@dataclass(frozen=True, kw_only=True)
class Images:
    """A block of a session."""

    talkers: dict[int, np.ndarray]  # (channel, sample) of those who are heard in it
    noise: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Session:
    """Turns in a room."""

    acoustics: Acoustics
    recipe: Recipe
    turns: Sequence[Spoken]
    samples: int
    loudspeaker: Loudspeaker | None

    @property
    def channels(self) -> int:
        return self.acoustics.channels + (self.loudspeaker is not None)

    def blocks(self, noises: PlainNoise, ceiling: float) -> Iterator[Images]:
        """Yield the session at the recipe's SNR and level, or lower, so that no sum of images passes `ceiling`.

        It is rendered twice, first to measure it. The SNR is that of the talkers in the room, at the microphones.
        """
        microphones = self.acoustics.channels
        remote = self.loudspeaker.talker if self.loudspeaker else None
        speech_energy = noise_energy = speech_peak = noise_peak = 0.0
        for block in self._unscaled(noises):
            if in_room := [image for talker, image in block.talkers.items() if talker != remote]:
                speech_energy += energy(sum(in_room[1:], in_room[0]))
            noise_energy += energy(block.noise)
            speech_peak = max(speech_peak, float(np.max(sum(map(np.abs, block.talkers.values())))))
            noise_peak = max(noise_peak, float(np.abs(block.noise).max()))
        values = microphones * self.samples
        speech_gain, noise_gain = gains(self.recipe, speech_energy / values, noise_energy / values)
        headroom = min(ceiling / (speech_gain * speech_peak + noise_gain * noise_peak), 1)
        for block in self._unscaled(noises):
            talkers = {talker: image * (headroom * speech_gain) for talker, image in block.talkers.items()}
            yield Images(talkers=talkers, noise=block.noise * (headroom * noise_gain))

    def _unscaled(self, noises: PlainNoise) -> Iterator[Images]:
        scene = Scene(self.acoustics, self.recipe)
        waiting = sorted(map(self._from_playback, self.turns), key=lambda turn: -turn.offset)
        sounding: list[tuple[Spoken, np.ndarray]] = []
        for start, noise in zip(range(0, self.samples, self.acoustics.hop), scene.noise(noises), strict=False):
            end = min(start + self.acoustics.hop, self.samples)
            while waiting and waiting[-1].offset < end:
                turn = waiting.pop()
                sounding.append((turn, self._image(scene, turn)))
            talkers: dict[int, np.ndarray] = {}
            for turn, image in sounding:
                part = image[:, max(start - turn.offset, 0) : end - turn.offset]
                own = talkers.setdefault(turn.talker, np.zeros((self.channels, end - start), np.float32))
                own[: len(part), max(turn.offset - start, 0) :][:, : part.shape[1]] += part
            sounding = [(turn, image) for turn, image in sounding if turn.offset + image.shape[1] > end]
            yield Images(
                talkers=talkers, noise=np.pad(noise[:, : end - start], ((0, self.channels - len(noise)), (0, 0)))
            )

    def _from_playback(self, turn: Spoken) -> Spoken:
        """Begin a remote turn when it is sent to the loudspeaker."""
        if self.loudspeaker is None or turn.talker != self.loudspeaker.talker:
            return turn
        return replace(turn, offset=turn.offset - self.loudspeaker.latency)

    def _image(self, scene: Scene, turn: Spoken) -> np.ndarray:
        """Return a turn at the microphones, with its reverberation, and a remote one in the playback channel too."""
        samples = len(turn.dry) + self.acoustics.taps
        if self.loudspeaker is None or turn.talker != self.loudspeaker.talker:
            return scene.carry(turn.gain * turn.dry, turn.way, samples, turn.walk)
        latency = self.loudspeaker.latency
        played = np.pad(_SATURATION * np.tanh(turn.dry / _SATURATION), (latency, 0))
        echo = scene.carry(turn.gain * played, turn.way, latency + samples)
        return np.vstack([echo, np.pad(self.loudspeaker.gain * turn.dry, (0, latency + self.acoustics.taps))])
