"""Log-mel features. They use no statistics of the utterance; the network's first Norm does that."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...frontend.stft import power
from ...records import RATE

BANDS = 80
HOP = 160
STREAMS = 9
STREAM_EDGES = (224, 478, 796, 1222, 1812, 2647, 3838, 5545)  # Hz: nine equal steps of 6 asinh(f / 600)
LOWEST_FREQUENCY = 50  # Hz
HIGHEST_FREQUENCY = 7200  # Hz. Coded and resampled speech is unreliable above that.
_MEL_CORNER = 700  # Hz
_WINDOW = 400
_FFT_SIZE = 512
_FLOOR = 1e-6  # about what white noise at -80 dB full scale gives


def mel_scale(hertz: Tensor) -> Tensor:
    """Convert to the HTK mel scale, but for its constant factor."""
    return torch.log1p(hertz / _MEL_CORNER)


def band_centres() -> Tensor:
    """Return the frequency of each mel band, in Hz."""
    low, high = mel_scale(torch.tensor([LOWEST_FREQUENCY, HIGHEST_FREQUENCY])).tolist()
    return _MEL_CORNER * torch.expm1(torch.linspace(low, high, BANDS + 2)[1:-1])


def band_streams() -> Tensor:
    """Say which of the nine sub-band streams holds each mel band's centre."""
    return torch.bucketize(band_centres(), torch.tensor(STREAM_EDGES))


def dct_basis(count: int) -> Tensor:
    """Return the first vectors of the orthonormal DCT, (band, count), which turn log-mel features into cepstra."""
    angles = torch.pi / BANDS * (torch.arange(BANDS)[:, None] + 0.5) * torch.arange(count)
    return functional.normalize(torch.cos(angles), dim=0)


def _mel_filters() -> Tensor:
    """Return triangles of unit height on the HTK mel scale, (freq, band)."""
    from librosa.filters import mel  # The import is slow, and only a new network needs it.

    filters = mel(
        sr=RATE, n_fft=_FFT_SIZE, n_mels=BANDS, fmin=LOWEST_FREQUENCY, fmax=HIGHEST_FREQUENCY, htk=True, norm=None
    )
    return torch.from_numpy(filters).T


class LogMel(nn.Module):
    """Turns (..., sample) into (..., time, band), with frame t centred on sample t * HOP.

    The filters are stored with the weights. A network that is about to be loaded is on the meta device, and makes none.
    """

    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filters", torch.empty(_FFT_SIZE // 2 + 1, BANDS))
        if not self.filters.is_meta:
            self.filters.copy_(_mel_filters())

    def forward(self, waveform: Tensor) -> Tensor:
        """Compute the features, always in float32."""
        with torch.autocast(waveform.device.type, enabled=False):
            frames = functional.pad(waveform, (_WINDOW // 2, _WINDOW // 2)).unfold(-1, _WINDOW, HOP)
            spectrum = torch.fft.rfft(frames * torch.hann_window(_WINDOW, device=waveform.device), _FFT_SIZE)
            return (power(spectrum) @ self.filters + _FLOOR).log()


def with_deltas(features: Tensor, lengths: Tensor | None = None) -> Tensor:
    """Stack (batch, time, band) features with their slope over five frames, and its slope: (batch, time, band, 3)."""
    batch, frames = features.shape[:2]
    last = torch.full((batch,), frames - 1) if lengths is None else lengths.cpu() - 1
    items = torch.arange(batch)[:, None]
    edges_repeated = torch.arange(-2, frames + 2).clamp_min(0).minimum(last[:, None])

    def slope(x: Tensor) -> Tensor:
        x = x[items, edges_repeated]
        return (x[:, 3:-1] - x[:, 1:-3] + 2 * (x[:, 4:] - x[:, :-4])) / 10

    delta = slope(features)
    return torch.stack([features, delta, slope(delta)], -1)
