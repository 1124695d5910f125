"""Recordings of any length: cut into turns, check each turn's microphones, enhance it, and join the results."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..records import RATE
from .chain import Frontend
from .channels import Fault, find_faults
from .turns import STEP, Turns

_OVERLAP = 1024  # samples on each side of a cut that both blocks process; half of those after it are cross-faded
_BEYOND = 10 * RATE  # heard past the longest block before a cut is settled
_SILENCE = RATE // 2  # digital silence this long is passed through, since it would distort a block's statistics


@dataclass(frozen=True)
class Piece:
    """The enhanced audio of one block. Pieces follow each other without gaps."""

    start: int  # samples
    audio: Tensor
    reference: int | None  # the index of a channel; None in digital silence
    faults: tuple[Fault, ...] = ()  # timed in the recording
    powers: Tensor | None = None  # as in `chain.Output`


@dataclass(frozen=True)
class BlockFrontend:
    frontend: Frontend
    turns: Turns
    speech_share: Callable[[Tensor], Tensor] | None = None  # as in `find_faults`
    check: bool = True

    @torch.no_grad()
    def __call__(self, audio: Iterable[Tensor], channels: int, preferred: int = 0) -> Iterator[Piece]:
        """audio: stretches of any length, (channel, sample). For oracle masks, as many rows of speech follow."""
        tail = None
        for start, block, before, after in self._blocks(audio, channels):
            piece = self._enhance(block[:channels], block[channels:], preferred, start - before)
            output = piece.audio.clone()
            preferred = preferred if piece.reference is None else piece.reference  # a change would jolt the phase
            if tail is not None:  # the last block's version of the samples after the cut
                fade = torch.linspace(0, 1, len(tail) + 2).to(output)[1:-1]
                output[before : before + len(tail)] = tail.lerp(output[before : before + len(tail)], fade)
            end = len(output) - after
            tail = output[end : end + after // 2]
            yield replace(piece, start=start, audio=output[before:end])

    def _blocks(self, audio: Iterable[Tensor], channels: int) -> Iterator[tuple[int, Tensor, int, int]]:
        """Each block's start, its audio with overlaps, and their lengths, however the input is split."""
        window = (int(self.turns.longest * RATE) + _BEYOND) // STEP * STEP
        source, start, before, ended = iter(audio), 0, 0, False
        held: list[Tensor] = []
        while not ended:
            while not ended and sum(part.shape[1] for part in held) <= before + window:
                part = next(source, None)
                held, ended = held if part is None else [*held, part], part is None
            if not held:
                return
            buffer = torch.cat(held, 1)
            origin = position = before
            for index, (cut, overlap) in enumerate(self._cuts(buffer[:channels, origin : origin + window])):
                if not ended and index > 0 and cut > window - _BEYOND // 2:
                    break
                end = origin + cut
                after = min(overlap, buffer.shape[1] - end)
                yield start, buffer[:, position - before : end + after], before, after
                start, position, before = start + end - position, end, after
            held = [buffer[:, position - before :]]

    def _cuts(self, waveform: Tensor) -> list[tuple[int, int]]:
        """The end of each block, and its overlap with the next."""
        cuts, start = [], 0
        for first, last in [*_silences(waveform), (waveform.shape[1], waveform.shape[1])]:
            if first > start:
                ends = self._turn_ends(waveform[:, start:first])
                cuts += [(start + end, _OVERLAP) for end in ends[:-1]] + [(first, 0)]
            if last > first:
                cuts.append((last, 0))
            start = last
        return cuts

    def _turn_ends(self, waveform: Tensor) -> list[int]:
        """A microphone that fails looks like a change of talker, so look again without it."""
        ends = self.turns(waveform)
        kept = self._healthy(waveform)[0] if len(ends) > 1 else range(len(waveform))
        return ends if len(kept) == len(waveform) else self.turns(waveform[list(kept)])

    def _healthy(self, waveform: Tensor) -> tuple[list[int], list[Fault]]:
        faults = find_faults(waveform, self.speech_share) if self.check and len(waveform) > 1 else []
        return [c for c in range(len(waveform)) if all(fault.channel != c for fault in faults)], faults

    def _enhance(self, waveform: Tensor, speech: Tensor, preferred: int, offset: int) -> Piece:
        if (waveform == waveform[:, :1]).all() and waveform.shape[1] > 1:
            return Piece(offset, torch.zeros_like(waveform[0]), None)
        kept, faults = self._healthy(waveform)
        first = kept.index(preferred) if preferred in kept else 0
        output = self.frontend.process(waveform[kept], speech[kept] if len(speech) else None, first)
        timed = tuple(replace(fault, start=offset + fault.start, end=offset + fault.end) for fault in faults)
        return Piece(offset, output.audio, kept[int(output.reference)], timed, output.powers)


def _silences(waveform: Tensor) -> list[tuple[int, int]]:
    """Long stretches in which every channel is exactly zero."""
    sound = torch.cat([torch.tensor([-1]), waveform.any(0).nonzero()[:, 0].cpu(), torch.tensor([waveform.shape[1]])])
    return [(int(sound[gap]) + 1, int(sound[gap + 1])) for gap in (sound.diff() > _SILENCE).nonzero()[:, 0]]
