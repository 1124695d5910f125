"""Guided source separation: the talkers' turns guide one mixture model per window, whose masks steer a beam on each."""

import bisect
import heapq
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from ...records import RATE, SpeakerTurn
from ..diarisation.quiet_turns import mask_of_all_talkers
from ..diarisation.vad import SpeechDetector
from ..parallel import in_parallel
from ..prepare.faults import Fault
from ..prepare.selection import MicrophoneSelector
from ..spatial.cacgmm import guided_posteriors
from ..stft import HOP, istft, power
from ..windows import Window, WindowBuffer
from .enhancer import EnhancedWindow, Frontend
from .filters import Statistics, block_statistics
from .masks import Masks
from .spectra import Spectra, analyse

_WINDOW = 16 * RATE // HOP  # frames from which a window ends at the next pause, and past twice which in any case
CONTEXT = RATE // HOP
"""Frames that a window holds on each side of its turns."""
_FITTED = 3 * RATE // HOP  # the least that a beam is fitted on
_GUIDE = 10  # frames on each side of a turn in which its talker may still be heard
_ITERATIONS = 4
_MARGIN = 4  # frames on each side of a turn that its filter covers


@dataclass(frozen=True, kw_only=True, order=True)
class _Turn:
    """A turn in frames."""

    first: int
    last: int
    speaker: str

    @classmethod
    def of(cls, turn: SpeakerTurn) -> "_Turn":
        first, last = (round(seconds * RATE / HOP) for seconds in (turn.start, turn.end))
        return cls(first=first, last=last, speaker=str(turn.speaker))

    def later(self, frames: int) -> "_Turn":
        return replace(self, first=self.first + frames, last=self.last + frames)


@dataclass(frozen=True, kw_only=True)
class _Group:
    """Turns that are separated together, in a window that begins at frame `first`."""

    window: Window
    first: int
    turns: Sequence[_Turn]
    nearby: Sequence[_Turn]  # the guide, which includes them
    speech_mask: Tensor | None = None


@dataclass(frozen=True, kw_only=True)
class SeparatedTurn:
    """One talker's turn, without the others."""

    speaker: str
    start: int  # samples from the beginning of the input
    enhanced: EnhancedWindow  # of the same samples; its reference counts among all channels
    is_spatial: bool  # whether its filter could tell it from the others at all
    faults: tuple[Fault, ...]  # of its window, timed from the beginning of the input
    solo: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class NextTurn:
    """Says where the next turn starts before the input is read that far, so that a long pause need not be held."""

    start: int  # samples


