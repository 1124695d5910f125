"""Putting separated turns back into one channel, with everybody in it."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from ...records import RATE
from ..stft import BINS, HOP
from ..windows import WindowBuffer
from .blocks import EnhancedBlock
from .guided import CONTEXT, NextTurn, SeparatedTurn

_BACKGROUND = 0.04  # the gain of the reference microphone where nobody speaks; about what the post-filter leaves
_FADE = 0.02  # seconds at each end of a turn
_LONGEST_BLOCK = 20 * RATE


def mix_down(
    turns: Iterable[SeparatedTurn | NextTurn], buffer: WindowBuffer, reference: int
) -> Iterator[EnhancedBlock]:
    """Yield the whole input as blocks. One begins where each turn does, and carries that turn.

    turns: in order of their start, made from `buffer`, from which this drops what is no longer needed.
    """
    position = 0
    sounding: list[SeparatedTurn] = []
    beginning = None  # the turn that the next block carries
    for turn in itertools.chain(turns, [NextTurn(start=sys.maxsize)]):
        while position < turn.start or beginning is not None:
            block = _block(position, min(position + _LONGEST_BLOCK, turn.start), sounding, beginning, buffer, reference)
            if beginning is None and len(block.audio) == 0:
                return
            yield block
            position += len(block.audio)
            beginning = None
            sounding = [earlier for earlier in sounding if earlier.start + len(earlier.enhanced.audio) > position]
            buffer.drop_before(position - CONTEXT * HOP)
        if isinstance(turn, SeparatedTurn):
            beginning = turn
            sounding.append(turn)
            reference = int(turn.enhanced.reference)


def faded(audio: Tensor, rate: int) -> Tensor:
    """Fade a turn in and out."""
    return audio * _envelope(len(audio), rate).to(audio)


def _block(
    start: int,
    end: int,
    sounding: Sequence[SeparatedTurn],
    beginning: SeparatedTurn | None,
    buffer: WindowBuffer,
    reference: int,
) -> EnhancedBlock:
    window = buffer.read(start, end)
    shared = not all(turn.is_spatial for turn in sounding)
    audio = _mix(window.microphones[reference], [(t.start - start, t.enhanced.audio) for t in sounding], RATE, shared)
    wideband = None
    if window.wideband is not None:
        parts = [(window.scale * (turn.start - start), turn.enhanced.wideband) for turn in sounding]
        wideband = _mix(window.wideband[reference], parts, window.scale * RATE, shared)
    mask = audio.new_zeros(BINS, -(-window.samples // HOP))
    for turn in sounding:
        if turn.enhanced.speech_mask is not None:
            own = turn.enhanced.speech_mask[:, (start - turn.start) // HOP :][:, : mask.shape[1]]
            mask[:, : own.shape[1]].clamp_(min=own)
    return EnhancedBlock(
        start=start,
        mixture=window.microphones,
        audio=audio,
        wideband=wideband,
        reference=reference,
        faults=beginning.faults if beginning else (),
        solo=beginning.solo if beginning else (),
        energies=beginning.enhanced.energies if beginning else None,
        speech_mask=mask,
        turns=(beginning,) if beginning else (),
    )


def _mix(background: Tensor, parts: Sequence[tuple[int, Tensor | None]], rate: int, shared: bool) -> Tensor:
    """Add up turns that began at or before a block's start, each given with its offset, over a faint background.

    With `shared`, overlapping turns hold the same sound, and are averaged instead.
    """
    total = torch.zeros_like(background)
    weight = torch.zeros_like(background)
    for offset, audio in parts:
        assert audio is not None
        envelope = _envelope(len(audio), rate).to(audio)[-offset:][: len(total)]
        total[: len(envelope)] += envelope * audio[-offset:][: len(total)]
        weight[: len(envelope)] += envelope
    if shared:
        total /= weight.clamp_min(1)
    return total + _BACKGROUND * (1 - weight).clamp_min(0) * background


def _envelope(samples: int, rate: int) -> Tensor:
    rising = torch.arange(1, samples + 1) / (_FADE * rate)
    return torch.minimum(rising, rising.flip(0)).clamp_max(1)
