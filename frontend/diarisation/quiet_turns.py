"""Finding the turns of a talker who is much quieter than the others.

A mask network judges each sound against the rest of its block, and takes such a turn for noise unless it stands alone.
"""

from torch import Tensor
from torch.nn import functional

from ...records import RATE
from ..stft import HOP
from .runs import run_bounds
from .vad import SpeechDetector

_SYLLABLE = 9  # frames
_DEPTHS = (10, 22)  # dB under the block's loudest syllable; the second leaves out a loud talker's soft words
_SHORTEST = 44  # frames, 0.7 s, of a quiet turn with the pauses around it
_PAUSE_SEARCH = 24  # frames at each end of a quiet stretch, in whose quietest it is cut
_ABOVE_FLOOR = 6  # dB over a stretch's background, from which a frame may be speech
_DOUBTED = 0.3  # the probability under which a frame is turned down
_SURE = 0.45  # and over which it is speech
_LEAST_LOST = 0.2 * RATE / HOP  # frames


def find_overlooked_turns(waveform: Tensor, probability: Tensor, detector: SpeechDetector) -> list[tuple[int, int]]:
    """Return the first and last sample of each quiet stretch that is speech by itself, but much less so in its block.

    waveform: the block, (channel, sample). probability: of speech in each of its frames, as judged in the whole block.
    """
    if waveform.shape[1] < 2 * _SHORTEST * HOP:
        return []
    powers = _speech_band_powers(waveform)
    level = functional.avg_pool1d(powers.sum(0, keepdim=True), _SYLLABLE, 1, _SYLLABLE // 2)[0]

    def is_overlooked(first: int, last: int) -> bool:
        audible = level[first:last] > level[first:last].quantile(0.1) * 10 ** (_ABOVE_FLOOR / 10)
        doubted = audible & (probability[first:last] < _DOUBTED)
        if doubted.sum() < _LEAST_LOST:
            return False
        loudest = powers[:, first:last].sum(1).argmax()
        sure = detector.probability(waveform[loudest, first * HOP : last * HOP])[: last - first] > _SURE
        return bool((sure & doubted).sum() >= max(_LEAST_LOST, 0.15 * int(sure.sum())))

    for depth in _DEPTHS:
        if turns := [stretch for stretch in _quiet_stretches(level, depth) if is_overlooked(*stretch)]:
            return [(first * HOP, last * HOP) for first, last in turns]
    return []


def mask_of_all_talkers(waveform: Tensor, detector: SpeechDetector) -> tuple[Tensor, Tensor]:
    """Return the speech mask, (freq, time), and the probability of speech of (sample,), quiet talkers included."""
    return with_quiet_talkers(waveform, *detector.mask_and_probability(waveform), detector)


def with_quiet_talkers(
    waveform: Tensor, mask: Tensor, probability: Tensor, detector: SpeechDetector
) -> tuple[Tensor, Tensor]:
    """Put the turns that were overlooked into a mask and a probability of (sample,), in place, and return both."""
    for start, end in find_overlooked_turns(waveform[None], probability, detector):
        if end - start < len(waveform) - HOP:
            own_mask, own_probability = mask_of_all_talkers(waveform[start:end], detector)
            frames = slice(start // HOP, start // HOP + len(own_probability))
            mask[:, frames] = own_mask
            probability[frames] = own_probability
    return mask, probability


def _quiet_stretches(level: Tensor, depth: float) -> list[tuple[int, int]]:
    """List the first and last frame of each long run that stays `depth` dB under the loudest, cut in its pauses."""
    quiet = level < level.max() * 10 ** (-depth / 10)
    stretches = []
    for first, last in run_bounds(quiet):
        if last - first >= _SHORTEST:
            search = min(_PAUSE_SEARCH, (last - first) // 3)
            start = first + int(level[first : first + search].argmin()) if first > 0 else 0
            end = last - search + int(level[last - search : last].argmin()) if last < len(level) else last
            stretches.append((start, end))
    return stretches


def _speech_band_powers(waveform: Tensor) -> Tensor:
    """Return the power of each channel and frame from about 150 Hz to 2 kHz, by a cheap filter."""
    low = functional.avg_pool1d(waveform / waveform.abs().max().clamp_min(1e-30), 4)
    band = low - functional.avg_pool1d(low, 17, 1, 8, count_include_pad=False)
    return functional.avg_pool1d(band.square(), HOP // 4)
