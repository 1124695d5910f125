"""Multistream: a monitor chooses, with no words, which sub-bands the network should hear."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import torch
from torch import Tensor, nn

from ....checks import Count, NonNegative, checked, list_of, one_of
from ..conditioning import Conditioning
from ..features import STREAMS, band_streams
from ..recogniser import WrbnRecogniser

MEASURES = ("m_measure", "autoencoder", "entropy")
_LAGS = 5
_FLOOR = -6.0  # on the log-probabilities that the autoencoder sees
_LEAST_FRAMES = 100  # of input; a shorter utterance keeps every band


def emitted(log_probs: Tensor) -> Tensor:
    """Keep the frames of (time, unit) that are more likely a token than a blank."""
    return log_probs[log_probs[:, 0].exp() < 0.5]


def entropy_per_token(log_probs: Tensor) -> Tensor:
    """Divide the entropy of all frames of (time, unit) by the expected number that are not blank.

    The blank counts as an outcome, so doubt about whether anything was said adds to it, and saying less does not help.
    """
    posteriors = log_probs.exp()
    return torch.special.entr(posteriors).sum() / posteriors[:, 1:].sum().clamp_min(1e-6)


def m_measure(posteriors: Tensor) -> Tensor:
    """Compute the mean symmetric divergence of posteriors up to five tokens apart. Noise makes them alike."""
    logs = posteriors.log()
    divergences = [
        ((posteriors[lag:] - posteriors[:-lag]) * (logs[lag:] - logs[:-lag])).sum(1) for lag in range(1, _LAGS + 1)
    ]
    return torch.cat(divergences).mean().nan_to_num(0)


@checked
class Autoencoder(nn.Module):
    """Knows how the network's outputs look on its training data, where it emits a token.

    On logits, or with the blanks, it would prefer the worst subsets: their outputs are the smoothest.
    """

    deviations: Tensor  # of each of the MEASURES there, which put them on one scale

    def __init__(self, units: Count, hidden: Count, bottleneck: Count) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(units, hidden), nn.ELU(), nn.Linear(hidden, bottleneck), nn.Linear(bottleneck, hidden), nn.ELU()
        )
        self.output = nn.Linear(hidden, units)
        self.register_buffer("deviations", torch.ones(len(MEASURES)))

    def forward(self, log_probs: Tensor) -> Tensor:
        """Return the mean squared error with which it reconstructs (token, unit)."""
        x = 1 - log_probs.clamp_min(_FLOOR) / _FLOOR
        return (self.output(self.layers(x)) - x).square().mean()

    def measures(self, log_probs: Tensor) -> Tensor:
        """Compute the MEASURES of (time, unit), in standard deviations; higher is better."""
        tokens = emitted(log_probs)
        posteriors = tokens[:, 1:].softmax(-1).clamp_min(1e-5)
        measures = [m_measure(posteriors), -self(tokens), -entropy_per_token(log_probs)]
        return torch.stack(measures).nan_to_num(0) / self.deviations


def tree_search(score: Callable[[list[frozenset[int]]], Sequence[float]], margin: float) -> frozenset[int]:
    """Start from all streams, and drop the one whose loss helps most for as long as that helps.

    All are kept unless the whole descent gains more than `margin`: of two spoiled streams, the first gains little.
    """
    all_streams = frozenset(range(STREAMS))
    (baseline,) = score([all_streams])
    kept = all_streams
    best = baseline
    while len(kept) > 1:
        children = [kept - {stream} for stream in sorted(kept)]
        top, child = max(zip(score(children), children, strict=True), key=lambda pair: pair[0])
        if not top > best:
            break
        kept = child
        best = top
    return kept if best > baseline + margin else all_streams


def band_mask(subsets: Sequence[frozenset[int]]) -> Tensor:
    """Mark the mel bands of each subset of streams with 1, (subset, 1, band)."""
    stream_mask = torch.tensor([[stream in kept for stream in range(STREAMS)] for kept in subsets])
    return stream_mask[:, None, band_streams()].float()


@checked
@dataclass(frozen=True, kw_only=True)
class Monitor:
    """Chooses the sub-bands under which the network's output has the best mean of the `measures`."""

    recogniser: WrbnRecogniser
    model: Autoencoder
    measures: Annotated[Sequence[str], list_of(one_of(*MEASURES))]
    margin: NonNegative

    @torch.no_grad()
    def __call__(self, features: Tensor, conditioning: Conditioning) -> Tensor | None:
        """Return the band mask for (1, time, band) features."""
        if features.shape[1] < _LEAST_FRAMES:
            return None
        token_counts: list[int] = []  # the search tries all streams first

        def score(subsets: list[frozenset[int]]) -> list[float]:
            masked = replace(conditioning, band_mask=band_mask(subsets).to(features))
            log_probs, _ = self.recogniser.run(features.expand(len(subsets), -1, -1), masked)
            token_counts.extend(len(emitted(item)) for item in log_probs)
            return [self._quality(item, token_counts[0]) for item in log_probs]

        return band_mask([tree_search(score, self.margin)]).to(features)

    def _quality(self, log_probs: Tensor, count_with_all_streams: int) -> float:
        # A subset can look sure of itself by saying next to nothing.
        if count_with_all_streams <= _LAGS or 2 * len(emitted(log_probs)) < count_with_all_streams:
            return -torch.inf
        chosen = [MEASURES.index(name) for name in self.measures]
        return float(self.model.measures(log_probs)[chosen].mean())
