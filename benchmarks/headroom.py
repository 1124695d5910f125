"""What limits adaptation on the mismatch: a fit is made on every other utterance of a speaker, and tested on the rest.

    python benchmarks/headroom.py UNSEEN [--set et05] [key=value ...]

UNSEEN is what unseen.py makes. Free shifts after every normalisation layer can express all that a speaker's code can,
and the true words leave them no wrong labels. No rescoring can beat the best of its list.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch
from mismatches import unseen
from recognition import Scored, heading, row

import beamscribe
from beamscribe.backend.decoding.lexicon import PHONES, pronounce, ways_to_say
from beamscribe.backend.metrics.wer import count_errors
from beamscribe.backend.wrbn.adaptation.codes import injected_layers
from beamscribe.backend.wrbn.adaptation.warp import find_warp, warp_matrix
from beamscribe.backend.wrbn.conditioning import Conditioning
from beamscribe.data.storage.lm_files import CMUDICT, read_dictionary
from beamscribe.pipelines.training.joint import as_spoken


class Fits:
    """The ways to fit a conditioning on (recording, waveform) pairs."""

    def __init__(self, adapter, recordings):
        self.adapter = adapter
        self.recogniser = adapter.recogniser
        words = {word for recording in recordings for word in recording.text.split()}
        self.pronunciations = pronounce(words, read_dictionary(CMUDICT, PHONES))

    def nothing(self, pairs):
        return Conditioning()

    def warp(self, pairs):
        return Conditioning(transform=warp_matrix(find_warp(self.recogniser, [waveform for _, waveform in pairs])))

    def shifts_on_true_words(self, pairs):
        layers = injected_layers(self.recogniser.network)

        def condition(shifts):
            return Conditioning(shifts=dict(zip(layers, shifts.split(list(layers.values()), 1), strict=True)))

        descent = replace(self.adapter, rate=0.01, penalty=0)
        return condition(descent.descend(self._truly_labelled(pairs), torch.zeros(1, sum(layers.values())), condition))

    def _truly_labelled(self, pairs):
        labelled = []
        for recording, waveform in pairs:
            features = self.recogniser.network.log_mel(waveform[None])
            log_probs, _ = self.recogniser.run(features, Conditioning())
            spellings = [ways_to_say(word, self.pronunciations[word], "phones") for word in recording.text.split()]
            labelled.append((features, as_spoken(log_probs, spellings)))
        return labelled


def decode_held_out(adapter, fit, utterances, best=1):
    """Fit on every other utterance of each speaker, and return the errors of each hypothesis for the rest."""
    errors = []
    for speaker in sorted({recording.speaker for recording, _ in utterances}):
        pairs = [(recording, waveform) for recording, (waveform,) in utterances if recording.speaker == speaker]
        conditioning = fit(pairs[::2])
        for recording, waveform in pairs[1::2]:
            hypotheses = adapter.decode(waveform, conditioning, best)
            errors.append([count_errors(recording.text, hypothesis.text) for hypothesis in hypotheses])
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("unseen", type=Path)
    parser.add_argument("--set", default="et05")
    parser.add_argument("settings", nargs="*")
    arguments = parser.parse_intermixed_args()
    utterances = unseen(arguments.unseen, arguments.set)
    adapter = beamscribe.load("adapt=transform", *arguments.settings).recogniser.adapter
    fits = Fits(adapter, [recording for recording, _ in utterances])

    candidates = adapter.recogniser.decoder.candidates
    lists = decode_held_out(adapter, fits.nothing, utterances, candidates)
    unadapted = Scored(errors=[errors[0] for errors in lists])
    best_of_list = Scored(errors=[min(errors, key=lambda counted: counted.total) for errors in lists])
    heading("Fitted", "WER")
    row("Nothing", f"{unadapted.wer:.1f}")
    row(f"The best of {candidates} hypotheses", best_of_list.beside(unadapted))
    for name, fit in {"Free shifts, on the true words": fits.shifts_on_true_words, "The warp alone": fits.warp}.items():
        adapted = Scored(errors=[errors for (errors,) in decode_held_out(adapter, fit, utterances)])
        row(name, adapted.beside(unadapted))


if __name__ == "__main__":
    main()
