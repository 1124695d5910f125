"""Where the talkers, recorders and loudspeaker of a conversation are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import ConfigError
from .rooms import MARGIN, Ranges, Room, draw_room, is_inside

_ROOMS = 100  # that are tried
_PLACES = 100  # that are tried for each thing in a room
_ELBOW_ROOM = 0.5  # metres between a mouth and any other source
_ABOVE_TABLE = (0.2, 0.5)  # metres from the array up to a mouth
_RECORDER_DISTANCE = (0.3, 1.2)  # metres from the first recorder to another
_LOUDSPEAKER_GAP = 0.15  # metres beyond the outermost microphone
_LAPEL = np.array([0, 0, -0.2])  # from the mouth


@dataclass(frozen=True, kw_only=True)
class Equipment:
    """What records a conversation, and plays into it."""

    array: np.ndarray | None  # (xyz, channel) round its centre; None is a lapel microphone on everyone in the room
    recorders: int  # copies of the array
    loudspeaker: bool


def draw_seating(
    rng: np.random.Generator, ranges: Ranges, equipment: Equipment, motions: Sequence[float], noises: int
) -> tuple[Room, list[range]]:
    """Draw a room with a seat for each of `motions`, the metres that its talker moves there.

    Returns it with the sources that make up each seat's way, and then the loudspeaker's. The point noises come last.
    """
    array = np.zeros((3, 1)) if equipment.array is None else equipment.array
    for _ in range(_ROOMS):
        room = draw_room(rng, array, ranges, noises)
        centre = room.mics.mean(1)
        point_noises = room.sources[ranges.positions :]
        mics = _draw_recorders(rng, room, array, equipment.recorders)
        if mics is None:
            continue
        room = replace(room, mics=mics, sources=point_noises)
        ways = _draw_seats(rng, room, centre, [replace(ranges, motion=motion) for motion in motions])
        if ways is None:
            continue
        if equipment.array is None:
            mics = np.stack([way[0] + _LAPEL for way in ways], 1)
        if equipment.loudspeaker:
            ways.append(centre + (np.linalg.norm(array, axis=0).max() + _LOUDSPEAKER_GAP) * _bearing(rng)[None])
        sources = np.vstack([*ways, point_noises])
        if is_inside(np.vstack([sources, mics.T]), room.size, 0.05):
            return replace(room, mics=mics, sources=sources), consecutive([len(way) for way in ways])
    raise ConfigError(
        f"No room of this size was found with {len(motions)} seats, {_ELBOW_ROOM} m apart, at this distance. "
        "Raise distance= or the room's size."
    )


def consecutive(lengths: Sequence[int]) -> list[range]:
    """Number things from 0, in runs of these lengths."""
    ends = np.cumsum(lengths).tolist()
    return [range(end - length, end) for length, end in zip(lengths, ends, strict=True)]


def _draw_recorders(rng: np.random.Generator, room: Room, array: np.ndarray, count: int) -> np.ndarray | None:
    """Return the microphones of the room's own recorder and of the others, or None if they do not fit in."""
    centre = room.mics.mean(1)
    others = (centre + rng.uniform(*_RECORDER_DISTANCE) * _bearing(rng) for _ in range(_PLACES))
    recorders = [room.mics]
    while len(recorders) < count:
        if (place := next(others, None)) is None:
            return None
        if is_inside(place + array.T, room.size, 0.05):
            recorders.append(place[:, None] + array)
    return np.hstack(recorders)


def _draw_seats(
    rng: np.random.Generator, room: Room, centre: np.ndarray, seats: Sequence[Ranges]
) -> list[np.ndarray] | None:
    """Return each seat's way, (position, xyz), clear of the room's sources, or None if they do not fit in."""
    ways: list[np.ndarray] = []
    for ranges in seats:
        taken = np.vstack([room.sources, *ways])
        for _ in range(_PLACES):
            way = _draw_seat(rng, centre, ranges)
            is_clear = _gap(way, taken) > _ELBOW_ROOM and _gap(way, room.mics.T) > min(0.15, ranges.distance[0] / 2)
            if is_clear and is_inside(way, room.size, MARGIN):
                ways.append(way)
                break
        else:
            return None
    return ways


def _draw_seat(rng: np.random.Generator, centre: np.ndarray, ranges: Ranges) -> np.ndarray:
    distance = np.exp(rng.uniform(*np.log(ranges.distance)))
    height = min(rng.uniform(*_ABOVE_TABLE), distance / 2)
    mouth = centre + np.sqrt(distance**2 - height**2) * _bearing(rng) + [0, 0, height]
    return mouth + np.linspace(0, ranges.motion, ranges.positions)[:, None] * _bearing(rng)


def _bearing(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle), 0])


def _gap(points: np.ndarray, others: np.ndarray) -> float:
    return float(np.linalg.norm(points[:, None] - others, axis=2).min(initial=np.inf))
