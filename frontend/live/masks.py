"""A mask network on a window that slides. Only the latest frames are estimated, and the network remembers the rest."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from ..networks.layers import ForwardOptions, LstmState
from ..networks.masks import STREAM_CONTEXT, UnetMasks, run_network

_KEPT = 0.99  # of the LSTM's cells, per frame, so that over hours none drifts past what seconds of training showed


@dataclass(frozen=True, kw_only=True)
class Span:
    """A window's latest frames, from `first` to its end. Those from `stop` on will be estimated again."""

    origin: int  # the window's first frame in the stream
    first: int
    stop: int

    @classmethod
    def following(cls, earlier: "Span | None", origin: int, frames: int, revised: int) -> "Span":
        """Go on where an `earlier` span stopped, in a window of `frames`. The bounds are even, as the U-net needs."""
        first = 0 if earlier is None else max(earlier.origin + earlier.stop - origin, 0)
        return cls(origin=origin, first=first, stop=max((frames - revised) // 2 * 2, first + 2))

    @property
    def with_context(self) -> slice:
        """The frames for which a network needs cues."""
        return slice(max(self.first - STREAM_CONTEXT, 0), None)


@dataclass(frozen=True, kw_only=True)
class SlidingNetwork:
    """A mask network, with what it has found so far."""

    network: nn.Module
    revised: int  # frames at a window's end that are estimated again, once more of what follows is known
    span: Span | None = None  # the last
    settled: Tensor | None = None  # the last window's masks, up to that span's stop
    states: dict[int, LstmState] = field(default_factory=dict)  # at that frame

    def next_span(self, origin: int, frames: int) -> Span:
        """Return the frames that it would estimate of a window."""
        return Span.following(self.span, origin, frames, self.revised)

    def run(self, spectrum: Tensor, origin: int, cues: Tensor | None = None) -> tuple[Tensor, "SlidingNetwork"]:
        """Return the masks, (..., speech | noise, freq, time), of a window that begins at the stream's frame `origin`.

        spectrum: (..., freq, time). cues: of the next span, with its context.
        """
        span = self.next_span(origin, spectrum.shape[-1])
        if not isinstance(self.network, UnetMasks):  # the paper's normalises every layer over the whole window
            return run_network(self.network, spectrum), replace(self, span=span)
        options = ForwardOptions(span=(span.first, span.stop), lstm_states=dict(self.states))
        masks = run_network(self.network, spectrum, cues, options)
        if self.settled is not None and span.first:
            masks = torch.cat([self.settled[..., -span.first :], masks], -1)
        kept = _KEPT ** (span.stop - span.first)
        states = {layer: (hidden, kept * cell) for layer, (hidden, cell) in options.lstm_states.items()}
        return masks, replace(self, span=span, settled=masks[..., : span.stop], states=states)
