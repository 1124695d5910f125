"""What a mask network learns from mixtures whose speech is known."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...frontend.enhancement.filters import Statistics, steer
from ...frontend.enhancement.masks import binary_masks, oracle_masks, sharpen
from ...frontend.networks.masks import MODELLED_BINS, run_network
from ...frontend.spatial.beamformers import apply_weights, gev_weights
from ...frontend.spatial.covariance import by_frequency, speech_and_noise
from ...frontend.spatial.wpe import Wpe
from ...frontend.stft import istft, power, stft
from ...records import RATE
from .material import Images, Mixing

_DEV_BATCHES = 4
_CROP = 4 * RATE - 256
ARRAY_SIZES = (2, 2, 2, 3, 4, 4, 6, 8)  # each makes one batch of the dev score
_WPE = Wpe(taps=5, delay=2, iterations=1, floor=0.01)
_DEREVERBERATED = 0.2  # the share of batches
_SEPARATED = 0.7  # the share of two talkers' mixtures in which the beam is steered on the first alone
_BACKGROUND = 0.03  # the gain at which noise is left, as the post-filter leaves it
_PHASE_SHARE = 0.2
_STRETCHES = 3  # of a mixture, each of which counts as much in the loss


@dataclass(frozen=True, kw_only=True)
class _Mixed:
    """The waveforms of a `_Batch`."""

    audio: Tensor  # (batch, mixture | speech, channel, sample)
    rivals: Mapping[int, Tensor]  # of the items that have one


@dataclass(frozen=True, kw_only=True)
class _Batch:
    """Spectra, each (batch, channel, freq, time). The speech is without its late reverberation."""

    mixture: Tensor
    speech: Tensor
    rival: Tensor  # the part of the speech that the beam is not for


@dataclass(frozen=True, kw_only=True)
class Masking:
    """A speech mask, the spectrum that it is for, and the speech in that spectrum; all (batch, freq, time)."""

    mask: Tensor
    mixture: Tensor
    speech: Tensor


@dataclass(frozen=True, kw_only=True)
class MaskTask:
    """What mask networks share: their batches, and a dev score of the SNR after each stage."""

    network: nn.Module
    settings: Mapping[str, Any]
    material: Mixing | Images
    dev: Mixing | Images
    batch: int
    device: torch.device

    def output_weights(self) -> Iterable[Tensor]:
        return self.network.get_submodule("output").parameters()

    def dev_score(self) -> str:
        scores = []
        for seed, channels in enumerate(ARRAY_SIZES):
            mixed = self._mix(self.dev, np.random.default_rng(seed), channels)
            microphone, beam = self._both_passes(self._analyse(mixed))
            scores.append([*_snr_before_and_after(microphone), *_snr_before_and_after(beam)])
        return "SNR {:.2f} dB; masked {:.2f}, beamformed {:.2f}, both {:.2f}".format(*np.mean(scores, 0))

    def _mix(self, material: Mixing | Images, rng: np.random.Generator, channels: int) -> _Mixed:
        mixtures = [material.draw(rng, _CROP, channels) for _ in range(self.batch)]
        rivals = {
            index: torch.from_numpy(mixture.second.copy())
            for index, mixture in enumerate(mixtures)
            if mixture.second is not None and rng.random() < _SEPARATED
        }
        return _Mixed(audio=torch.from_numpy(np.array([(each.audio, each.early) for each in mixtures])), rivals=rivals)

    def _analyse(self, mixed: _Mixed) -> _Batch:
        mixture, speech = stft(mixed.audio.to(self.device)).unbind(1)
        rival = torch.zeros_like(speech)
        if mixed.rivals:
            rival[list(mixed.rivals)] = stft(torch.stack(list(mixed.rivals.values())).to(self.device))
        return _Batch(mixture=by_frequency(mixture), speech=speech, rival=rival)

    def _both_passes(self, batch: _Batch) -> tuple[Masking, Masking]:
        """Mask the first microphone, and then the output of the beamformer that those masks steer."""
        masks = run_network(self.network, batch.mixture[:, 0])
        with torch.no_grad():
            wanted = batch.speech - batch.rival
            own = masks[:, 0] * _share_of_frames(wanted[:, 0], batch.rival[:, 0]).sqrt()
            steering = sharpen(torch.stack([own, 1 - own], 1), batch.mixture, iterations=1)
            speech_cov, noise_cov = speech_and_noise(batch.mixture, steering)
            first_microphone = torch.eye(batch.mixture.shape[1], device=self.device)[0]
            statistics = Statistics(speech_cov=speech_cov, noise_cov=noise_cov, reference=first_microphone)
            beam = steer(gev_weights, batch.mixture, own, statistics)
        beam_masks = run_network(self.network, beam.spectrum, beam.cues())
        return (
            Masking(mask=masks[:, 0], mixture=batch.mixture[:, 0], speech=batch.speech[:, 0]),
            Masking(mask=beam_masks[:, 0], mixture=beam.spectrum, speech=apply_weights(beam.weights, wanted)),
        )


def _share_of_frames(wanted: Tensor, rival: Tensor) -> Tensor:
    """Return the wanted talker's share of each frame's speech, (batch, 1, time). It stands for a diariser's guide."""
    own, other = (power(spectrum).sum(1, keepdim=True) for spectrum in (wanted, rival))
    return 1 - other / (own + other + 1e-20)


