"""The FastConformer encoder (Rekesh et al., 2023).

A batch is not padded. Its utterances' frames lie end to end as the rows of one matrix, which the linear layers take
whole, while attention and convolution see one utterance at a time.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .linear import Kernel, Linear, Weights
from .settings import Settings

_LOG_FLOOR = 2.0**-24
_DEVIATION_FLOOR = 1e-5
_ROWS = 8  # a batch's rows are rounded up to a multiple, because oneDNN compiles and keeps a kernel for each count
_LARGEST_REUSED_BYTES = 31 * 2**20
_STRETCH = 32  # encoder frames that are subsampled at a time, so that the feature maps stay in the processor's cache


def log_mel(waveform: Tensor, filters: Tensor, settings: Settings) -> Tensor:
    """Return a waveform's log-mel features, (time, band), with each band normalised over time."""
    emphasised = waveform - settings.preemphasis * functional.pad(waveform[:-1], (1, 0))
    window = torch.hann_window(settings.window, periodic=False, device=waveform.device)
    fft_size = 2 * (filters.shape[1] - 1)
    spectrum = torch.stft(
        emphasised, fft_size, settings.hop, settings.window, window, pad_mode="constant", return_complex=True
    ).T[:-1]
    power = spectrum.real.square() + spectrum.imag.square()
    features = (power @ filters.T + _LOG_FLOOR).log()
    centred = features - features.mean(0)
    deviation = (centred.square().sum(0) / (len(features) - 1)).sqrt()
    return centred / (deviation + _DEVIATION_FLOOR)


class Subsampling:
    """Three convolutions with a stride of two: (time, band) -> (time / 8, feature)."""

    def __init__(self, weights: Weights, kernel: type[Kernel]) -> None:
        names = [f"subsampling.spatial.{stage}" for stage in range(3)]
        self.spatial = [(weights(f"{name}.weight"), weights(f"{name}.bias")) for name in names]
        self.pointwise = [Linear(weights, f"subsampling.pointwise.{stage}", kernel) for stage in range(2)]
        self.output = Linear(weights, "subsampling.output", kernel)

    def __call__(self, features: Tensor) -> Tensor:
        """Return the last feature maps, (time / 8, band * channel), which are yet to go through `output`."""
        step = 8 * _STRETCH
        # A frame sees seven of the input's before its own, so each later stretch starts a frame early and drops it.
        later = [self._maps(features[start - 8 : start + step])[1:] for start in range(step, len(features), step)]
        return torch.cat([self._maps(features[:step]), *later])

    def _maps(self, features: Tensor) -> Tensor:
        channels_last = features[None, :, :, None].permute(0, 3, 1, 2)
        maps = functional.conv2d(channels_last, *self.spatial[0], stride=2, padding=1).relu_()
        for spatial, pointwise in zip(self.spatial[1:], self.pointwise, strict=True):
            maps = functional.conv2d(maps, *spatial, stride=2, padding=1, groups=maps.shape[1]).permute(0, 2, 3, 1)
            maps = pointwise(maps.flatten(0, 2)).relu_().view(maps.shape).permute(0, 3, 1, 2)
        return maps[0].permute(1, 2, 0).flatten(1)


class Attention:
    """Self-attention with relative positions (Dai et al., 2019).

    The score of frame i for frame j is ((q_i + u) . k_j + (q_i + v) . p_(i - j)) / sqrt(size), in each head.
    """

    def __init__(self, weights: Weights, name: str, kernel: type[Kernel], dtype: torch.dtype) -> None:
        self.input = Linear(weights, f"{name}.input", kernel)
        self.output = Linear(weights, f"{name}.output", kernel)
        self.content_bias = weights(f"{name}.content_bias")  # u, (head, size)
        self.position_bias = weights(f"{name}.position_bias")  # v
        self.positions = weights(f"{name}.positions")  # p, (distance, head, size), with distances falling through 0
        self.dtype = dtype

    def __call__(self, rows: Tensor, spans: Sequence[slice]) -> Tensor:
        heads, size = self.content_bias.shape
        queries, keys, values = self.input(rows).view(len(rows), 3, heads, size).unbind(1)
        attended = torch.zeros_like(rows)
        for span in spans:
            attended[span].view(-1, heads, size).copy_(self._attend(queries[span], keys[span], values[span]))
        return self.output(attended)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        frames, heads, size = queries.shape
        middle = len(self.positions) // 2
        positions = self.positions[middle - frames + 1 : middle + frames]
        by_distance = self._by_head(queries + self.position_bias) @ self._by_head(positions).mT
        # Frame j is at column (frames - 1 - i + j) of row i, so a row stride that is one shorter lines them up.
        distances = 2 * frames - 1
        by_frame = by_distance.as_strided((heads, frames, frames), (frames * distances, distances - 1, 1), frames - 1)
        by_content = self._by_head(queries + self.content_bias) @ self._by_head(keys).mT
        attention = by_content.float().add_(by_frame).mul_(size**-0.5).softmax(-1)
        return (attention.to(self.dtype) @ self._by_head(values)).transpose(0, 1)

    def _by_head(self, vectors: Tensor) -> Tensor:
        return vectors.transpose(0, 1).to(self.dtype, memory_format=torch.contiguous_format)


