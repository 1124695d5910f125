"""beamscribe evaluate CORPUS -o DIR"""

import json
from argparse import Namespace

from omegaconf import DictConfig

from ...data.atomic import write_text
from ...data.corpora import read_corpus
from ...data.transcripts import require_all
from ...frontend.masks import OracleMasks
from ..api import Pipeline
from ..report import results, table
from ..runner import Batch, prepare_output


def run(config: DictConfig, arguments: Namespace) -> int:
    (corpus,), folder = arguments.paths, arguments.output
    recordings, pipeline = read_corpus(corpus, config.track.name, config.set), Pipeline(config)
    if isinstance(pipeline.frontend.masks, OracleMasks):
        require_all(corpus, [str(path) for r in recordings for path in r.speech_images if not path.exists()])
    pipeline.recogniser  # noqa: B018  (a bad model is one error, not one per recording)
    prepare_output(folder, config)
    batch = Batch(recordings)
    heard = {recording.id: transcript.text for recording, transcript in batch.run(pipeline.transcribe, "Evaluating")}
    scores = results(recordings, heard)
    write_text(folder / "hypotheses.txt", "".join(f"{r.id}\t{heard.get(r.id, '')}\n" for r in recordings))
    write_text(folder / "results.json", json.dumps(scores, indent=2) + "\n")
    print(table(scores))
    return batch.status()
