"""The front-end for one talker on healthy microphones: dereverberate, filter in space, post-filter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from ..diarisation.vad import speech_probability
from ..prepare.selection import Selection
from ..stft import HOP, istft
from ..windows import Window
from .filters import (
    Beam,
    MaskBeamformer,
    ReferenceMicrophone,
    SpatialFilter,
    StatisticsEstimator,
    at_reference,
    block_statistics,
)
from .masks import Masks
from .postfilter import MaskFilter, is_clean
from .spectra import Dereverberator, Spectra, analyse
from .wideband import extend_bandwidth


@dataclass(frozen=True, kw_only=True)
class EnhancedWindow:
    """One channel, and what the stages found on the way. What a stage that did not run would have found is None."""

    audio: Tensor  # (..., sample)
    wideband: Tensor | None  # `audio` at the rate of the window's wide band
    reference: Tensor  # (...), the index of a channel
    unfiltered: Tensor | None = None  # `audio` before the post-filter
    energies: Tensor | None = None  # (..., before | after, speech | noise), as the masks estimate them
    speech_mask: Tensor | None = None  # (..., freq, time)
    speech_probability: Tensor | None = None  # (..., time), as the post-filter saw it

    @property
    def beam(self) -> Tensor:
        """The audio without a post-filter."""
        return self.audio if self.unfiltered is None else self.unfiltered

    def louder(self, gain: float) -> "EnhancedWindow":
        """Return it with all its audio multiplied by `gain`."""
        return replace(
            self,
            audio=gain * self.audio,
            unfiltered=None if self.unfiltered is None else gain * self.unfiltered,
            wideband=None if self.wideband is None else gain * self.wideband,
        )

    def cut(self, start: int, end: int, scale: int) -> "EnhancedWindow":
        """Return the part from sample `start` up to `end`. `scale` is that of the wide band."""
        frames = slice(start // HOP, -(-end // HOP))
        return replace(
            self,
            audio=self.audio[..., start:end],
            unfiltered=None if self.unfiltered is None else self.unfiltered[..., start:end],
            wideband=None if self.wideband is None else self.wideband[..., scale * start : scale * end],
            speech_mask=None if self.speech_mask is None else self.speech_mask[..., frames],
            speech_probability=None if self.speech_probability is None else self.speech_probability[..., frames],
        )


class Frontend(nn.Module):
    """Turns (..., channel, sample) at 16 kHz into (..., sample), aligned with a reference microphone.

    It is differentiable. With `reentrant`, several threads may use it at once.
    """

    def __init__(
        self,
        spatial_filter: SpatialFilter,
        dereverb: Dereverberator | None = None,
        postfilter: MaskFilter | None = None,
        reentrant: bool = False,
    ) -> None:
        super().__init__()
        self.spatial_filter = spatial_filter
        self.dereverb = dereverb
        self.postfilter = postfilter
        self.reentrant = reentrant

    def forward(self, waveform: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """Enhance each item. With the true `lengths` of a padded (batch, channel, sample), the padding gives zeros."""
        if lengths is None:
            return self.process(Window(microphones=waveform)).audio
        counts = torch.as_tensor(lengths).cpu()
        output = waveform.new_zeros(len(waveform), waveform.shape[-1])
        one_each = waveform.ndim == 3 and counts.shape == output.shape[:1]
        if not one_each or counts.min() < 0 or counts.max() > output.shape[1]:
            raise ValueError(f"Expected a length within each item of {tuple(waveform.shape)}, found {counts.tolist()}.")
        # Nearly every stage pools over time, so only items of one length can go through together.
        for count in counts[counts > 0].unique().tolist():
            output[counts == count, :count] = self.forward(waveform[counts == count, :, :count])
        return output

    def process_selection(self, window: Window, selection: Selection) -> EnhancedWindow:
        """Enhance the selected channels of a window. The result's reference counts among `selection.channels`."""
        output = self.process(window.select(selection.channels), selection.reference_row)
        for channel in selection.others:
            output = _mixed(output, self.process(window.select([channel])))
        return output

    def process(self, window: Window, preferred: int = 0) -> EnhancedWindow:
        """Enhance a window. The channel `preferred` is the reference, unless another is clearly better."""
        takes_one_microphone = window.channels == 1 or isinstance(self.spatial_filter, ReferenceMicrophone)
        if takes_one_microphone and self.dereverb is None and self.postfilter is None:
            return _unprocessed(window, preferred)
        spectra = analyse(window, self.dereverb)
        return self.finish(spectra, self.form_beam(spectra, preferred), preferred)

    def takes_masks(self, channels: int) -> bool:
        """Say whether masks steer its filter, given this many channels."""
        return channels > 1 and isinstance(self.spatial_filter, MaskBeamformer)

    def form_beam(
        self,
        spectra: Spectra,
        preferred: int,
        estimate: StatisticsEstimator = block_statistics,
        masks: Masks | None = None,
    ) -> Beam:
        """Filter in space. `masks` take the place of those that the filter would estimate itself."""
        microphones = spectra.window.microphones
        spatial_filter = self.spatial_filter if spectra.window.channels > 1 else ReferenceMicrophone()
        one_hot = torch.eye(spectra.window.channels).to(microphones)[preferred].expand(microphones.shape[:-1])
        return spatial_filter(spectra, one_hot, estimate, masks)

    def finish(self, spectra: Spectra, beam: Beam, preferred: int, postfilter: bool = True) -> EnhancedWindow:
        """Post-filter a beam, and turn it into audio."""
        window = spectra.window
        if self.postfilter is None or not postfilter:
            gains = probability = None
            mask = beam.speech_mask()
            enhanced = beam.spectrum
        else:
            clean = is_clean(spectra.mixture[..., preferred, :, :])
            gains, mask = self.postfilter(beam.spectrum, beam.cues(), clean)
            probability = speech_probability(mask.detach(), beam.spectrum.detach())
            enhanced = gains.apply(beam.spectrum, at_reference(spectra.mixture, beam.reference))

        powers = beam.powers()
        return EnhancedWindow(
            audio=istft(enhanced, window.samples) * spectra.level[..., 0],
            unfiltered=None if gains is None else istft(beam.spectrum, window.samples) * spectra.level[..., 0],
            wideband=extend_bandwidth(spectra, beam, enhanced, gains),
            reference=beam.reference.argmax(-1),
            energies=None if powers is None else powers.double() * spectra.level.double().square() * window.samples,
            speech_mask=mask,
            speech_probability=probability,
        )


def _mixed(first: EnhancedWindow, second: EnhancedWindow) -> EnhancedWindow:
    """Add another talker's output to `first`, whose reference and energies stand for both."""

    def combined(
        combine: Callable[[Tensor, Tensor], Tensor], one: Tensor | None, other: Tensor | None
    ) -> Tensor | None:
        return one if one is None or other is None else combine(one, other)

    return replace(
        first,
        audio=first.audio + second.audio,
        unfiltered=combined(torch.add, first.unfiltered, second.unfiltered),
        wideband=combined(torch.add, first.wideband, second.wideband),
        speech_mask=combined(torch.maximum, first.speech_mask, second.speech_mask),
        speech_probability=combined(torch.maximum, first.speech_probability, second.speech_probability),
    )


def _unprocessed(window: Window, channel: int) -> EnhancedWindow:
    """Pass one microphone on, sample for sample."""
    return EnhancedWindow(
        audio=window.microphones[..., channel, :],
        wideband=None if window.wideband is None else window.wideband[..., channel, :],
        reference=torch.full(window.microphones.shape[:-2], channel),
    )