class BinaryMaskTask(MaskTask):
    """Learns the ideal binary masks of one microphone, as the paper does."""

    def mix(self, rng: np.random.Generator) -> _Mixed:
        return self._mix(self.material, rng, 1)

    def loss_of(self, mixed: _Mixed, rng: np.random.Generator, progress: float) -> Tensor:
        batch = self._analyse(mixed)
        mixture, speech = batch.mixture[:, 0], batch.speech[:, 0]
        targets = torch.stack(binary_masks(speech, mixture - speech), 1)
        return functional.binary_cross_entropy(run_network(self.network, mixture), targets)


class RatioMaskTask(MaskTask):
    """Learns ratio masks of one microphone and of the beam, so that as a post-filter it meets its own mistakes."""

    def mix(self, rng: np.random.Generator) -> _Mixed:
        return self._mix(self.material, rng, int(rng.choice(ARRAY_SIZES)))

    def loss_of(self, mixed: _Mixed, rng: np.random.Generator, progress: float) -> Tensor:
        batch = self._analyse(mixed)
        if rng.random() < _DEREVERBERATED:
            batch = replace(batch, mixture=_WPE(batch.mixture))
        passes = self._both_passes(batch)
        return torch.stack([ratio_loss(masking) for masking in passes]).mean()


class PluginMaskTask(MaskTask):
    """Teaches a user's `MaskEstimator` the oracle's masks."""

    def output_weights(self) -> Iterable[Tensor]:
        return []

    def loss(self, rng: np.random.Generator, progress: float) -> Tensor:
        return self._cross_entropy(self.material, rng)

    def dev_score(self) -> str:
        losses = [float(self._cross_entropy(self.dev, np.random.default_rng(seed))) for seed in range(_DEV_BATCHES)]
        return f"cross-entropy {fmean(losses):.4f}"

    def _cross_entropy(self, material: Mixing | Images, rng: np.random.Generator) -> Tensor:
        channels = int(rng.choice(ARRAY_SIZES))
        mixtures = [material.draw(rng, _CROP, channels) for _ in range(self.batch)]
        at_unit_peak = [np.stack([each.audio, each.speech]) / (np.abs(each.audio).max() + 1e-20) for each in mixtures]
        mixture, speech = stft(torch.from_numpy(np.array(at_unit_peak, np.float32)).to(self.device)).unbind(1)
        targets = torch.stack(oracle_masks(mixture, speech))
        return functional.binary_cross_entropy(torch.stack(self.network(mixture)), targets)


def ratio_loss(masking: Masking) -> Tensor:
    """Compute the squared error of root magnitudes, which weighs weak speech as a recogniser does, and a little phase.

    The masked spectrum is first turned into audio and back, as a listener gets it. Each stretch of an item counts by
    its error in dB, so easy ones and quiet turns matter too.
    """
    level = power(masking.mixture).mean((1, 2), keepdim=True).sqrt() + 1e-20
    masked = masking.mixture * ((_BACKGROUND + (1 - _BACKGROUND) * masking.mask) / level)
    heard, heard_root = _root(stft(istft(masked, _CROP)))
    wanted, wanted_root = _root(masking.speech.lerp(masking.mixture, _BACKGROUND) / level)
    error = (1 - _PHASE_SHARE) * (heard_root - wanted_root).square() + _PHASE_SHARE * power(heard - wanted)
    magnitude = power(masking.mixture[:, :MODELLED_BINS]).sqrt() / level
    error, magnitude = (functional.adaptive_avg_pool1d(x.mean(1), _STRETCHES) for x in (error, magnitude))
    return (error / (magnitude + 1e-6) + 0.02).log().mean()


def _root(spectrum: Tensor) -> tuple[Tensor, Tensor]:
    """Take the root of each modelled bin's magnitude. Returns it with the bin's phase, and without."""
    modelled = spectrum[:, :MODELLED_BINS]
    inverse_root = (power(modelled) + 1e-10).sqrt().rsqrt()
    return modelled * inverse_root, inverse_root.reciprocal()


def _snr_before_and_after(masking: Masking) -> tuple[float, float]:
    def snr(estimate: Tensor) -> float:
        ratio = power(masking.speech).sum((1, 2)) / power(estimate - masking.speech).sum((1, 2))
        return float(10 * ratio.log10().clamp(-3, 3).mean())

    return snr(masking.mixture), snr(masking.mask * masking.mixture)
