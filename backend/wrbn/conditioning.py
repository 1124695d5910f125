"""How the WRBN is adapted without a change to its weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ...frontend.networks.layers import Moments

CodeStatistics = tuple[Tensor, Tensor]
"""What speech says about its speaker's code, in a form that adds up. Each extractor has its own pair."""
TransformStatistics = tuple[Tensor, ...]
"""G, (..., d, d + 1, d + 1), and k, (..., d, d + 1): what frames say about each row of the Gaussians' transform.

For a tied layer, the rows share one G, and a speaker's statistics end with the sum of z z', (d, d).
"""


@dataclass(kw_only=True)
class Conditioning:
    """What has been learned about a speaker or a room. A method that learns as it goes updates it in place."""

    transform: Tensor | None = None  # (band, band), on the log-mel features
    shifts: dict[str, Tensor] = field(default_factory=dict)  # a speaker code's effect after each normalisation layer
    band_mask: Tensor | None = None  # (batch, 1, band); zeros hide the input
    statistics: dict[str, Moments] = field(default_factory=dict)  # of each normalisation layer, for bn=online
    code_statistics: CodeStatistics | None = None  # of the speech so far, for adapt.per=online
    transform_statistics: TransformStatistics | None = None  # of the speech so far, for the Gaussian layer
    transform_seconds: float = 0.0  # of speech in `transform_statistics`

    def to_tensors(self) -> dict[str, Tensor]:
        """Name what has been learned as a speaker profile stores it. The result is empty if nothing has.

        The format keeps both kinds of running statistics under `sums`: a code's are two, and a transform's have
        their seconds as the third.
        """
        tensors = {f"shifts/{name}": shift for name, shift in self.shifts.items()}
        numbered: dict[str, tuple[Tensor, ...]] = {f"statistics/{name}": pair for name, pair in self.statistics.items()}
        if self.transform is not None:
            tensors["transform"] = self.transform
        if self.code_statistics is not None:
            numbered["sums"] = self.code_statistics
        if self.transform_statistics is not None:
            gram, linear, *scatter = self.transform_statistics
            numbered["sums"] = (gram, linear, torch.tensor([self.transform_seconds]), *scatter)
        for name, parts in numbered.items():
            tensors |= {f"{name}/{index}": part for index, part in enumerate(parts)}
        return tensors

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Conditioning":
        """Undo `to_tensors`."""

        def pair(name: str) -> tuple[Tensor, Tensor]:
            return tensors[f"{name}/0"], tensors[f"{name}/1"]

        conditioning = cls(transform=tensors.get("transform"))
        for name, tensor in tensors.items():
            match name.split("/"):
                case ["shifts", layer]:
                    conditioning.shifts[layer] = tensor
                case ["statistics", layer, "0"]:
                    conditioning.statistics[layer] = pair(f"statistics/{layer}")
        if "sums/2" in tensors:
            scatter = (tensors["sums/3"],) if "sums/3" in tensors else ()
            conditioning.transform_statistics = pair("sums") + scatter
            conditioning.transform_seconds = float(tensors["sums/2"])
        elif "sums/0" in tensors:
            conditioning.code_statistics = pair("sums")
        return conditioning
