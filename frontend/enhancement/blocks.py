"""Enhancing a recording of any length: cut it into blocks, select each one's microphones, enhance it, and join them."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..diarisation.blocks import Block, cut_blocks
from ..diarisation.change_points import ChangePoints
from ..diarisation.quiet_turns import find_overlooked_turns
from ..parallel import in_parallel
from ..prepare.faults import Fault
from ..prepare.selection import MicrophoneSelector, Selection
from ..windows import Window, cross_fade
from .enhancer import EnhancedWindow, Frontend
from .guided import SeparatedTurn


@dataclass(frozen=True, kw_only=True)
class EnhancedBlock:
    """The enhanced audio of one block, without its margins. Blocks follow each other without gaps."""

    start: int  # samples from the beginning of the input
    mixture: Tensor  # the input, (channel, sample)
    audio: Tensor
    wideband: Tensor | None  # this and those of the same names below are as in `EnhancedWindow`
    reference: int | None = None  # the index of a channel; None in digital silence
    faults: tuple[Fault, ...] = ()  # timed from the beginning of the input
    solo: tuple[int, ...] = ()  # the channels that were enhanced alone
    unfiltered: Tensor | None = None
    energies: Tensor | None = None
    speech_mask: Tensor | None = None
    speech_probability: Tensor | None = None
    turns: tuple[SeparatedTurn, ...] | None = None  # those that begin with it, where talkers are separated


@dataclass(frozen=True, kw_only=True)
class _Job:
    block: Block
    reference: int  # the channel that is preferred


@dataclass(frozen=True, kw_only=True)
class BlockEnhancer:
    """Gives each talker's block its own microphones, masks and filter."""

    frontend: Frontend
    change_points: ChangePoints
    select: MicrophoneSelector

    @torch.no_grad()
    def __call__(self, windows: Iterable[Window], reference: int = 0) -> Iterator[EnhancedBlock]:
        """Enhance consecutive windows of any lengths, beginning with the channel `reference` as the reference."""
        position = 0
        overhang = None
        blocks = cut_blocks(windows, self._find_ends, self.change_points.longest_block)
        # A block that is begun early gets the latest reference, and is done again in the rare case that it changes.
        jobs = (_Job(block=block, reference=reference) for block in blocks)
        for job, work in in_parallel(lambda job: (job, self._work(job)), jobs, self.frontend.reentrant):
            whole = job.block
            if job.reference != reference:
                work = self._work(replace(job, reference=reference))
            if work is None:
                yield _silence(whole, position)
                position += whole.end - whole.start
                overhang = None
                continue
            selection, parts = work
            faults = tuple(fault.later(position - whole.start) for fault in selection.faults)
            for block, output in parts:
                output = _faded_in(output, overhang, block)
                reference = selection.channels[int(output.reference)]
                overhang = _overhang(output, block)
                enhanced = _own_part(block, output, position)
                yield replace(enhanced, reference=reference, faults=faults, solo=selection.solo)
                position += block.end - block.start
                faults = ()

    def _work(self, job: _Job) -> tuple[Selection, list[tuple[Block, EnhancedWindow]]] | None:
        """Select a block's microphones and enhance its parts. Silence gives None."""
        if job.block.silent or _is_constant(job.block.window.microphones):
            return None
        selection = self.select(job.block.window.microphones, job.reference)
        return selection, list(self._enhance(job.block, selection))

    def _enhance(self, block: Block, selection: Selection) -> Iterator[tuple[Block, EnhancedWindow]]:
        """Enhance a block. If the post-filter takes a quiet talker for noise, enhance it again in parts."""
        output = self.frontend.process_selection(block.window, selection)
        parts = [block]
        if output.speech_probability is not None:
            microphones = block.window.select(selection.used).microphones
            turns = find_overlooked_turns(microphones, output.speech_probability, self.select.detector)
            parts = block.split(itertools.chain.from_iterable(turns))
        if len(parts) == 1:
            yield block, output
            return
        for part in parts:
            yield from self._enhance(part, selection)

    def _find_ends(self, waveform: Tensor) -> list[int]:
        """Find the changes of talker. A microphone that fails looks like one, so look again without it."""
        ends = self.change_points(waveform)
        if len(ends) == 1:
            return ends
        healthy = sorted(self.select(waveform).used)
        return ends if len(healthy) == len(waveform) else self.change_points(waveform[healthy])


def _overhang(output: EnhancedWindow, block: Block) -> EnhancedWindow:
    """Take the nearer half of the margin after a block. The far half suffers from the edge."""
    return output.cut(block.end, (block.end + block.window.samples) // 2, block.window.scale)


def _faded_in(output: EnhancedWindow, overhang: EnhancedWindow | None, block: Block) -> EnhancedWindow:
    """Let a block's own part begin as the block before it would have gone on."""

    def faded(audio: Tensor, old: Tensor, start: int) -> Tensor:
        return torch.cat([audio[:start], cross_fade(old, audio[start:])])

    if overhang is None:
        return output
    output = replace(output, audio=faded(output.audio, overhang.audio, block.start))
    if output.wideband is None or overhang.wideband is None:
        return output
    return replace(output, wideband=faded(output.wideband, overhang.wideband, block.window.scale * block.start))


def _own_part(block: Block, output: EnhancedWindow, position: int) -> EnhancedBlock:
    own = output.cut(block.start, block.end, block.window.scale)
    return EnhancedBlock(
        start=position,
        mixture=block.window.microphones[:, block.start : block.end],
        audio=own.audio,
        wideband=own.wideband,
        unfiltered=own.unfiltered,
        energies=own.energies,
        speech_mask=own.speech_mask,
        speech_probability=own.speech_probability,
    )


def _is_constant(waveform: Tensor) -> bool:
    return waveform.shape[1] > 1 and bool((waveform == waveform[:, :1]).all())


def _silence(block: Block, position: int) -> EnhancedBlock:
    own = block.window.cut(block.start, block.end)
    return EnhancedBlock(
        start=position,
        mixture=own.microphones,
        audio=torch.zeros_like(own.microphones[0]),
        wideband=None if own.wideband is None else torch.zeros_like(own.wideband[0]),
    )
