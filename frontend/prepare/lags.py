"""How far one waveform lags behind another, by generalised cross-correlation with the phase transform (GCC-PHAT)."""

import torch
from torch import Tensor

from ..stft import power

_CLEAR_PEAK = 12  # standard deviations; unrelated audio stays under 8
_DEVIATIONS_PER_MEDIAN = 1.48  # of the magnitude of Gaussian noise
_SHARP_PEAK = 8  # the same, of the lags closest to it
_CLEAR_HILL = 2.4  # the same for the root mean square round a peak; unrelated audio stays under 1.6
_HILL = 200  # lags on each side
_NEIGHBOURHOOD = 2400  # and those that a peak must stand out from
_TAPER = 256  # samples at each end, which keep the waveforms' own edges from lining up


def phases(waveform: Tensor, size: int, decimation: int = 1) -> Tensor:
    """Transform (..., sample), padded to `size`, and keep the phases of the lowest 1 / `decimation` of the band."""
    rising = torch.arange(1, waveform.shape[-1] + 1).to(waveform) / _TAPER
    centred = waveform - waveform.mean(-1, keepdim=True)
    centred = centred / centred.abs().amax(-1, keepdim=True).clamp_min(1e-30)
    tapered = centred * torch.minimum(rising, rising.flip(0)).clamp_max(1)
    spectrum = torch.fft.rfft(tapered, size)[..., : size // 2 // decimation + 1]
    return spectrum * (power(spectrum) + 1e-20).rsqrt()


def transform_size(samples: int) -> int:
    """Return the least power of two that holds this many samples."""
    return 1 << max(samples - 1, 3).bit_length()


def clear_lag(early: Tensor, late: Tensor, least: int, most: int, diffuse: bool = False) -> int | None:
    """Return the lag, from `least` to `most`, of `late` behind `early`, or None if no lag stands out.

    Both are `phases`, (..., freq), and the lag counts samples of their band. Of several pairs, the clearest decides.
    diffuse: a broad hill will do, as between two microphones that mostly hear a room's reflections.
    """
    correlation = torch.fft.irfft(late * early.conj()).abs()
    correlation = correlation.reshape(-1, correlation.shape[-1])
    size = correlation.shape[1]
    heights, places = correlation.roll(-least, 1)[:, : most - least + 1].max(1)
    lags = places + least
    around = (lags[:, None] + torch.arange(-_NEIGHBOURHOOD, _NEIGHBOURHOOD, device=lags.device)) % size
    nearby = correlation.gather(1, around)
    deviations = _DEVIATIONS_PER_MEDIAN * nearby.median(1).values + 1e-12
    # Two short bursts correlate by chance, but then as much all round the peak.
    closest = nearby[:, _NEIGHBOURHOOD - 2 * _HILL : _NEIGHBOURHOOD + 2 * _HILL].median(1).values
    clarity = heights / torch.maximum(_CLEAR_PEAK * deviations, _SHARP_PEAK * _DEVIATIONS_PER_MEDIAN * closest)
    if diffuse:
        hills = nearby[:, _NEIGHBOURHOOD - _HILL : _NEIGHBOURHOOD + _HILL].square().mean(1).sqrt()
        clarity = torch.maximum(clarity, hills / deviations / _CLEAR_HILL)
    return int(lags[clarity.argmax()]) if clarity.max() > 1 else None


def delay_phases(frequencies: Tensor, delays: Tensor) -> Tensor:
    """Return the factors, (..., freq, time), that delay by (..., time) samples. Frequencies are radians a sample."""
    angles = -frequencies[:, None] * delays[..., None, :]
    return torch.complex(angles.cos(), angles.sin())


def drift_scores(cross: Tensor, frequencies: Tensor, times: Tensor, drifts: Tensor) -> Tensor:
    """Measure for each of `drifts` how well cross-spectra add up once the lag that grows by it is taken out.

    cross: late conj(early), (freq, time). times: in samples. The room's own phases cancel, and so a change of talker
    is not taken for drift, as it is by a line through plain delays.
    """
    turned = (cross * delay_phases(frequencies, -part[:, None] * times) for part in drifts.split(16))
    return torch.cat([power(part.sum(-1)).sum(-1) for part in turned])


def peak_place(places: Tensor, scores: Tensor) -> float:
    """Return where the scores of evenly spaced places peak, by a parabola through the highest three."""
    best = int(scores.argmax())
    if best in (0, len(scores) - 1):
        return float(places[best])
    before, top, after = scores[best - 1 : best + 2].tolist()
    return float(places[best] + (places[1] - places[0]) * (after - before) / (2 * (2 * top - before - after) + 1e-30))
