"""What limits adapt=transform: it is fitted on every other utterance of a speaker, and tested on the rest.

    python benchmarks/transform.py CORPUS [--set dt05] [key=value ...]

The true words show what wrong labels cost, and a planted mismatch whether the method can learn at all.
"""

import argparse
from pathlib import Path

import torch
from recognition import Scored, enhanced, heading, row

import beamscribe
from beamscribe.backend.features import BANDS
from beamscribe.backend.lexicon import PHONES, pronounce, ways_to_say
from beamscribe.backend.scoring import count_errors
from beamscribe.data.chime4 import Choice
from beamscribe.data.corpora import read_corpus
from beamscribe.data.lm_files import CMUDICT, read_dictionary
from beamscribe.data.noise import change_speed
from beamscribe.pipelines.training.joint import as_spoken
from beamscribe.records import Conditioning


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--set", default="dt05")
    parser.add_argument("settings", nargs="*")
    arguments = parser.parse_intermixed_args()
    recordings = read_corpus(arguments.corpus, Choice("6ch", arguments.set))
    utterances = [(r, torch.cat(segments)) for r, segments in enhanced(recordings, "track=6ch") if segments]
    adapter = beamscribe.load("adapt=transform", *arguments.settings).adapter
    recogniser = adapter.recogniser
    known = pronounce({word for r in recordings for word in r.text.split()}, read_dictionary(CMUDICT, PHONES))

    def from_true_words(heard):
        data = []
        for recording, waveform in heard:
            features = recogniser.network.log_mel(waveform[None])
            spellings = [ways_to_say(word, known[word], "phones") for word in recording.text.split()]
            data.append((features, as_spoken(recogniser.run(features, Conditioning())[0], spellings)))
        return Conditioning(adapter.descend(data, torch.eye(BANDS), Conditioning))

    def from_own_words(heard):
        return adapter.fit([waveform for _, waveform in heard])

    def score(fit, speed):
        errors = []
        for speaker in sorted({recording.speaker for recording in recordings}):
            heard = [
                (r, torch.from_numpy(change_speed(x.numpy(), speed))) for r, x in utterances if r.speaker == speaker
            ]
            fitted = fit(heard[::2])
            errors += [count_errors(r.text, adapter.decode(x, fitted, 1)[0].text) for r, x in heard[1::2]]
        return Scored(errors, 0, [])

    heading("Speech", "Fitted on", "Unadapted", "Adapted", "Change")
    own, true = {"Its own words": from_own_words}, {"The true words": from_true_words}
    for speed, fits in {1: own | true, 1.3: own}.items():
        unadapted = score(lambda _: Conditioning(), speed)
        for name, fit in fits.items():
            adapted = score(fit, speed)
            row(f"Speed {speed}", name, f"{unadapted.wer:.1f}", f"{adapted.wer:.1f}", adapted.against(unadapted))


if __name__ == "__main__":
    main()
