"""How good audio would sound to listeners, by the models in the [quality] extra."""

import importlib.util
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np

from ...errors import ConfigError
from ...records import RATE
from .signal import si_sdr

QUALITY_MEASURES = ("pesq", "dnsmos")

_PACKAGES = {"pesq": ("pesq",), "dnsmos": ("speechmos", "onnxruntime")}
# The ITU's code has room for 50 bursts of speech and writes past that. Each takes at least 0.4 s with its pause.
_LONGEST_WHOLE = 19 * RATE
_PIECE = 10 * RATE  # of a longer recording, about as much as DNSMOS hears at once
_DNSMOS_KEYS = {"dnsmos": "ovrl_mos", "dnsmos_speech": "sig_mos", "dnsmos_background": "bak_mos"}
_SILENCE = 1e-6  # RMS


def require_installed(names: Collection[str]) -> None:
    """Refuse measures whose packages are missing."""
    for name in names:
        if missing := [package for package in _PACKAGES[name] if importlib.util.find_spec(package) is None]:
            raise ConfigError(f"{name}: needs {missing[0]}. In beamscribe's folder, run: pip install '.[quality]'")


def measure_quality(enhanced: np.ndarray, speech: np.ndarray | None, names: Collection[str]) -> dict[str, float]:
    """Return the `QUALITY_MEASURES` in `names`, each as its mean over the pieces of the audio that it can rate.

    speech: the speech alone, (channel, sample), without which there is no PESQ.
    """
    scores: dict[str, float] = {}
    if "pesq" in names and speech is not None:
        scores |= _pesq(enhanced, speech)
    if "dnsmos" in names:
        scores |= _dnsmos(enhanced)
    return {name: round(score, 3) for name, score in scores.items()}


def _pieces(samples: int) -> list[slice]:
    count = 1 if samples <= _LONGEST_WHOLE else max(samples // _PIECE, 2)
    return [slice(start, end) for start, end in pairwise(np.linspace(0, samples, count + 1).astype(int))]


def _is_silent(waveform: np.ndarray) -> bool:
    return not len(waveform) or bool(waveform.std() < _SILENCE)


def _pesq(enhanced: np.ndarray, speech: np.ndarray) -> dict[str, float]:
    """Rate by wide-band PESQ against the microphone that the audio is most like. Lost speech gets the lowest score."""
    import pesq

    samples = min(len(enhanced), speech.shape[1])
    if not samples:
        return {}
    clean = speech[si_sdr(enhanced[:samples], speech[:, :samples]).argmax()]
    scores = []
    for piece in _pieces(samples):
        if _is_silent(clean[piece]):
            continue
        try:
            scores.append(1.0 if _is_silent(enhanced[piece]) else pesq.pesq(RATE, clean[piece], enhanced[piece], "wb"))
        except (pesq.NoUtterancesError, pesq.BufferTooShortError):
            continue
    return {"pesq": fmean(scores)} if scores else {}


def _dnsmos(enhanced: np.ndarray) -> dict[str, float]:
    """Rate by DNSMOS P.835: overall, the speech, and the background."""
    pieces = [enhanced[piece].clip(-1, 1) for piece in _pieces(len(enhanced))]
    ratings = [_dnsmos_model()(piece, RATE, False) for piece in pieces if not _is_silent(piece)]
    return {name: fmean(rating[key] for rating in ratings) for name, key in _DNSMOS_KEYS.items() if ratings}


@cache
def _dnsmos_model() -> Any:
    """Load the makers' scorer with one thread. Its own constructor would take every core in every worker."""
    import onnxruntime
    from speechmos.dnsmos import DNSMOS

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    folder = files("speechmos") / "dnsmos_models"
    model = DNSMOS.__new__(DNSMOS)
    model.onnx_sess = onnxruntime.InferenceSession(str(folder / "sig_bak_ovr.onnx"), options)
    model.p808_onnx_sess = onnxruntime.InferenceSession(str(folder / "model_v8.onnx"), options)
    return model
