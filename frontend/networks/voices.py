"""A network that turns speech into a speaker embedding, so that the same voice gives nearly the same direction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...checks import Count, Rule, checked, list_of, whole
from ..stft import power, stft
from .layers import every_nth

FFT_SIZE = 512
FFT_HOP = 256
FFT_BINS = FFT_SIZE // 2 + 1
FRAME_HOP = 4 * FFT_HOP
"""Samples between frame features. Frame t is centred on sample t * FRAME_HOP."""
CONTEXT = 24 * FRAME_HOP
"""A frame's features depend on no sample further away than this, so long audio can be encoded in overlapping pieces."""

_LOCAL_REACH = 31  # spectra on each side of a local mean
_POWER_FLOOR = 1e-5  # against the local level
_VARIANCE_FLOOR = 1e-4
_STAGE_STRIDES = ((1, 1), (1, 2), (2, 2), (1, 1))  # in time and in frequency
_BAND_STRIDE = 8  # of the stem and the stages together
_WIDTHS = Rule(
    f"a list of {len(_STAGE_STRIDES)} whole numbers from 1",
    lambda value: list_of(whole(1)).accepts(value) and len(value) == len(_STAGE_STRIDES),
)


@dataclass(frozen=True, kw_only=True)
class VoiceFrames:
    """What the network hears in each frame, ready to be pooled over any choice of frames."""

    features: Tensor  # (..., time, feature)
    attention: Tensor  # (..., time), from 0 to 1: how much the frame says about the voice


def spectrogram(waveform: Tensor) -> Tensor:
    """Compute the power spectra that the network reads, (..., time, freq), of a (..., sample) waveform."""
    return power(stft(waveform, FFT_HOP, FFT_SIZE).mT)


def log_planes(bands: Tensor) -> Tensor:
    """Turn (batch, time, band) powers into the network's two input planes, (batch, time, band, 2).

    The first is the log power relative to the level of the second around it, so the recording level cannot matter.
    The other has each band's own local mean removed as well, and with it the colouring of room and microphone.
    """
    level = _local_mean(bands.mean(-1, keepdim=True)).clamp_min(1e-30)
    log_power = (bands / level + _POWER_FLOOR).log()
    return torch.stack([log_power, log_power - _local_mean(log_power)], -1)


def _local_mean(values: Tensor) -> Tensor:
    """Average (batch, time, band) values over the second around each time, or as much of it as there is."""
    planes = values.unsqueeze(2).permute(0, 3, 1, 2)
    means = functional.avg_pool2d(planes, (2 * _LOCAL_REACH + 1, 1), 1, (_LOCAL_REACH, 0), count_include_pad=False)
    return means.squeeze(-1).mT


def weighted_statistics(features: Tensor, weights: Tensor) -> Tensor:
    """Compute the weighted mean and standard deviation over time, side by side.

    features: (..., time, feature).
    weights: not negative, (..., window, time).
    Returns (..., window, 2 * feature).
    """
    shares = weights / weights.sum(-1, keepdim=True).clamp_min(1e-20)
    mean = shares @ features
    variance = shares @ features.square() - mean.square()
    return torch.cat([mean, (variance.clamp_min(0) + _VARIANCE_FLOOR).sqrt()], -1)


def _convolution(inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int] = (1, 1)) -> nn.Sequential:
    """Make a convolution over time and frequency that is followed by batch normalisation."""
    padding = (kernel[0] // 2, kernel[1] // 2)
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs))


