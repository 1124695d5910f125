"""Learning what a speaker's code does to the acoustic model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ....backend.wrbn.adaptation.codes import Extractor, Injection
from ....backend.wrbn.adaptation.dcode import Dcode
from ....backend.wrbn.adaptation.gradient import ctc_loss
from ....backend.wrbn.adaptation.ivector import Ivectors
from ....backend.wrbn.conditioning import CodeStatistics, Conditioning
from ....backend.wrbn.recogniser import WrbnRecogniser
from ..batches import Batch
from ..coded import WITHOUT_CODE
from .add_on import Surveyed, VoiceBatches

_OWN_CODE = 0.5  # the share of items
_DEV_BATCHES = 6

CodeSource = Callable[[np.random.Generator, Tensor, Tensor], Tensor]
"""Gives the codes, (batch, CODE), for a batch's features and voices."""


@dataclass(frozen=True, kw_only=True)
class InjectionTask:
    """Learns the injection on the recogniser's loss. Some items get no code, so that none stays a safe choice."""

    network: nn.Module  # the whole add-on
    settings: Mapping[str, Any]
    injection: Injection
    codes: CodeSource
    recogniser: WrbnRecogniser
    speech: VoiceBatches

    def output_weights(self) -> Iterable[Tensor]:
        return self.network.parameters()

    def mix(self, rng: np.random.Generator) -> Batch:
        return self.speech.batches.mix(rng)

    def loss_of(self, mixed: Batch, rng: np.random.Generator, progress: float) -> Tensor:
        self.network.eval()
        batch = self.speech.batches.finish(mixed)
        return self._loss(rng, batch, has_code=rng.random(len(batch.units)) > WITHOUT_CODE)

    def dev_score(self) -> str:
        """Score fresh mixtures of the training speakers: only they have a code of every kind."""
        batches = [self.speech.batches.draw(np.random.default_rng([2, index])) for index in range(_DEV_BATCHES)]
        rng = np.random.default_rng(0)
        with_codes = fmean(float(self._loss(rng, batch, has_code=np.array([True]))) for batch in batches)
        without = fmean(float(self._loss(rng, batch, has_code=np.array([False]))) for batch in batches)
        return f"loss {with_codes:.4f} with codes, {without:.4f} without"

    def _loss(self, rng: np.random.Generator, batch: Batch, has_code: np.ndarray) -> Tensor:
        features = self.speech.features(batch)
        codes = self.codes(rng, features, self.speech.voices(batch))
        codes = codes.where(torch.from_numpy(has_code).to(codes.device)[:, None], 0)
        log_probs, _ = self.recogniser.run(features, Conditioning(shifts=self.injection(codes)))
        return ctc_loss(log_probs, batch.units)


@torch.no_grad()
def survey_statistics(extractor: Extractor, survey: Sequence[Surveyed]) -> tuple[CodeStatistics, Tensor]:
    """Return every utterance's statistics, and its voice."""
    statistics = [extractor.statistics(batch.features) for batch in survey]
    first, second = (torch.cat(parts) for parts in zip(*statistics, strict=True))
    return (first, second), torch.cat([batch.voices for batch in survey])


def voice_codes(extractor: Extractor, statistics: CodeStatistics, voices: Tensor, voice_count: int) -> Tensor:
    """Compute each voice's code from the pooled statistics of its utterances. One with no utterance gets zeros."""
    first, second = (part.new_zeros(voice_count, *part.shape[1:]).index_add(0, voices, part) for part in statistics)
    occurs = voices.bincount(minlength=voice_count) > 0
    return extractor.code((first, second)).where(occurs[:, None], 0)


def extracted_code_task(
    extractor: Dcode | Ivectors,
    settings: Mapping[str, Any],
    recogniser: WrbnRecogniser,
    speech: VoiceBatches,
    statistics: CodeStatistics,
    voices: Tensor,
) -> InjectionTask:
    """Freeze an extractor, and return the task of its injection.

    Half of the items get their own utterance's code, and the others their voice's, where the survey met it.
    """
    extractor.requires_grad_(False)
    extractor.injection.requires_grad_(True)
    by_voice = voice_codes(extractor, statistics, voices, speech.voice_count)

    @torch.no_grad()
    def codes(rng: np.random.Generator, features: Tensor, voices: Tensor) -> Tensor:
        takes_own = torch.from_numpy(rng.random(len(voices)) < _OWN_CODE).to(voices.device) | ~by_voice[voices].any(1)
        return torch.where(takes_own[:, None], extractor.code(extractor.statistics(features)), by_voice[voices])

    return InjectionTask(
        network=extractor,
        settings=settings,
        injection=extractor.injection,
        codes=codes,
        recogniser=recogniser,
        speech=speech,
    )
