"""The echo that a linear filter leaves, and the gain that removes it.

The gain is real and the same for all microphones, so it passes through a beamformer unchanged, and leaves the
directions of the room's talkers as they are. It never goes below the background noise: holes in that would sound like
speech to the stages that follow.
"""

from collections import deque

import torch
from torch import Tensor
from torch.nn import functional

from ...stft import BINS

_BANDS = 32
_SPEECH_BANDS = slice(3, 27)  # 170 Hz to 5 kHz
_NOISE_FRAMES = 8  # that are averaged before the quietest are looked for
_NOISE_MEMORY = 40  # such averages, 5 s
_NOISE_BIAS = 1.6  # of the least among them
_TAIL = 0.75  # of the echo's power that is left a frame later, as in a room that rings for 0.8 s
_TAIL_FRAMES = 24
_SPREAD = 0.02  # of the echo's mean power, which distortion carries to every frequency
_LEAK_MEMORY = 600  # frames with echo
_LEAK_QUANTILE = 0.3  # low, so that double talk does not count
_LEAK_BIAS = 2.0
_LOUD = 0.8  # quantile of the echo's level
_OVER_RESIDUAL = 20.0  # times the residual's expected power, from which a band speaks of a talker in the room
_OVER_NOISE = 5.0  # and the noise's
_TALKER = 0.2  # mean log of the excess over those, at which there surely is one
_HANGOVER = 0.93  # of the belief in a talker that is left a frame later
_MARGIN_ALONE = 100.0  # times the expected residual that is removed where only the loudspeaker sounds
_MARGIN_DOUBLE = 1.5  # and where somebody talks as well


class ResidualSuppressor:
    """Follows the noise and the share of the echo that leaks through. All powers are (freq, time)."""

    def __init__(self, device: torch.device) -> None:
        self._to_bands, self._to_bins = (matrix.to(device) for matrix in _band_matrices())
        self._quiet: deque[Tensor] = deque(maxlen=_NOISE_MEMORY)
        self._recent_echo = torch.zeros(BINS, _TAIL_FRAMES - 1, device=device)
        self._leaks = torch.zeros(_BANDS, 0, device=device)
        self._levels = torch.zeros(0, device=device)  # of the echo in the same frames
        self._talker = 0.0

    def listen(self, remainder: Tensor) -> None:
        """Take frames that the background noise is estimated from."""
        for frames in remainder.split(_NOISE_FRAMES, 1):
            if frames.shape[1] == _NOISE_FRAMES and frames.any(0).all():
                self._quiet.append(functional.avg_pool1d(frames.mean(1)[None], 5, 1, 2, count_include_pad=False)[0])

    def forget_leak(self) -> None:
        """Begin again for another filter."""
        self._leaks = self._leaks[:, :0]
        self._levels = self._levels[:0]

    def gain_to_noise(self, remainder: Tensor) -> Tensor:
        """Return the gain that leaves nothing but the background."""
        return (self._noise(remainder) / (remainder + 1e-30)).clamp_max(1).sqrt()

    def gain(self, remainder: Tensor, echo: Tensor, least_leak: float) -> Tensor:
        """Return the gain for the next frames, given the echo that the filter predicted in them."""
        noise = self._noise(remainder)
        source = self._ringing(echo)
        source = source + _SPREAD * source.mean(0)
        leak = self._leak(*(self._to_bands @ powers for powers in (remainder, noise, source)))
        residual = self._to_bins @ leak.clamp(least_leak, 1) * source
        explained = _OVER_RESIDUAL * residual + _OVER_NOISE * noise
        talker = self._talker_presence(self._to_bands @ remainder, self._to_bands @ explained)
        margin = _MARGIN_ALONE * (_MARGIN_DOUBLE / _MARGIN_ALONE) ** talker
        wiener = (1 - margin * residual / (remainder + 1e-30)).clamp_min(0)
        return torch.maximum(wiener, self.gain_to_noise(remainder))

    def _noise(self, like: Tensor) -> Tensor:
        return _NOISE_BIAS * torch.stack([*self._quiet]).amin(0)[:, None] if self._quiet else 0 * like[:, :1]

    def _ringing(self, echo: Tensor) -> Tensor:
        """Hold each frame's power, as it dies away over those that follow."""
        joined = torch.cat([self._recent_echo, echo], 1)
        self._recent_echo = joined[:, 1 - _TAIL_FRAMES :]
        decay = _TAIL ** torch.arange(_TAIL_FRAMES - 1, -1, -1).to(echo)
        return (joined.unfold(1, _TAIL_FRAMES, 1) * decay).amax(-1)

    def _leak(self, remainder: Tensor, noise: Tensor, source: Tensor) -> Tensor:
        """Estimate the residual's share of the echo in each band and frame, from the frames where echo is strong."""
        strong = source > torch.maximum(30 * noise, remainder)
        shares = torch.where(strong, (remainder - noise).clamp_min(0.1 * noise) / source, torch.nan)
        levels = source.mean(0)
        self._leaks = torch.cat([self._leaks, shares[:, strong.any(0)]], 1)[:, -_LEAK_MEMORY:]
        self._levels = torch.cat([self._levels, levels[strong.any(0)]])[-_LEAK_MEMORY:]
        if len(self._levels) == 0:
            return torch.ones_like(source)
        # Distortion grows faster than the sound, so the loudest frames have a share of their own.
        loud = self._levels >= self._levels.quantile(_LOUD)
        usual, when_loud = (
            _LEAK_BIAS * leaks.nanquantile(_LEAK_QUANTILE, 1, keepdim=True)
            for leaks in (self._leaks, self._leaks[:, loud])
        )
        return usual.fmax(when_loud * (levels / self._levels[loud].median()) ** 2).nan_to_num(1)

    def _talker_presence(self, remainder: Tensor, explained: Tensor) -> Tensor:
        """Return the belief, from 0 to 1 for each frame, that somebody in the room is talking."""
        excess = (remainder / (explained + 1e-30))[_SPEECH_BANDS].clamp(1, 10).log().mean(0)
        beliefs = []
        for evidence in (2 * excess / _TALKER - 1).clamp(0, 1).tolist():
            self._talker = max(evidence, _HANGOVER * self._talker)
            beliefs.append(self._talker)
        return remainder.new_tensor(beliefs)


def _band_matrices() -> tuple[Tensor, Tensor]:
    """Return the matrices that average bins in triangular bands, wider as they rise, and that interpolate back."""
    scale = torch.log1p(torch.arange(BINS) / 32)
    place = scale / scale[-1] * (_BANDS - 1)
    triangles = (1 - (place - torch.arange(_BANDS)[:, None]).abs()).clamp_min(0)
    return triangles / triangles.sum(1, keepdim=True), triangles.T
