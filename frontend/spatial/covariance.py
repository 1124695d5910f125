"""Spatial covariance matrices, (..., freq, channel, channel)."""

from collections.abc import Callable

import torch
from torch import Tensor

LOADING = 2e-5
"""Of the mean diagonal. With less, float32 rounding can leave a close-set array's covariance indefinite."""
_WORKING_SET = 2**19
_GPU_WORKING_SET = 2**26  # there, each group's launches cost more than a miss of the cache
_QUIETEST_NOISE = 1e-4  # of the speech's power
_NOISE_BESIDE_A_LONE_SOURCE = 0.03


def by_frequency(spectrum: Tensor) -> Tensor:
    """Return the same (..., channel, freq, time) values, stored so that each frequency's matrix is contiguous."""
    return spectrum.transpose(-3, -2).contiguous().transpose(-3, -2)


def in_groups(function: Callable[..., Tensor], spectrum: Tensor, *masks: Tensor, rows: int) -> Tensor:
    """Apply `function` to (freq, channel, time) values and (freq, time) masks, a few frequencies at a time.

    It works on `rows` complex numbers per bin; groups are sized to keep those in the processor's cache.
    Returns (..., freq, ...).
    """
    y = spectrum.transpose(-3, -2)
    working_set = _WORKING_SET if y.is_cpu else _GPU_WORKING_SET
    size = max(1, working_set // (rows * spectrum.shape[-1]))
    groups = [y.flatten(0, -3).split(size), *(mask.flatten(0, -2).split(size) for mask in masks)]
    return torch.cat([function(*group) for group in zip(*groups, strict=True)]).unflatten(0, y.shape[:-2])


def covariance(spectrum: Tensor, mask: Tensor) -> Tensor:
    """Average y y^H over time, weighted by the mask: sum_t m y y^H / sum_t m.

    spectrum: y, (..., channel, freq, time). mask: m, (..., freq, time).
    The sum is einsum("...ft,...cft,...dft->...fcd", m, y, y.conj()).
    """
    sums = in_groups(hermitian_product, spectrum, mask, rows=2 * spectrum.shape[-3])
    return sums * mask.sum(-1).clamp_min(1e-10).reciprocal()[..., None, None]


def speech_and_noise(spectrum: Tensor, masks: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    """Estimate the covariances of speech and of noise from their masks."""
    speech_cov, noise_cov = (covariance(spectrum, mask) for mask in masks)
    return speech_cov, with_noise_floor(noise_cov, speech_cov)


def with_noise_floor(noise_cov: Tensor, speech_cov: Tensor) -> Tensor:
    """Add faint white noise to `noise_cov`. Without it, clean speech would be taken for the noise and cancelled.

    Where all sound comes from one place, a filter can only trade one part of the speech for another, so more is added.
    """
    channels = speech_cov.shape[-1]
    likeness = (unit_trace(noise_cov) * unit_trace(speech_cov).conj()).real.sum((-2, -1))  # 1 for a single source
    is_lone = likeness.quantile(0.6, -1, keepdim=True).clamp(0, 1) ** 32  # low frequencies are alike in any case
    level = (_QUIETEST_NOISE + _NOISE_BESIDE_A_LONE_SOURCE * is_lone) / channels * trace(speech_cov)
    return noise_cov + level[..., None, None] * torch.eye(channels, device=noise_cov.device)


def hermitian_product(y: Tensor, weights: Tensor) -> Tensor:
    """Compute sum_t w y y^H, of (..., row, time) values and (..., time) weights.

    This is einsum("...t,...ct,...dt->...cd", w, y, y.conj()).
    """
    # Re((1 - i) c) = Re c + Im c, and the real part of y y^H is a product of real views: half the work.
    y = y if y.stride(-1) == 1 else y.contiguous()
    weighted = y * torch.complex(weights, -weights).contiguous()[..., None, :]
    return from_packed(torch.view_as_real(weighted).flatten(-2) @ torch.view_as_real(y).flatten(-2).mT)


def from_packed(packed: Tensor) -> Tensor:
    """Rebuild the Hermitian matrix whose real and imaginary parts sum to `packed`: one is symmetric, the other skew."""
    half = packed / 2
    return torch.complex(half + half.mT, half - half.mT)


def trace(cov: Tensor) -> Tensor:
    """Sum the real diagonal of each matrix."""
    return cov.diagonal(dim1=-2, dim2=-1).real.sum(-1)


def unit_trace(cov: Tensor) -> Tensor:
    """Scale each matrix to a trace of one. A matrix of zeros stays as it is."""
    return cov * trace(cov).abs().clamp_min(torch.finfo(cov.dtype).tiny ** 0.5).reciprocal()[..., None, None]


def loaded(cov: Tensor, loading: float) -> Tensor:
    """Make a covariance safely invertible at any recording level: double precision, unit trace, a loaded diagonal."""
    channels = cov.shape[-1]
    return unit_trace(cov.to(torch.complex128)) + loading / channels * torch.eye(channels, device=cov.device)


def whitening(cov: Tensor, loading: float) -> Tensor:
    """Find W such that W C W^H = I, for C = loaded(cov)."""
    root = torch.linalg.cholesky(loaded(cov, loading))
    return torch.linalg.solve_triangular(root, torch.eye(cov.shape[-1]).to(root), upper=False)
