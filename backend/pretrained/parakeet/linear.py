"""Linear layers with eight-bit weights, and the kernel that suits each kind of processor.

Inputs are quantised row by row, and whole numbers add up exactly, so a row's result does not depend on its batch.
"""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

Weights = Callable[[str], Tensor]
"""Returns the prepared tensor of a name."""

_LEVELS = 127


class Kernel(Protocol):
    """Multiplies rows, (row, input), by the transpose of `weight * scale[:, None]`, (output, input)."""

    def __init__(self, weight: Tensor, scale: Tensor) -> None: ...

    def __call__(self, rows: Tensor) -> Tensor: ...


def quantise(rows: Tensor, levels: int = _LEVELS) -> tuple[Tensor, Tensor]:
    """Return whole numbers from -levels to levels, (row, column), and the step between them, (row, 1).

    `rows` is overwritten, which spares the encoder its largest temporary.

    >>> quantise(torch.tensor([[0.5, -2.0], [30.0, 10.0]]), levels=4)[0].tolist()
    [[1, -4], [4, 1]]
    """
    peak = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    step = peak.clamp_min_(1e-20).div_(levels)
    return rows.mul_(step.reciprocal()).round_().to(torch.int8), step


class MappedKernel:
    """Whole-number products on AVX-512 VNNI. It reads the weights in place, so they can stay mapped from their file."""

    def __init__(self, weight: Tensor, scale: Tensor) -> None:
        self.transposed = weight.T
        self.scale = scale

    def __call__(self, rows: Tensor) -> Tensor:
        quantised, step = quantise(rows)
        sums = torch._int_mm(quantised, self.transposed)
        converted_in_place = sums.view(torch.float32).copy_(sums)
        return converted_in_place.mul_(step).mul_(self.scale)


class PackedKernel:
    """Whole-number products on other x86 processors, where `torch._int_mm` is a plain loop.

    AVX2 adds each pair of products in 16 bits. The inputs therefore get seven bits, with which no pair saturates.
    The product is a 1x1 convolution over the rows, since oneDNN's matrix product packs its weights again in each call.
    """

    _ZERO = 64
    _POINTWISE = ([1, 1], [0, 0], [1, 1], 1)  # stride, padding, dilation and groups
    _AS_FLOATS = (1.0, 0, torch.float32, "none", (), "")  # the output's scale, zero and type, and no activation

    def __init__(self, weight: Tensor, scale: Tensor) -> None:
        typical_input = [1, weight.shape[1], 1, 32]
        self.packed = torch.ops.onednn.qconv_prepack(
            weight[:, :, None, None], scale, 1.0, self._ZERO, *self._POINTWISE, typical_input
        )
        self.scale = scale
        self.offsets = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, rows: Tensor) -> Tensor:
        quantised, step = quantise(rows, self._ZERO - 1)
        channels_last = quantised.add_(self._ZERO).view(torch.uint8)[None, None].permute(0, 3, 1, 2)
        inputs = channels_last, 1.0, self._ZERO
        weights = self.packed, self.scale, self.offsets, None
        product = torch.ops.onednn.qconv2d_pointwise(*inputs, *weights, *self._POINTWISE, *self._AS_FLOATS)
        return product[0, :, 0].T.mul_(step)


class FloatKernel:
    """Products in float32, for GPUs and ARM processors. The weights are widened for one product at a time."""

    def __init__(self, weight: Tensor, scale: Tensor) -> None:
        self.weight = weight
        self.scale = scale

    def __call__(self, rows: Tensor) -> Tensor:
        return (rows @ self.weight.float().T).mul_(self.scale)


def fastest_kernel(device: torch.device) -> type[Kernel]:
    """Choose the kernel for a device."""
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return FloatKernel
    capabilities = torch.cpu.get_capabilities()
    if capabilities.get("avx512_vnni"):
        return MappedKernel
    return PackedKernel if capabilities.get("avx2") else FloatKernel


class Linear:
    """The prepared linear layer of a name: (row, input) -> (row, output). It may overwrite its input."""

    def __init__(self, weights: Weights, name: str, kernel: type[Kernel]) -> None:
        self.product = kernel(weights(f"{name}.weight"), weights(f"{name}.scale"))
        bias = weights(f"{name}.bias")
        self.bias = bias if bias.any() else None

    def __call__(self, rows: Tensor) -> Tensor:
        product = self.product(rows)
        return product if self.bias is None else product.add_(self.bias)
