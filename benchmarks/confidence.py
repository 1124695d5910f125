"""What the WRBN's confidence says about its errors, which sets the level under which it warns that it is unsure.

    python benchmarks/confidence.py UNSEEN [--set et05]

UNSEEN is what unseen.py makes. Utterances are grouped by the mean confidence of their words.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
from mismatches import unseen
from recognition import Scored, heading, recognise, row

EDGES = (0, 0.5, 0.6, 0.7, 0.8, 0.9)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("unseen", type=Path)
    parser.add_argument("--set", default="et05")
    arguments = parser.parse_args()
    scored = recognise(unseen(arguments.unseen, arguments.set), "threads=1 adapt=none")
    groups = defaultdict(list)
    for hypothesis, errors in zip(scored.best, scored.errors, strict=True):
        if hypothesis.words:
            confidence = fmean(word.confidence for word in hypothesis.words)
            groups[EDGES[np.digitize(confidence, EDGES) - 1]].append(errors)
    heading("Confidence from", "Utterances", "WER")
    for edge, errors in sorted(groups.items()):
        row(str(edge), str(len(errors)), f"{Scored(errors=errors).wer:.1f}")


if __name__ == "__main__":
    main()