class _ResidualBlock(nn.Module):
    """Two convolutions whose result is added to their input."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        self.first = _convolution(inputs, outputs, kernel, stride)
        self.second = _convolution(outputs, outputs, kernel)
        keeps_shape = inputs == outputs and stride == (1, 1)
        self.shortcut = nn.Identity() if keeps_shape else _convolution(inputs, outputs, (1, 1))
        self.stride = stride

    def forward(self, planes: Tensor) -> Tensor:
        residual = self.second(self.first(planes).relu_())
        return residual.add_(self.shortcut(every_nth(planes, self.stride))).relu_()


@checked
class VoiceNetwork(nn.Module):
    """A small ResNet over log-mel spectra, with attentive statistics pooling.

    Calling it embeds whole crops. To embed many windows of one signal, `encode` it once and `pool` the frames.
    The mel filters are a buffer, which training fills and the model file keeps.
    """

    mel_filters: Tensor

    def __init__(
        self,
        bands: Count = 64,
        widths: Annotated[Sequence[int], _WIDTHS] = (32, 64, 96, 96),
        units: Count = 256,
        features: Count = 512,
        embedding: Count = 192,
    ) -> None:
        super().__init__()
        self.register_buffer("mel_filters", torch.zeros(bands, FFT_BINS))
        self.band_norm = nn.BatchNorm1d(2 * bands)
        self.stem = _convolution(2, widths[0], (5, 5), (2, 2))
        shapes = zip([widths[0], *widths[:-1]], widths, _STAGE_STRIDES, strict=True)
        self.stages = nn.Sequential(*(_ResidualBlock(a, b, (3, 3), stride) for a, b, stride in shapes))
        coarse_bands = -(-bands // _BAND_STRIDE)
        self.squeeze = _convolution(widths[-1] * coarse_bands, units, (1, 1))
        self.temporal = _ResidualBlock(units, units, (3, 1))
        self.expand = _convolution(units, features, (1, 1))
        self.attention = nn.Linear(units, 1)
        self.statistics_norm = nn.BatchNorm1d(2 * features)
        self.projection = nn.Linear(2 * features, embedding, bias=False)
        self.embedding_norm = nn.BatchNorm1d(embedding, affine=False)

    def forward(self, waveform: Tensor, weights: Tensor | None = None) -> Tensor:
        """Embed a (..., sample) waveform at 16 kHz as unit vectors, (..., embedding).

        weights: how much each frame counts, (..., time). Without them, all frames do.
        """
        frames = self.encode(waveform)
        if weights is None:
            weights = torch.ones_like(frames.attention)
        return self.pool(frames, weights.unsqueeze(-2)).squeeze(-2)

    def encode(self, waveform: Tensor) -> VoiceFrames:
        """Compute the features of a (..., sample) waveform, in `frame_count(samples)` frames."""
        return self.encode_spectrogram(spectrogram(waveform))

    def encode_spectrogram(self, spectra: Tensor) -> VoiceFrames:
        """Compute frame features from what `spectrogram` returns. Under autocast, the convolutions alone use it."""
        with torch.autocast(spectra.device.type, enabled=False):
            bands = spectra.reshape(-1, *spectra.shape[-2:]) @ self.mel_filters.mT
            inputs = self.band_norm(log_planes(bands).reshape(-1, self.band_norm.num_features))
        # Planes are (batch, channel, time, band) with channels last in memory, where convolutions are fastest.
        planes = self.stem(inputs.view(*bands.shape, 2).permute(0, 3, 1, 2)).relu_()
        planes = self.stages(planes.contiguous(memory_format=torch.channels_last))
        columns = planes.permute(0, 2, 3, 1).flatten(2).unsqueeze(2).permute(0, 3, 1, 2)
        hidden = self.temporal(self.squeeze(columns).relu_())
        features = self.expand(hidden).relu_().squeeze(-1).mT.to(spectra.dtype)
        attention = self.attention(hidden.squeeze(-1).mT).to(spectra.dtype).sigmoid()
        shape = (*spectra.shape[:-2], features.shape[1])
        return VoiceFrames(features=features.reshape(*shape, -1), attention=attention.reshape(shape))

    def pool(self, frames: VoiceFrames, weights: Tensor) -> Tensor:
        """Embed each window as a unit vector, (..., window, embedding).

        weights: how much each frame counts in each window, (..., window, time). Only their ratios within a window
            matter, and a window whose weights are all zero gives a finite vector that means nothing.
        """
        with torch.autocast(weights.device.type, enabled=False):
            statistics = weighted_statistics(frames.features, weights * frames.attention.unsqueeze(-2))
            embeddings = self.embedding_norm(self.projection(self.statistics_norm(statistics.flatten(0, -2))))
        return functional.normalize(embeddings, dim=-1).unflatten(0, statistics.shape[:-1])


def frame_count(samples: int) -> int:
    """Count the frames that `VoiceNetwork.encode` makes of this many samples."""
    return (samples + FFT_HOP - 1) // FRAME_HOP + 1
