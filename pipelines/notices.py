"""What the user is told about a recording, a line each."""

import logging
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..records import Report, Segment, SpeakerTurn, Take

log = logging.getLogger("beamscribe")
_LEAST_MISSED = 1.5  # seconds of unbroken speech without a word, from which it is reported
_MOST_LISTED = 8


def notify(name: str, notices: Sequence[str]) -> None:
    """Log each notice under its recording's name."""
    for notice in notices:
        log.info("%s: %s", name, notice)


@contextmanager
def each_said_once() -> Iterator[None]:
    """Drop the notices that repeat, as those of a file do each time that it is read."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        before = len(said)
        said.add(record.getMessage())
        return len(said) > before

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


def playback_notices(numbers: Sequence[int]) -> list[str]:
    """Name the channels that were found to hold playback. A stream that finds none any more says that."""
    if not numbers:
        return ["what seemed to be a loudspeaker's signal is a microphone, and is used as one again."]
    channels = f"channel{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"
    return [f"took {channels} for what a loudspeaker played, and cancelled its echo (playback=none does not)."]


def clock_notices(names: Sequence[str], recorders: Sequence[Sequence[Take]]) -> list[str]:
    """Give each recorder's offset and drift, and those with which it resumed after each pause."""
    notices = []
    for name, takes in zip(names, recorders, strict=True):
        for take in takes:
            verb = "starts" if take is takes[0] else "resumes"
            ppm = round(1e6 * take.drift, 1) + 0  # which leaves no negative zero
            notices.append(f"{name} {verb} at an offset of {take.start:.3f} s, with a drift of {ppm:+.1f} ppm.")
    return notices


def fault_notices(report: Report) -> list[str]:
    """Describe each microphone's fault in a line."""
    notices = []
    for channel, reason in dict.fromkeys((fault.channel, fault.reason) for fault in report.dropped):
        spans = [fault for fault in report.dropped if (fault.channel, fault.reason) == (channel, reason)]
        when = f"{'from' if len(spans) == 1 else 'at times from'} {spans[0].start:.1f} to {spans[-1].end:.1f} s"
        notices.append(f"left out channel {channel} ({reason}, {when}).")
    return notices


def clipping_notices(report: Report) -> list[str]:
    """Say by how much the output was lowered, if it was."""
    return [f"lowered the output by {-report.gain:.1f} dB to keep it from clipping."] if report.gain <= -0.05 else []


def untranscribed_notices(speech: Sequence[SpeakerTurn], segments: Sequence[Segment]) -> list[str]:
    """Give the times at which the detector found `speech` and the recogniser no words."""
    missed = [f"{start:.1f} to {end:.1f} s" for start, end in _without_words(speech, segments)]
    if not missed:
        return []
    more = f", and {len(missed) - _MOST_LISTED} more" if len(missed) > _MOST_LISTED else ""
    return [f"found no words in what sounds like speech: {', '.join(missed[:_MOST_LISTED])}{more}."]


def _without_words(speech: Sequence[SpeakerTurn], segments: Sequence[Segment]) -> list[tuple[float, float]]:
    words = sorted((word.end, word.start) for segment in segments for word in segment.words)
    gaps = []
    for stretch in speech:
        position = stretch.start
        for index in range(bisect_left(words, (stretch.start, 0.0)), len(words)):
            end, start = words[index]
            if start >= stretch.end:
                break
            gaps.append((position, start))
            position = end
        gaps.append((position, stretch.end))
    return [(start, end) for start, end in gaps if end - start >= _LEAST_MISSED]
