"""Every method of adaptation, on the mismatch that it exists for and on ordinary speech: one table for each paper.

    python benchmarks/adaptation.py TABLET UNSEEN [--controls CONTROLS] [--set et05] [--parts transform codes ...]

TABLET is laid out as CHiME-4 is, with the speech alone in isolated_ext. UNSEEN is what unseen.py makes. The parts
`control` and `dropout` run only with CONTROLS, which holds runs of `beamscribe train MODEL SPEECH --noise NOISE
-o CONTROLS/NAME`. ladder.py takes the same folder.

    plain         acoustic  SHORT train.hidden_bands=0
    twin          acoustic  SHORT train.hidden_bands=0.5
    twin-monitor  monitor   train.model=CONTROLS/twin train.enhanced=0
    feedforward   acoustic  SHORT train.hidden_bands=0 model=feedforward model.reach=15 model.dense=448
                            train.frame_weight=1

SHORT gives them all the same batches of unprocessed channels, with no change of speed or colour:

    train.steps=1200 train.batch_seconds=256 train.rate=0.003 train.warmup=100 train.speeds=1 train.colour=0
    train.enhanced=0

Changes are relative, with paired 95 % intervals. Added time is per second of audio, on one core.
"""

import argparse
from functools import cached_property
from pathlib import Path

import mismatches
from recognition import Scored, enhanced, heading, recognise, row

import beamscribe
from beamscribe.backend.metrics.wer import count_errors
from beamscribe.backend.wrbn.adaptation.monitor import band_mask
from beamscribe.backend.wrbn.conditioning import Conditioning
from beamscribe.backend.wrbn.features import STREAMS
from beamscribe.data.corpora.chime4 import CorpusSelection
from beamscribe.data.corpora.reader import read_corpus

PARTS = ["transform", "codes", "gaussians", "one_utterance", "online", "bands", "talker"]
CONTROLLED_PARTS = ["control", "dropout"]
UNADAPTED = "adapt=none"
PLAIN = "backend.model=CONTROLS/plain"
TWIN = "backend.model=CONTROLS/twin"