@dataclass(frozen=True, kw_only=True)
class Separator:
    """Separates the turns of a recording of any length, a window of some turns at a time."""

    frontend: Frontend
    select: MicrophoneSelector
    detector: SpeechDetector
    longest: float  # seconds of a turn; a longer one is cut in a pause
    breaks: Sequence[float] = ()  # seconds, in order, at which a microphone starts or stops

    @property
    def reentrant(self) -> bool:
        """Whether several windows may be separated at once."""
        return self.frontend.reentrant

    def __call__(
        self, buffer: WindowBuffer, turns: Iterable[SpeakerTurn], reference: int, postfilter: bool
    ) -> Iterator[SeparatedTurn | NextTurn]:
        """Yield the turns, timed from the beginning of the buffer's input, in order of their start.

        The buffer is read as far as they go, and nothing in it is dropped.
        """
        waiting = sorted(turn for turn in map(_Turn.of, turns) if turn.last > turn.first)
        separate = partial(self._separate, reference=reference, postfilter=postfilter)
        while waiting:
            yield NextTurn(start=waiting[0].first * HOP)
            for separated in in_parallel(separate, self._until_a_pause(waiting, buffer), self.reentrant):
                yield from separated

    def one_turn(
        self,
        window: Window,
        turn: SpeakerTurn,
        guide: Iterable[SpeakerTurn],
        reference: int,
        postfilter: bool,
        speech_mask: Tensor | None = None,
    ) -> EnhancedWindow:
        """Separate a turn with all of a window for its context. The `guide` includes it, and both are timed in it.

        speech_mask: of everybody, (freq, time), if it is known already. It may end a frame early or late.
        """
        nearby = [*map(_Turn.of, guide)]
        group = _Group(window=window, first=0, turns=[_Turn.of(turn)], nearby=nearby, speech_mask=speech_mask)
        return self._separate(group, reference, postfilter)[0].enhanced

    def _until_a_pause(self, waiting: list[_Turn], buffer: WindowBuffer) -> Iterator[_Group]:
        """Take groups from the heap, and read their windows, up to a pause that is too long to hold."""
        earlier: list[_Turn] = []
        while turns := self._next_group(waiting, buffer):
            nearby = [turn for turn in earlier if turn.last + _GUIDE > turns[0].first - CONTEXT]
            earlier = nearby + turns
            nearby = earlier + heapq.nsmallest(32, waiting)
            for (earliest, latest), run in itertools.groupby(turns, self._between_breaks):
                own = list(run)
                first = max(own[0].first - CONTEXT, earliest)
                last = min(max(turn.last for turn in own) + CONTEXT, latest)
                yield _Group(window=buffer.read(first * HOP, last * HOP), first=first, turns=own, nearby=nearby)
            if waiting and waiting[0].first > max(turn.last for turn in earlier) + _WINDOW:
                return

    def _between_breaks(self, turn: _Turn) -> tuple[int, int]:
        """Return the frames of the breaks around a turn. A microphone must run throughout a window to be used."""
        edges = [0, *(round(seconds * RATE / HOP) for seconds in self.breaks if seconds > 0), sys.maxsize]
        return edges[bisect.bisect(edges, turn.first) - 1], edges[bisect.bisect_left(edges, turn.last)]

    def _next_group(self, waiting: list[_Turn], buffer: WindowBuffer) -> list[_Turn]:
        """Take from the heap the turns that are separated together."""
        group: list[_Turn] = []
        while waiting:
            if group:
                length = waiting[0].first - group[0].first
                gap = waiting[0].first - max(turn.last for turn in group)
                if length > 2 * _WINDOW or gap > _WINDOW // 2 or (length > _WINDOW and gap > -CONTEXT):
                    break
            turn = heapq.heappop(waiting)
            last = self._end_of_part(turn, buffer)
            if last == turn.first:  # it lies past the end of the input
                waiting.clear()
            else:
                group.append(replace(turn, last=last))
            if turn.first < last < turn.last:
                heapq.heappush(waiting, replace(turn, first=last))
        return group

    def _end_of_part(self, turn: _Turn, buffer: WindowBuffer) -> int:
        """Return the frame at which a turn ends, or the input does, or at which a long turn is first cut."""
        most = int(self.longest * RATE / HOP)
        audio = buffer.read(turn.first * HOP, min(turn.last, turn.first + most + 1) * HOP)
        frames = -(-audio.samples // HOP)
        return turn.first + (frames if frames <= most else _last_pause(audio.microphones))

    @torch.no_grad()
    def _separate(self, group: _Group, reference: int, postfilter: bool) -> list[SeparatedTurn]:
        window = group.window
        first = group.first
        selection = self.select(window.microphones, reference)
        failed = {fault.channel for fault in selection.faults}
        channels = [channel for channel in range(window.channels) if channel not in failed]
        spectra = analyse(window.select(channels), self.frontend.dereverb)
        rows = [channels.index(channel) for channel in (selection.reference, *selection.others)]
        is_spatial = self.frontend.takes_masks(len(channels))
        guide = [turn.later(-first) for turn in group.nearby]
        masks = self._talkers_masks(spectra, rows, guide, group.speech_mask) if is_spatial else {}

        separated: list[SeparatedTurn] = []
        faults = tuple(fault.later(first * HOP) for fault in selection.faults)
        for turn in group.turns:
            enhanced = self._filter(spectra, turn.later(-first), masks.get(turn.speaker), rows[0], postfilter)
            separated.append(
                SeparatedTurn(
                    speaker=turn.speaker,
                    start=turn.first * HOP,
                    enhanced=replace(enhanced, reference=torch.tensor(channels[int(enhanced.reference)])),
                    is_spatial=is_spatial,
                    faults=() if separated else faults,
                    solo=selection.solo,
                )
            )
        return separated

    def _talkers_masks(
        self, spectra: Spectra, rows: list[int], turns: Sequence[_Turn], speech: Tensor | None
    ) -> dict[str, Tensor]:
        """Fit a window's mixture model, and return each talker's mask. The channels `rows` hold all the speech."""
        guides: dict[str, Tensor] = {}
        for turn in turns:
            frames = slice(max(turn.first - _GUIDE, 0), turn.last + _GUIDE)
            if frames.start < spectra.frames and frames.stop > 0:
                guides.setdefault(turn.speaker, spectra.level.new_zeros(spectra.frames))[frames] = 1
        if speech is None:
            everybody = istft(spectra.dereverberated[rows].sum(0), spectra.window.samples)
            speech, _ = mask_of_all_talkers(everybody, self.detector)
        else:
            speech = functional.pad(speech, (0, spectra.frames - speech.shape[1]))
        posteriors = guided_posteriors(spectra.dereverberated, speech, torch.stack([*guides.values()]), _ITERATIONS)
        return dict(zip(guides, posteriors[:-1], strict=True))

    def _filter(
        self, spectra: Spectra, turn: _Turn, mask: Tensor | None, reference: int, postfilter: bool
    ) -> EnhancedWindow:
        """Steer a beam on a turn, against everything but its talker's `mask`."""
        spare = max((_FITTED - (turn.last - turn.first)) // 2, _MARGIN)
        fitted = slice(max(turn.first - spare, 0), min(turn.last + spare + 1, spectra.frames))
        own = spectra.cut(fitted)
        masks = None if mask is None else (mask[:, fitted], 1 - mask[:, fitted])
        beam = self.frontend.form_beam(own, reference, _talkers_statistics, masks)
        start, end = ((frame - fitted.start) * HOP for frame in (turn.first, turn.last))
        finished = self.frontend.finish(own, beam, reference, postfilter).cut(start, end, own.window.scale)
        return finished if masks is None else finished.louder(_lost_gain(own.dereverberated, beam.spectrum, masks[0]))


def _talkers_statistics(spectra: Spectra, masks: Masks, preferred: Tensor) -> Statistics:
    """Estimate a turn's statistics. A microphone that hears its talker 6 dB louder takes the reference's place."""
    statistics = block_statistics(spectra, masks, preferred)
    heard = (masks[0] * power(spectra.dereverberated)).sum((-2, -1))
    if heard.max() <= 4 * heard @ statistics.reference:
        return statistics
    return replace(statistics, reference=functional.one_hot(heard.argmax(), len(heard)).to(heard))


def _lost_gain(microphones: Tensor, beam: Tensor, mask: Tensor) -> float:
    """Return the gain that makes a talker as loud in a beam as at their loudest microphone, if they are not.

    A beamformer's normalisation assumes that all microphones hear the talker, and on lapels or a call only one does.
    """
    heard = (mask * microphones * beam.conj()).sum(-1).abs().sum(-1).max()
    return max(float(heard / (mask * power(beam)).sum().clamp_min(1e-20)), 1)


def _last_pause(waveform: Tensor) -> int:
    """Return the quietest frame in the second half of (channel, sample)."""
    level = functional.avg_pool1d(waveform.diff().square().sum(0, keepdim=True), 8 * HOP, HOP, 4 * HOP)[0]
    half = len(level) // 2
    return half + int(level[half : len(level) - 4].argmin())
