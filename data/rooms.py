"""Random rooms and arrays, and their impulse responses."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft

from ..records import RATE
from . import checkpoint

SOUND_SPEED = 343.0
TABLET = np.array([[-10, 0, 10, -10, 0, 10], [0, -2, 0, 0, 0, 0], [9.5] * 3 + [-9.5] * 3]) / 100
"""CHiME-4's microphones in metres, (xyz, channel); the talker is towards +y."""

_IMAGE_ORDER = 10
_EARLY = 0.05  # seconds after the direct sound in which reflections still help a listener
_MARGIN = 0.25  # metres between a wall and any microphone or source
_COHERENCE_BANDS = 512


@dataclass(frozen=True)
class Room:
    size: np.ndarray  # (xyz,), metres
    rt60: float  # seconds, below 2 kHz
    mics: np.ndarray  # (xyz, channel)
    sources: np.ndarray  # (source, xyz); the first is the talker
    seed: int = 0  # of the late reverberation


@dataclass(frozen=True)
class Responses:
    whole: np.ndarray  # (source, channel, tap)
    early: np.ndarray  # (channel, tap): the talker's direct sound and first 50 ms
    mixing: np.ndarray  # (band, channel, channel): turns independent noises into a diffuse field


def draw_array(rng: np.random.Generator, count: int) -> np.ndarray:
    """A circle, a line, or microphones scattered in a plane or a box: (xyz, channel), in random order."""
    radius = np.exp(rng.uniform(np.log(0.03), np.log(0.2)))
    turn = 2 * np.pi * np.arange(count) / count
    shapes = [
        np.stack([np.cos(turn), np.sin(turn), 0 * turn]),
        np.linspace(-1, 1, count) * np.array([[1], [0], [0]]),
        rng.uniform(-1, 1, (3, count)) * [[1], [0], [1]],
        rng.uniform(-1, 1, (3, count)),
    ]
    return radius * shapes[rng.integers(len(shapes))][:, rng.permutation(count)]


def draw_room(rng: np.random.Generator, channels: int, noises: int = 2) -> Room:
    """A room with an array, a talker 0.2 to 4 m from it, and point noises at least 0.7 m from it."""
    array, distance = draw_array(rng, channels), np.exp(rng.uniform(np.log(0.2), np.log(4)))
    while True:
        size = np.exp(rng.uniform(np.log([3, 2.5, 2.2]), np.log([15, 11, 5])))
        centre = np.append(rng.uniform(0.5, size[:2] - 0.5), rng.uniform(0.6, 1.6))
        direction = rng.normal(size=3) * [1, 1, 0.3]
        talker = centre + distance * direction / np.linalg.norm(direction)
        others = rng.uniform(_MARGIN, size - _MARGIN, (noises, 3))
        mics = centre[:, None] + array
        inside = (talker > _MARGIN).all() and (talker < size - _MARGIN).all()
        apart = np.linalg.norm(others - centre, axis=1).min() > 0.7
        if inside and apart and np.linalg.norm(mics.T - talker, axis=1).min() > 0.1:
            return Room(size, rng.uniform(0.12, 0.8), mics, np.vstack([talker, others]), int(rng.integers(2**31)))


def diffuse_mixing(mics: np.ndarray) -> np.ndarray:
    """The root of a spherically isotropic field's coherence, (band, channel, channel).

    It is triangular, so its top left corner serves the first few microphones alone.
    """
    freqs = (np.arange(_COHERENCE_BANDS) + 0.5) * RATE / 2 / _COHERENCE_BANDS
    spacing = np.linalg.norm(mics[:, :, None] - mics[:, None], axis=0)
    coherence = np.sinc(2 * freqs[:, None, None] * spacing / SOUND_SPEED)
    return np.linalg.cholesky(coherence + 1e-5 * np.eye(len(spacing))).astype(np.float32)


def fft_size(samples: int) -> int:
    """A quick transform length of at least `samples` that `make_diffuse` can split into equal bands."""
    return 2 * _COHERENCE_BANDS * int(fft.next_fast_len(-(-samples // (2 * _COHERENCE_BANDS)), real=True))


def make_diffuse(spectra: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """Give independent complex64 spectra, (channel, freq), the coherence of a diffuse field."""
    count = len(spectra)
    bands = spectra[:, :-1].view(np.float32).reshape(count, len(mixing), -1).swapaxes(0, 1)
    mixed = (mixing[:, :count, :count] @ bands).swapaxes(0, 1).reshape(count, -1).view(np.complex64)
    return np.concatenate([mixed, spectra[:, -1:]], axis=1)


def compute_responses(room: Room) -> Responses:
    """Image sources for the first 50 ms, then a diffuse tail with the level and decay of Eyring's formula.

    Image sources alone need a very high order for a long tail, and miss the RT60 by up to a factor of two.
    """
    import pyroomacoustics as pra  # as slow to import as torch

    volume, surface = room.size.prod(), 2 * (room.size * np.roll(room.size, 1)).sum()
    absorption = 1 - np.exp(-24 * np.log(10) * volume / (SOUND_SPEED * surface * room.rt60))
    pra.constants.set("num_threads", 1)  # responses differ with the thread count
    box = pra.ShoeBox(room.size, RATE, materials=pra.Material(absorption), max_order=_IMAGE_ORDER)
    box.add_microphone_array(room.mics)
    for source in room.sources:
        box.add_source(source)
    box.compute_rir()

    taps = fft_size(int((0.8 * room.rt60 + 2 * _EARLY) * RATE))
    images = np.array([[np.pad(h[:taps], (0, max(taps - len(h), 0))) for h in mic] for mic in box.rir]).swapaxes(0, 1)
    time = (np.arange(taps) - pra.constants.get("frac_delay_length") // 2) / RATE
    arrival = np.linalg.norm(room.sources - room.mics.mean(1), axis=1)[:, None, None] / SOUND_SPEED
    late = np.clip((time - arrival - _EARLY) / 0.01 + 0.5, 0, 1)

    rng, mixing = np.random.default_rng(room.seed), diffuse_mixing(room.mics)
    noise = np.stack([make_diffuse(fft.rfft(s), mixing) for s in rng.standard_normal(images.shape, np.float32)])
    treble = np.clip((fft.rfftfreq(taps, 1 / RATE) - 2000) / 3000, 0, 1).astype(np.float32)
    bands = [(1 - treble, room.rt60), (treble, room.rt60 * rng.uniform(0.6, 1))]
    tail = sum(fft.irfft(noise * band) * 10 ** (-3 * time / rt60) for band, rt60 in bands)
    tail *= np.sqrt(4 * np.pi * SOUND_SPEED / (volume * RATE))
    early = images * np.sqrt(1 - late)
    return Responses((early + tail * np.sqrt(late)).astype(np.float32), early[0].astype(np.float32), mixing)


class RoomBank:
    """A fixed set of random rooms, whose responses are computed on first use and kept, in `folder` too."""

    def __init__(self, count: int, channels: int, seed: int = 0, folder: Path | None = None) -> None:
        self.count, self.channels, self.seed, self.folder = count, channels, seed, folder
        self._known: dict[int, Responses] = {}

    def __getitem__(self, index: int) -> Responses:
        if index not in self._known:
            path = self.folder and self.folder / f"{self.channels}-{self.seed}-{index}.room"
            if path and path.exists():
                self._known[index] = Responses(**checkpoint.load(path, "room")[0])
            else:
                room = draw_room(np.random.default_rng([self.seed, index]), self.channels)
                self._known[index] = compute_responses(room)
                if path:
                    checkpoint.save(path, "room", vars(self._known[index]), {})
        return self._known[index]
