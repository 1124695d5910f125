"""beamscribe score REF HYP [HYP...]"""

import gc
import json
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...backend.metrics.meeting import Collars
from ...data.transcripts.times import read_seconds
from ..config.compose import Config
from ..config.settings import Settings
from ..evaluation.systems import score_systems
from .command import ANNOTATIONS, Command, Option
from .task import corpus_selection


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Pause the garbage collector, which would take a tenth of the time to find no cycles among the words."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collecting()
def run(config: Config, arguments: Namespace) -> int:
    """Score each system against the references, and print the table or JSON."""
    settings = Settings.of(config.values)
    reference, *systems = arguments.paths
    table, summaries = score_systems(
        reference,
        systems,
        normaliser=settings.normaliser,
        selection=corpus_selection(settings, arguments),
        collars=collars_of(arguments),
        uem=arguments.uem,
    )
    print(json.dumps(summaries, indent=2) if arguments.json else table)
    return 0


def collars_of(arguments: Namespace) -> Collars:
    """Return what the `COLLAR_OPTIONS` say."""
    return Collars(turns=arguments.collar, words=arguments.word_collar)


def _collar(text: str) -> float:
    try:
        return read_seconds(text, "value")
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error


def _collar_option(flag: str, default: float, meaning: str) -> Option:
    return Option(flag, type=_collar, default=default, metavar="SECONDS", help=f"{meaning} (default {default:g})")


COLLAR_OPTIONS = (
    _collar_option("--collar", Collars.turns, "what DER leaves out on each side of the reference's boundaries"),
    _collar_option("--word-collar", Collars.words, "how far off a word may be in tcpWER"),
)

COMMAND = Command(
    run=run,
    paths="REF HYP...",
    options=(
        Option("--json", action="store_true", help="print a JSON list instead of a table"),
        Option("--uem", type=Path, metavar="FILE", help="score only these regions of each session"),
        *COLLAR_OPTIONS,
        ANNOTATIONS,
    ),
    settings=("normaliser", "set"),
    example="text old.trn new.trn normaliser=lenient",
    presets=lambda _: ["backend=wrbn"],  # and not that of the default back-end
)
