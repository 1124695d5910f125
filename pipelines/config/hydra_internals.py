"""All that is taken from Hydra's private modules, and so the reason for its upper bound in pyproject.toml.

Hydra's public functions keep global state, fail inside a program that uses Hydra, and offer sweeps and launchers only
to programs that Hydra starts itself.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser

_PACKAGE = "pkg://beamscribe.conf"


def config_loader(folder: Path | None) -> ConfigLoaderImpl:
    """Return a loader of the files under conf/, which prefers those in the user's `folder`."""
    search_path = create_config_search_path(_PACKAGE)
    if folder is not None:
        search_path.prepend("command-line", f"file://{folder.resolve()}")
    return ConfigLoaderImpl(search_path)


def group_options(loader: ConfigLoaderImpl) -> dict[str, list[str]]:
    """List the choices of each group. The loader's own method would copy its whole repository for every group."""
    groups = loader.repository.get_group_options("", ObjectType.GROUP)
    return {
        group: loader.repository.get_group_options(group, ObjectType.CONFIG) for group in groups if group != "hydra"
    }


def combinations(words: Sequence[str]) -> list[list[str]]:
    """List every combination of the values in words of Hydra's grammar."""
    return BasicSweeper.split_arguments(OverridesParser.create().parse_overrides(list(words)), None)[0]


def multirun(root: str, task: Callable[[Any], int], words: Sequence[str]) -> list[int]:
    """Call `task` with each config of a sweep, through the launcher that the words choose, and return its results."""
    hydra = Hydra.create_main_hydra2("beamscribe", create_config_search_path(_PACKAGE))
    try:
        (returns,) = hydra.multirun(root, task, list(words), with_log_configuration=False)
    finally:
        GlobalHydra.instance().clear()
    return [returned.return_value for returned in returns]
