"""What simulating utterances and simulating conversations share."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

from ...data.corpora import manifests
from ...data.corpora.lists import manifest_line
from ...data.simulation.noise import PlainNoise
from ...data.simulation.plan import Facts
from ...records import Recording
from ..batch.digests import Origin
from ..batch.folder import OutputFolder, Outputs
from ..batch.work import Group, Result, attempt
from .files import NoiseFiles


@dataclass(kw_only=True)
class SimulationTask:
    """Makes the recordings of a corpus, and keeps each one's entry of the manifest."""

    SUMMARY_FILES: ClassVar[tuple[str, ...]] = (manifests.NAME,)

    noise: NoiseFiles
    folder: OutputFolder
    origin: Origin

    @cached_property
    def noises(self) -> PlainNoise:
        return self.noise.load()

    def simulate(self, recording: Recording, outputs: Outputs) -> Facts:
        """Write a recording's files, and return what is kept of it."""
        raise NotImplementedError

    def names(self, recording: Recording) -> list[str]:
        """Return the names of the files that a recording is sure to have."""
        raise NotImplementedError

    def together(self, recording: Recording) -> Hashable:
        """Return the key of recordings that one worker makes."""
        return recording.id

    def summary(self, entries: Sequence[Facts]) -> dict[str, str]:
        """Return the text of each file that lists the corpus."""
        return {manifests.NAME: "".join(manifest_line(entry) + "\n" for entry in entries)}

    def prepare(self) -> None:
        """Map the decoded noise."""
        _ = self.noises

    def __call__(self, groups: Sequence[Group]) -> Iterator[list[Result]]:
        for group in groups:
            yield [attempt(recording, partial(self._result, recording)) for recording in group]

    def _result(self, recording: Recording) -> Result:
        outputs = self.folder.outputs(self.origin)
        return outputs.result(self.simulate(recording, outputs))
