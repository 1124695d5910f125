"""Which channels are not microphones, but what a loudspeaker played.

The microphones hear a playback channel, and it hears nothing of the room. A lapel microphone is heard by the others
too, but hears them in turn; one side of a call is not heard by the other, or only faintly.
"""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto

import torch
from torch import Tensor
from torch.nn import functional

from ....records import MOST_PLAYBACK, RATE
from ...stft import power, stft
from ..lags import clear_lag, phases, transform_size

LONGEST_DELAY = 17 * 1024
"""Samples by which an echo may follow its playback: a second, and its way across a room."""
_FRAME = 1024  # samples in which levels are compared
_LEAST_SAMPLES = 4 * _FRAME
_SWING = 15  # dB. The levels of an array's microphones mostly stay closer together than this.
_WIDE_SWING = 28  # and nearly always than this, which playback passes in the long stretches of a recording
_SHORT = 2**16  # samples, 4 s
_NARROW_SWING = 8  # dB. Playback and its echo mostly part by more, since a room fills the gaps between sounds.
_SPELL = 60  # frames, nearly 4 s
_LEAST_SPELLS = 3  # in which a channel stays that close to a microphone, to be one too
_PROOF = 5  # stretches that agree, after which a channel is no longer tested
_PARTNERS = 3  # microphones that stand for all
_ACOUSTIC = 0.018 * RATE  # samples of delay that the way through a room can explain
_EARLY = 32  # samples by which an echo may seem to come before its playback
_BAND_EDGES = (12, 32, 64, 128, 240)  # 190 Hz to 3.75 kHz
_RINGING = 4  # frames
_CLEANER = 12  # dB by which a microphone must at times exceed its echo, where the delay is too long for a room
_FAR_CLEANER = 35  # and where it is not
_DEEP_PAUSES = 30  # dB under a channel's mean, to which a microphone's noise seldom lets it fall
_FLOOR = 6  # dB over a channel's quietest frame, within which it is silent
_SILENT = 70  # and dB under its loudest
_ECHO_ALONE = 16  # frames that are enough, where the rest is double talk
_COHERENT = 0.03
_CHANCE = 0.25  # more than unrelated sounds give in one frame
_FAINT = -13  # dB of an echo against the microphone's other sound, under which it is mere crosstalk
_WEAK = -17  # dB of an echo against its playback, the same
_NEW = 3.0  # times a channel's earlier peak, at which it has only now begun to sound
_AUDIBLE = 10 ** (-50 / 20)
_ONSET = round(1.5 * RATE)  # samples for which it counts as new


class _Role(Enum):
    PLAYBACK = auto()
    MICROPHONE = auto()


class PlaybackFinder:
    """Gathers evidence from stretches of a recording or a stream, each some seconds long."""

    def __init__(self, channels: int, in_step: bool) -> None:
        """Unless the channels are known to be `in_step`, one that leads the others must also be cleaner than they."""
        self._in_step = in_step
        self._channels = channels
        self._votes: Counter[tuple[int, _Role]] = Counter()
        self._spells_together = torch.zeros(channels, channels, dtype=torch.long)

    @property
    def playback(self) -> tuple[int, ...]:
        """The indices of the channels that are playback, by the evidence so far. Later evidence can overturn it."""
        found = tuple(
            channel for channel in range(self._channels) if self._lead(channel) > 0 and not self._is_in_array(channel)
        )
        return found if len(found) < min(self._channels, MOST_PLAYBACK + 1) else ()

    def listen(self, waveform: Tensor) -> None:
        """Take the evidence of (channel, sample)."""
        self._spells_together += _spells_together(waveform).cpu()
        apart = apart_in_level(waveform, _SWING if waveform.shape[1] <= _SHORT else _WIDE_SWING)
        if not apart.any():
            return
        sounding = [channel for channel in range(len(waveform)) if waveform[channel].any()]
        pairs = {
            (min(channel, other), max(channel, other))
            for channel in sounding
            if abs(self._lead(channel)) < _PROOF
            for other in spread_over([other for other in sounding if apart[channel, other]])
        }
        roles: dict[tuple[int, int], _Role | None] = {}
        for source, listener, delay in _delays(waveform, pairs):
            is_array = int((~apart[listener, sounding]).sum()) > 1
            roles[source, listener] = _role(waveform[source], waveform[listener], delay, is_array, self._in_step)
        # The two sides of stereo playback have sound in common, which makes neither a microphone.
        playing = {source for (source, _), role in roles.items() if role is _Role.PLAYBACK}.union(self.playback)
        self._votes.update(
            {(source, role) for (source, listener), role in roles.items() if role and not {source, listener} <= playing}
        )

    def _lead(self, channel: int) -> int:
        return self._votes[channel, _Role.PLAYBACK] - self._votes[channel, _Role.MICROPHONE]

    def _is_in_array(self, channel: int) -> bool:
        """Say whether a channel rises and falls with some microphone in most of the spells in which it moves at all."""
        spells = self._spells_together[channel].tolist()
        together = max((count for other, count in enumerate(spells) if self._lead(other) <= 0), default=0)
        return together >= _LEAST_SPELLS and 2 * together > spells[channel]


