"""By how much the channels of a recording are out of step."""

from collections.abc import Iterable

import numpy as np

from ...records import IN_STEP, RATE

_OPENING = 20 * RATE  # samples that are compared
_CLEAR_PEAK = 15  # standard deviations; unrelated audio stays under 8
_DEVIATIONS_PER_MEDIAN = 1.48  # of the magnitude of Gaussian noise
_ANCHORS = 3  # channels that are tried as the one to compare with, since some may be broken
_DECIMATION = 2  # only the band below 4 kHz is compared


def opening(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Return the first 20 s or so of (channel, sample) blocks at 16 kHz, without those of digital silence."""
    held: list[np.ndarray] = []
    samples = 0
    for block in blocks:
        if block.any() or not held:
            held.append(block)
            samples += block.shape[1]
        if samples >= _OPENING:
            break
    return np.concatenate(held, 1)


def channel_lags(audio: np.ndarray) -> list[float | None]:
    """Return the seconds by which each channel of (channel, sample) audio is behind most others, by GCC-PHAT.

    A channel that shares no sound with them has None.
    """
    size = max(1 << (2 * audio.shape[1]).bit_length(), 4 * _DECIMATION)
    taper = (np.hanning(audio.shape[1]) ** 0.25).astype(np.float32)  # keeps the files' own edges from lining up
    phases = [_phases(channel * taper, size) for channel in audio]
    best: dict[int, float] = {}
    for anchor in range(min(_ANCHORS, len(audio))):
        lags = {anchor: 0.0}
        for channel, phase in enumerate(phases):
            if channel != anchor and (lag := _clear_peak(phase * phases[anchor].conj())) is not None:
                lags[channel] = lag
        if len(lags) > max(len(best), 1):
            best = lags
        if 2 * len(best) > len(audio):
            break
    known = sorted(best.values(), key=abs)
    usual = max(known, key=lambda lag: sum(abs(lag - other) <= IN_STEP for other in known), default=0.0)
    return [best[channel] - usual if channel in best else None for channel in range(len(audio))]


def _phases(waveform: np.ndarray, size: int) -> np.ndarray:
    spectrum = np.fft.rfft(waveform, size)[: size // 2 // _DECIMATION + 1]
    return spectrum / (np.abs(spectrum) + 1e-30)


def _clear_peak(cross_spectrum: np.ndarray) -> float | None:
    """Return the lag in seconds of the correlation's peak, if that stands out from the half second round it."""
    rate = RATE // _DECIMATION
    correlation = np.abs(np.fft.irfft(cross_spectrum))
    size = len(correlation)
    peak = int(correlation.argmax())
    around = correlation.take(np.arange(peak - rate // 4, peak + rate // 4), mode="wrap")
    if correlation[peak] <= _CLEAR_PEAK * _DEVIATIONS_PER_MEDIAN * np.median(around):
        return None
    return ((peak + size // 2) % size - size // 2) / rate
