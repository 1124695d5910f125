"""Play a corpus as one stream, in which talker and room keep changing, and compare it with offline `transcribe`.

    python benchmarks/stream.py CORPUS -o DIR [--set et05] [key=value ...]

DIR gets the streamed audio, cut at the utterances' boundaries, for an independent recogniser to judge.
The recogniser is the WRBN unless a `backend=` is given.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

import beamscribe
from beamscribe.backend.metrics.normalise import lenient_text
from beamscribe.backend.metrics.wer import count_errors
from beamscribe.data.audio.sources import open_recording
from beamscribe.data.corpora.chime4 import CorpusSelection
from beamscribe.data.corpora.reader import read_corpus
from beamscribe.records import RATE

BLOCK = 256


@dataclass(frozen=True, kw_only=True)
class Played:
    """What a stream gave, and how late."""

    audio: np.ndarray
    text: str
    audio_lag: float  # seconds, at most
    word_lags: list  # seconds from each word's end to the first line that covers it


def play(stream, mixture):
    """Push a mixture through a stream in small blocks."""
    samples = mixture.shape[1]
    blocks = []
    finals = []
    word_lags = []
    given = 0  # samples of enhanced audio
    audio_lag = 0
    covered = 0  # seconds that the words so far reach
    for start in range(0, samples + BLOCK, BLOCK):
        end = start + BLOCK
        audio_lag = max(audio_lag, min(end, samples) - given)
        update = stream.push(mixture[:, start:end]) if start < samples else stream.finish()
        blocks.append(update.audio)
        given += len(update.audio)
        for event in update.events:
            # A word is late if it was over, and no earlier result reached its middle.
            word_lags += [end / RATE - word.end for word in event.words if (word.start + word.end) / 2 > covered]
            covered = max([covered, *(word.end for word in event.words)])
            if event.kind == "final":
                finals.append((event.start, event.text))
    text = " ".join(text for _, text in sorted(finals))
    return Played(audio=np.concatenate(blocks), text=text, audio_lag=audio_lag / RATE, word_lags=word_lags)


def word_error_rate(reference, hypothesis):
    """Score two texts without their case and punctuation."""
    return count_errors(lenient_text(reference), lenient_text(hypothesis)).wer


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--set")
    arguments = parser.parse_intermixed_args()
    recordings = read_corpus(arguments.corpus, CorpusSelection(subset=arguments.set))
    parts = [open_recording(recording).read() for recording in recordings]
    mixture = np.concatenate(parts, 1)
    pipeline = beamscribe.load("threads=1", "backend=wrbn", *arguments.settings)
    stream = pipeline.stream(len(mixture))
    start = time.process_time()
    played = play(stream, mixture)
    speed = mixture.shape[1] / RATE / (time.process_time() - start)

    arguments.output.mkdir(parents=True, exist_ok=True)
    boundaries = np.cumsum([part.shape[1] for part in parts[:-1]], dtype=int)
    for recording, audio in zip(recordings, np.split(played.audio, boundaries), strict=True):
        soundfile.write(arguments.output / f"{recording.id}.wav", audio, RATE, "FLOAT")
    reference = " ".join(recording.text for recording in recordings)
    live = word_error_rate(reference, played.text)
    offline = word_error_rate(reference, pipeline.transcribe(mixture, RATE).text)
    median, tail, most = np.percentile(played.word_lags, [50, 99, 100])
    print(f"WER {live:.1f} % streamed and {offline:.1f} % offline; {speed:.1f} times real time.")
    print(f"Audio lags by at most {1000 * played.audio_lag:.0f} ms.")
    print(f"Words lag by {median:.2f} s in the median, {tail:.2f} s at the 99th percentile, {most:.2f} s at most.")


if __name__ == "__main__":
    main()
