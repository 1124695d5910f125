"""Spatial covariance matrices, (..., freq, channel, channel)."""

import torch
from torch import Tensor

LOADING = 2e-5
"""Of the mean diagonal. With less, float32 rounding can leave a close-set array's covariance indefinite."""
_QUIETEST_NOISE = 1e-4  # of the speech's power


def by_frequency(spectrum: Tensor) -> Tensor:
    """The same (..., channel, freq, time) values, stored so that each frequency's matrix is contiguous."""
    return spectrum.transpose(-3, -2).contiguous().transpose(-3, -2)


def covariance(spectrum: Tensor, mask: Tensor) -> Tensor:
    """sum_t m y y^H / sum_t m, of a (..., channel, freq, time) spectrum and a (..., freq, time) mask."""
    return hermitian_product(spectrum.transpose(-3, -2), mask / mask.sum(-1, keepdim=True).clamp_min(1e-10))


def speech_and_noise(spectrum: Tensor, masks: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    """Both covariances. Faint white noise is assumed, or clean speech would be taken for the noise and cancelled."""
    speech, noise = (covariance(spectrum, mask) for mask in masks)
    channels = spectrum.shape[-3]
    white = (_QUIETEST_NOISE / channels * trace(speech))[..., None, None] * torch.eye(channels, device=noise.device)
    return speech, noise + white


def hermitian_product(y: Tensor, weights: Tensor) -> Tensor:
    """sum_t w y y^H, of (..., row, time) values and (..., time) weights."""
    # With y = a + ib, the one real product [a + b, b - a] [a, b]^T is half the work of the complex one.
    a, b = y.real.contiguous(), y.imag.contiguous()
    weights = weights[..., None, :]
    return from_packed((a + b).mul_(weights) @ a.mT + (b - a).mul_(weights) @ b.mT)


def from_packed(packed: Tensor) -> Tensor:
    """The Hermitian matrix whose real and imaginary parts sum to `packed`: one is symmetric, the other skew."""
    return torch.complex(packed + packed.mT, packed - packed.mT) / 2


def trace(cov: Tensor) -> Tensor:
    return cov.diagonal(dim1=-2, dim2=-1).real.sum(-1)


def unit_trace(cov: Tensor) -> Tensor:
    return cov * trace(cov).abs().clamp_min(torch.finfo(cov.dtype).tiny ** 0.5).reciprocal()[..., None, None]


def loaded(cov: Tensor, loading: float) -> Tensor:
    """In double precision, at unit trace and safely invertible, whatever the recording level."""
    channels = cov.shape[-1]
    return unit_trace(cov.to(torch.complex128)) + loading / channels * torch.eye(channels, device=cov.device)
