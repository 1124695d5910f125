"""The normalisation layer and the BLSTM that the mask networks and the acoustic model are built from."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from .precision import Lstm

NormMode = Literal["utterance", "frozen", "online", "batch"]
Moments = tuple[Tensor, Tensor]
"""A mean and a variance, each (batch, channel)."""
LstmState = tuple[Tensor, Tensor]
"""The hidden vector and the cell."""

_EPSILON = 1e-5
_MOMENTUM = 0.03  # of the frozen statistics, per training step
_VARIANCE_FLOOR = 0.01  # on an online variance, against the frozen one
_SMOOTHING_BLOCK = 128  # frames


@dataclass(frozen=True)
class ForwardOptions:
    """How one pass through a network runs.

    In a stream, frames before the `span` only give context, and those after it are look-ahead. The next pass goes on
    from the span's end, with the `statistics` and the forward `lstm_states` that this one updates in place.
    """

    mode: NormMode = "utterance"
    _: KW_ONLY
    chunks: tuple[int, int] | None = None  # frames per BLSTM chunk, and of look-ahead; None is the whole input
    decay: float = 0.999  # of online statistics, per input frame
    shifts: dict[str, Tensor] = field(default_factory=dict)  # (batch, channel), added after the named Norm
    statistics: dict[str, Moments] = field(default_factory=dict)  # online ones, of the named Norm
    span: tuple[int, int] | None = None
    lstm_states: dict[int, LstmState] = field(default_factory=dict)  # by layer

    def strided(self, stride: int) -> "ForwardOptions":
        """Return the options for layers that see only every `stride`th frame."""
        span = self.span and (self.span[0] // stride, self.span[1] // stride)
        return replace(self, decay=self.decay**stride, span=span)

    def from_span(self) -> "ForwardOptions":
        """Return the options for layers that no longer see the frames before the span, as after a Blstm."""
        return replace(self, span=self.span and (0, self.span[1] - self.span[0]))


class Norm(nn.Module):
    """Normalises each channel of (batch, channel, time, ...) with the statistics that the options' mode chooses.

    `utterance` takes them from each item, `frozen` from training, and `online` tracks them frame by frame.
    `batch`, for training, pools the items and updates the frozen statistics.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.name = ""  # set by `name_norms`
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("variance", torch.ones(channels))

    def forward(self, x: Tensor, options: ForwardOptions, lengths: Tensor | None = None) -> Tensor:
        """Normalise `x`. Frames past an item's length do not count towards its statistics, and come out as zeros."""
        if options.mode == "utterance":
            y = self._per_item(x, lengths)
        elif options.mode == "online":
            y = self._online(x, options, lengths)
        else:
            training = options.mode == "batch"
            y = functional.batch_norm(x, self.mean, self.variance, self.weight, self.bias, training, _MOMENTUM)
        if (shift := options.shifts.get(self.name)) is not None:
            y = y + _with_axes_of(shift.to(y.dtype), y)
        return _zero_padding(y, lengths)

    def _per_item(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        if x.is_cuda and lengths is None:  # a kernel for each item would leave a GPU idle
            return functional.group_norm(x, x.shape[1], self.weight, self.bias, _EPSILON)
        # On a CPU, batch_norm is many times faster than instance_norm or group_norm on channels-last input.
        items = []
        for index, item in enumerate(x.movedim(1, -1).unbind()):
            valid = item if lengths is None else item[: int(lengths[index])]
            flat = valid.reshape(-1, x.shape[1])
            y = torch.batch_norm(flat, self.weight, self.bias, None, None, True, 0.0, _EPSILON, False).view(valid.shape)
            items.append(y if lengths is None else torch.cat([y, torch.zeros_like(item[len(valid) :])]))
        stacked = items[0][None] if len(items) == 1 else torch.stack(items)  # a lone item is not copied
        return stacked.movedim(-1, 1)

    def _online(self, x: Tensor, options: ForwardOptions, lengths: Tensor | None) -> Tensor:
        """Track m <- m + (1-a) e and v <- a v + (1-a) (s + a e^2), for a frame of mean m + e and variance s."""
        frames = x.float().reshape(*x.shape[:3], -1)
        first, stop = options.span or (0, x.shape[2])
        frame_mean = frames[:, :, first:].mean(-1)
        frame_variance = (frames[:, :, first:] - frame_mean[..., None]).square().mean(-1)

        frozen = (self.mean.expand(len(x), -1), self.variance.expand(len(x), -1))
        start_mean, start_variance = options.statistics.get(self.name, frozen)
        mean = _smooth(frame_mean, start_mean, options.decay)
        error = frame_mean - _prepend(start_mean, 1, mean[..., :-1])
        variance = _smooth(frame_variance + options.decay * error.square(), start_variance, options.decay)

        items = torch.arange(len(x))
        last = stop - first - 1 if lengths is None else lengths - 1
        options.statistics[self.name] = (mean[items, :, last].detach(), variance[items, :, last].detach())

        mean = _prepend(start_mean, first, mean)
        variance = _prepend(start_variance, first, variance).maximum(_VARIANCE_FLOOR * self.variance[:, None])
        scale = self.weight[:, None] * (variance + _EPSILON).rsqrt()
        y = (frames - mean[..., None]) * scale[..., None] + self.bias[:, None, None]
        return y.view(x.shape).to(x.dtype)


def name_norms(network: nn.Module) -> None:
    """Give each Norm the name by which `ForwardOptions` addresses it."""
    for name, module in network.named_modules():
        if isinstance(module, Norm):
            module.name = name


def _with_axes_of(leading: Tensor, x: Tensor) -> Tensor:
    """Append axes of length 1 until `leading` broadcasts against `x`."""
    return leading.reshape(leading.shape + (1,) * (x.ndim - leading.ndim))


def _prepend(value: Tensor, count: int, x: Tensor) -> Tensor:
    """Put `count` frames of `value` before those of (..., time)."""
    return torch.cat([value[..., None].expand(-1, -1, count), x], -1)


def _zero_padding(x: Tensor, lengths: Tensor | None) -> Tensor:
    """Clear the frames of (batch, channel, time, ...) that lie past each item's length."""
    if lengths is None:
        return x
    valid = torch.arange(x.shape[2], device=x.device) < lengths.to(x.device)[:, None, None]
    return x.where(_with_axes_of(valid, x), 0)


def _smooth(x: Tensor, start: Tensor, decay: float) -> Tensor:
    """Compute y[t] = decay y[t-1] + (1 - decay) x[t] along the last axis, from y[-1] = start."""
    steps = torch.arange(_SMOOTHING_BLOCK).to(x)
    kernel = ((1 - decay) * decay ** (steps - steps[:, None]).clamp_min(0)).triu()
    blocks = []
    with torch.autocast(x.device.type, enabled=False):
        for block in x.split(_SMOOTHING_BLOCK, -1):
            count = block.shape[-1]
            blocks.append(block @ kernel[:count, :count] + start[..., None] * decay ** (steps[:count] + 1))
            start = blocks[-1][..., -1]
    return torch.cat(blocks, -1)


class Blstm(nn.Module):
    """Stacked bidirectional LSTMs over (batch, time, feature), on whole inputs or in latency-controlled chunks.

    In chunks, the forward state carries over and the backward one starts afresh at the end of the look-ahead,
    so no output depends on more than chunk + look-ahead frames of the future, however many layers there are.
    Directions are summed, except in the last layer with `concatenate`.
    """

    def __init__(self, inputs: int, units: int, layers: int = 1, concatenate: bool = False, dropout: float = 0) -> None:
        super().__init__()
        self.concatenate = concatenate
        self.dropout = nn.Dropout(dropout)
        sizes = [inputs] + [units] * (layers - 1)
        self.forwards = nn.ModuleList(Lstm(size, units, batch_first=True) for size in sizes)
        self.backwards = nn.ModuleList(Lstm(size, units, batch_first=True) for size in sizes)

    def forward(self, x: Tensor, options: ForwardOptions, lengths: Tensor | None = None) -> Tensor:
        """Return the output of the last layer."""
        return self.layers(x, options, lengths)[-1]

    def layers(self, x: Tensor, options: ForwardOptions, lengths: Tensor | None = None) -> list[Tensor]:
        """Return the input, and the output of each layer."""
        first, stop = options.span or (0, x.shape[1])
        x = x[:, first:]
        frames = x.shape[1]
        states = options.lstm_states if options.span else {}
        if options.chunks is None:
            return [y[:, 0] for y in self._in_windows(x[:, None], stop - first, frames, lengths, states)]

        chunk, ahead = options.chunks
        padding = -frames % chunk + ahead
        windows = functional.pad(x, (0, 0, 0, padding)).unfold(1, chunk + ahead, chunk).mT
        outputs = self._in_windows(windows, chunk, frames, lengths, states)
        return [y[:, :, :chunk].flatten(1, 2)[:, :frames] for y in outputs]

    def _in_windows(
        self, x: Tensor, chunk: int, frames: int, lengths: Tensor | None, states: dict[int, LstmState]
    ) -> list[Tensor]:
        """Run every layer on (batch, window, time, feature), whose windows start `chunk` frames apart."""
        order = _reversed_order(x, chunk, torch.full((len(x),), frames) if lengths is None else lengths)

        def reverse(windows: Tensor) -> Tensor:
            return windows.reshape(len(order), -1).index_select(0, order).view(windows.shape)

        outputs = [x]
        for index, (forwards, backwards) in enumerate(zip(self.forwards, self.backwards, strict=True)):
            dropped = self.dropout(x)
            past, states[index] = _carry_forwards(forwards, dropped, chunk, states.get(index))
            future = reverse(backwards(reverse(dropped).flatten(0, 1))[0]).view(past.shape)
            if self.concatenate and index == len(self.forwards) - 1:
                x = torch.cat([past, future], -1)
            elif x.shape == past.shape:
                x = past + future + x
            else:
                x = past + future
            outputs.append(x)
        return outputs


def _reversed_order(windows: Tensor, chunk: int, lengths: Tensor) -> Tensor:
    """Index the flattened frames so that each window's valid ones are reversed, and padding never reaches them."""
    batch, count, width = windows.shape[:3]
    device = windows.device
    starts = chunk * torch.arange(count, device=device)
    valid = (lengths.to(device)[:, None] - starts).clamp(0, width).view(-1, 1)
    steps = torch.arange(width, device=device)
    within_window = torch.where(steps < valid, valid - 1 - steps, steps)
    return (within_window + width * torch.arange(batch * count, device=device)[:, None]).flatten()


def _carry_forwards(lstm: nn.Module, windows: Tensor, chunk: int, state: LstmState | None) -> tuple[Tensor, LstmState]:
    """Run forwards over (batch, window, time, feature), handing on the state at the end of each chunk."""
    outputs = []
    states = []
    for window in windows[:, :, :chunk].unbind(1):
        output, state = lstm(window, state)
        outputs.append(output)
        states.append(state)
    main = torch.stack(outputs, 1)
    if windows.shape[2] == chunk:
        return main, states[-1]
    at_chunk_ends = tuple(torch.stack(part, 2).flatten(1, 2) for part in zip(*states, strict=True))
    ahead = lstm(windows[:, :, chunk:].flatten(0, 1), at_chunk_ends)[0]
    return torch.cat([main, ahead.unflatten(0, main.shape[:2])], 2), states[-1]


def every_nth(planes: Tensor, stride: tuple[int, int]) -> Tensor:
    """Take the places of (batch, channel, time, band) that a strided 1x1 convolution would read, with channels last.

    oneDNN's own strided 1x1 convolution corrupts memory in its backward pass if there are few channels.
    """
    return planes.permute(0, 2, 3, 1)[:, :: stride[0], :: stride[1]].contiguous().permute(0, 3, 1, 2)
