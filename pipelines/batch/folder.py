"""The guard on an output folder.

A job replaces or deletes only what beamscribe wrote there from the same input, and nobody has changed since.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from ...data.corpora.lists import merge_lines
from ...data.storage.atomic import errors_named, flush_to_disk, write_text
from ...errors import InputError
from ...records import Recording
from .digests import ANY_INPUT, SHARED_LIST, Origin, file_digest, value_digest
from .ledger import Ledger, Version
from .migration import OldFolder
from .staging import move_into_place, staging, sweep
from .work import Result

log = logging.getLogger("beamscribe")
STATE = ".beamscribe"
"""The hidden sub-folder that holds everything but the outputs."""

CONFIG = "config.yaml"


class Refusal(InputError):
    """A file is in the way of an output, and is left alone."""


def refusal(path: Path, stored: Origin | None, origin: Origin) -> Refusal | None:
    """Apply the rule to a file that was made from `stored`, which is None if it is not as beamscribe wrote it."""
    if stored is not None and stored <= origin:
        return None
    cause = "was changed, or was not written by beamscribe" if stored is None else "was made from another input"
    return Refusal(f"{path}: {cause}, and is left alone. Choose another -o, or add --overwrite.")


def output_name(recording: Recording, suffix: str) -> str:
    """Return the name of one of a recording's files, from the output folder."""
    return Path(recording.folder, f"{recording.id}{suffix}").as_posix()


def input_files(recordings: Iterable[Recording]) -> list[Path]:
    """Return every file that these recordings are read from."""
    return [path for own in recordings for path in (*own.sources, *own.speech_images, *own.early_images)]


