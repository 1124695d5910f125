"""What a command declares, and the options that several commands share."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config.compose import PIPELINE_ROOT, Config


class Option:
    """An option's flags and details, as `ArgumentParser.add_argument` takes them."""

    def __init__(self, *flags: str, **details: Any) -> None:
        self.flags = flags
        self.details = details


@dataclass(frozen=True, kw_only=True)
class Job:
    """One combination of a multirun's settings."""

    name: str  # the settings in which it differs from the others, apart from its shard
    arguments: Namespace


@dataclass(frozen=True, kw_only=True)
class Command:
    """A command's arguments, its settings and what it does.

    `run` gets the options under their names, and `paths`; `all_output` is the folder of the whole multirun.
    It returns the exit status.
    """

    run: Callable[[Config, Namespace], int]
    paths: str = ""  # as the usage line shows them; a last one that ends in ... may be repeated
    options: Sequence[Option] = ()
    needs_output: bool = False
    settings: Sequence[str]  # the top-level keys that have an effect
    example: str = ""
    root: str = PIPELINE_ROOT  # the YAML file that its config starts from
    presets: Callable[[Namespace], list[str]] = lambda arguments: []  # its own defaults, as key=value words
    # Wraps the running of a multirun's jobs, which returns their worst exit status, to sum them up.
    multirun: Callable[[Sequence[Job], Callable[[], int]], int] = lambda jobs, run_jobs: run_jobs()
    # oneDNN keeps a compiled kernel for each shape of input. Blocks all differ, and would only fill the memory.
    cached_kernels: int = 48


OUTPUT = Option("-o", "--output", type=Path, metavar="DIR", help="the folder for the results")
OVERWRITE = Option(
    "--overwrite", action="store_true", help="replace files that were changed, or not written from this input"
)
MULTIRUN = Option("-m", "--multirun", action="store_true", help="run every combination of a=x,y into DIR/0, DIR/1, ...")
JOIN = Option("--join", action="store_true", help="take the files, or each folder, as one recording, and align them")
ANNOTATIONS = Option(
    "--annotations", type=Path, metavar="DIR", help="a second folder of CHiME-4 lists, such as CHiME4_diff"
)
DEV = Option("--dev", type=Path, metavar="CORPUS", help="the dev set")
FOLDER_OPTIONS = (OUTPUT, OVERWRITE, MULTIRUN)
VOICES = Option(
    "--voices", type=Path, metavar="DIR", help="samples such as Anna.m4a; a speaker who matches one takes its name"
)
RTTM = Option("--rttm", type=Path, metavar="FILE", help="take the turns from this file instead of finding them")
PLAYBACK = Option(
    "--playback", type=Path, metavar="FILE", help="what a loudspeaker in the room played; its echo is cancelled"
)
