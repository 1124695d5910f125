"""Why a recording sounds bad, in words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...data.audio.lags import channel_lags, opening
from ...records import IN_STEP, RATE, Report

_FAULTS = {
    "silent": "is dead: it holds silence or a constant. Check its cable, and that the recorder has it armed",
    "duplicate": "is identical to an earlier channel, so it adds nothing. Record the microphones without mixing them",
    "dropout": "drops out. Check for a loose contact",
    "crackle": "crackles, with bursts that no other microphone hears. Check its cable, and keep wind and hands off it",
    "unrelated": "shares no sound with the others: it is dead, only noise, out of step, or a playback channel",
    "muffled": "is muffled, as under a hand or a cloth",
    "processed": "seems to be the device's own processed output, and no plain microphone",
}
_CLIPPED = 1e-4  # the fraction of samples from which clipping is audible


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What was measured of a recording. The sequences have an item for each microphone."""

    numbers: Sequence[int]
    report: Report
    clipped: Sequence[float]  # fractions of the samples
    delays: Sequence[float | None]  # seconds behind most of the others
    speech_seconds: float
    seconds: float


def clock(seconds: float) -> str:
    """Write a time as minutes and seconds, with tenths in the first ten minutes."""
    minutes, rest = divmod(seconds, 60)
    return f"{minutes:.0f}:{rest:04.1f}" if minutes < 10 else f"{minutes:.0f}:{int(rest):02}"


def clipped_fractions(blocks: Iterable[np.ndarray]) -> list[float]:
    """Measure how much of each channel lies in a flat top at its highest or lowest value. Resampling hides those."""
    tops = []
    counts = []
    samples = 0
    for block in (block for block in blocks if block.shape[1] > 1):
        signed = np.stack([block, -block])
        top = signed.max(2)
        at_top = signed >= top[..., None] * (1 - 1e-5)
        # A faint signal has few steps, and repeats its highest by chance.
        varied = (np.abs(np.diff(block)) > 0).mean(1) > 0.5 * (1 - at_top.any(0).mean(1))
        can_clip = (top > 0.003) & varied & (np.ptp(block, 1) > 0)
        counts.append(np.where(can_clip, (at_top[..., 1:] & at_top[..., :-1]).sum(2), 0))
        tops.append(top)
        samples += block.shape[1]
    if not tops:
        return []
    at_limit = np.array(tops) >= 0.98 * np.max(tops, 0)
    return (np.where(at_limit, counts, 0).sum((0, 1)) / samples).tolist()


def delays(blocks: Iterable[np.ndarray]) -> list[float | None]:
    """Measure the seconds by which each channel of 16 kHz audio is behind most others, where that can be told."""
    audio = opening(blocks)
    return channel_lags(audio) if audio.shape[1] > RATE else [None] * len(audio)


def findings(evidence: Evidence) -> Iterator[str]:
    """Yield a sentence or two on each thing that is wrong with a recording."""
    yield from _microphone_findings(evidence)
    yield from _speech_findings(evidence)


def _microphone_findings(evidence: Evidence) -> Iterator[str]:
    out_of_step = []
    for number, delay in zip(evidence.numbers, evidence.delays, strict=True):
        if delay is not None and abs(delay) > IN_STEP:
            out_of_step.append(number)
            when = f"{abs(delay):.3f} s {'behind' if delay > 0 else 'ahead of'}"
            yield f"Channel {number} is out of step, {when} the others. The microphones must share one clock; align it."
    dropped = evidence.report.dropped
    for number, reason in dict.fromkeys((f.channel, f.reason) for f in dropped if f.channel not in out_of_step):
        spans = [f"{clock(f.start)} to {clock(f.end)}" for f in dropped if (f.channel, f.reason) == (number, reason)]
        when = ", ".join(spans if len(spans) <= 4 else [*spans[:4], "and more"])
        yield f"Channel {number} {_FAULTS[reason]}. It was left out: {when}."
    for number, fraction in zip(evidence.numbers, evidence.clipped, strict=False):
        if fraction > _CLIPPED:
            yield f"Channel {number} is clipping in {100 * fraction:.2g} % of its samples. Record with less gain."
    gone = {fault.channel for fault in dropped if fault.end - fault.start > 0.9 * evidence.seconds}
    if len(evidence.numbers) - len(gone) == 1:
        yield "Only one microphone is usable, so there is no beam. Noise is only masked, which gains much less."


def _speech_findings(evidence: Evidence) -> Iterator[str]:
    before = evidence.report.snr_before
    after = evidence.report.snr_after
    if evidence.speech_seconds < max(1, 0.03 * evidence.seconds):
        amount = f"{evidence.speech_seconds:.1f} s in {evidence.seconds:.1f} s"
        yield f"There is too little speech, {amount}, to learn where the talker is."
    elif before is not None and after is not None:
        if before < -5:
            yield f"The noise is {-before:.0f} dB louder than the speech. Move the array closer to the talker."
        if after - before < 2 and before < 15:
            yield "The beam gains little: the noise comes from where the talker is, or the array is tiny."
