"""Speech as Opus, which is small enough to embed in a page."""

import io
from collections.abc import Iterable

import av
import numpy as np

from ...data.audio.output import AudioSpool

_CODED_RATE = 24000
_COMPLEXITY = "2"  # of 10
_LEAST_FOR_CELT = 12000  # bits a second, from which Opus's transform coder will do; it is five times as fast as SILK
_PEAK = 0.9


def common_gain(spools: Iterable[AudioSpool]) -> float:
    """Return the gain that brings the loudest of these close to full scale."""
    return _PEAK / (max(spool.peak for spool in spools) or 1)


def encode_opus(blocks: Iterable[np.ndarray], rate: int, *, bitrate: float, gain: float) -> bytes:
    """Code one channel at any `rate` as an Ogg file, at about `bitrate` bits a second. No audio gives no bytes."""
    coded = io.BytesIO()
    with av.open(coded, "w", format="ogg", options={"fflags": "+bitexact"}) as container:
        application = "lowdelay" if bitrate >= _LEAST_FOR_CELT else "audio"
        options = {"compression_level": _COMPLEXITY, "vbr": "constrained", "application": application}
        stream = container.add_stream("libopus", _CODED_RATE, options, layout="mono", bit_rate=round(bitrate))
        position = 0
        for samples in filter(len, blocks):
            frame = av.AudioFrame.from_ndarray((samples * gain).astype(np.float32)[None], "flt", "mono")
            frame.sample_rate = rate
            frame.pts = position
            container.mux(stream.encode(frame))
            position += len(samples)
        if position:
            container.mux(stream.encode(None))
    return coded.getvalue()
