"""The ladder of Heymann et al., step by step.

    python benchmarks/ladder.py TABLET [--controls CONTROLS] [--set et05] [--tracks 6ch ...]

Each change is against the row named, with its paired 95 % interval. CONTROLS adds a feed-forward network and a WRBN
that were trained on the same batches; adaptation.py says how.
"""

import argparse
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from recognition import enhanced, heading, recognise, row

from beamscribe.data.corpora.chime4 import CorpusSelection
from beamscribe.data.corpora.reader import read_corpus

TRACKS = ("1ch", "2ch", "6ch")
FROZEN = "bn=frozen lm=ngram"


@dataclass(frozen=True, kw_only=True)
class Step:
    """One row of the ladder."""

    name: str
    frontend: str
    recogniser: str  # the WRBN's settings
    baseline: int | None = None  # the row to compare with
    published: str = ""  # the paper's change


def ladder(controls):
    """Return the steps by their number."""
    paper = "experiment=paper"
    steps = [
        Step(name="One microphone", frontend="frontend=reference", recogniser=FROZEN),
        Step(name="Delay-and-sum", frontend="frontend=delay_sum", recogniser=FROZEN, baseline=1),
        Step(name="GEV", frontend=paper, recogniser=FROZEN, baseline=2, published="-38 %"),
        Step(name="+ BN", frontend=paper, recogniser="lm=ngram", baseline=3, published="-10 %"),
        Step(name="+ LSTM-LM", frontend=paper, recogniser="lm=lstm", baseline=4, published="-5 %"),
        Step(name=f"+ SA: `{paper}`", frontend=paper, recogniser="adapt=transform", baseline=5, published="-10 %"),
        Step(name="The default front-end", frontend="frontend=gev", recogniser="lm=lstm", baseline=5),
    ]
    if controls:
        wrbn, feedforward = (f"{FROZEN} backend.model={controls / name}" for name in ("plain", "feedforward"))
        steps += [
            Step(name="GEV, a short WRBN", frontend=paper, recogniser=wrbn),
            Step(name="GEV, feed-forward", frontend=paper, recogniser=feedforward, baseline=8, published="+25 %"),
        ]
    return dict(enumerate(steps, 1))


def score_track(recordings, track, steps):
    """Score every step. Neighbours that share a front-end share its audio."""
    scores = {}
    for frontend, numbers in groupby(steps, lambda number: steps[number].frontend):
        utterances = enhanced(recordings, frontend, f"track={track}")
        for number in numbers:
            scores[number] = recognise(utterances, steps[number].recogniser)
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--controls", type=Path)
    parser.add_argument("--set", default="et05")
    parser.add_argument("--tracks", nargs="+", choices=TRACKS, default=["6ch"])
    arguments = parser.parse_args()
    steps = ladder(arguments.controls)
    tracks = [
        score_track(read_corpus(arguments.corpus, CorpusSelection(track=track, subset=arguments.set)), track, steps)
        for track in arguments.tracks
    ]
    titles = (title for track in arguments.tracks for title in (track, "Change"))
    heading("", "System", *titles, "Against", "Paper, 6ch")
    for number, step in steps.items():
        cells = []
        for scores in tracks:
            cells.append(f"{scores[number].wer:.1f}")
            cells.append(scores[number].against(scores[step.baseline]) if step.baseline else "")
        row(str(number), step.name, *cells, str(step.baseline or ""), step.published)


if __name__ == "__main__":
    main()
