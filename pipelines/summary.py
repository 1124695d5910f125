"""What the front-end did to a recording, gathered from its pieces as they go by."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..frontend.blocks import Piece
from ..records import RATE, Dropped

_SAME_FAULT = 3.0  # seconds; a fault that recurs sooner is reported as one


class Summary:
    def __init__(self, numbers: Sequence[int]) -> None:
        self.numbers, self.dropped = numbers, list[Dropped]()
        self._references, self._powers = Counter[int](), np.zeros((2, 2))

    def audio(self, pieces: Iterable[Piece]) -> Iterator[np.ndarray]:
        for piece in pieces:
            if piece.reference is not None:
                self._references[self.numbers[piece.reference]] += len(piece.audio)
            if piece.powers is not None:
                self._powers += piece.powers.cpu().numpy()
            for fault in piece.faults:
                times = round(max(fault.start, 0) / RATE, 2), round(fault.end / RATE, 2)
                self._add(Dropped(self.numbers[fault.channel], fault.reason, *times))
            yield piece.audio.cpu().numpy()

    def fields(self) -> dict[str, Any]:
        """The reference is the one used for longest."""
        before, after = (round(10 * math.log10(s / n), 1) if s > 0 and n > 0 else None for s, n in self._powers)
        reference = max(self._references, key=self._references.__getitem__, default=self.numbers[0])
        return {"reference": reference, "dropped": tuple(self.dropped), "snr_before": before, "snr_after": after}

    def _add(self, new: Dropped) -> None:
        for index, old in reversed(list(enumerate(self.dropped))):
            if (old.channel, old.reason) == (new.channel, new.reason) and new.start - old.end < _SAME_FAULT:
                self.dropped[index] = replace(old, end=new.end)
                return
        self.dropped.append(new)
