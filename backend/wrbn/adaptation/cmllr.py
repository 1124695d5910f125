"""Constrained MLLR: the affine map of the input's cepstra that a speaker-independent mixture likes best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....checks import Count, Positive, checked
from ....records import RATE
from ..alignment import STATES_PER_PHONE, best_states
from ..conditioning import Conditioning
from ..features import BANDS, HOP, dct_basis
from ..recogniser import WrbnRecogniser
from ..word_times import state_log_probs
from .gaussians import CEPSTRA, GaussianLayer
from .gmm import Mixtures
from .gradient import TwoPass

_SWEEPS = 10


@torch.no_grad()
def labelled_cepstra(recogniser: WrbnRecogniser, features: Tensor, units: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Return the cepstra of the frames of speech, less the utterance's mean, and their HMM states.

    CTC's spikes are no segments, so the phones are aligned with the network's frame-level output instead.
    """
    cepstra = features[0] @ dct_basis(CEPSTRA).to(features)
    _, hidden = recogniser.run(features, Conditioning())
    log_probs = state_log_probs(recogniser.network, hidden[-1][0], len(cepstra))
    states = torch.from_numpy(best_states(log_probs.numpy(), units)).to(cepstra.device)
    is_speech = states >= STATES_PER_PHONE  # the first phone is silence
    return (cepstra - cepstra.mean(0))[is_speech], states[is_speech]


def estimate(x: Tensor, states: Tensor, mixtures: Mixtures, prior_frames: float, rounds: int) -> Tensor:
    """Find the W = [A b] that maximises n log|det A| + sum_t log p(A x + b), drawn to the identity by `prior_frames`.

    With zeta = [x; 1] and w the posteriors over the variances, G = einsum("tmi,tj,tk->ijk", w, zeta, zeta) and
    k = einsum("tmi,tmi,tj->ij", w, means, zeta).
    """
    zeta = functional.pad(x, (0, 1), value=1)
    identity = torch.eye(x.shape[1], x.shape[1] + 1).to(x)
    transform = identity
    for _ in range(rounds):
        weights = mixtures.posteriors(zeta @ transform.T, states)[..., None] / mixtures.variances[states]
        gram = torch.stack([(zeta.T * column) @ zeta for column in weights.sum(1).T]).double()
        linear = ((weights * mixtures.means[states]).sum(1).T @ zeta).double()
        pull = prior_frames / len(x) * gram.diagonal(dim1=1, dim2=2)
        gram = gram + pull.diag_embed()
        linear = linear + pull * identity
        transform = torch.from_numpy(_solve_rows(gram.cpu().numpy(), linear.cpu().numpy(), len(x))).to(x)
    return transform


def _solve_rows(gram: np.ndarray, linear: np.ndarray, frames: int) -> np.ndarray:
    """Set each row in turn to w = G^-1 (r p + k), with p its cofactors and r the better root of a quadratic."""
    transform = np.eye(*linear.shape)
    inverses = np.linalg.inv(gram)
    for _ in range(_SWEEPS):
        for row, inverse in enumerate(inverses):
            cofactors = np.append(np.linalg.inv(transform[:, :-1])[:, row], 0)
            square = cofactors @ inverse @ cofactors
            cross = cofactors @ inverse @ linear[row]
            roots = (-cross + np.array([1, -1]) * np.sqrt(cross**2 + 4 * square * frames)) / (2 * square)
            objectives = frames * np.log(np.abs(roots * square + cross)) - roots**2 * square / 2
            transform[row] = inverse @ (roots[objectives.argmax()] * cofactors + linear[row])
    return transform


@checked
@dataclass(frozen=True, kw_only=True)
class Cmllr(TwoPass):
    """Gives the network the mapped features in a second pass. Its own normalisation takes the place of b."""

    model: GaussianLayer
    prior_seconds: Positive
    rounds: Count

    def fit(self, waveforms: Sequence[Tensor]) -> Conditioning:
        """Estimate the map of the cepstra, and express it as one of the mel bands."""
        labelled = [labelled_cepstra(self.recogniser, *utterance) for utterance in self.first_pass(waveforms)]
        if not any(len(states) for _, states in labelled):
            return Conditioning()
        cepstra, states = (torch.cat(parts) for parts in zip(*labelled, strict=True))
        prior_frames = self.prior_seconds * RATE / HOP
        matrix = estimate(cepstra, states, self.model.spectral, prior_frames, self.rounds)[:, :-1]
        change = matrix - torch.eye(CEPSTRA).to(cepstra)
        basis = dct_basis(CEPSTRA).to(cepstra)
        return Conditioning(transform=torch.eye(BANDS).to(cepstra) + basis @ change @ basis.T)
