"""One timeline for any number of recorders. It is the clock of the one that started first."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from ....records import IN_STEP, Take
from ....records import RATE as FULL_RATE
from ..lags import clear_lag, phases, transform_size
from .pairs import find_takes
from .sound import RATE, Sound

Takes = tuple[Take, ...]
_ONE_CLOCK = 4 / FULL_RATE  # seconds of slip over a recording, which a talker who moves can feign
_ANCHORS = 4  # recorders that another is compared with before it is given up
_LONG_LOOK = 30 * RATE  # samples
_TOGETHER = 0.5  # of the activity of a channel of a call, the most that the other side's overlaps


def place_recorders(sounds: Sequence[Sound]) -> list[Takes] | None:
    """Return each recorder's takes, with none for one that belongs with no other.

    Returns None if each was paused while another ran, so that none has a clock that ran throughout.
    """
    longest_first = sorted(range(len(sounds)), key=lambda index: -len(sounds[index]))
    best: dict[int, Takes] = {}
    paused = False
    for root in longest_first[:_ANCHORS]:  # the first may be dead, or may have been paused
        if root in best:
            continue
        placed = _place_from(root, sounds)
        if any(map(_run_backwards, placed.values())):
            paused = True
        elif len(placed) > len(best):
            best = placed
    if paused and len(best) < 2:
        return None
    for index, sound in enumerate(sounds):
        for other, takes in list(best.items()):
            if index not in best and _is_channel_beside(sound, sounds[other], takes):
                best[index] = (replace(takes[0], span=_whole(sound).span),)
    earliest = min((takes[0] for takes in best.values()), key=lambda take: take.start)
    return [tuple(_timed_by(earliest, take) for take in best.get(index, ())) for index in range(len(sounds))]


def have_equal_lengths(sounds: Sequence[Sound]) -> bool:
    """Say whether sounds are as long as each other, to a second or one per cent, as the files of one recorder are."""
    longest = max(map(len, sounds))
    return longest - min(map(len, sounds)) <= max(RATE, 0.01 * longest)


def _place_from(root: int, sounds: Sequence[Sound]) -> dict[int, Takes]:
    """Place all that share sound with the root, or with one that does."""
    placed: dict[int, Takes] = {root: (_whole(sounds[root]),)}
    compared = set()
    for _ in range(_ANCHORS):
        for index, sound in enumerate(sounds):
            anchors = [other for other, takes in placed.items() if len(takes) == 1 and (index, other) not in compared]
            anchors.sort(key=lambda other: len(sounds[other]) != len(sound))  # its own recorder's other channels first
            for anchor in anchors[:_ANCHORS]:
                if index not in placed:
                    compared.add((index, anchor))
                    if takes := _snapped(find_takes(sound, sounds[anchor])):
                        placed[index] = tuple(_through(placed[anchor][0], take) for take in takes)
    return placed


def _whole(sound: Sound) -> Take:
    return Take(start=0, span=(0, len(sound) / RATE))


def _snapped(takes: Takes) -> Takes:
    """Leave a channel of the same recorder exactly as it is: its small lag is the way that sound takes."""
    is_in_step = len(takes) == 1 and abs(takes[0].start) <= IN_STEP
    if is_in_step and abs(takes[0].drift) * takes[0].span[1] < _ONE_CLOCK:
        return (Take(start=0, span=takes[0].span),)
    return takes


def _through(anchor: Take, take: Take) -> Take:
    """Turn a take that is timed by the anchor's own clock into one on the anchor's timeline."""
    drift = (1 + take.drift) * (1 + anchor.drift) - 1
    return replace(take, start=anchor.start + take.start / (1 + anchor.drift), drift=drift)


def _timed_by(earliest: Take, take: Take) -> Take:
    """Time a take by the earliest's clock, to a whole sample."""
    start = round((take.start - earliest.start) * (1 + earliest.drift) * FULL_RATE) / FULL_RATE
    return replace(take, start=start, drift=(1 + take.drift) / (1 + earliest.drift) - 1)


def _run_backwards(takes: Takes) -> bool:
    """Say whether takes overlap, as they do where the recorder that they are timed by was paused."""
    return any(later.start < earlier.end for earlier, later in itertools.pairwise(takes))


def _is_channel_beside(sound: Sound, other: Sound, takes: Takes) -> bool:
    """Say whether a sound that no probe has placed is of another's recorder: faint, dead, or one side of a call."""
    if len(takes) > 1 or not have_equal_lengths([sound, other]):
        return False
    length = min(len(sound), _LONG_LOOK)
    one, two = (
        phases(each.read((len(sound) - length) // 2, length), transform_size(length)) for each in (sound, other)
    )
    if clear_lag(one, two, -round(IN_STEP * RATE), round(IN_STEP * RATE), diffuse=True) is not None:
        return True
    frames = min(len(sound.activity), len(other.activity))
    first, second = sound.activity[:frames], other.activity[:frames]
    return bool((first & second).sum() <= _TOGETHER * min(first.sum(), second.sum()))
