"""Which microphones of a block have failed, how, and when.

Healthy microphones differ widely in gain, colour and self-noise, so level alone condemns none. Each test asks
whether a channel stops agreeing with the others, and each judges only the channels that passed the ones before.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from ..diarisation.vad import SpeechDetector
from ..spatial.covariance import hermitian_product
from ..spatial.pooling import median
from ..stft import HOP, SIZE, power, stft

FRAME_HOP = SIZE // 2
"""Samples between the frames in which channels are compared."""
_SPEECH_BAND = slice(8, 200, 2)  # 125 Hz to 3.1 kHz
_BAND_EDGES = (8, 16, 32, 64, 128, 240)  # octaves from 125 Hz to 3.75 kHz, which every recording rate has
_WINDOW = 40  # frames, 1.3 s, in which coherence is judged
_RELATED = 0.008  # the least coherence that chance does not give
_DIGITAL_SILENCE = -110  # dB, of a waveform that peaks at one
_LEAST_FRAMES = 16  # with fewer, only silent and duplicate channels can be told


@dataclass(frozen=True, kw_only=True)
class Fault:
    """Why a channel, given by its index, is left out, and the samples in which that shows."""

    channel: int
    reason: str
    start: int
    end: int

    def later(self, samples: int) -> "Fault":
        """Return the same fault, this many samples later."""
        return replace(self, start=self.start + samples, end=self.end + samples)


@dataclass(frozen=True, kw_only=True)
class Channels:
    """The features by which a block's channels are compared."""

    waveform: Tensor  # (channel, sample), without offset and at a peak of one
    levels: Tensor  # (channel, band, time), dB
    phases: Tensor  # (freq, channel, time): the speech band at unit magnitude

    @classmethod
    def of(cls, waveform: Tensor) -> "Channels":
        """Analyse (channel, sample). A constant channel becomes exactly zero."""
        centred = waveform - waveform.mean(-1, keepdim=True)
        varies = waveform.amax(-1, keepdim=True) > waveform.amin(-1, keepdim=True)
        centred = torch.where(varies, centred, 0) / centred.abs().max().clamp_min(1e-30)
        spectrum = stft(centred, FRAME_HOP)[:, : _BAND_EDGES[-1]].contiguous()
        powers = power(spectrum)
        bands = torch.stack([powers[:, low:high].mean(1) for low, high in itertools.pairwise(_BAND_EDGES)], 1)
        phases = spectrum[:, _SPEECH_BAND] * (powers[:, _SPEECH_BAND] + 1e-30).rsqrt()
        return cls(waveform=centred, levels=10 * (bands + 1e-14).log10(), phases=phases.transpose(0, 1).contiguous())

    def select(self, channels: Sequence[int]) -> "Channels":
        """Keep these channels alone."""
        rows = list(channels)
        return Channels(waveform=self.waveform[rows], levels=self.levels[rows], phases=self.phases[:, rows])


_Findings = Iterator[tuple[int, Tensor | None]]
"""A channel and its faulty frames; None is all of them."""


def find_faults(channels: Channels, detector: SpeechDetector) -> list[Fault]:
    """Find the faults of a block. At least one channel is always left.

    The detector decides where no majority of channels can.
    """
    count, samples = channels.waveform.shape
    tests: dict[str, Callable[[Channels], _Findings]] = {"silent": _silent, "duplicate": _duplicates}
    if channels.levels.shape[-1] >= _LEAST_FRAMES:
        tests["dropout"] = _dropouts
        tests["crackle"] = _crackles
        tests["unrelated"] = partial(_unrelated, detector=detector)
        tests["muffled"] = _muffled
        tests["processed"] = _processed
    kept = list(range(count))
    trusted = channels
    faults = []
    for reason, test in tests.items():
        found = dict(test(trusted)) if len(kept) > 1 else {}
        if found and len(kept) == 2 and reason in ("dropout", "crackle"):
            better = _better_of_two(trusted, found, reason, detector)
            found = {index: frames for index, frames in found.items() if index != better}
        if 0 < len(found) < len(kept):
            faults += [_fault(kept[index], reason, frames, samples) for index, frames in found.items()]
            kept = [channel for index, channel in enumerate(kept) if index not in found]
            trusted = channels.select(kept)
    return faults


