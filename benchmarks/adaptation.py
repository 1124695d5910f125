"""Every method of adaptation and its baselines, on a tablet scene and on the mismatch that it exists for.

    python benchmarks/adaptation.py CORPUS [--set et05] [--parts speakers voices stream amounts bands] [key=value ...]

CORPUS is laid out as CHiME-4 is, with the speech alone in isolated_ext. --plain names an acoustic model trained with
train.hidden_bands=0. Changes are relative, with paired 95 % intervals. Added time is per second of audio.
"""

import argparse
import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from recognition import Scored, enhanced, heading, recognise, row

import beamscribe
from beamscribe.backend.adaptation.streams import band_mask
from beamscribe.backend.features import STREAM_EDGES, STREAMS
from beamscribe.backend.scoring import count_errors
from beamscribe.data.chime4 import Choice
from beamscribe.data.corpora import read_corpus
from beamscribe.data.noise import change_speed, colouring
from beamscribe.data.sources import open_recording
from beamscribe.frontend.activity import levelled
from beamscribe.records import Conditioning

CODES = {
    "adapt=transform": "-10 %",
    "adapt=dcode": "-8 %",
    "adapt=ivector": "-6 %",
    "adapt=speaker_code": "-9 %",
    "adapt=cmllr": "",
}
VARIANTS = ["adapt=dcode adapt.own=0", "adapt=dcode adapt.own=1", "adapt=dcode adapt.per=utterance"]
GAUSSIANS = ["adapt=gaussians", "adapt=mllr", "adapt=maplr", "adapt=bayes"]


class Tables:
    def __init__(self, arguments):
        self.arguments, self.tablet = arguments, None
        self.recordings = read_corpus(arguments.corpus, Choice("6ch", arguments.set))
        self.recordings = [self.recordings[i] for i in np.random.default_rng(0).permutation(len(self.recordings))]

    def load(self, settings):
        return beamscribe.load("threads=1", *settings.split(), *self.arguments.settings)

    def beamformed(self):
        self.tablet = self.tablet or enhanced(self.recordings, "track=6ch", "threads=1")
        return self.tablet

    def table(self, title, utterances, systems, **options):
        heading(title, "WER", "Change", "Added time", "Paper")
        first = None
        for settings, published in systems.items():
            scored = recognise(utterances, self.load(settings), **options)
            changes = (
                (scored.against(first), f"{1000 * (scored.seconds - first.seconds):.0f} ms") if first else ("", "")
            )
            fell_back = sum("adapted" not in best.scores for best in scored.best)
            note = f", fell back in {fell_back} of {len(scored.best)}" * (settings == "adapt=bayes")
            row(f"`{settings}`{note}", f"{scored.wer:.1f}", *changes, published)
            first = first or scored
        return first

    def speakers(self):
        others = dict.fromkeys([*VARIANTS, *GAUSSIANS, "bn=frozen", "bn=online", "streams=monitor"], "")
        self.table("Six channels, per speaker", self.beamformed(), {"adapt=none": ""} | CODES | others)

    def voices(self):
        """Faster and higher than any in training."""
        shifted = [(r, [torch.from_numpy(change_speed(x.numpy(), 1.25)) for x in xs]) for r, xs in self.beamformed()]
        self.table("The same at 1.25 times the speed", shifted, dict.fromkeys(["adapt=none", *CODES, *GAUSSIANS], ""))

    def stream(self):
        """One microphone, place after place, each with a colouring of its own."""

        def coloured(recording):
            spectrum = np.fft.rfft(audio := open_recording(recording).read()[4])
            gains = colouring(np.random.default_rng(list(recording.condition.encode())), len(spectrum), 6)
            return levelled(torch.from_numpy(np.fft.irfft(spectrum * gains, len(audio))).float())

        utterances = [(r, [coloured(r)]) for r in sorted(self.recordings, key=lambda r: r.condition)]
        systems = {
            "bn=frozen": "",
            "bn=online": "-12 %",
            "bn=frozen adapt=ivector adapt.per=online": "-9 %",
            "bn=utterance": "",
        }
        self.table("One changing stream", utterances, systems, speaker_of=lambda _: "stream")

    def amounts(self):
        """Each speaker's last third is the test. What comes before it is heard first, up to the amount."""
        by_speaker, amounts = {}, (0, 10, 30, 120, 600)
        for utterance in self.beamformed():
            by_speaker.setdefault(utterance[0].speaker, []).append(utterance)
        tests = [u for part in by_speaker.values() for u in part[-len(part) // 3 :]]
        baseline = recognise(tests, self.load("adapt=none"))
        heading(f"Heard before; unadapted, {baseline.wer:.1f}", *(f"up to {amount} s" for amount in amounts))
        for settings in GAUSSIANS[1:]:
            adapter, errors = self.load(settings).adapter, {amount: [] for amount in amounts}
            for part in by_speaker.values():
                earlier, state, heard = [x for _, xs in part[: -len(part) // 3] for x in xs], Conditioning(), 0
                for amount in amounts:
                    while earlier and heard < amount:
                        adapter.decode(earlier[-1], state, 1)
                        heard += len(earlier.pop()) / 16000
                    for recording, segments in part[-len(part) // 3 :]:
                        words = (adapter.decode(x, copy.copy(state), 1)[0].text for x in segments)
                        errors[amount].append(count_errors(recording.text, " ".join(words)))
            scores = (Scored(found, 0, []) for found in errors.values())
            row(f"`{settings}`", *(f"{scored.wer:.1f}, {scored.against(baseline)}" for scored in scores))

    def bands(self):
        """The speech alone, with as much noise in two neighbouring sub-bands."""
        edges, utterances, noisy = (50, *STREAM_EDGES, 7200), [], {}
        for number, recording in enumerate(self.recordings):
            rng = np.random.default_rng(number)
            speech = open_recording(replace(recording, sources=recording.speech_images)).read()[4]
            first, freqs = rng.integers(STREAMS - 1), np.fft.rfftfreq(len(speech), 1 / 16000)
            band = (freqs > edges[first]) & (freqs < edges[first + 2])
            noise = np.fft.irfft(np.fft.rfft(rng.normal(size=len(speech))) * band, len(speech))
            utterances.append(
                (recording, [levelled(torch.from_numpy(speech + noise * speech.std() / noise.std()).float())])
            )
            noisy[recording.id] = {first, first + 1}
        systems = {"streams=all": "", "streams=monitor": "-17 %"}
        systems |= {f"streams=monitor streams.monitor={name}": "" for name in self.arguments.monitors}
        systems |= {f"backend.model={self.arguments.plain}": "+20 %"} if self.arguments.plain else {}
        first = self.table("Band-limited noise at 0 dB", utterances, systems)
        adapter = self.load("").adapter
        errors = []
        for recording, (waveform,) in utterances:
            known = Conditioning(band_mask=band_mask([frozenset(range(STREAMS)) - noisy[recording.id]]))
            errors.append(count_errors(recording.text, adapter.decode(waveform, known, 1)[0].text))
        row(
            "The noisy sub-bands hidden by hand",
            f"{Scored(errors, 0, []).wer:.1f}",
            Scored(errors, 0, []).against(first),
            "",
            "",
        )


def main():
    parts = ["speakers", "voices", "stream", "amounts", "bands"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--set", default="et05")
    parser.add_argument("--plain")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--monitors", nargs="*", default=["m_measure", "autoencoder", "entropy"])
    tables = Tables(parser.parse_intermixed_args())
    for part in tables.arguments.parts:
        getattr(tables, part)()


if __name__ == "__main__":
    main()
