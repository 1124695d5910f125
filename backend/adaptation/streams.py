"""Multistream: a monitor chooses, with no words, which sub-bands the network should hear."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...errors import ConfigError
from ...records import Conditioning
from ..features import STREAMS, band_streams
from ..recogniser import WrbnRecogniser

_STACKED, _LAGS = 5, 5
_LEAST_FRAMES = 100  # of input; a shorter utterance keeps every band
_MONITORS = ("both", "m_measure", "autoencoder", "entropy")


def emitted(log_probs: Tensor) -> Tensor:
    """The posteriors of (time, unit) where a token is emitted, without the blank."""
    return log_probs[log_probs[:, 0].exp() < 0.5, 1:].softmax(-1).clamp_min(1e-5)


def m_measure(posteriors: Tensor) -> Tensor:
    """The mean symmetric divergence of posteriors up to five tokens apart. Noise makes them alike."""
    logs = posteriors.log()
    pairs = [
        ((posteriors[lag:] - posteriors[:-lag]) * (logs[lag:] - logs[:-lag])).sum(1) for lag in range(1, _LAGS + 1)
    ]
    return torch.cat(pairs).mean().nan_to_num(0)


class Autoencoder(nn.Module):
    """Knows how the network's outputs look on its training data."""

    deviations: Tensor  # of the M-measure and of the error there, which put the two on one scale

    def __init__(self, units: int, hidden: int, bottleneck: int) -> None:
        super().__init__()
        sizes = [(_STACKED * units, hidden), (hidden, bottleneck), (bottleneck, hidden)]
        self.layers = nn.ModuleList(nn.Linear(*size) for size in sizes)
        self.output = nn.Linear(hidden, _STACKED * units)
        self.register_buffer("deviations", torch.ones(2))

    def forward(self, log_probs: Tensor) -> Tensor:
        """The mean squared error for each item of (batch, time, unit)."""
        logits = (log_probs - log_probs.mean(-1, keepdim=True)) / 3
        x = wanted = logits.unfold(1, _STACKED, 1).flatten(2)
        for index, layer in enumerate(self.layers):
            x = layer(x) if index == 1 else functional.elu(layer(x))
        return (self.output(x) - wanted).square().mean((1, 2))


def tree_search(score: Callable[[list[frozenset[int]]], Sequence[float]], margin: float) -> frozenset[int]:
    """From all streams, drop the one whose loss helps most, for as long as that gains more than `margin`."""
    kept = frozenset(range(STREAMS))
    (best,) = score([kept])
    while len(kept) > 1:
        children = [kept - {stream} for stream in sorted(kept)]
        top, child = max(zip(score(children), children, strict=True), key=lambda pair: pair[0])
        if not top > best + margin:
            break
        best, kept = top, child
    return kept


def band_mask(subsets: Sequence[frozenset[int]]) -> Tensor:
    """(subset, 1, band)."""
    return torch.tensor([[stream in kept for stream in range(STREAMS)] for kept in subsets])[
        :, None, band_streams()
    ].float()


@dataclass(frozen=True)
class Monitor:
    recogniser: WrbnRecogniser
    model: Autoencoder
    monitor: str
    margin: float

    def __post_init__(self) -> None:
        if self.monitor not in _MONITORS:
            raise ConfigError(f"streams.monitor={self.monitor}: choose from {', '.join(_MONITORS)}.")

    @torch.no_grad()
    def __call__(self, features: Tensor, conditioning: Conditioning) -> Tensor | None:
        """The band mask for (1, time, band) features."""
        if features.shape[1] < _LEAST_FRAMES:
            return None
        counts: list[int] = []

        def score(subsets: list[frozenset[int]]) -> list[float]:
            masked = replace(conditioning, band_mask=band_mask(subsets).to(features))
            log_probs = self.recogniser.run(features.expand(len(subsets), -1, -1), masked)[0]
            counts.extend(len(emitted(item)) for item in log_probs)
            # A subset can look sure of itself by saying next to nothing.
            talkative = (2 * count >= counts[0] > _LAGS for count in counts[-len(subsets) :])
            return [
                value if enough else -torch.inf
                for value, enough in zip(self.quality(log_probs), talkative, strict=True)
            ]

        return band_mask([tree_search(score, self.margin)]).to(features)

    def quality(self, log_probs: Tensor) -> list[float]:
        """Of each item of (batch, time, unit); higher is better."""
        if self.monitor == "entropy":
            return [10 * float((p * p.log()).sum(1).mean().nan_to_num(0)) for p in map(emitted, log_probs)]
        both = torch.stack([torch.stack([m_measure(emitted(item)) for item in log_probs]), -self.model(log_probs)], 1)
        both = both / self.model.deviations
        return (both.mean(1) if self.monitor == "both" else both[:, int(self.monitor == "autoencoder")]).tolist()
