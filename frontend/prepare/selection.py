"""Which microphones a window is enhanced from, for recordings and streams alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from ..diarisation.vad import SpeechDetector
from .faults import Channels, Fault, find_faults
from .own_speech import find_own_speech, hold_together

IDLE_REASONS = ("silent", "dropout", "unrelated", "muffled")
"""What a person's own channel looks like while they listen."""
ABSENT_REASONS = ("silent", "dropout")
"""And a separate recorder while it is not running."""
_NEVER_OWN_SPEECH = ("silent", "duplicate", "processed")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The channels that are enhanced together, and those that carry other speech and are each enhanced alone."""

    channels: tuple[int, ...]
    reference: int  # the one of `channels` that is preferred
    others: tuple[int, ...] = ()
    faults: tuple[Fault, ...] = ()

    @property
    def reference_row(self) -> int:
        """The reference's place among `channels`."""
        return self.channels.index(self.reference)

    @property
    def used(self) -> tuple[int, ...]:
        """All the channels that reach the output."""
        return self.channels + self.others

    @property
    def solo(self) -> tuple[int, ...]:
        """The channels that are enhanced alone."""
        return self.used if len(self.channels) == 1 else self.others

    def mono(self, waveform: Tensor) -> Tensor:
        """Reduce (channel, sample) to one channel that holds everybody's speech."""
        return waveform[[self.reference, *self.others]].sum(0)


@dataclass(frozen=True, kw_only=True)
class MicrophoneSelector:
    """Leaves out the microphones that have failed, if `check` is set, but never speech that only they carry."""

    detector: SpeechDetector
    check: bool

    def __call__(self, waveform: Tensor, reference: int = 0) -> Selection:
        """Select from (channel, sample). The last `reference` stays while it works, as a change jolts the phase."""
        everything = range(len(waveform))
        if not self.check or len(waveform) == 1:
            return _selection(everything, reference)
        channels = Channels.of(waveform)
        faults = find_faults(channels, self.detector)
        healthy = [channel for channel in everything if all(fault.channel != channel for fault in faults)]
        suspects = [fault.channel for fault in faults if fault.reason not in _NEVER_OWN_SPEECH]
        is_array = hold_together(channels.select(healthy))
        if is_array and not suspects:
            return _selection(healthy, reference, faults=faults)

        trusted = healthy[:1] if is_array else healthy  # one microphone stands for an array
        candidates = trusted + suspects
        # What mostly overlaps an array's talker is taken for playback, which would drown them.
        overlapping = len(trusted) == len(healthy)
        rows = find_own_speech(channels.select(candidates), self.detector, len(trusted), overlapping)
        carriers = [candidates[row] for row in rows]
        if len(carriers) < 2 and set(carriers) <= set(healthy):
            return _selection(healthy, reference, faults=faults)
        if is_array and len(healthy) > 1:
            others = [channel for channel in carriers if channel not in healthy]
            return _selection(healthy, reference, others, [fault for fault in faults if fault.channel not in others])
        remaining = [fault for fault in faults if fault.channel not in carriers]
        return _selection(carriers[:1], reference, carriers[1:], remaining)


def _selection(
    channels: Sequence[int], reference: int, others: Sequence[int] = (), faults: Sequence[Fault] = ()
) -> Selection:
    return Selection(
        channels=tuple(channels),
        reference=reference if reference in channels else channels[0],
        others=tuple(others),
        faults=tuple(faults),
    )
