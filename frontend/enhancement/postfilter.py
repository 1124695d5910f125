"""A gentle mask on the beamformed signal, for the noise that no linear filter can remove."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ...checks import Fraction, NonNegative, checked
from ..networks.masks import run_network
from ..spatial.beamformers import quadratic
from ..spatial.covariance import LOADING, loaded, trace, whitening
from ..stft import power


def spatial_cues(spectrum: Tensor, output: Tensor, weights: Tensor, noise_cov: Tensor) -> Tensor:
    """Measure the power in the beam and outside it, each against its mean in noise: (..., 2, freq, time).

    Speech raises the first alone, while a burst of noise raises both. One channel cannot tell these apart.
    spectrum: (..., channel, freq, time), with two channels or more. output: what `weights` make of it.
    """
    channels = spectrum.shape[-3]
    noise = loaded(noise_cov, LOADING)
    level = trace(noise_cov).clamp_min(1e-20)[..., None]
    total = power(whitening(noise_cov, LOADING).to(spectrum.dtype) @ spectrum.transpose(-3, -2)).sum(-2)
    inside = power(output) / quadratic(weights.to(noise.dtype), noise).to(level.dtype).clamp_min(1e-20)[..., None]
    return (torch.stack([inside, (total - inside) / (channels - 1)], -3) / level[..., None, :, :]).clamp(0, 1e6)


def is_clean(spectrum: Tensor) -> Tensor:
    """Say whether the quietest frames of (..., freq, time) lie 24 dB under the mean, from 125 Hz to 3 kHz.

    The noise covariance then holds little but speech, and cues that are measured against it mislead.
    """
    level = power(spectrum[..., 8:192, :].detach()).mean(-2)
    return level.quantile(0.05, -1) < 10**-2.4 * level.mean(-1)


@dataclass(frozen=True, kw_only=True)
class Gains:
    """A post-filter's gains, (..., freq, time)."""

    beam: Tensor
    background: float

    def apply(self, beam: Tensor, microphone: Tensor) -> Tensor:
        """Filter a beam's spectrum, over the background from its reference microphone's."""
        return self.beam * beam + self.background * (1 - self.beam) * microphone


@checked
class MaskFilter(nn.Module):
    """Multiplies by the network's speech mask raised to `strength`, but never by less than `floor`.

    What it removes is replaced by the microphone at the gain `background`. Each block's beam leaves another amount of
    noise, and without this the background would step where blocks join.
    """

    def __init__(self, model: nn.Module, floor: Fraction, strength: NonNegative, background: Fraction = 0.0) -> None:
        super().__init__()
        self.model = model
        self.floor = floor
        self.strength = strength
        self.background = background

    def forward(self, output: Tensor, cues: Tensor | None, clean: Tensor | None = None) -> tuple[Gains, Tensor]:
        """Return the gains and the speech mask of each bin of (..., freq, time).

        `clean` items do without cues. They have more to lose than to gain, so their doubtful bins are kept.
        """
        mask = run_network(self.model, output, None if clean is not None and clean.all() else cues)[..., 0, :, :]
        if cues is not None and clean is not None and clean.any() and not clean.all():
            mask = torch.where(clean[..., None, None], run_network(self.model, output)[..., 0, :, :], mask)
        return self.gains(mask, clean), mask

    def gains(self, mask: Tensor, clean: Tensor | None) -> Gains:
        """Turn a speech mask into gains."""
        kept = mask if clean is None else torch.where(clean[..., None, None], mask * (2 - mask), mask)
        gain = self.floor + (1 - self.floor) * (kept + 1e-8) ** self.strength
        return Gains(beam=gain, background=self.background)