class Tables:
    """Prints the tables. Each part is a method."""

    def __init__(self, arguments):
        self.arguments = arguments
        selection = CorpusSelection(track="6ch", subset=arguments.set)
        self.recordings = mismatches.shuffled(read_corpus(arguments.tablet, selection))

    @cached_property
    def ordinary(self):
        return enhanced(self.recordings, "track=6ch", "threads=1")

    @cached_property
    def unseen(self):
        return mismatches.unseen(self.arguments.unseen, self.arguments.set)

    @cached_property
    def unadapted(self):
        """The scores on the mismatch and on ordinary speech."""
        return self.score(self.unseen, UNADAPTED), self.score(self.ordinary, UNADAPTED)

    def score(self, utterances, settings, **options):
        """Recognise with the WRBN, whose settings may name the CONTROLS."""
        settings = settings.replace("CONTROLS", str(self.arguments.controls))
        return recognise(utterances, f"threads=1 {settings}", **options)

    def on_both(self, *systems):
        """Print how systems do on the mismatch, as a whole and by condition, and on ordinary speech."""
        conditions = [recording.condition for recording, _ in self.unseen]
        names = sorted(set(conditions))

        def by_condition(scored):
            pairs = list(zip(conditions, scored.errors, strict=True))
            return [f"{Scored(errors=[errors for own, errors in pairs if own == name]).wer:.1f}" for name in names]

        heading("System", *names, "The mismatch", "Ordinary speech", "Added time")
        unseen_baseline, baseline = self.unadapted
        row(f"`{UNADAPTED}`", *by_condition(unseen_baseline), f"{unseen_baseline.wer:.1f}", f"{baseline.wer:.1f}", "")
        scores = []
        for settings in systems:
            unseen = self.score(self.unseen, settings)
            ordinary = self.score(self.ordinary, settings)
            cells = unseen.beside(unseen_baseline), ordinary.beside(baseline), ordinary.added_time(baseline)
            row(f"`{settings}`", *by_condition(unseen), *cells)
            scores.append(unseen)
        return scores

    def on_one(self, title, utterances, first, *others, **options):
        """Print how systems do against the first, and return all their scores."""
        heading(title, "WER", "Added time")
        scores = [baseline := self.score(utterances, first, **options)]
        row(f"`{first}`", f"{baseline.wer:.1f}", "")
        for settings in others:
            scores.append(scored := self.score(utterances, settings, **options))
            row(f"`{settings}`", scored.beside(baseline), scored.added_time(baseline))
        return scores

    def transform(self):
        self.on_both("adapt=transform")

    def control(self):
        """Test the paper's own setting: a network that has heard no change of speed or colour, behind its front-end."""
        beamformed = enhanced(self.recordings, "experiment=paper", "track=6ch", "threads=1")
        self.on_one("The paper's setting", beamformed, PLAIN, f"{PLAIN} adapt=transform")

    def codes(self):
        dcode, ivector = self.on_both("adapt=dcode", "adapt=ivector")
        print(f"\ndcode against ivector on the mismatch: {dcode.against(ivector)}")

    def gaussians(self):
        self.on_both("adapt=gaussians", "adapt=mllr", "adapt=maplr", "adapt=bayes")

    def one_utterance(self):
        """Take each utterance of the mismatch as a speaker of its own."""
        systems = "adapt=mllr", "adapt=bayes"
        self.on_one("One utterance", self.unseen, *systems, speaker_of=lambda recording: recording.id)

    def online(self):
        systems = "bn=frozen", "bn=online", "bn=frozen adapt=ivector adapt.per=online", "bn=utterance"
        self.on_one("A changing stream", mismatches.changing_stream(self.recordings), *systems, speaker_of=lambda _: "")

    def bands(self):
        self.band_limited("Band-limited noise", talker=False)
        self.on_one("Ordinary speech", self.ordinary, UNADAPTED, "streams=monitor")

    def talker(self):
        self.band_limited("A band-limited talker", talker=True)

    def band_limited(self, title, talker):
        """Print the monitor's row, and one for an oracle that knows which sub-bands are spoiled."""
        utterances = mismatches.band_limited(self.recordings, talker)
        baseline, _ = self.on_one(title, utterances, "streams=all", "streams=monitor")
        recogniser = beamscribe.load("backend=wrbn", "threads=1").recogniser
        errors = []
        for number, (recording, (waveform,)) in enumerate(utterances):
            clean_streams = frozenset(range(STREAMS)) - mismatches.noisy_streams(number)
            emissions = recogniser.emit(waveform, Conditioning(band_mask=band_mask([clean_streams])))
            errors.append(count_errors(recording.text, recogniser.decoder(emissions)[0].text))
        row("Told which sub-bands to hide", Scored(errors=errors).beside(baseline), "")

    def dropout(self):
        monitored = f"{TWIN} streams=monitor streams.model=CONTROLS/twin-monitor"
        utterances = mismatches.band_limited(self.recordings, talker=False)
        self.on_one("Band-limited noise, short runs", utterances, PLAIN, TWIN, monitored)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tablet", type=Path)
    parser.add_argument("unseen", type=Path)
    parser.add_argument("--controls", type=Path)
    parser.add_argument("--set", default="et05")
    parser.add_argument("--parts", nargs="+", choices=PARTS + CONTROLLED_PARTS)
    arguments = parser.parse_args()
    possible = PARTS + CONTROLLED_PARTS if arguments.controls else PARTS
    if not set(arguments.parts or ()) <= set(possible):
        parser.error("control and dropout need --controls")
    tables = Tables(arguments)
    for part in arguments.parts or possible:
        getattr(tables, part)()


if __name__ == "__main__":
    main()
