"""The `beamscribe` command: one job, or the jobs of a multirun."""

import sys
from collections.abc import Sequence

from .arguments import parse
from .memory import reuse_freed_memory


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line. The exit status is 0, 1 if any input failed, or 2 for a wrong command line."""
    arguments = parse(list(sys.argv[1:] if argv is None else argv))
    from .jobs import guarded, run_job, run_multirun  # --version and the overview do without Hydra

    reuse_freed_memory()
    return guarded(run_multirun if arguments.multirun else run_job, arguments)
