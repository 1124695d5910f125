"""The page that shows what happened to one recording."""

from pathlib import Path
from typing import Any

import numpy as np

from ...backend.recogniser import Recogniser
from ...data.transcripts.speakers import paragraphs
from ...records import RATE, Dropped, Recording, Transcript
from ..notices import each_said_once
from ..offline import Offline
from ..pages.lanes import WIDTH, lanes
from ..pages.render import render_page
from ..recognition import Batcher, without_leaks
from ..request import Request
from ..summary import Summary
from .findings import Evidence, clipped_fractions, clock, delays, findings
from .players import PLAYED_SECONDS, Players
from .timeline import Timeline

_LEVELS = 50  # dB shown


@each_said_once()
def inspect(recording: Recording, offline: Offline, recogniser: Recogniser, spool_folder: Path) -> str:
    """Enhance and recognise a recording, and return the page as HTML."""
    request = Request(words=True, audio=True, spool_folder=spool_folder, progress=True)
    enhancement = offline.enhance(recording, request)
    reading = enhancement.reading
    summary = Summary(reading)
    timeline = Timeline(len(reading.numbers))
    players = Players(spool_folder)
    batcher = Batcher[str](recogniser)
    segments = []
    seconds = speech_seconds = 0.0
    for block in enhancement.blocks:
        for collector in (summary, timeline, players):
            collector.add(block)
        seconds += len(block.audio) / RATE
        if speech := offline.find_speech(block, enhancement, recogniser):
            speech_seconds += sum(stretch.end - stretch.start for stretch in speech.stretches)
            segments += batcher.push(recording.id, speech.utterance)
    segments += batcher.flush()
    spoken = (segment for segment in without_leaks([segment for _, segment in segments]) if segment.words)
    transcript = Transcript(segments=tuple(spoken), turns=enhancement.turns)

    source = offline.reader.open(enhancement.surveyed)
    report = summary.report()
    evidence = Evidence(
        numbers=reading.numbers,
        report=report,
        clipped=clipped_fractions(offline.reader.open(enhancement.surveyed, round(source.rate)).blocks),
        delays=delays(source.blocks),
        speech_seconds=speech_seconds,
        seconds=seconds,
    )
    levels = timeline.levels()
    channels = []
    for number, curve in zip(reading.numbers, levels, strict=True):
        marks = [_mark(fault, reading.offset, seconds) for fault in report.dropped if fault.channel == number]
        channels.append({"number": number, "faults": marks} | _curve(curve, levels.max()))
    return render_page(
        "inspection",
        name=recording.id,
        length=clock(seconds),
        rate=round(source.rate),
        report=report,
        findings=list(findings(evidence)),
        players=players.urls(),
        kilobits=round(players.bitrate / 1000),
        cut_short=seconds > PLAYED_SECONDS + 1,
        channels=channels,
        times=[clock(reading.offset + seconds * quarter / 4) for quarter in range(5)],
        pictures=timeline.pictures(),
        lanes=lanes(transcript, reading.offset, seconds),
        paragraphs=paragraphs(transcript),
        clock=clock,
    )


def _mark(fault: Dropped, offset: float, seconds: float) -> tuple[float, float, str]:
    """Return a fault's left edge and width in the drawing, and its reason."""
    scale = WIDTH / max(seconds, 1e-9)
    left = (fault.start - offset) * scale
    width = max((fault.end - fault.start) * scale, 2)
    return round(left, 1), round(width, 1), fault.reason


def _curve(levels: np.ndarray, top: float) -> dict[str, Any]:
    """Return a microphone's mean level in words, and the points of its level over time."""
    mean = 10 * np.log10(np.mean(10 ** (levels / 10)))
    depths = [(top - part.max()).clip(0, _LEVELS) for part in np.array_split(levels, min(len(levels), 500))]
    points = " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(np.linspace(0, WIDTH, len(depths)), depths, strict=True))
    return {"level": "silent" if mean < -150 else f"{mean:.0f} dBFS", "points": points}
