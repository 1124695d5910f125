"""Networks that mark speech and noise in the spectrogram of one channel."""

from collections.abc import Sequence
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...checks import Count, Fraction, Rule, checked, list_of, whole
from ..stft import BINS
from ..stft import power as power_of
from .layers import Blstm, ForwardOptions, Norm, name_norms
from .precision import mixed_precision

CUES = 2
MODELLED_BINS = 448  # 7 kHz. Coded speech is often empty above that, which would teach a network to remove it.
_FINE_BINS = 192  # harmonics matter up to 3 kHz
_GROUP = 4  # above that, this many bins are pooled
_BANDS = _FINE_BINS + (MODELLED_BINS - _FINE_BINS) // _GROUP
STREAM_CONTEXT = 4
"""Frames before a stream's span that the U-net's encoder sees."""
_WIDTHS = Rule(  # each stage halves the bands
    "a list of 2 to 8 whole numbers from 1", lambda value: list_of(whole(1), 2).accepts(value) and len(value) <= 8
)


def _log_power(power: Tensor) -> Tensor:
    """Take the log of the power relative to each item's mean, so that the recording level cannot matter."""
    return (power / power.mean((-2, -1), keepdim=True).clamp_min(1e-30) + 1e-6).log()


@checked
class BlstmMasks(nn.Module):
    """The network of Heymann et al.: a BLSTM and two dense layers, with separate speech and noise outputs."""

    def __init__(self, units: Count = 256, dropout: Fraction = 0.2) -> None:
        super().__init__()
        self.input_norm = Norm(BINS)
        self.blstm = Blstm(BINS, units, dropout=dropout)
        self.dense = nn.ModuleList([nn.Linear(units, BINS, bias=False), nn.Linear(BINS, BINS, bias=False)])
        self.norms = nn.ModuleList(Norm(BINS) for _ in self.dense)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(BINS, 2 * BINS)
        name_norms(self)

    def forward(self, power: Tensor, cues: Tensor | None = None, options: ForwardOptions | None = None) -> Tensor:
        """Estimate masks, (batch, speech | noise, freq, time), from a (batch, freq, time) power, without cues."""
        options = options or ForwardOptions()
        x = self.blstm(self.input_norm(_log_power(power), options).mT, options)
        for dense, norm in zip(self.dense, self.norms, strict=True):
            x = functional.relu6(norm(dense(self.dropout(x)).mT, options)).mT
        return self.output(x).to(power.dtype).sigmoid().mT.unflatten(1, (2, BINS))


