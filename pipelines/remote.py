"""The remote side of a call: what the loudspeaker played, taken from its own clean signal."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..data.audio.samples import BlockReader
from ..data.audio.sources import Source
from ..frontend.enhancement.blocks import EnhancedBlock
from ..frontend.enhancement.guided import NextTurn, SeparatedTurn
from ..frontend.windows import WindowBuffer
from ..records import RATE, REMOTE, SpeakerTurn

_TICK = 0.1  # seconds in which turns and levels are compared
_SAME_SPEAKER = 0.5  # of the time in which either speaks, the share in which both must
_LEAST_GAIN = 0.02  # in that share, for which one more speaker is taken for remote
_ECHO = 1.5  # seconds for which a microphone may hear a remote turn after its end


def split_given(
    given: Sequence[SpeakerTurn], found: Sequence[SpeakerTurn]
) -> tuple[tuple[SpeakerTurn, ...], tuple[SpeakerTurn, ...]]:
    """Divide the user's turns into the room's and the remote ones, by the turns that were `found` in the playback.

    The remote speakers are those who together match them best. If none do, the found turns are returned as they are.
    """
    ticks = _tick(max((turn.end for turn in (*given, *found)), default=0)) + 1
    playing = _covered(found, ticks)
    speaking = {turn.speaker for turn in given}
    remote: set[str | None] = {name for name in speaking if name == REMOTE}

    def match(names: set[str | None]) -> float:
        together = _covered(_of(given, names), ticks)
        return float((together & playing).sum() / max((together | playing).sum(), 1))

    while REMOTE not in remote and remote != speaking:
        more = max((remote | {name} for name in speaking - remote), key=match)
        if match(more) < match(remote) + _LEAST_GAIN:
            break
        remote = more
    if REMOTE not in remote and match(remote) < _SAME_SPEAKER:
        remote = set()
    return _of(given, speaking - remote), _of(given, remote) or tuple(found)


def with_remote_turns(
    blocks: Iterable[EnhancedBlock], turns: Iterable[SeparatedTurn | NextTurn], buffer: WindowBuffer, channels: int
) -> Iterator[EnhancedBlock]:
    """Put among the room's blocks an empty one where each remote turn begins, which carries that turn.

    turns: in order of their start, made from `buffer`, from which this drops what is no longer needed.
    """

    def carriers() -> Iterator[EnhancedBlock]:
        for turn in turns:
            if isinstance(turn, NextTurn):
                buffer.skip_to(turn.start - 2 * RATE)
            else:
                nothing = turn.enhanced.audio[:0]
                mixture = nothing.expand(channels, 0)
                yield EnhancedBlock(start=turn.start, mixture=mixture, audio=nothing, wideband=None, turns=(turn,))

    return heapq.merge(blocks, carriers(), key=lambda block: block.start)


def matching_gain(
    microphones: Source, room: Sequence[SpeakerTurn], playback: Source, remote: Sequence[SpeakerTurn]
) -> float:
    """Return the gain that makes the remote side as loud as the room's talkers, or 1 if either says nothing alone."""
    heard, played = _levels(microphones), _levels(playback)
    echoes = [replace(turn, end=turn.end + _ECHO) for turn in remote]
    near = heard[_covered(room, len(heard)) & ~_covered(echoes, len(heard))]
    far = played[_covered(remote, len(played))]
    return float(np.sqrt(near.mean() / far.mean())) if near.any() and far.any() else 1.0


def _levels(source: Source) -> np.ndarray:
    """Return the power of the median channel in each tick."""
    ticks = BlockReader(source.blocks).stretches(round(_TICK * RATE))
    return np.array([np.median(tick.var(1)) for tick in ticks])


def _covered(turns: Iterable[SpeakerTurn], ticks: int) -> np.ndarray:
    covered = np.zeros(ticks, bool)
    for turn in turns:
        covered[_tick(turn.start) : _tick(turn.end)] = True
    return covered


def _tick(seconds: float) -> int:
    return max(round(seconds / _TICK), 0)


def _of(turns: Iterable[SpeakerTurn], speakers: set[str | None]) -> tuple[SpeakerTurn, ...]:
    return tuple(turn for turn in turns if turn.speaker in speakers)
