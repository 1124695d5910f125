"""What every report of `evaluate` says of the run that it scores."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...backend.metrics.meeting import Collars
from ...data.audio.sources import has_images
from ...records import Recording
from ..config.settings import Settings
from ..models.store import is_shipped
from .notes import first_few
from .scores import Summary

RESULTS = "results.json"
_FAILED_SHOWN = 20


@dataclass(frozen=True, kw_only=True)
class Run:
    """How a system was run, and how it is scored."""

    settings: str  # as YAML, which the page shows
    normaliser: str = "auto"
    collars: Collars = field(default_factory=Collars)
    rules: str = ""  # whether the system keeps the CHiME-4 challenge's rules, as a sentence
    notes: Sequence[str] = ()  # on what its stages were, and what its audio is measured against
    complete: bool = True  # false while other shards have yet to end

    def summary(self) -> Summary:
        """Return what `results.json` keeps of it."""
        return {"notes": list(self.notes), "complete": self.complete}

    def closing_notes(self, failed: Sequence[str], treatment: str) -> list[str]:
        """Return the notes that end a table. `treatment` says what became of the recordings that failed."""
        notes = list(self.notes)
        if failed:
            notes.append(f"{len(failed)} failed or missing, {treatment}: {first_few(failed, _FAILED_SHOWN)}")
        return notes if self.complete else [*notes, "Incomplete: some shards are missing."]


def stage_notes(settings: Settings, sessions: bool) -> list[str]:
    """Say which stages ran, where a reader would take the figures for another system's."""
    notes = []
    masks = settings.masks
    has_network = "model" in masks
    are_users = bool(masks) and not settings.oracle_masks and not (has_network and is_shipped(masks["model"], "masks"))
    if sessions and masks and not has_network and not settings.separator:
        notes.append("Where several people talk, their turns steer the beamformer, and these masks have no part.")
    if are_users and is_shipped(postfilter := str(settings.postfilter.get("model", "")), "masks"):
        notes.append(
            f"Your masks ran with the shipped post-filter ({postfilter}), which hides some of their effect. "
            "postfilter=none leaves it out."
        )
    if sessions and uses_true_turns(settings):
        notes.append("The turns are the reference's.")
    elif settings.diariser:
        notes.append(f"The turns are from {settings.diariser['_target_']}.")
    if settings.separator:
        notes.append(f"The talkers were separated by {settings.separator['_target_']}.")
    return notes


def target_notes(recordings: Sequence[Recording]) -> list[str]:
    """Say what the audio is measured against, where the corpus has the speech alone."""
    notes = []
    if any(recording.early_images for recording in recordings):
        notes.append("The audio is measured against the speech's direct sound and early reflections.")
    if any(has_images(recording) and not recording.early_images for recording in recordings):
        notes.append(
            "The audio is measured against the speech with all its reverberation, whose removal counts against it."
        )
    return notes


def uses_true_turns(settings: Settings) -> bool:
    """Tell whether the settings have `diariser=oracle`."""
    return str(settings.diariser.get("_target_")).endswith(".TrueTurns")


def json_lines(entries: Iterable[Mapping[str, Any]]) -> str:
    """Write an object on each line."""
    return "".join(json.dumps(entry) + "\n" for entry in entries)


@dataclass(frozen=True, kw_only=True)
class FinishedJob:
    """One job of a multirun, as its folder holds it."""

    number: str
    results: Summary  # with its label under "system"
    folder: Path

    @classmethod
    def read(cls, name: str, folder: Path, parent: Path) -> "FinishedJob":
        """Read a job's results. `name` is the settings that tell it from the others, and `parent` holds them all."""
        number = "0" if folder == parent else folder.name
        results = json.loads((folder / RESULTS).read_bytes())
        label = f"{number}: {name}" if results["complete"] else f"{number}: {name} (incomplete)"
        return cls(number=number, results=results | {"system": label}, folder=folder)

    def lines(self, name: str) -> Iterator[Any]:
        """Yield the objects in one of its files."""
        return map(json.loads, (self.folder / name).read_bytes().splitlines())


def job_notes(jobs: Sequence[FinishedJob], firsts: Sequence[str]) -> list[str]:
    """List the jobs' notes, each once and after the numbers of those that have it. `firsts` has one more for each."""
    numbers: dict[str, list[str]] = {}
    for job, first in zip(jobs, firsts, strict=True):
        for note in filter(None, [first, *job.results["notes"]]):
            numbers.setdefault(note, []).append(job.number)
    return [f"{', '.join(own)}: {note}" for note, own in numbers.items()]
