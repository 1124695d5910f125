"""The `beamscribe` command. Paths are ordinary arguments; every other `key=value` word is a Hydra override."""

from __future__ import annotations

import argparse
import importlib
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .. import __version__
from ..errors import BeamscribeError, ConfigError, describe
from .settings import BACKEND, FRONTEND, MACHINE, TRAINING

if TYPE_CHECKING:
    from omegaconf import DictConfig

log = logging.getLogger("beamscribe")
_CONF = Path(__file__).parents[1] / "conf"
_OVERRIDE = re.compile(r"[+~]*[A-Za-z_][\w.@]*=")
_MODELS = ("masks", "acoustic", "lm")


@dataclass(frozen=True)
class _Command:
    summary: str
    paths: str
    settings: tuple[str, ...]
    example: str
    needs_output: bool = True


_COMMANDS = {
    "demo": _Command("transcribe a bundled noisy clip, with and without beamforming", "", (), "", False),
    "enhance": _Command(
        "write each recording as one clean channel", "INPUT...", (*FRONTEND, "set"), "talk.wav -o clean"
    ),
    "transcribe": _Command(
        "print each recording's words", "INPUT...", (*FRONTEND, *BACKEND, "set", "format"), "talk.wav format=srt", False
    ),
    "evaluate": _Command(
        "measure the WER on a corpus",
        "CORPUS",
        (*FRONTEND, *BACKEND, "set", "normaliser"),
        "CHiME4 -o out set=et05 track=6ch",
    ),
    "train": _Command("train a model", "masks|acoustic|lm CORPUS...", TRAINING, "masks speech --noise noise -o run"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status: 0, 1 if any input failed, or 2 for a wrong command line."""
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] not in _COMMANDS:
        _overview().parse_args(words[:1] or ["--help"])
    if isinstance(sys.stdout, io.TextIOWrapper):  # ids are file names, in any script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        return _run(words[0], _parse(words[0], words[1:]))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it again as it exits
        return 141
    except (BeamscribeError, OSError) as error:
        log.error("%s", describe(error))
        return 2 if isinstance(error, ConfigError) else 1
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("beamscribe", description="Clean audio and text from a microphone array.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        commands.add_parser(name, help=command.summary)
    return parser


def _parse(name: str, words: Sequence[str]) -> argparse.Namespace:
    command = _COMMANDS[name]
    choices = {key: sorted(path.stem for path in (_CONF / key).glob("*.yaml")) for key in command.settings}
    groups = "".join(f"  {key}={'|'.join(options)}\n" for key, options in choices.items() if options and key != "train")
    parser = argparse.ArgumentParser(
        f"beamscribe {name}",
        usage=" ".join(f"%(prog)s {command.paths} [options] [key=value ...]".split()),
        description=command.summary,
        epilog=f"settings (--cfg job shows them all):\n{groups}  device=auto|cpu|cuda  threads=N\n\n"
        f"example:\n  beamscribe {name} {command.example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="the folder for the results")
    if command.paths == "INPUT...":
        parser.add_argument("--join", action="store_true", help="take the files, or each folder, as one array")
    if name == "train":
        parser.add_argument("--noise", type=Path, metavar="DIR", help="recordings of noise to mix in")
        parser.add_argument("--dev", type=Path, metavar="CORPUS", help="for the dev score; default: a held-out part")
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of a=x,y into DIR/0, ...")
    parser.add_argument("--cfg", choices=["job"], help="print the config instead of running")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder with your own config groups")
    arguments = parser.parse_intermixed_args(words)

    arguments.overrides = [word for word in arguments.words if _OVERRIDE.match(word) and not os.path.exists(word)]
    paths = [word for word in arguments.words if word not in arguments.overrides]
    if name == "train":
        if not paths or paths[0] not in _MODELS or any(word.startswith("train=") for word in arguments.overrides):
            parser.error(f"the first argument names the model: {', '.join(_MODELS)}")
        arguments.model = paths.pop(0)
        arguments.overrides.insert(0, f"train={arguments.model}")
    arguments.paths = [Path(path) for path in paths]
    if not arguments.cfg:
        if bool(paths) != bool(command.paths) or (len(paths) > 1 and not command.paths.endswith("...")):
            parser.error(f"expected {command.paths or 'no paths'}")
        if command.needs_output and arguments.output is None:
            parser.error("-o DIR is required")
    return arguments


def _run(name: str, arguments: argparse.Namespace) -> int:
    from omegaconf import OmegaConf

    from .config import compose, sweep

    # oneDNN keeps a compiled kernel for each shape of input. Training meets its shapes again, and is a fifth faster
    # with them all kept. A recording's blocks all differ, and would only fill the memory.
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "8192" if name == "train" else "48")
    root = "training" if name == "train" else "config"

    def configure(overrides: Sequence[str]) -> DictConfig:
        return compose(overrides, root, (*_COMMANDS[name].settings, *MACHINE), arguments.config_dir)

    def job(overrides: Sequence[str], subfolder: str = "") -> int:
        config, own = configure(overrides), argparse.Namespace(**vars(arguments))
        if arguments.cfg:
            print(OmegaConf.to_yaml(config), end="")
            return 0
        own.output, own.all_output = arguments.output and arguments.output / subfolder, arguments.output
        return int(importlib.import_module(f".commands.{name}", __package__).run(config, own))

    if not arguments.multirun:
        return job(arguments.overrides)
    jobs = sweep(arguments.overrides)
    for overrides in jobs:
        configure(overrides)  # a mistake in the last job should not wait for the others
    statuses = []
    for number, overrides in enumerate(jobs):
        log.info("Job %d: %s", number, " ".join(overrides))
        statuses.append(job(overrides, str(number)))
    return max(statuses)
