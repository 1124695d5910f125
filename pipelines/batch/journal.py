"""What a folder's jobs have finished, so that a rerun can skip it and shards can be merged."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ...data.storage.atomic import write_text
from ...records import Recording
from .digests import cached_digest, known_digests, remember_digests, stamp, value_digest
from .folder import STATE, input_files
from .work import Group, Result


@dataclass(frozen=True, kw_only=True)
class Journal:
    """Keeps a small file per recording, which counts while the settings, the inputs and the outputs stay the same."""

    folder: Path
    label: str  # each kind of work has its own entries
    fingerprint: str

    def read(self, group: Group) -> list[Result] | None:
        """Return the results of recordings that were done together, if all of them still count."""
        try:
            entries = [json.loads(self._path(recording).read_bytes()) for recording in group]
            results = [_result(entry["result"]) for entry in entries]
            for entry in entries:
                remember_digests(entry["digests"])
            stored = [(entry["key"], entry["outputs"]) for entry in entries]
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            return None
        key = self.key(group)
        return results if stored == [(key, self._output_digests(result)) for result in results] else None

    def write(self, group: Group, key: str, results: Sequence[Result]) -> None:
        """Store a group's results under the key that it had before the work began."""
        for recording, result in zip(group, results, strict=True):
            entry = {"key": key, "result": asdict(result), "outputs": self._output_digests(result)}
            entry["digests"] = known_digests([*input_files([recording]), *self._output_paths(result)])
            write_text(self._path(recording), json.dumps(entry), durable=False)  # a damaged entry is only redone

    def key(self, group: Group) -> str:
        """Return a digest of the settings, of what the group's files hold, and of all else that is known of it."""
        contents = [cached_digest(path) for path in input_files(group)]
        details = [repr(replace(recording, sources=(), speech_images=(), early_images=())) for recording in group]
        return value_digest([self.fingerprint, contents, details])

    def _path(self, recording: Recording) -> Path:
        return self.folder / STATE / "journal" / f"{value_digest([self.label, recording.id])}.json"

    def _output_paths(self, result: Result) -> list[Path]:
        return [self.folder / name for name in result.files]

    def _output_digests(self, result: Result) -> list[str | None]:
        return [cached_digest(path) for path in self._output_paths(result)]


def is_readable(group: Group) -> bool:
    """Tell whether all of a group's audio is in regular files. Nothing can be known of a pipe or a missing file."""
    return all(stamp(path) for recording in group for path in recording.sources)


def _result(fields: dict[str, Any]) -> Result:
    return Result(
        payload=fields["payload"],
        files=tuple(fields["files"]),
        refusals=tuple(fields["refusals"]),
        error=fields["error"],
    )