class Onsets:
    """Notices when a channel begins to sound, or to sound far louder than it ever has."""

    def __init__(self) -> None:
        self._loudest: Tensor | float = _AUDIBLE / _NEW
        self._until = 0
        self.is_recent = False  # whether one has, in the last 1.5 s

    def push(self, peaks: Tensor, position: int) -> None:
        """Take each channel's peak in the next samples, which end at `position`."""
        if (peaks > _NEW * self._loudest).any():
            self._until = position + _ONSET
        self._loudest = peaks.clamp_min(self._loudest)
        self.is_recent = position < self._until


def apart_in_level(waveform: Tensor, swing: float = _SWING) -> Tensor:
    """Say for each pair of (channel, sample) whether their levels part, as those of an array's microphones do not."""
    if waveform.shape[1] < _LEAST_SAMPLES:
        return waveform.new_zeros(len(waveform), len(waveform), dtype=torch.bool)
    levels = _levels(waveform)
    return _swing(levels[:, None] - levels) > swing


def _spells_together(waveform: Tensor) -> Tensor:
    """Count for each pair of (channel, sample) the spells in which the first moves, and the second with it."""
    if waveform.shape[1] <= _SPELL * _FRAME:
        return waveform.new_zeros(len(waveform), len(waveform), dtype=torch.long)
    levels = _levels(waveform).unfold(1, _SPELL, _SPELL)
    moves = _swing(levels) > _SWING
    stay_close = _swing(levels[:, None] - levels) < _NARROW_SWING
    return (moves[:, None] & stay_close).sum(-1)


