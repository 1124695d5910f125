"""Echo cancellation on the windows of a recording."""

from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from ...stft import HOP
from ...windows import Window, join
from .canceller import RECORDING, Cancelled, EchoCanceller


def cancel_echo(windows: Iterable[Window], read_playback: Callable[[int], Tensor]) -> Iterator[tuple[Window, Tensor]]:
    """Yield the input again, cut differently, each window with its microphones as they are without the echo.

    read_playback: gives this many more samples, (channel, sample).
    """
    canceller = None
    waiting: list[Window] = []

    def paired(cancelled: Cancelled) -> Iterator[tuple[Window, Tensor]]:
        if samples := cancelled.microphones.shape[1]:
            held = join(waiting)
            waiting[:] = [held.cut(samples)]
            yield held.cut(0, samples), cancelled.microphones

    for window in windows:
        playback = read_playback(window.samples)
        canceller = canceller or EchoCanceller(window.channels, len(playback), RECORDING, playback.device)
        waiting.append(window)
        yield from paired(canceller.push(window.microphones, playback))
    if canceller is not None:
        yield from paired(canceller.finish())


def treble_gain(recorded: Tensor, cancelled: Tensor) -> Tensor:
    """Return the gain, (1, sample), for the band above 8 kHz: the share of the treble's power that was not echo."""
    samples = recorded.shape[1]
    treble = (functional.pad(audio, (2, 0), "replicate").diff(2).square().sum(0) for audio in (cancelled, recorded))
    kept, whole = functional.avg_pool1d(torch.stack([*treble]), HOP, ceil_mode=True) + 1e-30
    by_frame = (kept / whole).clamp_max(1)
    return functional.interpolate(by_frame[None, None], scale_factor=HOP, mode="linear")[0, :, :samples]
