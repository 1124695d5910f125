"""An acoustic model that learns together with what its D-codes do to it."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...backend.wrbn.acoustic_model import AcousticModel
from ...backend.wrbn.adaptation.codes import injected_layers
from ...backend.wrbn.adaptation.dcode import Dcode
from ...errors import ConfigError
from ..models.adapters import add_on
from ..models.store import model_path
from ..models.weights import load_network
from .batches import Batch

WITHOUT_CODE = 0.2
"""The share of items that get no code, so that a network works without one too."""
_POOLED = 0.5  # the share of items whose code is of all their speaker's utterances in the batch
_OWN = (0.25, 1)  # the weight of a speaker's own code against those of the nearest training speakers


class CodedModel(nn.Module):
    """Holds both, so that they share one training state. Of the extractor, only the injection learns."""

    def __init__(self, acoustic: AcousticModel, extractor: Dcode, extractor_settings: dict[str, Any]) -> None:
        super().__init__()
        self.acoustic = acoustic
        self.extractor = extractor.requires_grad_(False)
        self.extractor_settings = extractor_settings
        extractor.injection.requires_grad_(True)

    @classmethod
    def around(cls, acoustic: AcousticModel, dcode: str) -> "CodedModel":
        """Take the extractor of a D-code add-on, which may have been trained for another model of the same size."""
        extractor, settings = load_network(model_path(dcode, "dcode"), "dcode", partial(add_on, "dcode"))
        if extractor.injection.layers != injected_layers(acoustic):
            raise ConfigError(f"train.dcode={dcode}: is for another size of network.")
        return cls(acoustic, extractor.to(acoustic.output.weight.device), settings)

    def draw_shifts(self, rng: np.random.Generator, batch: Batch) -> dict[str, Tensor]:
        """Return what each item's code adds after each normalisation layer.

        A batch's items share one speed, so those of one speaker are of one voice.
        """
        count = len(batch.waveforms)
        same_voice = batch.speakers[:, None] == batch.speakers
        sources = np.where(rng.random((count, 1)) < _POOLED, same_voice, np.eye(count))
        has_code = rng.random((count, 1)) >= WITHOUT_CODE
        with torch.no_grad():
            features = self.acoustic.log_mel(batch.at_recognisers_level())
            hidden, posteriors = self.extractor.eval().statistics(features)
            pooling = torch.from_numpy(sources).to(hidden)
            codes = self.extractor.code((pooling @ hidden, pooling @ posteriors), rng.uniform(*_OWN))
        return self.extractor.injection(codes * torch.from_numpy(has_code).to(codes))
