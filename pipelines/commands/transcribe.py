"""beamscribe transcribe INPUT... [-o DIR]"""

import logging
from argparse import Namespace
from statistics import fmean

from omegaconf import DictConfig

from ...data.atomic import write_text
from ...data.audio import write_audio
from ...data.formats import FORMATS
from ...errors import ConfigError
from ...records import Recording, Transcript
from ..api import Pipeline
from ..runner import Batch

log = logging.getLogger("beamscribe")
_UNSURE = 0.5  # the shipped model's mean confidence, below which about every second word is wrong


def run(config: DictConfig, arguments: Namespace) -> int:
    formats, folder = [config.format] if isinstance(config.format, str) else list(config.format), arguments.output
    if not formats or not set(formats) <= {*FORMATS, "wav"}:
        raise ConfigError(f"format={config.format}: choose from {', '.join(FORMATS)} and wav.")
    if folder is None and (len(formats) > 1 or formats == ["wav"]):
        raise ConfigError(f"format={config.format}: needs a folder. Add -o DIR.")
    batch, pipeline, confidences = Batch.of_inputs(config, arguments), Pipeline(config, recognise=True), []

    def transcribe(recording: Recording) -> Transcript:
        if "wav" not in formats:
            transcript = pipeline.transcribe(recording)
        else:
            segments, blocks = pipeline.transcribe_blocks(recording)
            write_audio(batch.target(recording, ".wav"), blocks)
            transcript = Transcript(tuple(segments))
        for suffix, write in (FORMATS[name] for name in formats if folder and name != "wav"):
            write_text(batch.target(recording, suffix), write(recording.id, transcript))
        return transcript

    for recording, transcript in batch.run(transcribe, "Transcribing"):
        print(FORMATS["text" if folder else formats[0]][1](recording.id, transcript), end="", flush=True)
        confidences += [word.confidence for word in transcript.words]
    if config.backend.get("model") == "wrbn" and confidences and fmean(confidences) < _UNSURE:
        log.info("The shipped model knows 19 hours of read English, and is unsure here. Try backend=whisper.")
    return batch.status()
