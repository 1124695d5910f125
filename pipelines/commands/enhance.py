"""beamscribe enhance INPUT... -o DIR"""

import json
import logging
import os
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from omegaconf import DictConfig

from ...data.atomic import write_text
from ...data.audio import write_audio
from ...data.inputs import find_inputs
from ...errors import InputError
from ...records import Recording
from ..api import Pipeline
from ..runner import Batch, prepare_output

log = logging.getLogger("beamscribe")


def run(config: DictConfig, arguments: Namespace) -> int:
    folder = arguments.output
    inputs = find_inputs(
        arguments.paths, join=arguments.join, track=config.track.name, subset=config.set, skip=arguments.all_output
    )
    batch, pipeline = Batch(inputs.recordings, inputs.failures), Pipeline(config)
    originals = {_identity(path) for recording in inputs.recordings for path in recording.sources} - {None}

    def enhance(recording: Recording) -> str:
        target = folder / f"{recording.id}.wav"
        if _identity(target) in originals:
            raise InputError(f"{target}: is an input, and the output would replace it. Choose another folder with -o.")
        summary, blocks = pipeline.enhance_blocks(recording)
        write_audio(target, blocks)
        for fault in summary.dropped:
            log.info("%s: left out channel %d (%s from %.1f to %.1f s).", recording.id, *asdict(fault).values())
        return json.dumps({"id": recording.id} | summary.fields(), default=asdict) + "\n"

    if inputs.recordings:
        prepare_output(folder, config)
        write_text(folder / "report.jsonl", "".join(line for _, line in batch.run(enhance, "Enhancing")))
    return batch.status()


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file."""
    return (path.stat().st_dev, path.stat().st_ino) if os.path.exists(path) else None