def _better_of_two(
    channels: Channels, found: Mapping[int, Tensor | None], reason: str, detector: SpeechDetector
) -> int | None:
    """Return the channel that has clearly more speech, if one has.

    That one of two falls quiet looks just as if the other turned loud.
    """
    probability = detector.by_channel(channels.waveform)
    speech = probability.mean(1)
    if len(found) == 2:
        return int(speech.argmax())
    ((suspect, frames),) = found.items()
    if reason == "dropout" and frames is not None:
        heard_meanwhile = probability[1 - suspect, :: FRAME_HOP // HOP][: len(frames)]
        if heard_meanwhile[frames[: len(heard_meanwhile)]].mean() > detector.threshold:
            return 1 - suspect
    return int(speech.argmax()) if speech.max() > 1.4 * speech.min() else None


def against_the_others(values: Tensor, channel: int) -> Tensor:
    """Subtract from one channel of (channel, ...) the median of the rest."""
    return values[channel] - median(torch.cat([values[:channel], values[channel + 1 :]]), 0)


def pair_coherence(phases: Tensor, frames: Tensor) -> Tensor:
    """Measure the coherence of each pair, (channel, channel), over the chosen frames, from 0 for chance to 1."""
    count = frames.sum().clamp_min(2)
    pairs = power(hermitian_product(phases[..., frames], phases.real.new_ones(1)) / count).mean(0)
    # Frames overlap, so chance is a little more than 1 / count.
    return (pairs - 1.1 / count).clamp_min(0)


def _fault(channel: int, reason: str, frames: Tensor | None, samples: int) -> Fault:
    if frames is None:
        return Fault(channel=channel, reason=reason, start=0, end=samples)
    first, last = frames.nonzero()[[0, -1], 0].tolist()
    start = max((first - 1) * FRAME_HOP, 0)
    return Fault(channel=channel, reason=reason, start=start, end=min((last + 1) * FRAME_HOP, samples))


def _coherence(phases: Tensor, frames: Tensor) -> Tensor:
    """Measure each channel's coherence with its best partner."""
    return pair_coherence(phases, frames).fill_diagonal_(0).amax(1)


def _silent(channels: Channels) -> _Findings:
    """Find the channels that are zero or constant."""
    yield from ((channel, None) for channel, samples in enumerate(channels.waveform) if not samples.any())


def _duplicates(channels: Channels) -> _Findings:
    """Find the channels that are a multiple of an earlier one."""
    waveform = channels.waveform.double()
    gram = waveform @ waveform.T
    alike = (gram.square() > (1 - 1e-7) * gram.diagonal() * gram.diagonal()[:, None]).tril(-1)
    yield from ((channel, None) for channel in alike.any(1).nonzero()[:, 0].tolist())


def _dropouts(channels: Channels) -> _Findings:
    """Find the channels that are far quieter than they should be beside the others, and than they ever are else."""
    levels = channels.levels.mean(1)
    zeros = levels < _DIGITAL_SILENCE
    # Where most are absent, as recorders that start late are, the median is no measure, and would blame the rest.
    outvoted = (2 * zeros.sum(0) > len(levels)) & ~zeros.any(1).all()
    for channel, level in enumerate(levels):
        if (zeros[channel] & outvoted).any():
            yield channel, zeros[channel]
            continue
        relative = against_the_others(levels, channel)
        gone = relative < relative.quantile(0.95) - 20
        if gone.sum() >= 2:
            gone &= level < level[~gone].quantile(0.2) - 12
            if gone.sum() >= 2 and not _are_pauses(gone, level, relative):
                yield channel, gone


def _are_pauses(frames: Tensor, level: Tensor, relative: Tensor) -> bool:
    """Say whether the frames are the pauses of a talker close to a channel: the others fall too, and to its level."""
    others = level - relative
    return bool(relative[frames].median() > -15 and others[frames].median() < others[~frames].median() - 6)


def _crackles(channels: Channels) -> _Findings:
    """Find the channels that rise far above their floor while no other does, with sound that no other has."""
    levels = channels.levels[:, 2:].mean(1)
    rise = levels - levels.quantile(0.15, -1, keepdim=True)
    for channel in range(len(levels)):
        loud = against_the_others(rise, channel) > 6
        if loud.sum() >= max(4, (0.03 if len(levels) > 2 else 0.12) * len(loud)):
            during, otherwise = (_coherence(channels.phases, frames)[channel] for frames in (loud, ~loud))
            if during < 0.5 * otherwise and otherwise > _RELATED:
                yield channel, loud


def _unrelated(channels: Channels, detector: SpeechDetector) -> _Findings:
    """Find the channels that have little or no sound in common with any other, throughout or for seconds on end."""
    frames = channels.levels.shape[-1]
    windows = torch.arange(frames, device=channels.levels.device) * max(frames // _WINDOW, 1) // frames
    by_window = [_coherence(channels.phases, windows == window) for window in range(int(windows[-1]) + 1)]
    coherence = torch.stack(by_window, 1)
    usual = coherence.sort(0, descending=True).values[1]  # two channels that agree are proof enough
    if len(coherence) > 2:
        apart = (coherence < 0.1 * usual) & (usual > 0.04)
        for channel in range(len(coherence)):
            if coherence[channel].mean() < 0.1 * usual.mean() and usual.mean() > 0.02:
                yield channel, None
            elif apart[channel].sum() >= min(2, len(usual)):
                yield channel, apart[channel][windows]
    none_agree = usual < _RELATED
    if none_agree.float().mean() > 0.3:
        chosen = none_agree[windows].repeat_interleave(FRAME_HOP)[: channels.waveform.shape[-1]]
        speech = detector.by_channel(channels.waveform[:, chosen]).mean(1)
        for channel in (speech < 0.5 * speech.max() - 0.02).nonzero()[:, 0].tolist():
            yield channel, none_agree[windows]


def _muffled(channels: Channels) -> _Findings:
    """Find the channels that have lost their treble, as under a hand or a cloth."""
    tilts = channels.levels[:, -1] - channels.levels[:, 0]
    for channel in range(len(tilts)):
        dull = against_the_others(tilts, channel) < -20
        if dull.float().mean() > 0.25 and (len(tilts) > 2 or _coherence(channels.phases, dull)[channel] > _RELATED):
            yield channel, dull


def _processed(channels: Channels) -> _Findings:
    """Find the channels whose gain swings while the others hold together, as a USB array's denoised output does."""
    levels = channels.levels[:, 1:].mean(1)
    if len(levels) < 4:
        return
    typical = median(levels, 0)
    relative = levels - typical
    swing = relative.quantile(0.9, -1) - relative.quantile(0.1, -1)
    follows = (relative * (typical - levels.mean())).sum(-1) > 0  # a microphone that faces away does not
    processed = (swing > 10) & (swing > 4 * swing.median()) & follows
    yield from ((channel, None) for channel in processed.nonzero()[:, 0].tolist())
