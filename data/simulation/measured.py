"""Measured impulse responses in place of a simulated room."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import fft

from ...errors import InputError
from ...records import RATE
from ..audio.files import AudioFile
from .rooms import COHERENCE_BANDS, EARLY, Responses, fft_size

_NEIGHBOURS = 7  # bands over which the coherence is averaged


def read_responses(paths: Sequence[Path]) -> Responses:
    """Make a room of files with one source's responses each."""
    responses = []
    for path in paths:
        responses.append(AudioFile(path).read())
        if not responses[-1].any():
            raise InputError(f"{path}: is silent, and so no impulse response.")
    return measured_responses(responses)


def measured_responses(responses: Sequence[np.ndarray]) -> Responses:
    """Make a room of (channel, tap) responses: the talker's, then those of the point noises.

    Late reverberation is diffuse, so the talker's gives the coherence of diffuse noise without any geometry.
    """
    taps = fft_size(max(response.shape[1] for response in responses))
    padded = [np.pad(response, ((0, 0), (0, taps - response.shape[1]))) for response in responses]
    whole = np.array(padded, np.float32)
    direct_sound = np.abs(whole[0]).max(0).argmax()
    early = np.where(np.arange(taps) < direct_sound + EARLY * RATE, whole, 0)
    mixing = np.linalg.cholesky(_coherence(whole[0] - early[0]))
    return Responses(whole=whole, early=early, mixing=mixing.astype(np.float32))


def _coherence(late: np.ndarray) -> np.ndarray:
    """Estimate the real coherence, (band, channel, channel), from einsum("bcf,bdf->bcd", spectra, spectra.conj())."""
    identity = np.eye(len(late))
    spectra = fft.rfft(late.astype(float))[:, :-1].reshape(len(late), COHERENCE_BANDS, -1).swapaxes(0, 1)
    cross = (spectra @ spectra.conj().swapaxes(1, 2)).real
    cross = np.pad(cross, ((_NEIGHBOURS // 2, _NEIGHBOURS // 2), (0, 0), (0, 0)), "edge")
    cross = np.lib.stride_tricks.sliding_window_view(cross, _NEIGHBOURS, 0).sum(-1) + 1e-30 * identity
    scale = np.sqrt(cross.diagonal(axis1=1, axis2=2))
    return cross / scale[:, :, None] / scale[:, None] + 1e-5 * identity
