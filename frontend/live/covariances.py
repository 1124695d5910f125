"""Covariances that remember a stream's frames, and slowly forget them."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..enhancement.masks import Masks
from ..spatial.covariance import hermitian_product, trace, with_noise_floor


@dataclass(frozen=True, kw_only=True)
class RecursiveCovariance:
    """The sums Phi(t) = a Phi(t-1) + m y y^H and n(t) = a n(t-1) + m, at the recording's own level."""

    decay: float  # a, per frame
    product: Tensor | float = 0.0  # Phi, (freq, channel, channel)
    mass: Tensor | float = 0.0  # n, (freq,)

    def after(self, spectrum: Tensor, mask: Tensor, scale: Tensor) -> "RecursiveCovariance":
        """Add the frames of a (channel, freq, time) spectrum, whose powers have been divided by `scale`."""
        count = spectrum.shape[-1]
        weights = mask * self.decay ** torch.arange(count - 1, -1, -1, device=mask.device)
        product = hermitian_product(spectrum.transpose(0, 1), weights).to(torch.complex128) * scale
        kept = self.decay**count
        return replace(self, product=kept * self.product + product, mass=kept * self.mass + weights.sum(-1))

    def mean(self) -> Tensor:
        """Return Phi / n."""
        return self.product * (1 / (torch.as_tensor(self.mass) + 1e-10))[:, None, None]


@dataclass(frozen=True, kw_only=True)
class RecursiveStatistics:
    """The covariances of speech and of noise."""

    memories: tuple[RecursiveCovariance, ...]

    def after(self, spectrum: Tensor, masks: Masks, frames: slice, scale: Tensor) -> "RecursiveStatistics":
        """Add these frames of a spectrum and of its masks."""
        pairs = zip(self.memories, masks, strict=True)
        memories = tuple(memory.after(spectrum[..., frames], mask[:, frames], scale) for memory, mask in pairs)
        return replace(self, memories=memories)

    def covariances(self, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
        """Return both, and the scale by which they have been divided to fit `dtype` whatever the level has been."""
        speech, noise = (memory.mean() for memory in self.memories)
        scale = (trace(speech) + trace(noise)).mean().clamp_min(1e-100)
        speech_cov, noise_cov = ((cov * scale.reciprocal()).to(dtype) for cov in (speech, noise))
        return speech_cov, with_noise_floor(noise_cov, speech_cov), scale
