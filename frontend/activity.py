"""What a recogniser is given: audio at one level, and only where a mask network hears speech."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .masks import run_network
from .stft import power, stft

_BAND = slice(8, 192)  # 125 Hz to 3 kHz
_SYLLABLE = 12  # frames
_LEVEL = 0.05  # RMS: the middle of the range that the WRBN is trained on


def levelled(waveform: Tensor) -> Tensor:
    centred = waveform - waveform.mean()
    centred = centred / centred.abs().max().clamp_min(1e-30)
    return centred * (_LEVEL / centred.std(correction=0).clamp_min(1e-10))


def speech_share(network: nn.Module, waveform: Tensor) -> Tensor:
    """The mean speech mask of each channel of (channel, sample)."""
    return activity(network, waveform).mean(-1)


def has_speech(network: nn.Module, waveform: Tensor, threshold: float) -> bool:
    """Whether the speech mask of (sample,) stays above `threshold` for as long as a syllable."""
    shares = activity(network, waveform[None])
    return shares.shape[1] >= _SYLLABLE and bool(functional.avg_pool1d(shares, _SYLLABLE, 1).max() > threshold)


def band_mean(mask: Tensor) -> Tensor:
    """How much of each frame of (freq, time) is speech."""
    return mask[_BAND].mean(0)


def activity(network: nn.Module, waveform: Tensor) -> Tensor:
    """(channel, time)."""
    spectrum = stft(waveform - waveform.mean(-1, keepdim=True))
    level = power(spectrum[:, _BAND]).mean(1)
    alive = level > 1e-3 * level.mean(-1, keepdim=True)  # a mask of next to nothing means nothing
    return torch.stack([band_mean(run_network(network, channel)[0]) for channel in spectrum]) * alive
