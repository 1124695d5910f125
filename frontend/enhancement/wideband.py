"""Enhancement above 7 kHz, where no mask network looks, for output that keeps a recording's bandwidth."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from ..networks.masks import MODELLED_BINS
from ..stft import HOP, SIZE, istft, stft
from .filters import Beam, at_reference, high_band_guide
from .postfilter import Gains
from .spectra import Spectra


def extend_bandwidth(spectra: Spectra, beam: Beam, enhanced: Tensor, gains: Gains | None) -> Tensor | None:
    """Join the `enhanced` spectrum below 7 kHz with the beamformed wide band above, if the window has one.

    gains: the post-filter's. Returns the waveform, as long as the window's wide band.
    """
    window = spectra.window
    if window.wideband is None:
        return None
    scale = window.scale
    samples = window.wideband.shape[-1]
    padded = functional.pad(window.wideband / spectra.level, (0, scale * window.samples - samples))
    # Frames that are `scale` times as long have the same times and bins.
    microphones = stft(padded, scale * HOP, scale * SIZE)
    high_band = beam.filter_high_band(microphones)
    if gains is not None:
        microphone = at_reference(microphones[..., MODELLED_BINS:, :], beam.reference)
        high_band = replace(gains, beam=high_band_guide(gains.beam)).apply(high_band, microphone)
    spectrum = torch.cat([scale * enhanced[..., :MODELLED_BINS, :], high_band], -2)
    return istft(spectrum, samples) * spectra.level[..., 0]
