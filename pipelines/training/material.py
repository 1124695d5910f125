"""What the networks are trained on: clean speech that is mixed afresh at every step, or a corpus as it was recorded."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...checks import as_range
from ...data.audio.files import AudioFile
from ...data.audio.sources import has_images, open_recording, speech_of
from ...data.simulation.mixture import VOICE_RIPPLE, Mixture, draw_recipe, render
from ...data.simulation.noise import NoiseSource, change_speed
from ...data.simulation.rooms import RoomBank
from ...data.simulation.singing import sing
from ...data.storage.clips import Clips
from ...errors import InputError
from ...frontend.parallel import in_parallel
from ...records import RATE, Recording
from ..batch.folder import input_files
from ..progress import track
from . import ranks
from .corpus import DEV_UTTERANCES, Split
from .job import Job
from .options import MixtureOptions, SpeechOptions

log = logging.getLogger("beamscribe")
_LEVELS = (-36, -16)  # dB full scale
_SPEEDS = (0.85, 1.18)
_HIGH_SPEEDS = (1.18, 1.9)  # up to eleven semitones
_HIGH_VOICES = 0.07  # this and the next three are shares of the mixtures
_SUNG = 0.04
_GAIN_JUMPS = 0.08
_TWO_TALKERS = 0.25
_FARTHEST_LEVELS = 30  # dB between two talkers


@dataclass(frozen=True, kw_only=True)
class Material:
    """Clips of speech with their labels, which are used as they are."""

    speech: Clips
    texts: list[str]  # of each clip
    speakers: list[str]

    def mix(self, rng: np.random.Generator, dry: np.ndarray, channels: int) -> Mixture:
        """Bring a clip to some level. A faint hiss stands in wherever a batch is padded."""
        speech = (dry * 10 ** (rng.uniform(*_LEVELS) / 20) / (dry.std() + 1e-12))[None].astype(np.float32)
        hiss = rng.standard_normal(speech.shape, np.float32) * speech.std() / 300 + 1e-9
        return Mixture(speech=speech, noise=hiss, early=speech)


@dataclass(frozen=True, kw_only=True)
class Mixing(Material):
    """Clips of clean speech, which are mixed with noise in simulated rooms."""

    noises: NoiseSource
    rooms: RoomBank
    snr: tuple[float, float]  # dB
    clean: float  # the share of mixtures with next to no noise
    colour: float = VOICE_RIPPLE

    def mix(self, rng: np.random.Generator, dry: np.ndarray, channels: int) -> Mixture:
        """Put a clip in a random room, with random noise."""
        recipe = draw_recipe(rng, self.rooms, channels, self.snr, self.clean)
        return render(replace(recipe, voice_ripple=self.colour), dry, self.noises)

    def draw(self, rng: np.random.Generator, samples: int, channels: int) -> Mixture:
        """Mix a stretch of speech. In some, the recorder's gain jumps, so that a jump in level is no sign of speech."""
        mixture = self._talkers(rng, samples, channels)
        if rng.random() >= _GAIN_JUMPS:
            return mixture
        gain = 10 ** (-rng.uniform(6, 40) / 20 * _turns(rng, samples)[0])
        return replace(mixture, **{name: gain * image for name, image in vars(mixture).items() if image is not None})

    def _talkers(self, rng: np.random.Generator, samples: int, channels: int) -> Mixture:
        """Mix one voice, or two that take turns and may overlap."""
        first = self._voice(rng, samples)
        if rng.random() >= _TWO_TALKERS:
            return self.mix(rng, first, channels)
        apart = rng.normal(scale=4) if rng.random() < 0.6 else rng.uniform(-_FARTHEST_LEVELS, _FARTHEST_LEVELS)
        turns = _turns(rng, samples)
        second = self._voice(rng, samples) * 10 ** (apart / 20)
        recipe = draw_recipe(rng, self.rooms, channels, self.snr, self.clean)
        # The noise must not drown the quieter talker.
        recipe = replace(recipe, point_noises=1, snr=recipe.snr + abs(apart))
        return render(recipe, first * turns[0], self.noises, second * turns[1])

    def _voice(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        """Draw a stretch of speech at a random speed, which may start or end in a pause, or of song."""
        clip = self.speech[self.speech.draw(rng)]
        kind = rng.random()
        if kind < _SUNG:
            clip = sing(rng, clip, samples)
        else:
            clip = change_speed(clip, rng.uniform(*_HIGH_SPEEDS if kind < _SUNG + _HIGH_VOICES else _SPEEDS))
        padded = np.pad(clip / (clip.std() + 1e-12), max(RATE, samples - len(clip)))
        start = rng.integers(len(padded) - samples + 1)
        return padded[start : start + samples]


def _turns(rng: np.random.Generator, samples: int) -> np.ndarray:
    """Draw when two talkers speak, as gains, (talker, sample). One takes over, after a pause or an overlap."""
    time = np.arange(samples, dtype=np.float32) / samples
    middle = rng.uniform(0.25, 0.75)
    overlap = rng.uniform(-0.1, 0.2) if rng.random() < 0.5 else rng.uniform(0.2, 1.2)
    before_and_after = np.stack([middle - time, time - middle]) + overlap / 2
    return rng.permutation(np.clip(before_and_after * 100, 0, 1))


@dataclass(frozen=True, kw_only=True)
class Images:
    """Array recordings whose speech is known too, as `simulate` writes them."""

    clips: Clips  # each is (mixture | speech, channel, sample), flattened
    channels: Sequence[int]

    def draw(self, rng: np.random.Generator, samples: int, channels: int) -> Mixture:
        """Take a random stretch of some microphones. A recording that is too short is repeated."""
        clip = self.clips.draw(rng)
        both = self.clips[clip].reshape(2, self.channels[clip], -1)
        length = both.shape[2]
        microphones = rng.permutation(self.channels[clip])[: min(channels, *self.channels)]
        start = rng.integers(max(length - samples, 0) + 1)
        mixture, speech = both[:, microphones][..., (start + np.arange(samples)) % length]
        return Mixture(speech=speech, noise=mixture - speech, early=speech)


def channel_count(recording: Recording) -> int:
    """Count a recording's microphones."""
    return len(recording.sources) if len(recording.sources) > 1 else AudioFile(recording.sources[0]).channels


def mixing(job: Job, options: MixtureOptions, split: Split, channels: int) -> tuple[Mixing, Mixing]:
    """Prepare the training and the dev set to be mixed, from each recording's first channel of speech."""
    cache = job.cache(options)
    noise_recordings = [Recording(id=path.stem, sources=(path,)) for path in job.noise_files]
    if not noise_recordings:
        log.warning("No --noise: mixing with babble and synthetic noise alone.")

    def prepare(recordings: Sequence[Recording], rooms: int, seed: int) -> Mixing:
        clean = [speech_of(recording) if has_images(recording) else recording for recording in recordings]
        speech = _clips(cache, clean, _first_channel)
        return Mixing(
            speech=speech,
            texts=_texts(recordings),
            speakers=_speakers(recordings),
            noises=NoiseSource(speech, noise),
            rooms=RoomBank(rooms, channels, seed, cache / "rooms"),
            snr=as_range(options.snr),
            clean=options.clean,
        )

    with ranks.main_process_first():
        noise = _clips(cache, noise_recordings, _first_channel) if noise_recordings else None
        return prepare(split.training, options.rooms, seed=0), prepare(split.dev, DEV_UTTERANCES, seed=1)


def transcribed(job: Job, options: SpeechOptions, split: Split) -> tuple[Material, Material]:
    """Prepare the training and the dev set for a recogniser. Without --noise, arrays are taken as they are."""
    if job.noise is not None or channel_count(split.training[0]) == 1:
        training, dev = mixing(job, options, split, channels=1)
        return replace(training, colour=options.colour), replace(dev, colour=options.colour)
    log.info("Training on every microphone as it was recorded. Add --noise to mix afresh instead.")

    def prepare(recordings: Sequence[Recording]) -> Material:
        by_microphone = [recording for recording in recordings for _ in range(channel_count(recording))]
        speech = _clips(job.cache(options), recordings, _every_channel)
        return Material(speech=speech, texts=_texts(by_microphone), speakers=_speakers(by_microphone))

    with ranks.main_process_first():
        return prepare(split.training), prepare(split.dev)


def images(job: Job, options: MixtureOptions, split: Split) -> tuple[Images, Images]:
    """Prepare a training and a dev set whose speech is known at each microphone."""

    def prepare(recordings: Sequence[Recording]) -> Images:
        clips = _clips(job.cache(options), recordings, _with_speech)
        return Images(clips=clips, channels=[channel_count(recording) for recording in recordings])

    with ranks.main_process_first():
        return prepare(split.training), prepare(split.dev)


def _texts(recordings: Sequence[Recording]) -> list[str]:
    return [recording.text or "" for recording in recordings]


def _speakers(recordings: Sequence[Recording]) -> list[str]:
    return [recording.speaker or recording.id for recording in recordings]


def _clips(cache: Path, recordings: Sequence[Recording], read: Callable[[Recording], Iterable[np.ndarray]]) -> Clips:
    """Decode the clips that `read` takes from each recording, unless the cache has them."""

    def decode() -> Iterable[np.ndarray]:
        decoded = in_parallel(lambda recording: list(read(recording)), recordings)
        return (clip for _, clips in zip(track(recordings, "Decoding"), decoded, strict=True) for clip in clips)

    files = [path for path in input_files(recordings) if os.path.exists(path)]
    manner = (read.__name__, [recording.span for recording in recordings])
    return Clips.cached(cache, files, decode, manner)


def _first_channel(recording: Recording) -> np.ndarray:
    return open_recording(replace(recording, sources=recording.sources[:1], numbers=None)).read()[:1]


def _every_channel(recording: Recording) -> np.ndarray:
    return open_recording(recording).read()


def _with_speech(recording: Recording) -> list[np.ndarray]:
    mixture = _every_channel(recording)
    speech = _every_channel(speech_of(recording))
    if mixture.shape != speech.shape:
        raise InputError(f"{recording.id}: its audio is shaped {mixture.shape}, but its speech {speech.shape}.")
    return [np.stack([mixture, speech]).ravel()]
