"""Random rooms, and their impulse responses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft

from ...errors import ConfigError
from ...records import RATE
from ..storage import checkpoint
from .arrays import draw_array

SOUND_SPEED = 343.0
_IMAGE_ORDER = 10
EARLY = 0.05  # seconds after the direct sound in which reflections still help a listener
MARGIN = 0.25  # metres between a wall and any microphone or source
COHERENCE_BANDS = 512
_MOST_ABSORPTION = 0.8  # of real walls
_LEAST_ABSORPTION = 0.02
_SHORTEST_RT60 = 0.12  # seconds; below, the first reflections outlast it
_STRIDE = 0.05  # metres between the responses of a moving talker
_MOST_POSITIONS = 21
_TRIES = 20000

Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Room:
    """A box with microphones and sources in it."""

    size: np.ndarray  # (xyz,), metres
    rt60: float  # seconds, below 2 kHz; 0 is an anechoic room
    mics: np.ndarray  # (xyz, channel)
    sources: np.ndarray  # (source, xyz); the places that talkers speak from, and then the point noises
    seed: int = 0  # of the late reverberation
    high_band_rt60: float = 1.0  # the RT60 above 5 kHz, against that below 2 kHz


@dataclass(frozen=True, kw_only=True)
class Responses:
    """How a room carries sound to the microphones."""

    whole: np.ndarray  # (source, channel, tap)
    early: np.ndarray  # the same, of the direct sound and the first 50 ms
    mixing: np.ndarray  # (band, channel, channel): turns independent noises into a diffuse field


@dataclass(frozen=True, kw_only=True)
class Ranges:
    """What rooms are drawn from. The defaults are training's."""

    size: Sequence[Range] = ((3, 15), (2.5, 11), (2.2, 5))
    rt60: Range = (0.12, 0.8)
    distance: Range = (0.2, 4)
    motion: float = 0.0  # metres that the talker moves
    high_band_rt60: Range = (0.6, 1)  # the RT60 above 5 kHz, against that below 2 kHz

    @property
    def positions(self) -> int:
        """How many places along the talker's way have their own response."""
        return min(1 + math.ceil(self.motion / _STRIDE), _MOST_POSITIONS)


def absorption(size: np.ndarray, rt60: float) -> float:
    """Return the share of energy that the walls absorb, by Eyring's formula."""
    return float(1 - np.exp(-_decay_time(size) / rt60))


def feasible_rt60(size: np.ndarray) -> Range:
    """Return the RT60s that real walls can give a room of this size."""
    shortest = _decay_time(size) / -math.log(1 - _MOST_ABSORPTION)
    longest = _decay_time(size) / -math.log(1 - _LEAST_ABSORPTION)
    return max(shortest, _SHORTEST_RT60), longest


def _decay_time(size: np.ndarray) -> float:
    return float(24 * np.log(10) * size.prod() / (SOUND_SPEED * 2 * (size * np.roll(size, 1)).sum()))