class _Stage(nn.Module):
    """A convolution, a Norm and a ReLU that shrinks time and frequency by `down`, or grows them by `up`."""

    def __init__(self, inputs: int, outputs: int, down: tuple[int, int] = (1, 1), up: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        self.up = up
        self.conv = nn.Conv2d(inputs, outputs * up[0] * up[1], 3, down, 1, bias=False)
        self.norms = nn.ModuleList(Norm(outputs * up[0] * up[1]) for _ in range(2))  # without cues, and with

    def forward(self, x: Tensor, cued: bool) -> Tensor:
        """Transform (batch, time, band, channel). With the channels last, convolutions are fastest."""
        options = ForwardOptions("batch" if self.training else "frozen")
        x = self.norms[cued](self.conv(x.permute(0, 3, 1, 2)), options).relu_().permute(0, 2, 3, 1)
        batch, frames, bands, _ = x.shape
        x = x.reshape(batch, frames, bands, self.up[0], -1).transpose(2, 3)
        return x.reshape(batch, frames * self.up[0], bands * self.up[1], -1)


@checked
class UnetMasks(nn.Module):
    """A convolutional U-net around a BLSTM, which also takes the spatial cues of a beamformed signal.

    Sharing weights across frequency lets it learn from little noise, and its inner layers run at half the frame rate.
    """

    def __init__(self, widths: Annotated[Sequence[int], _WIDTHS] = (16, 64, 96, 64), units: Count = 256) -> None:
        super().__init__()
        strides = [(1, 2), (2, 2)] + [(1, 2)] * (len(widths) - 2)
        self.band_norm = Norm(_BANDS)
        self.level_norm = Norm(1)
        inputs = [2 + CUES, *widths]
        flat = widths[-1] * (_BANDS >> len(widths))
        self.encoder = nn.ModuleList(_Stage(inputs[i], widths[i], down=strides[i]) for i in range(len(widths)))
        self.squeeze = nn.Linear(flat, units)
        self.blstm = Blstm(units, units)
        self.expand = nn.Linear(units, flat)
        self.decoder = nn.ModuleList(_Stage(widths[i], widths[i - 1], up=strides[i]) for i in range(1, len(widths)))
        self.output = nn.Conv2d(widths[0], 2, 3, padding=1)
        name_norms(self)

    def forward(self, power: Tensor, cues: Tensor | None = None, options: ForwardOptions | None = None) -> Tensor:
        """Estimate masks, (batch, speech | noise, freq, time), from a (batch, freq, time) power.

        cues: power ratios from `postfilter.spatial_cues`, (batch, CUES, freq, time).
        The speech mask estimates |speech| / |mixture|, and the noise mask is its complement.
        With a span of even frames, the masks begin at its start. The frames before it count for the normalisation,
        and only the last STREAM_CONTEXT of them need cues.
        """
        options = options or ForwardOptions()
        cued = cues is not None
        first = options.span[0] if options.span else 0
        seen = power.shape[-1] - max(first - STREAM_CONTEXT, 0)
        level = _log_power(_pool(power.mT))
        planes = [self.band_norm(level.mT, options).mT, self.level_norm(level[:, None], options)[:, 0]]
        planes += [torch.zeros_like(level)] * CUES if cues is None else (0.5 * (_pool(cues.mT) + 1e-2).log()).unbind(1)
        x = torch.stack([plane[:, -seen:] for plane in planes], -1).contiguous()
        skips: list[Tensor] = []
        for stage in self.encoder:
            x = stage(x, cued)
            stride = 2 if skips else 1
            skips.append(x[:, min(first, STREAM_CONTEXT) // stride :])
        x = skips.pop()
        x = x + self.expand(self.blstm(self.squeeze(x.flatten(2)), options.from_span().strided(2))).view(x.shape)
        for stage in reversed(self.decoder):
            skip = skips.pop()
            x = stage(x, cued)[:, : skip.shape[1]] + skip
        logits = self.output(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(2).to(power.dtype)
        speech = _spread(logits.sigmoid().square())
        return torch.stack([speech, 1 - speech], 1).mT


def _pool(x: Tensor) -> Tensor:
    """Pool (..., freq) into (..., band)."""
    coarse = sum(x[..., _FINE_BINS + offset : MODELLED_BINS : _GROUP] for offset in range(_GROUP)) / _GROUP
    return torch.cat([x[..., :_FINE_BINS], coarse], -1)  # type: ignore[list-item]


def _spread(x: Tensor) -> Tensor:
    """Spread (..., band) over (..., freq). The last band stands for everything above it."""
    fine, coarse = x.split([_FINE_BINS, _BANDS - _FINE_BINS], -1)
    top = coarse[..., -1:].expand(*x.shape[:-1], BINS - MODELLED_BINS)
    return torch.cat([fine, coarse.repeat_interleave(_GROUP, -1), top], -1)


ARCHITECTURES: dict[str, type[BlstmMasks | UnetMasks]] = {"blstm": BlstmMasks, "unet": UnetMasks}


def run_network(
    network: nn.Module, spectrum: Tensor, cues: Tensor | None = None, options: ForwardOptions | None = None
) -> Tensor:
    """Estimate masks, (..., speech | noise, freq, time), from single-channel spectra, (..., freq, time)."""
    dtype = next(network.parameters()).dtype  # double precision passes through autocast unchanged
    powers = power_of(spectrum).reshape(-1, *spectrum.shape[-2:]).to(dtype)
    with mixed_precision(spectrum.device):
        masks = network(powers, None if cues is None else cues.reshape(-1, *cues.shape[-3:]).to(dtype), options)
    return masks.reshape(*spectrum.shape[:-2], *masks.shape[1:]).to(spectrum.real.dtype)
