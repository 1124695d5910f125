"""Measure who-said-what beside Senko and transformers, and how a long meeting scales.

    python benchmarks/meetings.py accuracy SPEECH NOISE -o DIR [--settings array=lapels]
    python benchmarks/meetings.py speed RECORDING... -o DIR
    python benchmarks/meetings.py length RECORDING -o DIR [--minutes 12 120]

The peers need `pip install senko`. `accuracy` simulates and evaluates a corpus as docs/meetings.md does, with
`--settings` for `simulate`, and scores senko_parakeet.py beside it. A second run redoes only what has changed.

The others join their 16 kHz recordings into one file, and give the CPU time of whole processes on one thread. The peers
get its first microphone; Parakeet gets that in pieces of 16 s. `length` repeats the recording. POSIX only.
"""

import argparse
import hashlib
import itertools
import subprocess
import sys
from pathlib import Path

import soundfile
from parakeet import MODEL, PEER, report_cost

from beamscribe.records import RATE

SENKO = "import sys, senko; senko.Diarizer(device='cpu', warmup=False, quiet=True).diarize(sys.argv[1])"
PIECE_SECONDS = 16
OURS = ["-m", "beamscribe"]
CORPUS = ["talkers=[3,5]", "count=5", "array=respeaker", "snr=[10,20]"]
SYSTEMS = {"beamscribe": [], "true-turns": ["diariser=oracle"]}


def join(recordings, path, seconds=None):
    """Write the recordings end to end, or again and again for `seconds`, and return the length."""
    left = seconds * RATE if seconds else float("inf")
    with soundfile.SoundFile(path, "w", RATE, soundfile.info(recordings[0]).channels, format="RF64") as file:
        for recording in itertools.cycle(recordings) if seconds else recordings:
            audio = soundfile.read(recording, dtype="int16", always_2d=True)[0]
            file.write(audio[: min(left, len(audio))])
            left -= len(audio)
            if left <= 0:
                break
        return file.frames / RATE


def measure_accuracy(arguments):
    """Print the cost and the scores of each system on a simulated corpus."""
    corpus = arguments.output / "meetings"
    settings = {word.partition("=")[0]: word for word in [*CORPUS, *arguments.settings]}
    report_cost("simulate", *OURS, "simulate", *arguments.inputs, "-o", corpus, *settings.values(), "threads=1")
    for name, words in SYSTEMS.items():
        report_cost(name, *OURS, "evaluate", corpus, "-o", arguments.output / name, *words, "threads=1", "--overwrite")
    audio = sorted(corpus.glob("audio/*.wav"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in audio)).hexdigest()[:8]
    peer = arguments.output / f"senko-{digest}.seglst.json"
    if not peer.exists():
        report_cost("Senko and Parakeet", Path(__file__).with_name("senko_parakeet.py"), peer, *audio)
    systems = [peer, *(arguments.output / name for name in SYSTEMS)]
    subprocess.run([sys.executable, *OURS, "score", corpus, *systems], check=True)


def measure_speed(arguments):
    """Print the cost of each job, ours and the peers'."""
    meeting = arguments.output / "meeting.wav"
    print(f"{join(arguments.inputs, meeting):.0f} s")
    first = soundfile.read(meeting, dtype="int16", always_2d=True)[0][:, 0]
    mono = arguments.output / "mono.wav"
    soundfile.write(mono, first, RATE)
    pieces = []
    for start in range(0, len(first) - RATE, PIECE_SECONDS * RATE):
        pieces.append(arguments.output / f"piece{len(pieces)}.wav")
        soundfile.write(pieces[-1], first[start : start + PIECE_SECONDS * RATE], RATE)
    report_cost("diarize", *OURS, "diarize", meeting, "threads=1")
    report_cost("Senko", "-c", SENKO, mono)
    report_cost("transcribe", *OURS, "transcribe", meeting, "threads=1")
    report_cost("transformers' Parakeet", "-c", PEER, MODEL, "bfloat16", 4, *pieces)


def measure_length(arguments):
    """Print the cost of `separate`, and the number of speakers that it finds, at each length."""
    for minutes in arguments.minutes:
        meeting = arguments.output / f"{minutes}.wav"
        join(arguments.inputs, meeting, 60 * minutes)
        report_cost(f"{minutes} minutes", *OURS, "separate", meeting, "-o", arguments.output / "tracks", "threads=1")
        print(len(list((arguments.output / "tracks" / meeting.stem).glob("*.wav"))), "speakers", flush=True)


PARTS = {"accuracy": measure_accuracy, "speed": measure_speed, "length": measure_length}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--minutes", nargs="+", type=int, default=[12, 120])
    parser.add_argument("--settings", nargs="+", default=[])
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    PARTS[arguments.part](arguments)


if __name__ == "__main__":
    main()
