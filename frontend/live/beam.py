"""One beam of a stream: the front-end's stages on the latest frames of a window."""

from dataclasses import dataclass, replace

from torch import Tensor

from ..diarisation.vad import speech_probability
from ..enhancement.enhancer import Frontend
from ..enhancement.postfilter import is_clean
from ..enhancement.spectra import analyse
from ..stft import istft
from ..windows import Window
from .masks import SlidingNetwork
from .steering import Steering


@dataclass(frozen=True, kw_only=True)
class LiveBeam:
    """The front-end's state for some microphones, or for one that is enhanced alone."""

    frontend: Frontend
    network: SlidingNetwork  # which hears the beam: the post-filter's, or else the detector's
    steering: Steering | None  # None is for a filter that needs no masks

    def step(self, window: Window, origin: int, reference: int) -> tuple[Tensor, Tensor, "LiveBeam"]:
        """Take a window that begins at the stream's frame `origin`.

        Returns its audio and the probability of speech in its frames.
        """
        spectra = analyse(window, None)
        span = self.network.next_span(origin, spectra.frames)
        if self.steering is None:
            beam = self.frontend.form_beam(spectra, reference).spectrum
            cues = steering = None
        else:
            beam, cues, steering = self.steering.step(spectra, span, reference)
        microphone = spectra.mixture[reference]
        clean = is_clean(microphone)
        postfilter = self.frontend.postfilter
        (mask, _), network = self.network.run(beam, origin, None if clean or postfilter is None else cues)
        if postfilter is None and steering is None:  # a lone microphone is passed on, sample for sample
            audio = self.frontend.process(window, reference).audio
        else:
            enhanced = beam if postfilter is None else postfilter.gains(mask, clean).apply(beam, microphone)
            audio = istft(enhanced, window.samples) * spectra.level[0]
        return audio, speech_probability(mask, beam), replace(self, network=network, steering=steering)