def draw_room(rng: np.random.Generator, array: np.ndarray, ranges: Ranges, noises: int = 2) -> Room:
    """Draw a room with the array, a talker, and point noises at least 0.7 m from the array, until one is possible."""
    smallest, largest = np.array(ranges.size, float).T
    anechoic = ranges.rt60[1] == 0
    shortest = feasible_rt60(smallest)[0]
    longest = feasible_rt60(largest)[1]
    if not anechoic and (ranges.rt60[1] < shortest or ranges.rt60[0] > longest):
        feasible = f"{math.ceil(100 * shortest) / 100} to {math.floor(100 * longest) / 100}"
        raise ConfigError(f"rt60: rooms of this size can have from {feasible} s.")
    for tries in range(_TRIES):
        if tries % 200 == 0:  # seldom, or near talkers would be favoured
            distance = np.exp(rng.uniform(*np.log(ranges.distance)))
        size = np.exp(rng.uniform(np.log(smallest), np.log(largest)))
        rt60 = rng.uniform(*ranges.rt60)
        centre = np.append(rng.uniform(0.5, size[:2] - 0.5), rng.uniform(0.6, 1.6))
        mics = centre[:, None] + array
        talker = _draw_way(rng, centre, distance, ranges)
        point_noises = rng.uniform(MARGIN, size - MARGIN, (noises, 3))
        inside = is_inside(talker, size, MARGIN) and is_inside(mics.T, size, 0.05)
        noises_apart = (np.linalg.norm(point_noises - centre, axis=1) > 0.7).all()
        talker_apart = np.linalg.norm(mics.T - talker[:, None], axis=2).min() > min(0.1, distance / 2)
        shortest, longest = feasible_rt60(size)
        if inside and noises_apart and talker_apart and (anechoic or shortest <= rt60 <= longest):
            return Room(
                size=size,
                rt60=rt60,
                mics=mics,
                sources=np.vstack([talker, point_noises]),
                seed=int(rng.integers(2**31)),
                high_band_rt60=rng.uniform(*ranges.high_band_rt60),
            )
    raise ConfigError(
        "No room of this size was found to hold the array, the talker's distance and motion, and the RT60."
    )


def _draw_way(rng: np.random.Generator, centre: np.ndarray, distance: float, ranges: Ranges) -> np.ndarray:
    """Draw the talker's places, (position, xyz), along a line that starts `distance` from the centre."""
    directions = rng.normal(size=(2, 3)) * [[1, 1, 0.3], [1, 1, 0.1]]
    outwards, along = (direction / np.linalg.norm(direction) for direction in directions)
    return centre + distance * outwards + np.linspace(0, ranges.motion, ranges.positions)[:, None] * along


def is_inside(points: np.ndarray, size: np.ndarray, margin: float) -> bool:
    """Tell whether (point, xyz) all keep `margin` metres from the walls."""
    return bool(((points > margin) & (points < size - margin)).all())


def diffuse_mixing(mics: np.ndarray) -> np.ndarray:
    """Return the root of a spherically isotropic field's coherence, (band, channel, channel).

    It is triangular, so its top left corner serves the first few microphones alone.
    """
    freqs = (np.arange(COHERENCE_BANDS) + 0.5) * RATE / 2 / COHERENCE_BANDS
    spacing = np.linalg.norm(mics[:, :, None] - mics[:, None], axis=0)
    coherence = np.sinc(2 * freqs[:, None, None] * spacing / SOUND_SPEED)
    return np.linalg.cholesky(coherence + 1e-5 * np.eye(len(spacing))).astype(np.float32)


