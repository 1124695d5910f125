"""Echo cancellation on a stream of all channels, among which the playback may still have to be found."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ....records import RATE
from .canceller import Cancelled, EchoCanceller, Pace
from .playback import Onsets, PlaybackFinder, apart_in_level
from .tape import Tape

_EVIDENCE = 2**16  # samples, 4 s, in which playback is looked for
_WORTH_WAITING = 25  # dB by which levels part. Noise on one microphone of an array can part them by less.
_SOON = 2**12  # samples between searches just after a channel has begun to sound
_SELDOM = 2**15  # and otherwise


class EchoRemover:
    """Passes a stream on without delay until it has playback, and without its echo from then on.

    The output has a row for each of `microphones` throughout; one that is taken for playback is zeros meanwhile.
    Its playback is one row, the mean of those channels. As with `EchoCanceller`, it does not depend on how the input
    is cut, and all of it together is as long as the input and in step with it.
    """

    def __init__(
        self,
        channels: int,
        microphones: Sequence[int],
        playback: Sequence[int] | None,
        pace: Pace,
        device: torch.device,
    ) -> None:
        """`microphones` and `playback` are indices of the input's rows. Playback that is None is looked for in all."""
        self.playback: tuple[int, ...] = ()
        self._microphones = list(microphones)
        self._pace = pace
        self._tape = Tape(channels, device)
        self._finder = PlaybackFinder(channels, in_step=True) if playback is None and channels > 1 else None
        self._onsets = Onsets()
        self._canceller: EchoCanceller | None = None
        self._waits = False  # for the evidence on a channel that has just begun to sound
        self._given = 0  # samples
        self._surplus = 0  # samples that a new canceller will give again
        if playback:
            self._start_canceller(tuple(playback))

    def push(self, block: Tensor) -> Cancelled:
        """Take (channel, sample) at 16 kHz, and return the output that is ready."""
        outputs = [self._passed(block[:, :0])]
        while block.shape[1]:
            room = self._pace.step - self._tape.end % self._pace.step
            outputs += self._take(block[:, :room])
            block = block[:, room:]
        return Cancelled.joined(outputs)

    def finish(self) -> Cancelled:
        """Return the rest of the output."""
        if self._canceller is None:
            return self._passed(self._tape.read(self._given, self._tape.end))
        return self._spread(self._canceller.finish())

    def _take(self, block: Tensor) -> list[Cancelled]:
        """Take samples that lie within one step."""
        self._tape.append(block)
        outputs = [] if self._canceller is None else [self._cancelled(self._canceller, block)]
        may_wait = self._finder is not None and self._pace.patience > 0
        if not may_wait:
            outputs += self._pass_on()
        if self._tape.end % self._pace.step == 0:
            if self._finder is not None:
                outputs += self._search(self._finder)
            if not self._waits:
                outputs += self._pass_on()
            self._tape.drop_before(self._given - _EVIDENCE)
        return outputs

    def _pass_on(self) -> list[Cancelled]:
        """Give all input so far as it is, unless it is a canceller's to give."""
        return [self._passed(self._tape.read(self._given, self._tape.end))] if self._canceller is None else []

    def _search(self, finder: PlaybackFinder) -> list[Cancelled]:
        """Look for playback at the end of a step, and catch up with a new canceller if what is found has changed."""
        end = self._tape.end
        self._onsets.push(self._tape.read(end - self._pace.step, end).abs().amax(1), end)
        if not self._onsets.is_recent and end % _SELDOM:
            self._waits = False
            return []
        recent = self._tape.read(max(end - _EVIDENCE, 0), end)
        if end % _SOON == 0:
            finder.listen(recent)
        may_wait = self._onsets.is_recent and end - self._given < self._pace.patience * RATE
        self._waits = may_wait and bool(apart_in_level(recent, _WORTH_WAITING).any())
        found = finder.playback
        if found == self.playback or set(found) >= set(self._microphones):
            return []
        if not found:  # it was a microphone after all
            self.playback = ()
            self._canceller = None
            return []
        start = max(self._given - _EVIDENCE // 2, 0) // self._pace.step * self._pace.step
        self._surplus = self._given - start
        return [self._cancelled(self._start_canceller(found), self._tape.read(start, end))]

    def _start_canceller(self, playback: tuple[int, ...]) -> EchoCanceller:
        self.playback = playback
        self._canceller = EchoCanceller(len(self._listening), len(playback), self._pace, self._tape.device)
        return self._canceller

    @property
    def _listening(self) -> list[int]:
        """The microphones that are not playback."""
        return [channel for channel in self._microphones if channel not in self.playback]

    def _passed(self, block: Tensor) -> Cancelled:
        self._given += block.shape[1]
        return Cancelled(microphones=block[self._microphones], playback=torch.zeros_like(block[:1]))

    def _cancelled(self, canceller: EchoCanceller, block: Tensor) -> Cancelled:
        return self._spread(canceller.push(block[self._listening], block[list(self.playback)]))

    def _spread(self, cancelled: Cancelled) -> Cancelled:
        """Give the new part of a canceller's output the rows that the stream has."""
        new = cancelled.after(self._surplus)
        self._surplus = max(self._surplus - cancelled.microphones.shape[1], 0)
        self._given += new.microphones.shape[1]
        rows = new.microphones.new_zeros(len(self._microphones), new.microphones.shape[1])
        rows[[self._microphones.index(channel) for channel in self._listening]] = new.microphones
        return Cancelled(microphones=rows, playback=new.playback.mean(0, keepdim=True))
