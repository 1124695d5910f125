"""What a short stretch of sound says about the place that it comes from."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ..spatial.cacgmm import outer_products, scatter
from ..spatial.covariance import whitening
from .observations import Bins, Observation

CHUNK = 16
"""Frames, half a second, that give one signature."""
LEAST_SPEECH = 0.25
"""The mean probability of speech in a chunk that is used."""
_MOST_CHUNKS = 2000
_FAULTY = 0.1  # of the blocks, from which a microphone is not used
_WHITENING_LOADING = 1e-2
_ROUNDING = 0.1  # an excess that is shorter is no signature: all sound comes from one direction


def usable_channels(conditions: Iterable[Tensor]) -> list[int]:
    """Leave out the microphones that fail often, by their `channel_conditions`. A person's own channel may be idle."""
    failed, idle, solo = torch.stack([*conditions]).float().mean(0)
    return (torch.where(solo > 0, failed, failed + idle) < _FAULTY).nonzero()[:, 0].tolist()


@dataclass(frozen=True, kw_only=True)
class Space:
    """The directions, whitened by the noise and reverberation, so that places differ as much as they can."""

    channels: list[int]
    whitener: Tensor  # (freq, channel, channel)

    @classmethod
    def fit(cls, observations: Iterable[Bins], channels: list[int]) -> "Space":
        """Estimate the background's covariance at these channels."""
        background = torch.zeros(())
        for seen in observations:
            table = outer_products(_directions(seen, channels))
            background = background + scatter(table, background_weights(seen)[:, None])[:, 0]
        return cls(channels=channels, whitener=whitening(background, _WHITENING_LOADING).to(background.dtype))

    def table(self, seen: Bins) -> Tensor:
        """Return a block's table of z z^H."""
        return outer_products(self.whitener @ _directions(seen, self.channels))


@dataclass(frozen=True, kw_only=True)
class Chunks:
    """Half seconds of speech, in order of time."""

    starts: Tensor  # frames
    signatures: Tensor  # (chunk, feature), at unit length


def background_weights(seen: Bins) -> Tensor:
    """Weight each bin, (freq, time), by how surely it is neither speech nor an onset."""
    return (1 - seen.speech_mask.float()).square() * (1 - seen.onsets.float()) + 1e-4


class Background:
    """The mean z z^H of the bins that are not speech, which a signature is measured against."""

    def __init__(self) -> None:
        self._sum = torch.zeros(())
        self._mass = torch.zeros(())

    def add(self, table: Tensor, seen: Bins) -> None:
        """Take more frames, with their table."""
        weights = background_weights(seen)
        self._sum = self._sum + torch.einsum("fct,ft->fc", table, weights)
        self._mass = self._mass + weights.sum(1, keepdim=True)

    def signatures(self, sums: Tensor, masses: Tensor) -> Tensor:
        """Turn `onset_sums`, in place, into signatures: each sum less what the background would give."""
        excess = sums.addcmul_(masses[..., None], self._sum / self._mass, value=-1)
        return functional.normalize(excess.flatten(1), dim=1, eps=_ROUNDING)


def onset_sums(table: Tensor, seen: Bins, chunks: Tensor) -> tuple[Tensor, Tensor]:
    """Sum z z^H at the onsets of speech in the chunks with these numbers. Returns the sums and their total weights."""
    frames = chunks[:, None] * CHUNK + torch.arange(CHUNK)
    weights = (seen.speech_mask.float() * seen.onsets.float())[:, frames]
    return torch.einsum("fcnt,fnt->nfc", table[..., frames], weights), weights.sum(-1).T


def sign_chunks(observations: Iterable[Observation], space: Space, probability: Tensor) -> Chunks:
    """Take the signature of each chunk of speech.

    Of a long recording, only every so many pairs of chunks are taken.
    """
    every = int((probability > LEAST_SPEECH).sum()) // CHUNK // _MOST_CHUNKS + 1
    starts = []
    sums = []
    masses = []
    background = Background()
    chunks_so_far = 0
    for seen in observations:
        table = space.table(seen)
        background.add(table, seen)
        whole = len(seen.speech_probability) // CHUNK * CHUNK
        spoken = (seen.speech_probability[:whole].view(-1, CHUNK).mean(1) > LEAST_SPEECH).nonzero()[:, 0]
        taken = spoken[(chunks_so_far + torch.arange(len(spoken))) // 2 % every == 0]
        chunks_so_far += len(spoken)
        own_sums, own_masses = onset_sums(table, seen, taken)
        starts.append(seen.start + taken * CHUNK)
        sums.append(own_sums)
        masses.append(own_masses)
    return Chunks(starts=torch.cat(starts), signatures=background.signatures(torch.cat(sums), torch.cat(masses)))


def _directions(seen: Bins, channels: list[int]) -> Tensor:
    return torch.view_as_complex(seen.directions[:, channels].mT.float().contiguous())