def fft_size(samples: int) -> int:
    """Return a quick transform length of at least `samples` that `make_diffuse` can split into equal bands."""
    return 2 * COHERENCE_BANDS * int(fft.next_fast_len(-(-samples // (2 * COHERENCE_BANDS)), real=True))


def spread(spectra: np.ndarray) -> np.ndarray:
    """Mix independent spectra, (channel, freq), so that they stay uncorrelated, and all have a bang that one had."""
    return fft.fft(spectra, axis=0, norm="ortho")


def make_diffuse(spectra: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """Give independent complex64 spectra, (channel, freq), the coherence of a diffuse field.

    This is einsum("bcd,dbf->cbf", mixing, spectra) over the bands b, on the real and imaginary parts at once.
    """
    count = len(spectra)
    bands = spectra[:, :-1].view(np.float32).reshape(count, len(mixing), -1).swapaxes(0, 1)
    mixed = (mixing[:, :count, :count] @ bands).swapaxes(0, 1).reshape(count, -1).view(np.complex64)
    return np.concatenate([mixed, spectra[:, -1:]], axis=1)


def compute_responses(room: Room) -> Responses:
    """Join image sources for the first 50 ms to a diffuse tail with the level and decay of Eyring's formula.

    Image sources alone need a very high order for a long tail, and miss the RT60 by up to a factor of two.
    """
    images, time = _image_responses(room)
    mixing = diffuse_mixing(room.mics)
    if room.rt60 == 0:
        return Responses(whole=images.astype(np.float32), early=images.astype(np.float32), mixing=mixing)
    arrival = np.linalg.norm(room.sources - room.mics.mean(1), axis=1)[:, None, None] / SOUND_SPEED
    late_share = np.clip((time - arrival - EARLY) / 0.01 + 0.5, 0, 1)
    early = images * np.sqrt(1 - late_share)
    whole = early + _diffuse_tail(room, mixing, time) * np.sqrt(late_share)
    early = early[..., (late_share < 1).any((0, 1))]
    return Responses(whole=whole.astype(np.float32), early=early.astype(np.float32), mixing=mixing)


def _image_responses(room: Room) -> tuple[np.ndarray, np.ndarray]:
    """Return the image sources' responses, (source, channel, tap), and the time of each tap."""
    import pyroomacoustics as pra  # as slow to import as torch

    pra.constants.set("num_threads", 1)  # responses differ with the thread count
    if room.rt60 == 0:
        box = pra.ShoeBox(room.size, RATE, max_order=0)
    else:
        walls = pra.Material(absorption(room.size, room.rt60))
        box = pra.ShoeBox(room.size, RATE, materials=walls, max_order=_IMAGE_ORDER)
    box.add_microphone_array(room.mics)
    for source in room.sources:
        box.add_source(source)
    box.compute_rir()
    if room.rt60 == 0:
        taps = fft_size(max(len(response) for mic in box.rir for response in mic))
    else:
        taps = fft_size(int((0.8 * room.rt60 + 2 * EARLY) * RATE))
    images = [[np.pad(response[:taps], (0, max(taps - len(response), 0))) for response in mic] for mic in box.rir]
    time = (np.arange(taps) - pra.constants.get("frac_delay_length") // 2) / RATE
    return np.array(images).swapaxes(0, 1), time


def _diffuse_tail(room: Room, mixing: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Return decaying diffuse noise, (source, channel, tap)."""
    rng = np.random.default_rng(room.seed)
    white = rng.standard_normal((len(room.sources), room.mics.shape[1], len(time)), np.float32)
    noise = np.stack([make_diffuse(fft.rfft(source), mixing) for source in white])
    high_band = np.clip((fft.rfftfreq(len(time), 1 / RATE) - 2000) / 3000, 0, 1).astype(np.float32)
    bands = [(1 - high_band, room.rt60), (high_band, room.rt60 * room.high_band_rt60)]
    tail = sum(fft.irfft(noise * band) * 10 ** (-3 * time / rt60) for band, rt60 in bands)
    return tail * np.sqrt(4 * np.pi * SOUND_SPEED / (room.size.prod() * RATE))


class RoomBank:
    """A fixed set of random rooms, whose responses are computed on first use and kept, in `folder` too."""

    def __init__(self, count: int, channels: int, seed: int = 0, folder: Path | None = None) -> None:
        self.count = count
        self.channels = channels
        self.seed = seed
        self.folder = folder
        self._known: dict[int, Responses] = {}

    def __getitem__(self, index: int) -> Responses:
        if index not in self._known:
            self._known[index] = self._load_or_compute(index)
        return self._known[index]

    def _load_or_compute(self, index: int) -> Responses:
        path = self.folder and self.folder / f"{self.channels}-{self.seed}-{index}.responses"
        if path and path.exists():
            arrays, _ = checkpoint.load(path, "room")
            return Responses(**arrays)
        rng = np.random.default_rng([self.seed, index])
        responses = compute_responses(draw_room(rng, draw_array(rng, self.channels), Ranges()))
        if path:
            checkpoint.save(path, "room", vars(responses), {})
        return responses