def _levels(waveform: Tensor) -> Tensor:
    """Return the dB of (channel, sample) in each frame, with little weight on rumble."""
    frames = waveform.diff()[:, : (waveform.shape[1] - 1) // _FRAME * _FRAME].unflatten(1, (-1, _FRAME))
    return _decibels(torch.linalg.vector_norm(frames, dim=-1).square())


def _swing(levels: Tensor) -> Tensor:
    return levels.amax(-1) - levels.amin(-1)


def spread_over(channels: Sequence[int]) -> list[int]:
    """Choose a few of the channels, from all over them."""
    return list(channels[:: max(math.ceil(len(channels) / _PARTNERS), 1)])


def _delays(waveform: Tensor, pairs: Collection[tuple[int, int]]) -> Iterator[tuple[int, int, int]]:
    """Yield both ways round each pair that shares a sound, with the samples by which the second has it later."""
    size = transform_size(waveform.shape[1] + LONGEST_DELAY)
    spectra = {channel: phases(waveform[channel], size, 2) for channel in set(itertools.chain(*pairs))}
    for first, second in pairs:
        lag = clear_lag(spectra[first], spectra[second], -LONGEST_DELAY // 2, LONGEST_DELAY // 2)
        if lag is not None:
            yield first, second, 2 * lag
            yield second, first, -2 * lag


def _role(source: Tensor, listener: Tensor, delay: int, is_array: bool, in_step: bool) -> _Role | None:
    """Judge a channel whose sound reaches `listener` after `delay` samples. None is no evidence either way."""
    if delay < -_EARLY:
        return _Role.MICROPHONE
    delay = max(delay, 0)
    if len(source) - delay < _LEAST_SAMPLES:
        return None
    pair = torch.stack([source[: len(source) - delay], listener[delay:]])
    spectra = stft(pair, _FRAME)
    played, heard = _band_powers(spectra)
    loud = played.sum(0) > 0.1 * played.sum(0).max()
    if not _are_coherent(spectra[:, _BAND_EDGES[0] : _BAND_EDGES[-1]], played.sum(0) > 0.01 * played.sum(0).max()):
        return None
    coupling = (heard[:, loud].sum(1) / (played[:, loud].sum(1) + 1e-30))[:, None]
    ringing = functional.max_pool1d(functional.pad(played, (_RINGING, 1)), _RINGING + 2, 1)
    foreign = _decibels(heard.sum(0)) - _decibels((coupling * ringing).sum(0)) > _CLEANER
    if _hears_room(source, listener, foreign, delay):
        return _Role.MICROPHONE
    against_the_rest = _decibels(heard[:, loud].sum(0).mean()) - _decibels(heard.sum(0).max())
    is_electronic = delay > _ACOUSTIC
    if not (is_array and is_electronic) and (against_the_rest < _FAINT or _decibels(coupling.median()) < _WEAK):
        return None
    if not is_electronic:
        # A lapel is drier than the others but has some of their noise; a microphone that cuts out is no drier.
        is_apart = _excess(heard, coupling * ringing) > _FAR_CLEANER
        return _Role.PLAYBACK if is_apart and _is_drier(coupling * played, heard) else None
    is_clean = _excess(played.sum(0).mean(), played.sum(0)) > _DEEP_PAUSES
    return _Role.PLAYBACK if in_step or is_clean or _excess(heard, coupling * played) > _CLEANER else None


def _is_drier(source: Tensor, listener: Tensor) -> bool:
    """Say whether, away from its silences, a source often falls below its listener and seldom rises above it."""
    level = _decibels(source.sum(0))
    silent = level < (level.min() + _FLOOR).clamp_min(level.max() - _SILENT)
    sounds = functional.max_pool1d(silent[None].to(level), 3, 1, 1)[0] == 0
    if not sounds.any():
        return False
    source, listener = source[:, sounds], listener[:, sounds]
    return _excess(listener, source) > max(_CLEANER, 2 * _excess(source, listener))


def _excess(powers: Tensor, expected: Tensor) -> float:
    """Return the dB by which powers at times exceed what is expected."""
    return float((_decibels(powers) - _decibels(expected)).quantile(0.97))


def _hears_room(source: Tensor, listener: Tensor, frames: Tensor, delay: int) -> bool:
    """Say whether `source` also has the sound of those of the listener's frames that are not its echo."""
    if not frames.any():
        return False
    smooth = functional.interpolate(frames[None, None].to(source), scale_factor=_FRAME, mode="linear")[0, 0]
    chosen = functional.pad(smooth[_FRAME // 2 :], (delay, _FRAME))[: len(source)]
    first, second = phases(chosen * torch.stack([source, listener]), transform_size(len(source)), 2)
    reach = round(_ACOUSTIC / 2)
    lag = clear_lag(second, first, -reach, reach)
    return lag is not None and (delay < _EARLY or abs(2 * lag + delay) > _EARLY // 2)


def _are_coherent(spectra: Tensor, frames: Tensor) -> bool:
    """Say whether two channels keep their differences of phase over these frames. Two clicks alone make a lag too."""
    differences = (spectra[0] * spectra[1].conj()).sgn()
    kept = (differences[:, 1:] * differences[:, :-1].conj()).real[:, frames[1:] & frames[:-1]]
    count = min(kept.shape[1], _ECHO_ALONE)
    return count > 0 and float(kept.mean(0).unfold(0, count, 1).mean(1).max()) > _COHERENT + _CHANCE / math.sqrt(count)


def _band_powers(spectrum: Tensor) -> Tensor:
    """Return the powers of (channel, freq, time) in a few wide bands, (channel, band, time)."""
    powers = power(spectrum)
    return torch.stack([powers[:, low:high].sum(1) for low, high in itertools.pairwise(_BAND_EDGES)], 1)


def _decibels(powers: Tensor) -> Tensor:
    return 10 * (powers + 1e-24).log10()
