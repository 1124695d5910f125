"""Where one recorder's sound lies in another's.

Short probes are looked for by their envelopes and confirmed by their waveforms. Those that agree make a take, whose
drift is then measured from how their cross-spectra add up.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import soxr
import torch
from torch import Tensor

from ....records import Take
from ..lags import clear_lag, delay_phases, drift_scores, peak_place, phases, transform_size
from .sound import ENVELOPE_HOP, RATE, Sound

_MOST_DRIFT = 3e-4
_LONGEST_PROBE = 4 * RATE
_FEWEST_PROBES = 12  # where the sound is long enough for as many of a second
_MOST_PROBES = 160
_MEASURED_PROBES = 48  # of a take
_CONTEXT = 1200  # frames of the envelopes around a probe
_CANDIDATES = 3
_SEARCH = RATE // 5  # samples on each side of a candidate
_SAME_TAKE = RATE // 20  # samples by which a change of talker can move the lag
_SURE_TAKE = 3  # probes, with fewer of which a match is taken for chance
_LEAST_SHARE = 0.3  # of the probes, that must match
_ENOUGH_PROBES = 12  # unless this many do
_RESPONSE = 512  # lags of a probe's correlation that are kept
_TALKERS = RATE // 80  # samples by which changes of talker can tilt a line through the lags
_FINEST = 0.25  # samples of slip over a take, between the drifts that are tried
_DRIFTS_BETTER = 1.1  # times the score of no drift


@dataclass(frozen=True, kw_only=True)
class _Match:
    """A probe's first sample, and the reference's sample that has the same sound."""

    own: int
    reference: int

    @property
    def offset(self) -> int:
        return self.reference - self.own


@dataclass(frozen=True, kw_only=True)
class _Line:
    """Maps a recorder's samples to the reference's."""

    offset: float
    slope: float

    def __call__(self, sample: float) -> float:
        return self.offset + self.slope * sample


def find_takes(sound: Sound, reference: Sound) -> tuple[Take, ...]:
    """Return the takes that make up a sound, timed by the reference, or none if the two share no sound.

    There are several if one of the recorders was paused.
    """
    length = min(max(min(len(sound), len(reference)) // _FEWEST_PROBES, RATE), _LONGEST_PROBE, len(sound))
    starts = np.linspace(0, len(sound) - length, min(len(sound) // length, _MOST_PROBES)).round().astype(int).tolist()
    starts = [start for start in starts if sound.read(start, length).any()]
    groups = _grouped(list(_matches(sound, reference, starts, length)), min(_SURE_TAKE, len(starts)))
    if not groups or _is_mere_quotation(groups, starts, len(reference)):
        return ()
    lines = [_fit_line(sound, reference, group, length) for group in groups]
    cuts = [0]
    for index in range(1, len(groups)):
        between = range(groups[index - 1][-1].own, groups[index][0].own + length)
        cuts.append(_find_cut(sound, reference, between, lines[index - 1], lines[index]))
    return tuple(
        Take(start=line(first) / RATE, span=(first / RATE, last / RATE), drift=1 / line.slope - 1)
        for line, first, last in zip(lines, cuts, [*cuts[1:], len(sound)], strict=True)
    )


def _matches(sound: Sound, reference: Sound, starts: Sequence[int], length: int) -> Iterator[_Match]:
    """Look for each probe: first where the last match says, then anywhere."""
    size = transform_size(length + 2 * _SEARCH)
    offsets: list[int] = []
    for start in starts:
        own = phases(sound.read(start, length), size)
        for offset in _candidates(sound, reference, start + length // 2, offsets[-1:]):
            around = reference.read(start + offset - _SEARCH, length + 2 * _SEARCH)
            if (lag := clear_lag(own, phases(around, size), 0, 2 * _SEARCH, diffuse=True)) is not None:
                offsets.append(offset - _SEARCH + lag)
                yield _Match(own=start, reference=start + offsets[-1])
                break


def _candidates(sound: Sound, reference: Sound, middle: int, known: Sequence[int]) -> Iterator[int]:
    """Yield the known offsets, and then those at which the envelopes around a sample are most alike."""
    yield from known
    first = max(middle // ENVELOPE_HOP - _CONTEXT // 2, 0)
    stretch = sound.envelopes[:, first : first + _CONTEXT]
    likeness = reference.likeness(stretch)
    offsets = (torch.arange(len(likeness)) - (first + stretch.shape[1] - 1)) * ENVELOPE_HOP
    reach = _SEARCH // ENVELOPE_HOP
    for _ in range(_CANDIDATES):
        # Of a sound that was played again and again, the nearest copy is the likeliest.
        alike = likeness >= likeness.max() - 0.1 * likeness.max().abs()
        best = int(torch.where(alike, offsets.abs(), math.inf).argmin())
        yield int(offsets[best])
        likeness[max(best - reach, 0) : best + reach] = 0


def _grouped(matches: Sequence[_Match], least: int) -> list[list[_Match]]:
    """Gather the matches of each take, which has at least this many."""

    def runs(matches: Sequence[_Match]) -> list[list[_Match]]:
        found: list[list[_Match]] = []
        for match in matches:
            last = found[-1][-1] if found else None
            if last is None or abs(match.offset - last.offset) > _SAME_TAKE + _MOST_DRIFT * (match.own - last.own):
                found.append([])
            found[-1].append(match)
        return found

    return runs([match for group in runs(matches) if len(group) >= least for match in group])


def _is_mere_quotation(groups: Sequence[Sequence[_Match]], starts: Sequence[int], samples: int) -> bool:
    """Say whether few probes match of those that would lie within the reference, as when one clip is in both."""
    offset = max(groups, key=len)[0].offset
    within = sum(0 <= start + offset < samples for start in starts)
    return sum(map(len, groups)) < min(_LEAST_SHARE * within, _ENOUGH_PROBES)


def _fit_line(sound: Sound, reference: Sound, matches: Sequence[_Match], length: int) -> _Line:
    """Fit a take's line: roughly through its lags, then finely, twice over, from its cross-spectra."""
    matches = matches[:: math.ceil(len(matches) / _MEASURED_PROBES)]
    starts = np.array([match.own for match in matches])
    offsets = np.array([match.offset for match in matches])
    span = max(int(starts[-1] - starts[0]), 1)
    later, earlier = np.nonzero(starts[:, None] - starts >= span / 3)
    slopes = (offsets[later] - offsets[earlier]) / (starts[later] - starts[earlier])
    tilt = float(np.median(slopes).clip(-_MOST_DRIFT, _MOST_DRIFT)) if len(slopes) else 0.0
    line = _Line(offset=float(np.median(offsets - tilt * starts)), slope=1 + tilt)
    middle = float(starts.mean()) + length / 2
    times = torch.tensor(starts - starts.mean(), dtype=torch.float32)
    frequencies = torch.linspace(0, math.pi, _RESPONSE // 2 + 1)
    for slip in (min(_TALKERS, 2 * _MOST_DRIFT * span), 2):
        cross = torch.stack([_cross_spectrum(sound, reference, start, length, line) for start in starts.tolist()], 1)
        steps = math.ceil(slip / _FINEST)
        drifts = torch.arange(-steps, steps + 1) * (_FINEST / span)
        scores = drift_scores(cross, frequencies, times, drifts)
        undone = drift_scores(cross, frequencies, times, torch.tensor([line.slope - 1]))
        drift = peak_place(drifts, scores) if scores.max() > _DRIFTS_BETTER * undone else line.slope - 1
        lag = _peak_lag((cross * delay_phases(frequencies, -drift * times)).sum(1))
        line = _Line(offset=line.offset + drift * middle - lag, slope=line.slope - drift)
    return line


def _cross_spectrum(sound: Sound, reference: Sound, start: int, length: int, line: _Line) -> Tensor:
    """Return the smoothed phases by which a probe lags behind the place that the line gives it."""
    probe = sound.read(start, length)
    if line.slope != 1:
        probe = torch.from_numpy(soxr.resample(probe.numpy(), RATE, RATE * line.slope, "MQ"))
    place = math.floor(line(start))
    size = transform_size(length)
    correlation = torch.fft.irfft(phases(probe, size) * phases(reference.read(place, length), size).conj())
    near = correlation.roll(_RESPONSE // 2)[:_RESPONSE]
    near = torch.nn.functional.pad(near, (0, _RESPONSE - len(near))) * torch.hann_window(_RESPONSE)
    spectrum = torch.fft.rfft(near.roll(-_RESPONSE // 2))
    return spectrum * delay_phases(torch.linspace(0, math.pi, len(spectrum)), torch.tensor([line(start) - place]))[:, 0]


def _peak_lag(cross: Tensor) -> float:
    """Return the lag of a cross-spectrum, to an eighth of a sample."""
    correlation = torch.fft.irfft(cross, 8 * _RESPONSE).abs().roll(4 * _RESPONSE)
    return int(correlation.argmax()) / 8 - _RESPONSE // 2


def _find_cut(sound: Sound, reference: Sound, between: range, before: _Line, after: _Line) -> int:
    """Return the sample at which the envelopes stop following one line, and follow the other."""
    frames = torch.arange(between.start // ENVELOPE_HOP, between.stop // ENVELOPE_HOP)

    def misfit(line: _Line) -> Tensor:
        shift = round((line(between.start) - between.start) / ENVELOPE_HOP)
        theirs = reference.envelopes[:, (frames + shift).clamp(0, reference.envelopes.shape[1] - 1)]
        return (sound.envelopes[:, frames] - theirs).abs().sum(0)

    return int(frames[(misfit(after) - misfit(before)).cumsum(0).argmax()]) * ENVELOPE_HOP
