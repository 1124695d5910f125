"""The places that speech comes from, and when each is active. No geometry is needed.

A place is known by the covariance of its sound, reflections included. There may be several for one person.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..spatial.cacgmm import distances, scatter
from .linkage import cluster, relative_similarity
from .observations import Bins, Observation
from .signatures import CHUNK, Chunks, Space, background_weights, sign_chunks, usable_channels

# Clustering the chunks. Similarities are relative to that of neighbouring chunks.
_SAME_SEAT = 0.62
_UNLIKE = 0.3
_SIBLINGS = 0.5  # seats that may be one person's postures
_MIXED = 0.75  # a signature that is this much like a sum of two others is two people speaking at once
_LEAST_CHUNKS = 2  # of a seat that is unlike all larger ones
_SURE_CHUNKS = 6  # of any other
_MOST_SEATS = 20  # past this only unlike ones are added, up to twice as many

# The mixture model.
_ROUNDS = 2
_PRIOR_ROUNDS = 8
_SMOOTHING = 5  # frames over which a seat's prior is averaged
_SPARSITY = 1.1  # the power of the priors, which favours few seats at a time

_AUDIBLE = 0.1  # activity
_LEAST_TOGETHER = 3  # quarters of a second


@dataclass(frozen=True, kw_only=True)
class Seats:
    """How much of each frame is each seat's speech, and how alike the seats are."""

    activity: Tensor  # (seat, time); over the seats, it adds up to about the probability of speech
    similarity: Tensor  # (seat, seat), from 0 to 1

    def speak_at_once(self) -> Tensor:
        """Say for each two unlike seats whether they are active together for so long that they are two people's."""
        active = (functional.avg_pool1d(self.activity, CHUNK // 2, ceil_mode=True) > _AUDIBLE).float()
        together = active @ active.T
        least = torch.minimum(together.diagonal()[:, None], together.diagonal()).mul(0.05).clamp_min(_LEAST_TOGETHER)
        return (together >= least) & (self.similarity < _UNLIKE)

    def neighbourhoods(self, alike: float = _SIBLINGS) -> Tensor:
        """Group the seats that are so alike that they may be one person's, as a (group, seat) matrix of ones."""
        labels = cluster(self.similarity.numpy(), alike)
        return torch.from_numpy(labels == np.unique(labels)[:, None]).to(self.activity)


def highest_between(uses: Tensor, by_seat: Tensor) -> Tensor:
    """Give each two users the highest value of a (seat, seat) table among their seats. uses: (user, seat) flags."""
    to_seats = torch.where(uses[:, :, None], by_seat, 0).amax(1)
    return torch.where(uses, to_seats[:, None], 0).amax(2)


def find_seats(observations: Iterable[Observation], probability: Tensor) -> Seats:
    """Find the seats in several passes over the observations. `probability` is that of speech in every frame."""
    one_seat = Seats(activity=probability[None], similarity=torch.ones(1, 1))
    channels = usable_channels(seen.conditions for seen in observations)
    if len(channels) < 2:
        return one_seat
    space = Space.fit(observations, channels)
    chunks = sign_chunks(observations, space, probability)
    members, similarity = cluster_chunks(chunks)
    if len(members) < 2:
        return one_seat
    activity = probability.new_zeros(len(members), len(probability))
    for seat, starts in enumerate(members):
        activity[seat, (starts[:, None] + torch.arange(CHUNK)).flatten()] = 1
    shapes = _initial_shapes(observations, space, activity)
    for _ in range(_ROUNDS):
        shapes, activity = _reestimate(observations, space, shapes, len(probability))
    return Seats(activity=activity, similarity=similarity)


def cluster_chunks(chunks: Chunks) -> tuple[list[Tensor], Tensor]:
    """Return the first frames of each seat's chunks, and the seats' similarity. It errs towards too many seats.

    Neighbouring chunks are nearly always one seat's, so their similarity is the measure for all others.
    """
    similarity = chunks.signatures @ chunks.signatures.T
    neighbours = similarity.diagonal(1)[chunks.starts.diff() <= 2 * CHUNK]
    if len(neighbours) == 0:
        return [], similarity
    typical = max(float(neighbours.median()), 0.1)
    labels = cluster(similarity.numpy(), _SAME_SEAT * typical)
    names, sizes = np.unique(labels, return_counts=True)
    kept: list[Tensor] = []
    centres = chunks.signatures[:0]
    for index in np.argsort(-sizes, kind="stable"):
        member = torch.from_numpy(labels == names[index])
        centre = chunks.signatures[member].mean(0, keepdim=True)
        if bool((centres @ centre[0] < _UNLIKE * typical).all()):
            has_room = sizes[index] >= _LEAST_CHUNKS and len(kept) < 2 * _MOST_SEATS
        else:
            has_room = sizes[index] >= _SURE_CHUNKS and len(kept) < _MOST_SEATS
        if has_room and not _is_mixture(centre[0], centres):
            kept.append(member)
            centres = torch.cat([centres, centre])
    counts = torch.tensor([float(member.sum()) for member in kept])
    between = relative_similarity(centres * counts[:, None], counts, typical).clamp(0, 1).fill_diagonal_(1)
    return [chunks.starts[member] for member in kept], between


def _is_mixture(centre: Tensor, larger: Tensor) -> bool:
    """Say whether two larger seats together explain a signature that neither explains alone."""
    if len(larger) < 2:
        return False
    seats = functional.normalize(larger, dim=1)
    alone = seats @ functional.normalize(centre, dim=0)
    between = (seats @ seats.T).clamp(-0.99, 0.99)
    weight = (alone[:, None] - between * alone) / (1 - between.square())  # least squares, of the row's seat in a pair
    explained = weight * alone[:, None] + weight.T * alone
    return bool(((explained > _MIXED**2) & (weight > 0.2) & (weight.T > 0.2) & (between < 0.5)).any())


def _initial_shapes(observations: Iterable[Observation], space: Space, activity: Tensor) -> Tensor:
    """Estimate each seat's matrix B from its own chunks, and last the background's: (freq, seat + 1, ...)."""
    shapes = torch.zeros(())
    for seen in observations:
        shapes = shapes + first_shapes(space.table(seen), seen, activity[:, seen.frames])
    return shapes


def first_shapes(table: Tensor, seen: Bins, activity: Tensor) -> Tensor:
    """Sum z z^H for each seat where its (seat, time) `activity` says that it speaks, and last for the background."""
    seats = seen.speech_mask.float().square()[:, None] * activity
    return scatter(table, torch.cat([seats, background_weights(seen)[:, None]], 1))


def _reestimate(
    observations: Iterable[Observation], space: Space, shapes: Tensor, frames: int
) -> tuple[Tensor, Tensor]:
    """Do one round of EM, with priors of the seats that vary in time. Return the new shapes, and the activity."""
    new_shapes = torch.zeros_like(shapes)
    activity = shapes.real.new_zeros(shapes.shape[1] - 1, frames)
    for seen in observations:
        table = space.table(seen)
        shares, weights = share_out(table, seen, shapes)
        new_shapes += scatter(table, weights)
        activity[:, seen.frames] = shares * seen.speech_probability
    return new_shapes, activity


def share_out(table: Tensor, seen: Bins, shapes: Tensor) -> tuple[Tensor, Tensor]:
    """Do the E-step. Returns each seat's share of the speech, (seat, time), and the weights for the next shapes."""
    distance, log_det = distances(table, shapes)
    likelihood = (-log_det - shapes.shape[-1] * distance.log()).softmax(1) + 1e-12
    speech = seen.speech_mask.float().clamp(0.01, 0.99)[:, None]
    seats = likelihood[:, :-1] * speech
    noise = likelihood[:, -1:] * (1 - speech)
    prior = torch.full_like(seats[0], 1 / seats.shape[1])
    for _ in range(_PRIOR_ROUNDS):
        joint = seats * prior
        evidence = joint.sum(1, keepdim=True) + noise
        posterior = joint / evidence
        share = (posterior * speech).mean(0)
        prior = (functional.avg_pool1d(share, _SMOOTHING, 1, _SMOOTHING // 2) + 1e-5) ** _SPARSITY
        prior = prior / prior.sum(0)
    # What the network takes for speech, but comes from no seat, is partly discounted.
    seated = share.sum(0).clamp_min(1e-10)
    shares = share / seated * (seated / speech.mean(0)).sqrt()
    return shares, torch.cat([posterior, noise / evidence], 1) / distance
