"""Spatial filters, which turn the microphones' spectra into one beam."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from ..networks.masks import MODELLED_BINS
from ..spatial.beamformers import Beamformer, apply_weights, best_reference, delay_sum_weights, quadratic
from ..spatial.cacgmm import refine
from ..spatial.covariance import by_frequency, covariance, speech_and_noise
from .masks import Masks, MaskSource
from .postfilter import spatial_cues
from .spectra import Spectra

_GUIDE_BINS = slice(288, MODELLED_BINS)  # 4.5 to 7 kHz: the high band comes and goes with these
_RUMBLE_BINS = 6


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """What a beamformer's weights follow from."""

    speech_cov: Tensor
    noise_cov: Tensor
    reference: Tensor  # one-hot, (..., channel)


StatisticsEstimator = Callable[[Spectra, Masks, Tensor], Statistics]
"""Estimates the statistics from a window, its masks and the preferred reference."""


def block_statistics(spectra: Spectra, masks: Masks, preferred: Tensor) -> Statistics:
    """Estimate the covariances from this window alone, and choose the best reference for them."""
    speech_cov, noise_cov = speech_and_noise(spectra.dereverberated, masks)
    reference = best_reference(speech_cov.detach(), noise_cov.detach(), preferred)
    return Statistics(speech_cov=speech_cov, noise_cov=noise_cov, reference=reference)


def at_reference(spectrum: Tensor, reference: Tensor) -> Tensor:
    """Take from (..., channel, freq, time) the channel that the one-hot `reference` names."""
    return spectrum.take_along_dim(reference.argmax(-1)[..., None, None, None], -3).squeeze(-3)


def high_band_guide(mask: Tensor) -> Tensor:
    """Reduce a (..., freq, time) mask to the one value per frame that stands for everything above 7 kHz."""
    return mask[..., _GUIDE_BINS, :].mean(-2, keepdim=True)


@dataclass(frozen=True, kw_only=True)
class Beam:
    """A spatial filter's output. Only a filter that masks steer knows more than its spectrum."""

    spectrum: Tensor  # (..., freq, time)
    reference: Tensor  # one-hot, (..., channel)

    def filter_high_band(self, wideband: Tensor) -> Tensor:
        """Filter the bins above 7 kHz of a (..., channel, freq, time) spectrum in the way that made this beam."""
        raise NotImplementedError

    def speech_mask(self) -> Tensor | None:
        """Return the mask that steered it, (..., freq, time)."""
        return None

    def cues(self) -> Tensor | None:
        """Return the post-filter's `spatial_cues`."""
        return None

    def powers(self) -> Tensor | None:
        """Estimate the mean power of speech and noise, (..., before | after, speech | noise)."""
        return None


class SpatialFilter(Protocol):
    """Makes one channel out of several."""

    def __call__(self, spectra: Spectra, preferred: Tensor, estimate: StatisticsEstimator, masks: Masks | None) -> Beam:
        """Form a beam whose reference is the one-hot `preferred`, unless `estimate` chooses another.

        A filter that masks steer takes `masks`, or without them estimates its own.
        """


@dataclass(frozen=True, kw_only=True)
class _BlindBeam(Beam):
    blind_filter: "BlindFilter"

    def filter_high_band(self, wideband: Tensor) -> Tensor:
        return self.blind_filter.filter(wideband, self.reference)[..., MODELLED_BINS:, :]


class BlindFilter:
    """A spatial filter that needs no masks."""

    def __call__(self, spectra: Spectra, preferred: Tensor, estimate: StatisticsEstimator, masks: Masks | None) -> Beam:
        spectrum = self.filter(spectra.dereverberated, preferred)
        return _BlindBeam(spectrum=spectrum, reference=preferred, blind_filter=self)

    def filter(self, spectrum: Tensor, reference: Tensor) -> Tensor:
        """Filter a (..., channel, freq, time) spectrum of any bandwidth into (..., freq, time)."""
        raise NotImplementedError


class ReferenceMicrophone(BlindFilter):
    """Takes the reference microphone alone."""

    def filter(self, spectrum: Tensor, reference: Tensor) -> Tensor:
        return at_reference(spectrum, reference)


class DelayAndSum(BlindFilter):
    """Aligns the microphones with the reference, and averages them."""

    def filter(self, spectrum: Tensor, reference: Tensor) -> Tensor:
        mixture_cov = covariance(spectrum, torch.ones_like(spectrum.real[..., 0, :, :]))
        return apply_weights(delay_sum_weights(mixture_cov, reference), spectrum)


@dataclass(frozen=True, kw_only=True)
class SteeredBeam(Beam):
    """The output of a beamformer that masks steer."""

    microphones: Tensor  # the spectrum that was filtered
    mask: Tensor
    statistics: Statistics
    beamformer: Beamformer
    weights: Tensor

    def filter_high_band(self, wideband: Tensor) -> Tensor:
        high_band = by_frequency(wideband[..., MODELLED_BINS:, :])
        speech = refine(high_band, high_band_guide(self.mask).expand_as(high_band[..., 0, :, :]), 2)
        speech_cov, noise_cov = speech_and_noise(high_band, (speech, 1 - speech))
        return apply_weights(self.beamformer(speech_cov, noise_cov, self.reference), high_band)

    def speech_mask(self) -> Tensor:
        return self.mask

    def cues(self) -> Tensor:
        return spatial_cues(self.microphones, self.spectrum, self.weights, self.statistics.noise_cov)

    @torch.no_grad()
    def powers(self) -> Tensor:
        unfiltered = self.reference[..., None, :].to(self.weights.dtype)
        return torch.stack([self._powers_through(unfiltered), self._powers_through(self.weights)], -2)

    def _powers_through(self, weights: Tensor) -> Tensor:
        noise = quadratic(weights, self.statistics.noise_cov)
        speech = (quadratic(weights, self.statistics.speech_cov) - noise).clamp_min(0) * self.mask.mean(-1)
        return torch.stack([speech, noise], -1)[..., _RUMBLE_BINS:, :].sum(-2)


def steer(beamformer: Beamformer, spectrum: Tensor, speech_mask: Tensor, statistics: Statistics) -> SteeredBeam:
    """Beamform a (..., channel, freq, time) spectrum by the statistics that its masks gave."""
    weights = beamformer(statistics.speech_cov, statistics.noise_cov, statistics.reference)
    return SteeredBeam(
        spectrum=apply_weights(weights, spectrum),
        reference=statistics.reference,
        microphones=spectrum,
        mask=speech_mask,
        statistics=statistics,
        beamformer=beamformer,
        weights=weights,
    )


class MaskBeamformer(nn.Module):
    """Steers a beamformer by the covariances that masks of speech and noise weight."""

    def __init__(self, masks: MaskSource, beamformer: Beamformer) -> None:
        super().__init__()
        self.masks = masks
        self.beamformer = beamformer

    def forward(self, spectra: Spectra, preferred: Tensor, estimate: StatisticsEstimator, masks: Masks | None) -> Beam:
        masks = masks or self.masks(spectra)
        return steer(self.beamformer, spectra.dereverberated, masks[0], estimate(spectra, masks, preferred))
