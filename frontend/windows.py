"""Stretches of a recording's input, and the digital silence between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Window:
    """A stretch of input. Its parts cover the same time, and each is shaped (..., channel, sample)."""

    microphones: Tensor  # at 16 kHz
    speech_images: Tensor | None = None  # the speech alone at each microphone, for oracle masks
    wideband: Tensor | None = None  # the microphones at a higher rate; a few samples short at a recording's end
    scale: int = 1  # the wide band's samples per sample at 16 kHz

    @property
    def samples(self) -> int:
        return self.microphones.shape[-1]

    @property
    def channels(self) -> int:
        return self.microphones.shape[-2]

    def cut(self, start: int, end: int | None = None) -> "Window":
        """Return the part from sample `start` up to sample `end`."""
        end = self.samples if end is None else end
        return replace(
            self,
            microphones=self.microphones[..., start:end],
            speech_images=None if self.speech_images is None else self.speech_images[..., start:end],
            wideband=None if self.wideband is None else self.wideband[..., self.scale * start : self.scale * end],
        )

    def select(self, channels: Sequence[int]) -> "Window":
        """Return the same stretch with these channels alone."""
        rows = list(channels)
        return replace(
            self,
            microphones=self.microphones[..., rows, :],
            speech_images=None if self.speech_images is None else self.speech_images[..., rows, :],
            wideband=None if self.wideband is None else self.wideband[..., rows, :],
        )


def join(windows: Sequence[Window]) -> Window:
    """Put windows that follow each other end to end."""

    def joined(parts: Sequence[Tensor | None]) -> Tensor | None:
        present = [part for part in parts if part is not None]
        return torch.cat(present, -1) if present else None

    if len(windows) == 1:
        return windows[0]
    return Window(
        microphones=torch.cat([window.microphones for window in windows], -1),
        speech_images=joined([window.speech_images for window in windows]),
        wideband=joined([window.wideband for window in windows]),
        scale=windows[0].scale,
    )


def cross_fade(old: Tensor, new: Tensor) -> Tensor:
    """Return (..., sample) `new` with a beginning that fades in from `old`, over the length of `old`."""
    length = min(old.shape[-1], new.shape[-1])
    ramp = torch.linspace(0, 1, old.shape[-1] + 2)[1 : length + 1].to(new)
    return torch.cat([old[..., :length].lerp(new[..., :length], ramp), new[..., length:]], -1)


@dataclass(frozen=True, kw_only=True)
class Gated:
    """A window that is all sound, or all digital silence."""

    window: Window
    silent: bool


class SilenceGate:
    """Splits input into sound and digital silence, which would distort the front-end's statistics.

    Digital silence is a run of more than `longest_gap` samples in which every microphone is exactly zero. The result
    does not depend on how the input is cut: zeros at its end are held back until it is known which they are.
    """

    def __init__(self, longest_gap: int) -> None:
        self._longest_gap = longest_gap
        self._held: list[Window] = []
        self._in_silence = False

    def push(self, window: Window) -> list[Gated]:
        """Return the parts of the input so far that have become certain."""
        window = join([*self._held, window])
        sound = window.microphones.any(-2).nonzero()[:, 0].cpu()
        before_first = -self._longest_gap - 2 if self._in_silence else -1
        edges = torch.cat([torch.tensor([before_first]), sound, torch.tensor([window.samples])])
        parts = []
        position = 0
        self._in_silence = False
        for gap in (edges.diff() > self._longest_gap + 1).nonzero()[:, 0].tolist():
            start = max(int(edges[gap]) + 1, 0)
            end = int(edges[gap + 1])
            parts.append(Gated(window=window.cut(position, start), silent=False))
            parts.append(Gated(window=window.cut(start, end), silent=True))
            position = end
            self._in_silence = end == window.samples
        certain = max(int(edges[-2]) + 1, position)
        parts.append(Gated(window=window.cut(position, certain), silent=False))
        self._held = [window.cut(certain)] if certain < window.samples else []
        return [part for part in parts if part.window.samples]

    def finish(self) -> list[Gated]:
        """Return the zeros that are still held, which are too few to be silence."""
        parts = [Gated(window=window, silent=False) for window in self._held]
        self._held = []
        return parts


class WindowBuffer:
    """Gives any stretch of consecutive windows, reading on as far as it is asked and holding what is not dropped."""

    def __init__(self, windows: Iterable[Window]) -> None:
        self._windows = iter(windows)
        self._held = next(self._windows)
        self._start = 0  # the sample at which `_held` begins

    def read(self, start: int, end: int) -> Window:
        """Return the samples from `start` up to `end`, or up to the end of the input."""
        parts = [self._held]
        reached = self._start + self._held.samples
        while reached < end and (window := next(self._windows, None)) is not None:
            parts.append(window)
            reached += window.samples
        self._held = join(parts)
        return self._held.cut(start - self._start, end - self._start)

    def drop_before(self, sample: int) -> None:
        """Forget what lies before this sample."""
        count = min(max(sample - self._start, 0), self._held.samples)
        self._held = self._held.cut(count)
        self._start += count

    def skip_to(self, sample: int) -> None:
        """Read on up to this sample, without holding what lies before it."""
        while self._start + self._held.samples < sample and (window := next(self._windows, None)) is not None:
            self._start += self._held.samples
            self._held = window
        self.drop_before(sample)
