"""The folder of a run. It is resumed only by the same run, and the user's files in it are left alone."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

from torch import nn

from ...data.storage.atomic import write_text
from ...errors import InputError
from ..batch.digests import ANY_INPUT, Origin, file_digest, known_digests, remember_digests
from ..batch.folder import CONFIG, OutputFolder, Refusal
from ..batch.ledger import Version
from ..batch.migration import unedited_settings
from ..models.weights import save_network
from . import ranks, unrecorded
from .identity import RunIdentity, as_origin, describe_difference
from .schedule import Schedule
from .state import TrainingState

log = logging.getLogger("beamscribe")
_DIGESTS = "training-digests.json"
_AFRESH = "choose another -o, or add --overwrite to start afresh"


@dataclass(frozen=True)
class Stage:
    """One model of a run, and where its files are."""

    kind: str
    _: KW_ONLY
    subfolder: str = ""
    trained: bool = True  # whether the training loop makes it, and so leaves a state

    @property
    def model_name(self) -> str:
        """The name of its model file, from the run's folder."""
        return Path(self.subfolder, f"{self.kind}.safetensors").as_posix()

    @property
    def state_name(self) -> str:
        """The name of the state beside it."""
        return Path(self.subfolder, "state.safetensors").as_posix()


class Run:
    """Checks a folder for a run, and then writes the run's files there. Only the main process writes."""

    def __init__(self, path: Path, yaml: str, overwrite: bool) -> None:
        self.path = path
        self.refusals: list[str] = []  # of files that the run can do without
        self._yaml = yaml
        self._overwrite = overwrite
        self._folder = OutputFolder(path)
        self._origin: Origin = frozenset()
        self._has_written = False
        self._unrecorded: list[str] = []  # files of this run that the ledger has yet to learn of

    def begin(self, identity: RunIdentity, stages: Sequence[Stage]) -> None:
        """Refuse a folder in which this run's files would replace another's, or the user's."""
        self._unrecorded = ranks.decided_by_main(lambda: self._claim(identity, stages))

    def stored_state(self, stage: Stage, settings: Mapping[str, Any], schedule: Schedule) -> TrainingState | None:
        """Return the state from which a network with these settings goes on, if there is one."""
        if not self._folder.holds(stage.state_name):
            return None
        state = TrainingState.load(self.path / stage.state_name, stage.kind)
        if state.settings != settings:
            raise self._other_run("another network")
        if not state.counts_batches:
            state = replace(state, step=schedule.count_after(state.step))
        if state.step > schedule.steps:
            raise Refusal(f"{self.path}: holds a run of {state.step} steps already. Ask for more, {_AFRESH}.")
        if stage.state_name in self._unrecorded and not stage.subfolder:
            if state.step == schedule.steps:
                raise Refusal(f"{self.path}: holds a finished run whose data is unknown. Lengthen it, {_AFRESH}.")
            log.warning("%s: its run does not record its data, which is taken to be the same.", self.path)
        return state

    def holds(self, stage: Stage) -> bool:
        """Tell whether the run has made this model already."""
        return self._folder.holds(stage.model_name)

    def save_model(self, stage: Stage, network: nn.Module, settings: Mapping[str, Any]) -> Path:
        """Write a model file, and return its path."""
        if ranks.is_main():
            with self.writing(stage.model_name) as path:
                save_network(path, stage.kind, network, settings)
        return self.path / stage.model_name

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a path for the main process to write, which then becomes the run's file of this name."""
        if not self._has_written:
            self._take_over()
        with self._folder.writing(name, self._origin) as path:
            yield path

    def _claim(self, identity: RunIdentity, stages: Sequence[Stage]) -> list[str]:
        """Make the folder ready, and return the files of this run that its ledger does not know."""
        files = identity.files()
        self._folder = OutputFolder(self.path, overwrite=self._overwrite, inputs=files)
        with suppress(OSError, TypeError, ValueError):  # the digests only save reading the data again
            remember_digests(json.loads((self._folder.state / _DIGESTS).read_bytes()))
        self._origin = identity.origin()

        names = list(dict.fromkeys(name for stage in stages for name in (stage.state_name, stage.model_name)))
        if self._overwrite:
            self._clear(names)
        taken = {name: self._folder.origin_of(name) for name in names if self._folder.holds(name)}
        for origin in taken.values():
            if origin is not None and origin != self._origin:
                raise self._other_run(describe_difference(origin, self._origin))
        unknown = [name for name, origin in taken.items() if origin is None]
        if unknown:
            self._check_unrecorded(identity, stages, unknown)
        if not taken:
            self._take_over()
        write_text(self._folder.state / _DIGESTS, json.dumps(known_digests(files)))
        return unknown

    def _clear(self, names: Sequence[str]) -> None:
        """Delete the files of an earlier run: all, or none if one of them is an input."""
        if lines := self._folder.refusals(names, lambda: self._origin):
            raise Refusal(lines[0])
        for name in names:
            self._folder.remove(name, self._origin)

    def _check_unrecorded(self, identity: RunIdentity, stages: Sequence[Stage], names: Sequence[str]) -> None:
        """Refuse unless each of these files is a state with this run's settings, or was saved along with one."""
        stored = unrecorded.stored_settings(self.path / CONFIG)
        shared = stored.keys() & identity.settings.keys()
        before = as_origin({key: stored[key] for key in shared})
        now = as_origin({key: identity.settings[key] for key in shared})
        if before != now:
            raise self._other_run(describe_difference(before, now))

        explained = set()
        for stage in stages:
            if stage.trained and stage.state_name in names:
                with suppress(InputError):
                    state = TrainingState.load(self.path / stage.state_name, stage.kind)
                    explained.add(stage.state_name)
                    if unrecorded.was_saved_with(state, self.path / stage.model_name, stage.kind):
                        explained.add(stage.model_name)
        explained |= {stage.model_name for stage in stages if not stage.trained and stage.state_name in explained}
        for name in names:
            if name not in explained:
                raise Refusal(f"{self.path / name}: is not this run's, or was changed. Move it, {_AFRESH}.")

    def _take_over(self) -> None:
        """Write config.yaml. In a folder that holds a run, this waits until its state has proved to fit."""
        self._has_written = True
        if self._unrecorded:
            self._enter_in_ledger()
        try:
            self._folder.save_settings(self._yaml)
        except Refusal as error:
            self.refusals.append(str(error))

    def _enter_in_ledger(self) -> None:
        origins = dict.fromkeys(self._unrecorded, self._origin)
        if "train" in (unedited_settings(self.path / CONFIG) or {}):
            origins[CONFIG] = ANY_INPUT
        with self._folder.lock():
            for name, origin in origins.items():
                version = Version(name=name, digest=file_digest(self.path / name), origin=origin)
                self._folder.ledger.record(version, replaced=None)
        self._unrecorded = []

    def _other_run(self, difference: str) -> Refusal:
        return Refusal(f"{self.path}: holds a run with {difference}. Repeat its command, {_AFRESH}.")
