"""beamscribe stream --channels N --rate R"""

from __future__ import annotations

import json
import os
import queue
import signal
import stat
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from ...data.audio.pcm import ENCODINGS, open_pcm
from ...data.audio.pipe import read_ahead
from ...errors import ConfigError, InputError
from ..config.compose import Config
from ..config.keys import BACKEND, MACHINE, STAGES
from ..config.settings import Settings
from .command import Command, Option

if TYPE_CHECKING:
    from ..live.events import Update
    from ..live.stream import Stream

_POLL_SECONDS = 0.02
_FOR_WORDS = ("speakers", "voices", "dereverb")


def run(config: Config, arguments: Namespace) -> int:
    """Read PCM from stdin, and write JSON lines or enhanced PCM to stdout."""
    if arguments.audio:
        config.refuse([*BACKEND, "speech_floor", *_FOR_WORDS], "cannot apply with --audio, which recognises nothing.")
    settings = Settings.of(config.values)
    if sys.stdin.isatty() or (arguments.audio and sys.stdout.isatty()):
        example = "arecord -t raw -c 4 -r 16000 -f S16_LE | beamscribe stream --channels 4 --rate 16000"
        raise ConfigError(f"stream works in a pipe, as in: {example}")
    chunks = read_ahead(sys.stdin.fileno())
    # These come after reading has begun, so that nothing said during start-up is lost.
    from ..api import Pipeline
    from ..live.assembly import open_stream

    pipeline = Pipeline(settings)
    recognisers = None if arguments.audio else (pipeline.recogniser, pipeline.first_pass)
    with ExitStack() as cleanup:
        cleanup.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        pcm = open_pcm(chunks, arguments.channels, arguments.rate, arguments.encoding)
        stream = open_stream(
            settings,
            pipeline.offline,
            pcm.channels,
            pcm.rate,
            None if recognisers is None else lambda: recognisers,
            gives_events=not arguments.audio,
            waits_when_ahead=False,
            is_file=stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode),
        )
        cleanup.callback(stream.reset)
        write = _write_audio if arguments.audio else _write_words
        write(_updates(stream, pcm.blocks))
    return 0


def _updates(stream: Stream, blocks: Iterator[np.ndarray]) -> Iterator[Update]:
    """Yield updates as they become ready, and the last one even if the input turns bad."""
    try:
        for block in _or_none_while_waiting(blocks):
            yield stream.poll() if block is None else stream.push(block)
    except InputError:
        yield stream.finish()
        raise
    yield stream.finish()


def _or_none_while_waiting(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray | None]:
    """Yield the blocks, and None now and then while there is none, since words may come when input does not."""
    arrivals = queue.Queue[np.ndarray | Exception](1)

    def fetch() -> None:
        try:
            while True:
                arrivals.put(next(blocks))
        except Exception as ending:
            arrivals.put(ending)

    threading.Thread(target=fetch, daemon=True).start()
    while True:
        try:
            arrival = arrivals.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            yield None
            continue
        if isinstance(arrival, StopIteration):
            return
        if isinstance(arrival, Exception):
            raise arrival
        yield arrival


def _write_audio(updates: Iterator[Update]) -> None:
    for update in updates:
        sys.stdout.buffer.write(np.rint(update.audio * 2**15).clip(-(2**15), 2**15 - 1).astype("<i2").tobytes())
        sys.stdout.flush()


def _write_words(updates: Iterator[Update]) -> None:
    """Print a line for each partial and final result. An empty final line takes back its segment's partial ones."""
    shown: set[int] = set()  # the open segments that have had a line
    for event in (event for update in updates for event in update.events):
        is_final = event.kind == "final"
        if event.kind == "partial" or (is_final and (event.words or event.segment in shown)):
            line = {"text": event.text, "start": event.start, "end": event.end, "final": is_final}
            labels = {"speaker": event.speaker, "segment": event.segment}
            print(json.dumps(line | labels | {"words": [asdict(word) for word in event.words]}), flush=True)
            shown.add(event.segment)
        if is_final:
            shown.discard(event.segment)


COMMAND = Command(
    run=run,
    options=(
        Option("--channels", type=int, metavar="N", help="of raw input; a WAV header gives its own"),
        Option("--rate", type=int, metavar="R", help="of raw input, in Hz"),
        Option("--encoding", choices=list(ENCODINGS), help="of raw input; the default is s16le"),
        Option("--audio", action="store_true", help="write 16 kHz s16le audio instead of words"),
    ),
    settings=(*STAGES, "backend", "bn", "lm", "stream", *_FOR_WORDS, *MACHINE),
    example="--channels 6 --rate 16000 < talk.raw",
    presets=lambda _: ["threads=1"],  # its steps are too small to share
    cached_kernels=256,
)
