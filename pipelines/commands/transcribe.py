"""beamscribe transcribe INPUT... [-o DIR]"""

from argparse import Namespace

from omegaconf import DictConfig

from ...data.atomic import write_text
from ...data.inputs import find_inputs
from ..api import Pipeline
from ..runner import Batch, prepare_output


def run(config: DictConfig, arguments: Namespace) -> int:
    inputs = find_inputs(arguments.paths, join=arguments.join, track=config.track.name, subset=config.set)
    batch, pipeline, lines = Batch(inputs.recordings, inputs.failures), Pipeline(config), []
    saving = arguments.output is not None and bool(inputs.recordings)
    pipeline.recogniser  # noqa: B018  (a bad model is one error, not one per recording)
    if saving:
        prepare_output(arguments.output, config)
    for recording, transcript in batch.run(pipeline.transcribe, "Transcribing"):
        lines.append(f"{recording.id}\t{transcript.text}\n")
        print(lines[-1], end="", flush=True)
    if saving:
        write_text(arguments.output / "hypotheses.txt", "".join(lines))
    return batch.status()
