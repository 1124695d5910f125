"""The front-end for one talker on healthy microphones: dereverberate, mask, beamform, post-filter."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .beamformers import apply_weights, best_reference, delay_sum_weights, quadratic
from .covariance import by_frequency, covariance, speech_and_noise
from .masks import MaskEstimator, OracleMasks
from .postfilter import MaskFilter, is_clean, spatial_cues
from .stft import istft, stft

Beamformer = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Weights from the speech covariance, the noise covariance and the one-hot reference."""


@dataclass(frozen=True)
class Output:
    audio: Tensor  # (..., sample)
    reference: Tensor  # (...), the index of a channel
    powers: Tensor | None = None  # (..., before | after, speech | noise), as the masks estimate them


class Frontend(nn.Module):
    """(..., channel, sample) at 16 kHz to (..., sample), aligned with a reference microphone. Differentiable.

    beamformer: a function of the covariances, "delay_sum", or None for the reference microphone alone.
    """

    def __init__(
        self,
        beamformer: Beamformer | str | None,
        masks: MaskEstimator | OracleMasks | None = None,
        dereverb: Callable[[Tensor], Tensor] | None = None,
        postfilter: MaskFilter | None = None,
    ) -> None:
        super().__init__()
        self.beamformer, self.masks, self.dereverb, self.postfilter = beamformer, masks, dereverb, postfilter

    def forward(self, waveform: Tensor) -> Tensor:
        return self.process(waveform).audio

    def process(self, waveform: Tensor, speech: Tensor | None = None, preferred: int = 0) -> Output:
        """speech: the speech alone, for oracle masks. preferred: the reference, unless another is clearly better."""
        channels = waveform.shape[-2]
        reference = torch.eye(channels).to(waveform)[preferred].expand(*waveform.shape[:-1])
        if (self.beamformer is None or channels == 1) and not self.dereverb and not self.postfilter:
            return Output(waveform[..., preferred, :], reference.argmax(-1))
        # At unit level and without offset, every floor further on means the same for every recording.
        centred = waveform - waveform.mean(-1, keepdim=True)
        level = centred.detach().abs().amax((-2, -1), keepdim=True).clamp_min(1e-30)
        spectrum = heard = by_frequency(stft(centred / level))
        if self.dereverb:
            spectrum = self.dereverb(spectrum)
        cues = powers = None
        if self.beamformer is None or channels == 1:
            output = spectrum[..., preferred, :, :]
        elif isinstance(self.beamformer, str):
            weights = delay_sum_weights(covariance(spectrum, torch.ones_like(spectrum.real[..., 0, :, :])), reference)
            output = apply_weights(weights, spectrum)
        else:
            masks = self._masks(spectrum, heard, None if speech is None else speech / level)
            speech_cov, noise_cov = speech_and_noise(spectrum, masks)
            reference = best_reference(speech_cov.detach(), noise_cov.detach(), reference)
            weights = self.beamformer(speech_cov, noise_cov, reference)
            output = apply_weights(weights, spectrum)
            cues = spatial_cues(spectrum, output, weights, noise_cov) if self.postfilter else None
            filters = reference[..., None, :].to(weights.dtype), weights
            powers = torch.stack([_powers(w, speech_cov, noise_cov, masks[0]) for w in filters], -2).double()
            powers = powers * level.double().square() * waveform.shape[-1]
        if self.postfilter:
            output = output * self._gain(self.postfilter, output, cues, is_clean(heard[..., preferred, :, :]))
        return Output(istft(output, waveform.shape[-1]) * level[..., 0], reference.argmax(-1), powers)

    @staticmethod
    def _gain(postfilter: MaskFilter, output: Tensor, cues: Tensor | None, clean: Tensor) -> Tensor:
        """Without the cues for the items that are clean."""
        if cues is None or clean.all():
            return postfilter(output, None)
        gain = postfilter(output, cues)
        return torch.where(clean[..., None, None], postfilter(output, None), gain) if clean.any() else gain

    def _masks(self, spectrum: Tensor, heard: Tensor, speech: Tensor | None) -> tuple[Tensor, Tensor]:
        if self.masks is None or (isinstance(self.masks, OracleMasks) and speech is None):
            raise ValueError("This beamformer needs masks, and oracle masks need the speech alone.")
        if isinstance(self.masks, OracleMasks):
            assert speech is not None
            return self.masks(heard, stft(speech))
        return self.masks(spectrum)


def _powers(weights: Tensor, speech_cov: Tensor, noise_cov: Tensor, speech_mask: Tensor) -> Tensor:
    """Mean speech and noise power through a filter, (..., 2), without the lowest bins, which hold only rumble."""
    noise = quadratic(weights, noise_cov)
    speech = (quadratic(weights, speech_cov) - noise).clamp_min(0) * speech_mask.mean(-1)
    return torch.stack([speech, noise], -1)[..., 6:, :].sum(-2).detach()
