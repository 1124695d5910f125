"""Whether separate files are the microphones of one array, judged by their names and by listening to them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...records import IN_STEP
from ..audio.files import AudioFile
from ..audio.lags import channel_lags
from ..audio.samples import MAX_CHANNELS
from ..audio.sources import first_channels

_MICROPHONE_WORD = r"(?:tr|track|ch|chan|channel|mic|microphone)"
_FRAME = 512  # samples
_CLEAR_PHASE = 1.8  # versions of one signal give about 1, and neighbouring microphones in noise 2 or more


@dataclass(frozen=True, kw_only=True)
class _Pattern:
    """A file's path without one of the numbers in its name."""

    folder: Path
    before: str
    after: str
    suffix: str

    @property
    def names_microphones(self) -> bool:
        return bool(re.search(rf"(?<![a-z]){_MICROPHONE_WORD}[\W_]*$", self.before, re.IGNORECASE))

    @property
    def name(self) -> str:
        stem = re.sub(rf"(^|[\W_]+){_MICROPHONE_WORD}?[\W_]*$", "", self.before, flags=re.IGNORECASE)
        return (stem + self.after).strip(" ._-") or self.folder.resolve().name


def find_arrays(paths: Sequence[Path]) -> list[tuple[str, dict[int, Path]]]:
    """Return the name and the numbered files of each array.

    Its files are mono, have names that differ in one number, are equally long, and hear one sound from several places.
    """
    families: dict[_Pattern, dict[int, Path]] = defaultdict(dict)
    for path in paths:
        for number in re.finditer(r"[0-9]+", path.stem):
            before = path.stem[: number.start()]
            after = path.stem[number.end() :]
            families[_Pattern(folder=path.parent, before=before, after=after, suffix=path.suffix)][int(number[0])] = (
                path
            )
    arrays = []
    taken: set[Path] = set()
    for pattern, family in families.items():
        files = list(family.values())
        if 1 < len(files) <= MAX_CHANNELS and taken.isdisjoint(files) and _is_array(files, pattern.names_microphones):
            shift = 1 if 0 in family else 0  # microphones count from 1
            arrays.append((pattern.name, {number + shift: family[number] for number in sorted(family)}))
            taken.update(files)
    return arrays


def _is_array(paths: Sequence[Path], named_as_microphones: bool) -> bool:
    """Listen to the files. Some microphones may be broken, so it is enough that most of them agree."""
    try:
        files: list[AudioFile] = []
        for path in paths:
            files.append(AudioFile(path))
            if files[-1].channels > 1 or not _equally_long(files[0], files[-1]):
                return False
        audio = first_channels(files)
    except InputError:
        return False
    if (audio == audio[0]).all():  # copies of one file
        return False
    in_step = audio[[lag is not None and abs(lag) <= IN_STEP for lag in channel_lags(audio)]]
    if 2 * len(in_step) <= len(files):
        return False
    return named_as_microphones or any(_phase_difference(in_step[0], other) > _CLEAR_PHASE for other in in_step[1:])


def _equally_long(first: AudioFile, second: AudioFile) -> bool:
    return abs((first.seconds or 0) - (second.seconds or 0)) <= max(first.uncertainty, second.uncertainty)


def _phase_difference(first: np.ndarray, second: np.ndarray) -> float:
    """Measure how steadily two waveforms differ in phase: the mean over frequencies of a squared z-score.

    Sound reaches two microphones by different paths, which turns its phase. Versions of one signal, with other noise,
    gain or masks, have a real cross-spectrum, so the imaginary parts of its frames only scatter round zero.
    """
    count = len(first) // _FRAME
    frames = np.stack([first, second])[:, : count * _FRAME].reshape(2, count, _FRAME)
    spectra = np.fft.rfft(frames * np.hanning(_FRAME))[..., 1 : _FRAME // 4]  # below 4 kHz
    imaginary = (spectra[0] * spectra[1].conj()).imag
    return float(np.mean(imaginary.sum(0) ** 2 / ((imaginary**2).sum(0) + 1e-30)))
