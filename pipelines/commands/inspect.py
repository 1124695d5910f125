"""beamscribe inspect INPUT -o FILE.html"""

import io
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
import soundfile
from omegaconf import DictConfig

from ...data.sources import open_recording
from ...errors import ConfigError
from ...frontend.blocks import Piece
from ...frontend.stft import HOP
from ...records import RATE, Dropped
from ..api import Pipeline
from ..progress import track_audio
from ..reading import choose, one_recording
from ..reports.findings import clipped_shares, clock, delays, findings
from ..reports.pages import write_page
from ..reports.timeline import Timeline, data_url

_PLAYED = 3600  # seconds
_PLAYER_BITS, _BEST_BITRATE = 48e6, 48000  # each player's size, which keeps an hour's page under 20 MB
_LEVELS = 50  # dB shown


def run(config: DictConfig, arguments: Namespace) -> int:
    if arguments.output.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"{arguments.output}: -o names the page, and must end in .html.")
    config.output = {"rate": RATE, "loudness": None}
    recording, pipeline = one_recording(arguments.paths, arguments.join), Pipeline(config, recognise=True)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=arguments.output.parent) as spool:
        spoken, speaker = 0.0, pipeline.speaker()

        def watch(piece: Piece, speech: bool) -> None:
            nonlocal spoken
            timeline.add(piece)
            frames = len(piece.audio) / HOP if piece.shares is None else int((piece.shares > 0.2).sum())
            spoken += speech * frames * HOP / RATE
            if piece.start < _PLAYED * RATE:
                both = [x.cpu().numpy() for x in (piece.heard[piece.reference or 0], piece.audio)]
                spool.write(np.stack([both[0] - both[0].mean(), both[1]], 1)[: _PLAYED * RATE - piece.start].tobytes())

        heard = pipeline.start(recording, speaker=speaker, watch=watch)
        timeline, numbers, offset = Timeline(len(heard.summary.numbers)), heard.summary.numbers, heard.summary.offset
        seconds = (
            sum(len(block) for block in track_audio(heard.blocks, "Inspecting", heard.rate, heard.seconds)) / heard.rate
        )
        speaker.settle()
        players, bitrate = _players(spool)
    cut, report = (
        replace(recording, span=(recording.span[0] + offset, recording.span[0] + offset + seconds + 1 / RATE)),
        heard.summary.fields(),
    )
    source = choose(open_recording(cut), config)
    clipped, behind = (
        clipped_shares(choose(open_recording(cut, round(source.rate)), config).blocks),
        delays(source.blocks),
    )
    levels = timeline.levels()
    write_page(
        arguments.output,
        "inspection",
        name=recording.id,
        length=clock(seconds),
        rate=round(source.rate),
        report=report,
        findings=list(findings(numbers, report, clipped, behind, spoken, seconds)),
        players=players,
        players_note=f"Both at one gain, coded at {bitrate / 1000:.0f} kbit/s"
        + ", the first hour only" * (seconds > _PLAYED + 1)
        + ".",
        channels=[
            _channel(n, x, levels.max(), report["dropped"], offset, seconds)
            for n, x in zip(numbers, levels, strict=True)
        ],
        times=[clock(offset + seconds * part / 4) for part in range(5)],
        pictures=timeline.pictures(),
        transcript=[(clock(segment.words[0].start), segment.text) for segment in heard.transcript.segments],
    )
    return 0


def _channel(
    number: int, levels: np.ndarray, top: float, dropped: list[Dropped], offset: float, seconds: float
) -> dict[str, Any]:
    mean, scale = 10 * np.log10(np.mean(10 ** (levels / 10))), 1000 / max(seconds, 1e-9)
    peaks = [(top - part.max()).clip(0, _LEVELS) for part in np.array_split(levels, min(len(levels), 500))]
    return {
        "number": number,
        "level": "silent" if mean < -150 else f"{mean:.0f} dBFS",
        "points": " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(np.linspace(0, 1000, len(peaks)), peaks, strict=True)),
        "faults": [
            (round((f.start - offset) * scale, 1), round(max((f.end - f.start) * scale, 2), 1), f.reason)
            for f in dropped
            if f.channel == number
        ],
    }


def _players(spool: IO[bytes]) -> tuple[dict[str, str], float]:
    """From (sample, before | after) float32. Also the bits per second."""

    def blocks() -> Iterator[np.ndarray]:
        spool.seek(0)
        while coded := spool.read(2**20):
            yield np.frombuffer(coded, np.float32).reshape(-1, 2)

    bitrate, players = min(_PLAYER_BITS * 8 * RATE / max(spool.tell(), 1), _BEST_BITRATE), {}
    gain = 0.9 / (max((float(np.abs(block).max()) for block in blocks()), default=0) or 1)
    for column, title in enumerate(("Before", "After")):
        coded, level = io.BytesIO(), 1 - (bitrate - 6000) / 250000  # libsndfile's scale for Opus
        with soundfile.SoundFile(coded, "w", RATE, 1, "OPUS", format="OGG", compression_level=level) as file:
            for block in blocks():
                file.write(block[:, column] * gain)
        players[title] = data_url("audio/ogg", coded.getvalue())
    return players, bitrate
