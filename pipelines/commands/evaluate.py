"""beamscribe evaluate CORPUS -o DIR"""

import json
from argparse import Namespace

from omegaconf import DictConfig

from ...backend.normalise import NORMALISERS
from ...data.atomic import write_text
from ...data.corpora import read_corpus
from ...data.transcripts import require_all
from ...errors import ConfigError
from ...frontend.masks import OracleMasks
from ..api import Pipeline
from ..report import results, table
from ..runner import Batch


def run(config: DictConfig, arguments: Namespace) -> int:
    if config.normaliser not in NORMALISERS:
        raise ConfigError(f"normaliser={config.normaliser}: choose from {', '.join(NORMALISERS)}.")
    (corpus,), folder = arguments.paths, arguments.output
    recordings, pipeline = read_corpus(corpus, config.track.name, config.set), Pipeline(config, recognise=True)
    if isinstance(pipeline.frontend.masks, OracleMasks):
        require_all(corpus, [str(path) for r in recordings for path in r.speech_images if not path.exists()])
    batch = Batch(recordings, config, folder)
    heard = {recording.id: transcript.text for recording, transcript in batch.run(pipeline.transcribe, "Evaluating")}
    scores = results(recordings, heard, NORMALISERS[config.normaliser]) | {"normaliser": config.normaliser}
    write_text(folder / "hypotheses.txt", "".join(f"{r.id}\t{heard.get(r.id, '')}\n" for r in recordings))
    write_text(folder / "results.json", json.dumps(scores, indent=2) + "\n")
    print(table(scores))
    return batch.status()
