"""Measure how well two recorders stay aligned over a long meeting.

    python benchmarks/clocks.py SPEECH -o DIR [--minutes 60] [--late 600] [--ppm 100]

Three talkers read the folder SPEECH in turn in a simulated room, each from one of three postures, to two microphones
a metre apart. The second recorder starts late and its clock is off. What `--join` reads of it is compared, minute by
minute, with what its microphone heard. Times are CPU time.
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile
import soxr
import torch
from scipy import signal

from beamscribe.data.audio.files import AudioFile
from beamscribe.data.audio.samples import BlockReader
from beamscribe.data.audio.sources import open_recording
from beamscribe.data.discovery.folders import audio_files, join_files
from beamscribe.pipelines.reading import Reader
from beamscribe.pipelines.request import Request
from beamscribe.pipelines.survey import survey
from beamscribe.records import RATE

FINER = 16  # lags are measured to this part of a sample
SNR = 15  # dB


def responses(rng):
    """Return the responses of each talker's postures, each (microphone, sample)."""
    size = [6.5, 5.5, 2.8]
    absorption, order = pra.inverse_sabine(0.45, size)
    room = pra.ShoeBox(size, RATE, materials=pra.Material(absorption), max_order=min(order, 30))
    room.add_microphone_array(np.array([[2.8, 2.6, 0.8], [3.7, 3.0, 0.8]]).T)
    for seat in ([1.9, 2.2, 1.2], [3.4, 4.2, 1.2], [4.6, 2.3, 1.2]):
        for _ in range(3):
            room.add_source(seat + rng.normal(scale=0.025, size=3))
    room.compute_rir()
    length = min(len(response) for microphone in room.rir for response in microphone)
    return np.array([[response[:length] for response in microphone] for microphone in room.rir]).swapaxes(0, 1)


def record(arguments, paths):
    """Write the first recorder, the second, and the second's microphone on the first's clock."""
    rng = np.random.default_rng(0)
    room = responses(rng).astype(np.float32)
    clock = soxr.ResampleStream(RATE, RATE * (1 + arguments.ppm / 1e6), 1, quality="VHQ")
    first, second, true = files = [soundfile.SoundFile(path, "w", RATE, 1) for path in paths]
    for path in itertools.cycle(rng.permutation(audio_files(arguments.speech, quiet=True))):
        speech = np.pad(AudioFile(path).read(), ((0, 0), (0, RATE // 2)))
        heard = signal.oaconvolve(speech, room[rng.integers(len(room))])[:, : speech.shape[1]]
        heard = 0.03 * (heard / heard.std() + 10 ** (-SNR / 20) * rng.standard_normal(heard.shape, np.float32))
        second.write(clock.resample_chunk(heard[1, max(arguments.late * RATE - first.frames, 0) :].astype(np.float32)))
        first.write(heard[0])
        true.write(heard[1])
        if first.frames >= arguments.minutes * 60 * RATE + arguments.late * RATE:
            break
    for file in files:
        file.close()


def lag(audio, true):
    """Return the samples by which a second of audio is behind the truth."""
    correlation = np.fft.irfft(np.fft.rfft(audio) * np.fft.rfft(true).conj(), FINER * RATE)
    return ((correlation.argmax() + len(correlation) // 2) % len(correlation) - len(correlation) // 2) / FINER


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speech", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--minutes", type=int, default=60, help="for which both run")
    parser.add_argument("--late", type=int, default=600, help="seconds")
    parser.add_argument("--ppm", type=float, default=100)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    arguments.output.mkdir(parents=True, exist_ok=True)
    paths = [arguments.output / f"{name}.wav" for name in ("first", "second", "true")]
    record(arguments, paths)

    began = time.process_time()
    reader = Reader.of_everything(torch.device("cpu"))
    recording = survey(join_files(paths[:2], arguments.output), reader, Request()).recording
    print(f"aligned in {time.process_time() - began:.1f} s: {recording.takes[1]}")
    minutes = (
        BlockReader(blocks).stretches(60 * RATE)
        for blocks in (open_recording(recording).blocks, AudioFile(paths[2]).blocks())
    )
    seconds = [
        (read[1, -RATE:], true[0, -RATE:]) for read, true in zip(*minutes, strict=False) if true.shape[1] == 60 * RATE
    ]
    lags = np.array([lag(read, true) for read, true in seconds if read[:100].any()])
    print(f"lag in samples over {len(lags)} minutes: first {lags[0]}, last {lags[-1]}, range {np.ptp(lags)}")


if __name__ == "__main__":
    main()
