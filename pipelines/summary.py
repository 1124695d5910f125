"""What the front-end did to a recording, gathered from its blocks."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from ..frontend.enhancement.blocks import EnhancedBlock
from ..frontend.prepare.selection import ABSENT_REASONS, IDLE_REASONS
from ..records import RATE, Dropped, Report
from .reading import Reading

_SAME_FAULT = 3.0  # seconds; a fault that recurs sooner is reported as one


class Summary:
    """Adds up the references, faults and energies of a recording's blocks."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._dropped: list[Dropped] = []
        self._samples_as_reference: Counter[int] = Counter()
        self._solo: set[int] = set()
        self._energies = np.zeros((2, 2))

    def add(self, block: EnhancedBlock) -> None:
        """Count the next block."""
        numbers = self._reading.numbers
        if block.reference is not None:
            self._samples_as_reference[numbers[block.reference]] += len(block.audio)
        self._solo.update(numbers[channel] for channel in block.solo)
        if block.energies is not None:
            self._energies += block.energies.cpu().numpy()
        for fault in block.faults:
            start, end = (round(self._reading.offset + max(time, 0) / RATE, 2) for time in (fault.start, fault.end))
            self._add_fault(Dropped(channel=numbers[fault.channel], reason=fault.reason, start=start, end=end))

    def report(self) -> Report:
        """Sum up the blocks so far."""
        dropped = [fault for fault in self._dropped if not self._was_listening(fault) and not self._was_absent(fault)]
        before, after = (_snr(speech, noise) for speech, noise in self._energies)
        longest = self._samples_as_reference.most_common(1)
        reference = longest[0][0] if longest else self._reading.numbers[0]
        return Report(
            reference=reference,
            dropped=tuple(dropped),
            playback=self._reading.playback,
            snr_before=before,
            snr_after=after,
        )

    def _was_listening(self, fault: Dropped) -> bool:
        """Say whether a channel was only quiet. One that has carried speech alone belongs to a person."""
        return fault.channel in self._solo and fault.reason in IDLE_REASONS

    def _was_absent(self, fault: Dropped) -> bool:
        """Say whether a recorder was only not running."""
        return self._reading.is_scattered and fault.reason in ABSENT_REASONS

    def _add_fault(self, new: Dropped) -> None:
        for index, old in reversed(list(enumerate(self._dropped))):
            if (old.channel, old.reason) == (new.channel, new.reason) and new.start - old.end < _SAME_FAULT:
                self._dropped[index] = replace(old, end=new.end)
                return
        self._dropped.append(new)


def _snr(speech: float, noise: float) -> float | None:
    return round(10 * math.log10(speech / noise), 1) if speech > 0 and noise > 0 else None
