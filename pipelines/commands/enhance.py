"""beamscribe enhance INPUT... -o DIR"""

import json
from argparse import Namespace
from dataclasses import asdict

from omegaconf import DictConfig

from ...data.atomic import write_text
from ...data.audio import write_audio
from ...records import Recording
from ..api import Pipeline
from ..runner import Batch


def run(config: DictConfig, arguments: Namespace) -> int:
    batch, pipeline = Batch.of_inputs(config, arguments), Pipeline(config)

    def enhance(recording: Recording) -> str:
        summary, blocks = pipeline.enhance_blocks(recording)
        write_audio(batch.target(recording, ".wav"), blocks)
        return json.dumps({"id": recording.id} | summary.fields(), default=asdict) + "\n"

    if lines := [line for _, line in batch.run(enhance, "Enhancing")]:
        write_text(arguments.output / "report.jsonl", "".join(lines))
    return batch.status()
