"""A beamformer's weights on a stream, brought up to date now and then."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..enhancement.filters import MaskBeamformer
from ..enhancement.masks import EstimatedMasks, Masks, NetworkMasks, sharpen
from ..enhancement.postfilter import spatial_cues
from ..enhancement.spectra import Spectra
from ..spatial.beamformers import apply_weights
from ..spatial.pooling import median
from .covariances import RecursiveStatistics
from .masks import SlidingNetwork, Span

AIM_EVERY = 3
"""Steps after which a beam is aimed again in any case."""
_NEW_SOUND = 0.15  # the rise of `_most_outside` at which it is aimed at once
_DEEPEST_FALL = 1e12  # in power, that the cues follow: a muted input may be constant, and has no level at all
_SPEECH_BAND = slice(8, 256)  # 125 Hz to 4 kHz
_EDGE = 2  # frames at a window's start that reach past it
_REVISED = 6  # frames whose masks are estimated again next time, when more of what follows is known


@dataclass(frozen=True, kw_only=True)
class _Aim:
    """A beam's weights, and the noise that they are for."""

    weights: Tensor
    noise_cov: Tensor
    scale: Tensor  # by which `noise_cov` has been divided

    def filter(self, spectra: Spectra, span: Span) -> tuple[Tensor, Tensor]:
        """Return a window's beam, and the post-filter's cues for a span of it."""
        beam = apply_weights(self.weights, spectra.mixture)
        fall = (self.scale / spectra.level.double().square()).clamp_max(_DEEPEST_FALL)
        noise_cov = self.noise_cov * fall.to(spectra.level)
        frames = span.with_context
        return beam, spatial_cues(spectra.mixture[..., frames], beam[:, frames], self.weights, noise_cov)


@dataclass(frozen=True, kw_only=True)
class Steering:
    """Aims a beam every few steps, and at once when sound comes from somewhere new."""

    spatial_filter: MaskBeamformer
    statistics: RecursiveStatistics  # of the frames that have settled
    hindsight: int  # frames that a full window has beyond those of AIM_EVERY steps
    network: SlidingNetwork | None = None
    span: Span | None = None  # that the statistics were last given
    aim: _Aim | None = None
    age: int = 0  # steps since then
    outside: float = 0.0  # the most sound outside the beam then

    def step(self, spectra: Spectra, span: Span, reference: int) -> tuple[Tensor, Tensor, "Steering"]:
        """Return a window's beam, and the post-filter's cues for a span of it."""
        if self.aim is not None and self.age < AIM_EVERY:
            beam, cues = self.aim.filter(spectra, span)
            if _most_outside(cues) < self.outside + _NEW_SOUND:
                return beam, cues, replace(self, age=self.age + 1)
        aim, steering = self._aim(spectra, span.origin, reference)
        beam, cues = aim.filter(spectra, span)
        return beam, cues, replace(steering, aim=aim, age=1, outside=_most_outside(cues))

    def _aim(self, spectra: Spectra, origin: int, reference: int) -> tuple[_Aim, "Steering"]:
        """Aim from a window, which begins at the stream's frame `origin`, and from what has left it.

        Its frames count with their latest masks, and settle only when they are about to leave. By then the mixture
        model has heard enough of a new talker not to take them for noise.
        """
        masks, network = self._masks(spectra, origin)
        span = Span.following(self.span, origin, spectra.frames, self.hindsight - _EDGE)
        spectrum = spectra.mixture
        scale = spectra.level.double().square()
        settled = self.statistics.after(spectrum, masks, slice(span.first, span.stop), scale)
        so_far = settled.after(spectrum, masks, slice(span.stop, None), scale)
        speech_cov, noise_cov, own_scale = so_far.covariances(spectrum.dtype)
        one_hot = torch.eye(len(spectrum)).to(spectra.level)[reference]
        weights = self.spatial_filter.beamformer(speech_cov, noise_cov, one_hot)
        aim = _Aim(weights=weights, noise_cov=noise_cov, scale=own_scale)
        return aim, replace(self, statistics=settled, network=network, span=span)

    def _masks(self, spectra: Spectra, origin: int) -> tuple[Masks, SlidingNetwork | None]:
        """Estimate a window's masks. Only our own estimator can keep its network's masks of the earlier frames."""
        source = self.spatial_filter.masks
        if not isinstance(source, EstimatedMasks) or type(own := source.estimator) is not NetworkMasks:
            return source(spectra), None
        spectrum = spectra.mixture
        network = self.network or SlidingNetwork(network=own.model, revised=_REVISED)
        by_channel, network = network.run(spectrum[own.channels_heard(len(spectrum))], origin)
        return sharpen(median(by_channel, 0), spectrum, own.iterations, own.weight), network


def _most_outside(cues: Tensor) -> float:
    """Measure the sound outside the beam in the frame that has most, as the mean of log(1 + its ratio to the noise)."""
    whole = cues[1, _SPEECH_BAND, :-1]  # the last frame is cut off in its middle, which smears its spectrum
    return float(whole.log1p().mean(0).max())