class OutputFolder:
    """A folder that may hold the user's files and other jobs' too. Names start from it. It can be pickled.

    Its methods raise `Refusal`. `outputs` gives a writer that notes refusals and goes on.
    """

    def __init__(self, path: Path, *, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
        """Open the folder. With `overwrite`, any file may be replaced but the `inputs`."""
        self.path = path
        self.state = path / STATE
        self.ledger = Ledger(self.state / "ledger")
        self._old = OldFolder(path, self.state, self.ledger)
        self._overwrite = overwrite
        self._inputs = {_identity(file) for file in set(inputs) if os.path.exists(file)}

    def outputs(self, origin: Origin) -> "Outputs":
        """Return a writer for the files that are made from one input."""
        return Outputs(self, origin)

    def lock(self) -> BaseFileLock:
        """Return the lock under which files are checked and renamed. Its holder may take it again."""
        with errors_named(self.path, self.state):
            self.state.mkdir(parents=True, exist_ok=True)
        return FileLock(os.path.abspath(self.state / "lock"), is_singleton=True)

    def holds(self, name: str) -> bool:
        """Tell whether anything has this name, even a broken link."""
        return os.path.lexists(self.path / name)

    def origin_of(self, name: str) -> Origin | None:
        """Return what a file was made from, or None if it is not as beamscribe wrote it."""
        digest = self._digest(name)
        return None if digest is None else self.ledger.origin(name, digest)

    def refusals(self, names: Iterable[str], origin: Callable[[], Origin]) -> list[str]:
        """Return a line for each file that could not be written now. The input is hashed only if a name is taken."""
        taken = [name for name in names if self.holds(name)]
        if not taken:
            return []
        parts = origin()
        lines = []
        for name in taken:
            try:
                with self.lock():
                    self._check(name, parts)
            except Refusal as error:
                lines.append(str(error))
        return lines

    @contextmanager
    def writing(self, name: str, origin: Origin) -> Iterator[Path]:
        """Yield a path to write, and then give that file the name `name`, if the rule allows it."""
        path = self.path / name
        with errors_named(path, self.state), staging(self.state / "staging", self.lock()) as place:
            staged = place / f"output{path.suffix}"
            yield staged
            flush_to_disk(staged)
            version = Version(name=name, digest=file_digest(staged), origin=origin)
            with self.lock():
                self.ledger.record(version, replaced=self._check(name, origin))
                move_into_place(staged, path)

    def write_text(self, name: str, origin: Origin, text: str) -> None:
        """Write a text file."""
        with self.writing(name, origin) as staged:
            staged.write_text(text, encoding="utf-8", errors="surrogateescape", newline="\n")

    def add_lines(self, name: str, lines: Sequence[str]) -> None:
        """Merge lines by their ids into a list that the folder's jobs share, such as report.jsonl."""
        with self.lock():
            is_ours = self.origin_of(name) == SHARED_LIST
            text = (self.path / name).read_text("utf-8", "surrogateescape") if is_ours else ""
            self.write_text(name, SHARED_LIST, merge_lines(name, text, lines))

    def remove(self, name: str, origin: Origin) -> None:
        """Delete a file, if it is there."""
        with self.lock():
            self._check(name, origin)
            (self.path / name).unlink(missing_ok=True)

    def save_settings(self, yaml: str) -> None:
        """Keep a job's settings for good, and as config.yaml until the next job. Clear up after dead jobs too."""
        with errors_named(self.path, self.state), self.lock():
            self._old.adopt_settings()
            sweep(self.state / "staging", self.lock())
            write_text(self.state / "settings" / f"{value_digest(yaml)}.yaml", yaml)
        self.write_text(CONFIG, ANY_INPUT, yaml)

    def adopt_old_outputs(
        self,
        recordings: Sequence[Recording],
        origin_of: Callable[[Recording], Origin],
        *,
        noises: Sequence[Path] = (),
        hypotheses: Mapping[str, str] | None = None,
    ) -> None:
        """Take over what version 0.1 made here from these recordings. Call it before any check.

        noises: a simulation's noise files, and then its measured responses.
        hypotheses: the words of another tool, if those are what is evaluated.
        """
        if self.holds(CONFIG):
            with self.lock():
                self._old.adopt_outputs(recordings, origin_of, noises, hypotheses)

    def adopt_old_comparison(self, jobs: Sequence[Path], origin: Origin) -> None:
        """Take over the comparison that version 0.1 made of the jobs in these folders."""
        with self.lock():
            self._old.adopt_comparison(jobs, origin)

    def _check(self, name: str, origin: Origin) -> str | None:
        """Raise `Refusal` unless the file may be replaced. Return its digest, if it has one."""
        path = self.path / name
        if not self.holds(name):
            return None
        if os.path.exists(path) and _identity(path) in self._inputs:
            raise Refusal(f"{path}: is an input, and the output would replace it. Choose another folder with -o.")
        if path.is_dir():
            raise Refusal(f"{path}: is a folder, where a file is to be written. Move it, or choose another -o.")
        digest = self._digest(name)
        stored = None if digest is None else self.ledger.origin(name, digest)
        if not self._overwrite and (error := refusal(path, stored, origin)):
            raise error
        return digest

    def _digest(self, name: str) -> str | None:
        """Read the file anew, since its size and date can miss an edit. Beamscribe writes no links."""
        path = self.path / name
        is_plain = os.path.isfile(path) and not path.is_symlink() and os.access(path, os.R_OK)
        return file_digest(path) if is_plain else None


class Outputs:
    """Writes the files that are made from one input. One that is refused is noted, and the rest are still written."""

    def __init__(self, folder: OutputFolder, origin: Origin) -> None:
        self.folder = folder
        self.origin = origin
        self.files: list[str] = []
        self.refusals: list[str] = []

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a path to write, which becomes the file `name` unless that is refused."""
        with self._noting(name), self.folder.writing(name, self.origin) as staged:
            yield staged

    def write_text(self, name: str, text: str) -> None:
        """Write a text file."""
        with self._noting(name):
            self.folder.write_text(name, self.origin, text)

    def add_lines(self, name: str, lines: Sequence[str]) -> None:
        """Merge lines by their ids into a list that the folder's jobs share."""
        with self._noting(name):
            self.folder.add_lines(name, lines)

    def save_settings(self, yaml: str) -> None:
        """Write config.yaml."""
        with self._noting(CONFIG):
            self.folder.save_settings(yaml)

    def result(self, payload: Any) -> Result:
        """Return a recording's result, with the files and the refusals so far."""
        return Result(payload=payload, files=tuple(self.files), refusals=tuple(self.refusals))

    def status(self) -> int:
        """Log the refusals and return the exit status, for files that are written outside a batch's work."""
        return report_refusals(self.refusals)

    @contextmanager
    def _noting(self, name: str) -> Iterator[None]:
        try:
            yield
        except Refusal as error:
            self.refusals.append(str(error))
        else:
            self.files.append(name)


def report_refusals(lines: Sequence[str]) -> int:
    """Log each refusal, and return the exit status."""
    for line in lines:
        log.error("%s", line)
    return 1 if lines else 0


def _identity(path: Path) -> tuple[int, int]:
    """Return what all the names of one file have in common."""
    status = path.stat()
    return status.st_dev, status.st_ino
