"""From seats to people. The voice joins the seats of someone who moves, and parts those who share a seat."""

import torch
from torch import Tensor
from torch.nn import functional

from .linkage import cluster, relative_similarity
from .samples import VoiceSamples
from .seats import Seats, highest_between

_TYPICAL = (0.4, 0.7)  # the range within which the similarity of one person's samples is believed
_SAME_CLUSTER = 0.75  # of that similarity
_MOST_SAMPLES = 3000  # of a seat, that are clustered; the rest join the nearest cluster
_MOST_CLUSTERS = 160  # shared among the seats

# Two clusters are one person if the similarity of their voices, with these added, reaches 1.
_SAME_SEAT = 0.78  # for the same seat, where seats tell people apart
_NO_SEATS = 0.36  # where they do not, as on one microphone
_MOVE = 0.38  # for different seats, of which one is taken only after the other is left
_BACK_AND_FORTH = 0.22  # for different seats that are taken in turn, once both voices are well known
_WELL_KNOWN = 60  # seconds
_ELSEWHERE = 0.08  # for any others
_AT_ONCE = 0.5  # taken away where their seats speak at the same time
_DOUBT = 0.3  # divided by the root of the smaller one's seconds
# A long recording gives a voice more chances to sound unlike itself, so there a cluster counts by its share.
_SHARED_SECONDS = 120
# In a short one few people move, and one seat follows another by chance, so there the seats count for more.
_SECONDS_TO_MOVE = 60  # of speech
_LEAST_MOBILITY = 0.4

_LEAST_SECONDS = 3.0  # of a person's speech
_LEAST_SHARE = 0.01  # and of all speech
_LEAST_IN_OWN_SEAT = 0.5  # seconds that will do in a seat unlike all others
_OWN_SEAT = 0.45


def group_people(samples: VoiceSamples, seats: Seats, least: int, most: int, caution: float = 0) -> Tensor:
    """Return the number of the person whom each sample belongs to, with `least` to `most` people if it can.

    caution: how much more alike the voices from different seats must be to be taken for one person's.
    """
    typical = _typical_similarity(samples)
    clusters = _Clusters(samples, seats, _first_clusters(samples, typical, least), typical)
    while len(clusters) > least:
        scores = clusters.scores(caution)
        are_people = clusters.are_people()
        first, second = divmod(int(scores.argmax()), len(scores))
        # A count that is given must not be made up of scraps while two people are merged.
        are_needed = least > 1 and are_people[first] and are_people[second] and are_people.sum() <= least
        is_finished = scores.max() < 1 or are_needed
        if is_finished and not are_people.all():
            first = int(torch.where(are_people, torch.inf, clusters.seconds).argmin())
            second = int(scores[first].argmax())
        elif is_finished and len(clusters) <= most:
            break
        clusters.merge(first, second)
    return clusters.labels


def _typical_similarity(samples: VoiceSamples) -> float:
    """Measure how alike two samples of one person are in this recording. Neighbours are nearly always one person's."""
    neighbours = (samples.embeddings[1:] * samples.embeddings[:-1]).sum(1)[samples.follows[1:]]
    return float(neighbours.median().clamp(*_TYPICAL)) if len(neighbours) >= 5 else _TYPICAL[0]


