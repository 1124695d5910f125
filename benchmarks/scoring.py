"""Score a made-up meeting with `score`, MeetEval and pyannote.metrics, and print each one's cost and its figures.

    python benchmarks/scoring.py -o DIR [--minutes 2 120] [--talkers 8] [--greedy]  # after pip install simplejson

Costs are of whole processes on one thread. `--greedy` adds MeetEval's DI-tcpWER, which is slow. POSIX only.
"""

import argparse
import json
import random
import string
from itertools import accumulate
from pathlib import Path

from costs import report_cost

WORDS_A_SECOND = 3
VOCABULARY_SIZE = 5000

# Each program takes the reference, the hypothesis and the file for its figures.
OURS = """
import contextlib, sys
from beamscribe.pipelines.cli import main
with open(sys.argv[3], "w") as file, contextlib.redirect_stdout(file):
    main(["score", *sys.argv[1:3], "normaliser=chime", "--json"])
"""
MEETEVAL = """
import logging, sys, meeteval
logging.disable(logging.WARNING)
(rate,) = meeteval.wer.api.{call}.values()
print(rate.errors, file=open(sys.argv[3], "w"))
"""
PYANNOTE = """
import json, sys, warnings
from pyannote.core import Annotation, Segment
from pyannote.metrics.diarization import DiarizationErrorRate
warnings.simplefilter("ignore")
sides = [Annotation(), Annotation()]
for side, path in zip(sides, sys.argv[1:3]):
    for track, segment in enumerate(json.load(open(path))):
        side[Segment(segment["start_time"], segment["end_time"]), track] = segment["speaker"]
print(round(100 * DiarizationErrorRate(collar=0.5)(*sides), 2), file=open(sys.argv[3], "w"))
"""
PEERS = {
    "cpwer": ("MeetEval cpWER", MEETEVAL.format(call="cpwer(*sys.argv[1:3])")),
    "tcpwer": ("MeetEval tcpWER", MEETEVAL.format(call="tcpwer(*sys.argv[1:3], collar=5)")),
    "der": ("pyannote.metrics DER", PYANNOTE),
    "di_tcpwer": ("MeetEval DI-tcpWER", MEETEVAL.format(call="greedy_ditcpwer(*sys.argv[1:3], collar=5)")),
}


def make_meeting(minutes, talkers):
    """Return a reference and a hypothesis as SegLST. A fifth of the words and a tenth of the speakers are wrong."""
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(1, 9))) for _ in range(VOCABULARY_SIZE)]
    zipf = list(accumulate(1 / rank for rank in range(1, VOCABULARY_SIZE + 1)))

    def some_words(count):
        return rng.choices(vocabulary, cum_weights=zipf, k=count)

    def segment(speaker, start, end, words):
        times = {"start_time": round(start, 2), "end_time": round(end, 2)}
        return {"session_id": "meeting", "speaker": speaker, **times, "words": " ".join(words)}

    reference = []
    hypothesis = []
    start = 1
    talker = 0
    while start < 60 * minutes:
        talker = (talker + rng.randint(1, max(talkers - 1, 1))) % talkers
        words = some_words(1 + int(rng.expovariate(1 / 9)))
        end = start + len(words) / WORDS_A_SECOND
        reference.append(segment(f"P{talker}", start, end, words))
        heard = [new for word in words for new in (some_words(rng.randint(0, 2)) if rng.random() < 0.2 else [word])]
        label = rng.randrange(talkers) if rng.random() < 0.1 else talker
        hypothesis.append(segment(f"S{label}", start + rng.uniform(-0.5, 0.1), end + rng.uniform(-0.1, 0.5), heard))
        start = max(start + 0.1, end + rng.uniform(-1.5, 1))
    return reference, hypothesis


def measure(minutes, arguments):
    """Print the costs on one meeting, and then each of our figures beside its peer's."""
    files = [arguments.output / name for name in ("reference.json", "hypothesis.json", "figures")]
    sides = make_meeting(minutes, arguments.talkers)
    for file, side in zip(files, sides, strict=False):
        file.write_text(json.dumps(side, indent=1))
    words = sum(len(segment["words"].split()) for segment in sides[0])
    print(f"{minutes} minutes, {len(sides[0])} segments, {words} words")
    report_cost("score, every measure", "-c", OURS, *files)
    (summary,) = json.loads(files[2].read_text())
    for key, (label, program) in PEERS.items():
        if key != "di_tcpwer" or arguments.greedy:
            report_cost(label, "-c", program, *files)
            ours = summary[key] if key == "der" else summary["details"][key]["errors"]
            print(f"\ttheirs {files[2].read_text().strip()}, ours {ours}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--minutes", nargs="+", type=int, default=[2, 120])
    parser.add_argument("--talkers", type=int, default=8)
    parser.add_argument("--greedy", action="store_true")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for minutes in arguments.minutes:
        measure(minutes, arguments)


if __name__ == "__main__":
    main()
