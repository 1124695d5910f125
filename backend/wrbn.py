"""The wide residual BLSTM network: residual convolutions build features, and BLSTMs classify them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..frontend.layers import Blstm, Context, Norm, name_norms
from ..records import RATE
from .features import BANDS, HOP, LogMel, with_deltas
from .lexicon import PHONES, unit_count

FRAME_CLASSES = (3 * (len(PHONES) + 1), len(PHONES) + 1, len(PHONES) + 1)
"""A frame's HMM state, and the phones before and after its own; silence counts as a phone."""
_STEM = 16


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.first_norm, self.first = Norm(inputs), nn.Conv2d(inputs, outputs, 3, (1, stride), 1, bias=False)
        self.second_norm, self.second = Norm(outputs), nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.dropout = nn.Dropout(dropout)
        same = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same else nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor, context: Context, lengths: Tensor | None) -> Tensor:
        y = self.first(functional.elu(self.first_norm(x, context, lengths)))
        y = self.second(self.dropout(functional.elu(self.second_norm(y, context, lengths))))
        # Sliced by hand: oneDNN's strided 1x1 convolution corrupts memory in its backward pass with few channels.
        return y + self.shortcut(x.permute(0, 2, 3, 1)[:, :, :: self.first.stride[1]].contiguous().permute(0, 3, 1, 2))


class Wrbn(nn.Module):
    """The sizes are in conf/model. `projection` maps all bands of all channels to the BLSTM's input;
    without it, each channel is reduced to one learned weighting of its bands, as in the paper.
    """

    def __init__(
        self,
        units: str,
        widths: Sequence[int],
        blocks: int,
        time_stride: int,
        projection: int | None,
        lstm_units: int,
        lstm_layers: int,
        dense: int,
        dropout: float,
        conv_dropout: float,
    ) -> None:
        super().__init__()
        self.units, self.time_stride, self.frame_period = units, time_stride, time_stride * HOP / RATE
        self.log_mel, self.input_norm = LogMel(), Norm(3 * BANDS)
        self.stem = nn.Conv2d(3, _STEM, 3, (time_stride, 2), 1, bias=False)
        self.blocks = nn.ModuleList()
        inputs, bands = _STEM, BANDS >> len(widths)
        for group, width in enumerate(widths):
            for block in range(blocks):
                self.blocks.append(_Block(inputs, width, 2 if group and not block else 1, conv_dropout))
                inputs = width
        self.conv_norm = Norm(inputs)
        self.collapse = nn.Linear(inputs * bands if projection else bands, projection or 1, bias=False)
        self.lstm_norm = Norm(projection or inputs)
        self.blstm = Blstm(projection or inputs, lstm_units, lstm_layers, concatenate=True, dropout=dropout)
        self.dense, self.dense_norm = nn.Linear(2 * lstm_units, dense, bias=False), Norm(dense)
        self.dropout, self.output = nn.Dropout(dropout), nn.Linear(dense, unit_count(units))
        self.frame_output = nn.Linear(2 * lstm_units, sum(FRAME_CLASSES))  # for training alone
        name_norms(self)

    def forward(
        self,
        features: Tensor,
        context: Context,
        lengths: Tensor | None = None,
        transform: Tensor | None = None,
        band_mask: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Log-probabilities and the BLSTM's output, both (batch, time / time_stride, ...).

        features: from `log_mel`, (batch, time, band). transform: (band, band), a speaker's mixing of the bands.
        band_mask: (batch, time or 1, band); zeros hide the input.
        """
        if transform is not None:
            visible = features if band_mask is None else features * band_mask
            with torch.autocast(features.device.type, enabled=False):
                features = visible @ transform.T
        x = with_deltas(features, lengths)
        x = self.input_norm(x.flatten(2).mT, context, lengths).mT.reshape(x.shape)
        if band_mask is not None:
            x = x * band_mask[..., None]
        x, context = self.stem(x.permute(0, 3, 1, 2)), context.strided(self.time_stride)
        lengths = None if lengths is None else (lengths + self.time_stride - 1) // self.time_stride
        for block in self.blocks:
            x = block(x, context, lengths)
        x = functional.elu(self.conv_norm(x, context, lengths)).permute(0, 2, 3, 1)
        x = self.collapse(x.mT).squeeze(-1) if self.collapse.out_features == 1 else self.collapse(x.flatten(2))
        hidden = self.blstm(self.lstm_norm(x.mT, context, lengths).mT, context, lengths)
        x = functional.elu(self.dense_norm(self.dense(self.dropout(hidden)).mT, context.past_blstm(), lengths)).mT
        return self.output(x).float().log_softmax(-1), hidden
