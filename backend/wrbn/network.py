"""The wide residual BLSTM network: residual convolutions build features, and BLSTMs classify them."""

from collections.abc import Sequence
from typing import Annotated

from torch import Tensor, nn
from torch.nn import functional

from ...checks import Count, Fraction, OptionalCount, Rule, checked, list_of, whole
from ...frontend.networks.layers import Blstm, ForwardOptions, Norm, every_nth, name_norms
from .acoustic_model import AcousticModel, Depth, TimeStride, Units
from .features import BANDS

_STEM_CHANNELS = 16
_MOST_GROUPS = 4  # each halves the bands, and five bands cannot be halved
_WIDTHS = Rule(
    f"a list of 1 to {_MOST_GROUPS} whole numbers from 1",
    lambda value: list_of(whole(1)).accepts(value) and len(value) <= _MOST_GROUPS,
)


class _Block(nn.Module):
    """A residual block of two convolutions, on (batch, channel, time, band). The stride is along the bands."""

    def __init__(self, inputs: int, outputs: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.stride = stride
        self.first_norm = Norm(inputs)
        self.first = nn.Conv2d(inputs, outputs, 3, stride=(1, stride), padding=1, bias=False)
        self.second_norm = Norm(outputs)
        self.second = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.dropout = nn.Dropout(dropout)
        keeps_shape = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if keeps_shape else nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor, options: ForwardOptions, lengths: Tensor | None) -> Tensor:
        y = self.first(functional.elu(self.first_norm(x, options, lengths)))
        y = self.second(self.dropout(functional.elu(self.second_norm(y, options, lengths))))
        return y + self.shortcut(every_nth(x, (1, self.stride)))


@checked
class Wrbn(AcousticModel):
    """The network of Heymann et al., in the sizes of conf/model.

    `projection` maps all bands of all channels to the BLSTM's input. Without it, each channel is reduced to one
    learned weighting of its bands, as in the paper.
    """

    def __init__(
        self,
        units: Units,
        widths: Annotated[Sequence[int], _WIDTHS],
        blocks: Depth,
        time_stride: TimeStride,
        projection: OptionalCount,
        lstm_units: Count,
        lstm_layers: Depth,
        dense: Count,
        dropout: Fraction,
        conv_dropout: Fraction,
    ) -> None:
        super().__init__(units, time_stride, 2 * lstm_units, dense)
        self.stem = nn.Conv2d(3, _STEM_CHANNELS, 3, stride=(time_stride, 2), padding=1, bias=False)
        self.blocks = nn.ModuleList()
        channels = _STEM_CHANNELS
        for group, width in enumerate(widths):
            for block in range(blocks):
                stride = 2 if group > 0 and block == 0 else 1
                self.blocks.append(_Block(channels, width, stride, conv_dropout))
                channels = width
        bands = BANDS // 2 ** len(widths)
        self.conv_norm = Norm(channels)
        self.collapse = nn.Linear(channels * bands if projection else bands, projection or 1, bias=False)
        lstm_inputs = projection or channels
        self.lstm_norm = Norm(lstm_inputs)
        self.blstm = Blstm(lstm_inputs, lstm_units, lstm_layers, concatenate=True, dropout=dropout)
        self.dense = nn.Linear(2 * lstm_units, dense, bias=False)
        self.dense_norm = Norm(dense)
        self.dropout = nn.Dropout(dropout)
        self.projects = projection is not None
        name_norms(self)

    def encode(self, x: Tensor, options: ForwardOptions, lengths: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        """Run the layers. The hidden ones are the BLSTM's input and the output of each of its layers."""
        x = self.stem(x.permute(0, 3, 1, 2))
        for block in self.blocks:
            x = block(x, options, lengths)
        x = functional.elu(self.conv_norm(x, options, lengths)).permute(0, 2, 3, 1)
        x = self.collapse(x.flatten(2)) if self.projects else self.collapse(x.mT).squeeze(-1)
        x = self.lstm_norm(x.mT, options, lengths).mT
        hidden = self.blstm.layers(x, options, lengths)
        x = self.dense(self.dropout(hidden[-1]))
        x = functional.elu(self.dense_norm(x.mT, options.from_span(), lengths)).mT
        return x, hidden