def _first_clusters(samples: VoiceSamples, typical: float, least: int) -> Tensor:
    """Cluster each seat's samples by voice, into too many rather than too few, and if possible at least `least`."""
    labels = torch.zeros_like(samples.seats)
    most = _MOST_CLUSTERS // len(samples.seats.unique())
    count = 0
    for seat in samples.seats.unique():
        own = (samples.seats == seat).nonzero()[:, 0]
        chosen = samples.embeddings[own[:: len(own) // _MOST_SAMPLES + 1]]
        found = torch.from_numpy(cluster((chosen @ chosen.T).numpy(), _SAME_CLUSTER * typical, least))
        sizes = found.bincount()
        largest = sizes.argsort(descending=True, stable=True)[: min(int((sizes > 0).sum()), most)]
        centres = functional.normalize((found == largest[:, None]).float() @ chosen, dim=1)
        labels[own] = count + (samples.embeddings[own] @ centres.T).argmax(1)
        count += len(largest)
    return labels.unique(return_inverse=True)[1]


class _Clusters:
    """Sets of samples that may each be a person, held as sums so that they merge cheaply."""

    def __init__(self, samples: VoiceSamples, seats: Seats, labels: Tensor, typical: float) -> None:
        members = functional.one_hot(labels).T.float()
        self.labels = labels
        self.seconds = members @ samples.seconds
        self._typical = typical
        self._counts = members.sum(1)
        self._voices = members @ samples.embeddings
        self._seat_similarity = seats.similarity
        self._at_once = seats.speak_at_once().float()
        self._seats = members @ functional.one_hot(samples.seats, len(seats.activity)).float()
        # Seats tell people apart as far as two samples are unlikely to come from the same one.
        use = self._seats.sum(0) / len(labels)
        self._telling = min(float(1 - use @ seats.similarity @ use) / 0.4, 1)
        # For each two clusters, the number of pairs of samples in which the first cluster's comes first.
        in_order = members[:, samples.starts.argsort(stable=True)]
        self._precedes = in_order.cumsum(1) @ in_order.T

    def __len__(self) -> int:
        return len(self._counts)

    def scores(self, caution: float) -> Tensor:
        """Score how likely each pair is one person, by voice, by place, and by whether one place follows the other."""
        voice = relative_similarity(self._voices, self._counts, self._typical)
        same_seat = _NO_SEATS + (_SAME_SEAT - _NO_SEATS) * self._telling
        same_place = self._by_cluster(self._seat_similarity)
        place = _ELSEWHERE + (same_seat - _ELSEWHERE) * same_place.square()
        seconds = torch.minimum(self.seconds[:, None], self.seconds)
        total = self.seconds.sum()
        mobility = (total / _SECONDS_TO_MOVE).clamp(_LEAST_MOBILITY, 1)
        ordered = torch.maximum(self._precedes, self._precedes.T) / (self._counts[:, None] * self._counts)
        move = mobility * torch.where(ordered > 0.95, _MOVE, _BACK_AND_FORTH * (seconds / _WELL_KNOWN).clamp_max(1))
        by_share = (seconds * _SHARED_SECONDS / total).clamp_min(_LEAST_SECONDS)
        told_by_seat = self._telling * (1 - same_place) * (1 - mobility)
        doubt = _DOUBT * torch.minimum(seconds, by_share).rsqrt() * (1 - told_by_seat)
        at_once = self._by_cluster(self._at_once) * (1 - same_place)
        against = _AT_ONCE * at_once + caution * (1 - same_place)
        return (voice + torch.maximum(place, move) + doubt - against).fill_diagonal_(-torch.inf)

    def are_people(self) -> Tensor:
        """Say which hold enough speech to be a person."""
        in_own_seat = self._by_cluster(self._seat_similarity).fill_diagonal_(0).amax(1) < _OWN_SEAT
        least = max(_LEAST_SECONDS, _LEAST_SHARE * float(self.seconds.sum()))
        return self.seconds >= torch.where(in_own_seat, _LEAST_IN_OWN_SEAT, least)

    def merge(self, first: int, second: int) -> None:
        """Make two clusters one."""
        target = torch.arange(len(self))
        target[second] = first
        target = target.unique(return_inverse=True)[1]
        joins = functional.one_hot(target).T.float()
        self.labels = target[self.labels]
        self.seconds = joins @ self.seconds
        self._counts = joins @ self._counts
        self._voices = joins @ self._voices
        self._seats = joins @ self._seats
        self._precedes = joins @ self._precedes @ joins.T

    def _by_cluster(self, by_seat: Tensor) -> Tensor:
        """Give each pair of clusters the highest value of a (seat, seat) table, among the seats that they often use."""
        uses = self._seats >= 0.25 * self._seats.amax(1, keepdim=True)
        return highest_between(uses, by_seat)
