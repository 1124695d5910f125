"""Mask estimators: which bins of an array's spectrum are speech, and which are noise."""

from typing import Protocol

import torch
from torch import Tensor, nn

from ...checks import NonNegative, OptionalCount, Whole, checked
from ...records import RATE
from ..networks.masks import run_network
from ..spatial.cacgmm import refine
from ..spatial.pooling import median
from ..stft import BINS, power, stft
from .spectra import Spectra

Masks = tuple[Tensor, Tensor]
"""The masks of speech and of noise, each (..., freq, time)."""


class MaskEstimator(Protocol):
    """Tells speech from noise. A class of the user's needs only this."""

    def __call__(self, spectrum: Tensor) -> Masks:
        """Estimate the masks of a (..., channel, freq, time) spectrum."""


class MaskSource(nn.Module):
    """Where a beamformer gets its masks from."""

    def forward(self, spectra: Spectra) -> Masks:
        """Return the masks of a window."""
        raise NotImplementedError


class EstimatedMasks(MaskSource):
    """Takes an estimator's masks of the dereverberated spectrum."""

    def __init__(self, estimator: MaskEstimator) -> None:
        super().__init__()
        self.estimator = estimator

    def forward(self, spectra: Spectra) -> Masks:
        return self.estimator(spectra.dereverberated)


class OracleMasks(MaskSource):
    """Computes ideal masks from the true speech at each microphone: the ceiling for any mask estimator."""

    def forward(self, spectra: Spectra) -> Masks:
        if spectra.window.speech_images is None:
            raise ValueError("Oracle masks need the speech alone.")
        return oracle_masks(spectra.mixture, stft(spectra.window.speech_images / spectra.level))


@checked
class NetworkMasks(nn.Module):
    """Takes the median of a network's masks over some microphones, then `iterations` rounds of spatial refinement."""

    def __init__(
        self, model: nn.Module, microphones: OptionalCount = None, iterations: Whole = 0, weight: NonNegative = 1.0
    ) -> None:
        super().__init__()
        self.model = model
        self.microphones = microphones
        self.iterations = iterations
        self.weight = weight

    def channels_heard(self, channels: int) -> list[int]:
        """Choose the microphones that the network is given, among so many."""
        count = min(self.microphones or channels, channels)
        return [index * channels // count for index in range(count)]

    def forward(self, spectrum: Tensor) -> Masks:
        heard = self.channels_heard(spectrum.shape[-3])
        masks = [run_network(self.model, spectrum[..., channel, :, :]) for channel in heard]
        return sharpen(median(torch.stack(masks), 0), spectrum, self.iterations, self.weight)


def oracle_masks(mixture: Tensor, speech: Tensor) -> Masks:
    """Pool the ideal masks of all microphones. Both spectra are (..., channel, freq, time)."""
    is_speech, is_noise = binary_masks(speech, mixture - speech)
    return median(is_speech, -3), median(is_noise, -3)


def binary_masks(speech: Tensor, noise: Tensor) -> Masks:
    """Compute the ideal masks of two (..., freq, time) spectra. Bins where neither clearly wins belong to neither."""
    freqs = torch.linspace(0, RATE / 2, BINS, device=speech.device)[:, None]
    threshold = 2.5 - 2.5 * torch.cos(torch.pi * ((freqs - 2300) / 1600).clamp(0, 1))  # dB
    speech_power = power(speech)
    noise_power = power(noise)
    possible = speech_power > 1e-5 * speech_power.amax((-2, -1), keepdim=True)
    possible[..., :4, :] = False
    possible[..., 500:, :] = False
    is_speech = possible & (speech_power > noise_power * 10 ** (threshold / 10))
    is_noise = ~possible | (speech_power < 0.1 * noise_power)
    return is_speech.to(speech_power.dtype), is_noise.to(speech_power.dtype)


def sharpen(masks: Tensor, spectrum: Tensor, iterations: int, weight: float = 1.0) -> Masks:
    """Turn pooled masks, (..., 2, freq, time), into weights for the covariances, with spatial refinement if asked."""
    speech, noise = masks.square().unbind(-3)
    if iterations == 0 or spectrum.shape[-3] == 1:
        return speech, noise
    speech = refine(spectrum, speech / (speech + noise).clamp_min(1e-10), iterations, weight=weight)
    return speech, 1 - speech
