"""Whether the measures of streams=monitor can be trusted: their rank correlation with word errors.

    python benchmarks/monitors.py CORPUS [--set dt05] [--count 48]

Each utterance is decoded with the n-gram on all bands, and without each sub-band or pair of neighbours. A
correlation is Spearman's within an utterance, averaged; below zero is right.
The best subset is chosen with the true words.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import mismatches
import numpy as np
import torch
from recognition import Scored, heading, row
from scipy.stats import spearmanr

import beamscribe
from beamscribe.backend.metrics.wer import count_errors
from beamscribe.backend.wrbn.adaptation.monitor import MEASURES, band_mask
from beamscribe.backend.wrbn.conditioning import Conditioning
from beamscribe.backend.wrbn.features import STREAMS
from beamscribe.data.corpora.chime4 import CorpusSelection
from beamscribe.data.corpora.reader import read_corpus

HIDDEN = [(), *((stream,) for stream in range(STREAMS)), *pairwise(range(STREAMS))]
SUBSETS = [frozenset(range(STREAMS)) - {*hidden} for hidden in HIDDEN]


@torch.no_grad()
def judge(monitor, reference, waveform):
    """Return the errors under each subset, and each measure's correlation with them, unless they are all the same."""
    errors = []
    measures = []
    for subset in SUBSETS:
        emissions = monitor.recogniser.emit(waveform, Conditioning(band_mask=band_mask([subset])))
        errors.append(count_errors(reference, monitor.recogniser.decoder(emissions)[0].text))
        measures.append(monitor.model.measures(torch.from_numpy(emissions.log_probs)).numpy())
    totals = [counted.total for counted in errors]
    if np.ptp(totals) == 0:
        return errors, [np.nan] * len(MEASURES)
    return errors, [spearmanr(totals, measure).statistic for measure in np.transpose(measures)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--set", default="dt05")
    parser.add_argument("--count", type=int, default=48)
    arguments = parser.parse_args()
    recordings = mismatches.shuffled(read_corpus(arguments.corpus, CorpusSelection(track="6ch", subset=arguments.set)))[
        : arguments.count
    ]
    monitor = beamscribe.load("streams=monitor", "lm=ngram", "threads=1").recogniser.choose_bands
    conditions = {
        "Band-limited noise": mismatches.band_limited(recordings, talker=False),
        "Real noise": mismatches.one_microphone(recordings),
    }
    heading("Condition", *MEASURES, "WER with all", "With the best subset")
    for name, utterances in conditions.items():
        judged = [judge(monitor, recording.text, waveform) for recording, (waveform,) in utterances]
        errors, correlations = zip(*judged, strict=True)
        with_all = Scored(errors=[by_subset[0] for by_subset in errors])
        with_best = Scored(errors=[min(by_subset, key=lambda counted: counted.total) for by_subset in errors])
        means = (f"{mean:+.2f}" for mean in np.nanmean(correlations, 0))
        row(name, *means, f"{with_all.wer:.1f}", f"{with_best.wer:.1f}")


if __name__ == "__main__":
    main()