class Convolution:
    """A gated linear layer, a convolution of each feature over time, and another linear layer."""

    def __init__(self, weights: Weights, name: str, kernel: type[Kernel]) -> None:
        self.input = Linear(weights, f"{name}.input", kernel)
        self.output = Linear(weights, f"{name}.output", kernel)
        self.taps = weights(f"{name}.depthwise.weight")[:, :, None]
        self.bias = weights(f"{name}.depthwise.bias")

    def __call__(self, rows: Tensor, spans: Sequence[slice]) -> Tensor:
        gated = functional.glu(self.input(rows))
        padding = (0, self.taps.shape[-1] // 2)
        for span in spans:
            channels_last = gated[None, None, span].permute(0, 3, 1, 2)
            filtered = functional.conv2d(channels_last, self.taps, self.bias, padding=padding, groups=len(self.taps))
            channels_last.copy_(filtered)
        return self.output(functional.silu(gated, inplace=True))


class FeedForward:
    """Two linear layers with a SiLU between them."""

    def __init__(self, weights: Weights, name: str, kernel: type[Kernel]) -> None:
        self.expand = Linear(weights, f"{name}.expand", kernel)
        self.contract = Linear(weights, f"{name}.contract", kernel)

    def __call__(self, rows: Tensor) -> Tensor:
        return self.contract(functional.silu(self.expand(rows), inplace=True))


class Block:
    """A conformer block. `spans` are the rows of each utterance."""

    def __init__(self, weights: Weights, name: str, kernel: type[Kernel], dtype: torch.dtype) -> None:
        self.first = FeedForward(weights, f"{name}.feed_forward1", kernel)
        self.attention = Attention(weights, f"{name}.attention", kernel, dtype)
        self.convolution = Convolution(weights, f"{name}.convolution", kernel)
        self.second = FeedForward(weights, f"{name}.feed_forward2", kernel)
        self.norms = {
            part: (weights(f"{name}.norm_{part}.weight"), weights(f"{name}.norm_{part}.bias"))
            for part in ("feed_forward1", "self_att", "conv", "feed_forward2", "out")
        }

    def __call__(self, rows: Tensor, spans: Sequence[slice]) -> Tensor:
        rows = self.first(self._normalise(rows, "feed_forward1")).add_(rows)
        rows = self.attention(self._normalise(rows, "self_att"), spans).add_(rows)
        rows = self.convolution(self._normalise(rows, "conv"), spans).add_(rows)
        rows = self.second(self._normalise(rows, "feed_forward2")).add_(rows)
        return self._normalise(rows, "out")

    def _normalise(self, rows: Tensor, part: str) -> Tensor:
        return functional.layer_norm(rows, rows.shape[1:], *self.norms[part])


class Encoder:
    """Turns waveforms into the frames that the transducer reads. Attention's products run in `dtype`."""

    def __init__(self, weights: Weights, settings: Settings, kernel: type[Kernel], dtype: torch.dtype) -> None:
        self.settings = settings
        self.filters = weights("mel_filters")
        self.subsampling = Subsampling(weights, kernel)
        self.blocks = [Block(weights, f"blocks.{layer}", kernel, dtype) for layer in range(settings.encoder_layers)]
        self.projection = Linear(weights, "projection", kernel)
        # Once glibc has freed a block this large, it reuses smaller ones instead of mapping fresh pages for each layer.
        torch.empty(_LARGEST_REUSED_BYTES, dtype=torch.uint8)

    def __call__(self, waveforms: Sequence[Tensor]) -> list[Tensor]:
        """Return the frames, (time, feature), of each waveform, (sample,), which must be at least two hops long."""
        maps = []
        spans = []
        count = 0
        for waveform in waveforms:
            maps.append(self.subsampling(log_mel(waveform.to(self.filters), self.filters, self.settings)))
            spans.append(slice(count, count + len(maps[-1])))
            count = spans[-1].stop
        rows = self.subsampling.output(functional.pad(torch.cat(maps), (0, 0, 0, -count % _ROWS)))
        for block in self.blocks:
            rows = block(rows, spans)
        rows = self.projection(rows)
        return [rows[span] for span in spans]
