"""Measure the echo canceller, offline and live, beside WebRTC's AEC3.

    python benchmarks/echo.py simulated SPEECH [--seeds 3]     # WebRTC's needs: pip install livekit
    python benchmarks/echo.py pairs FOLDER

`simulated` plays utterances from the folder SPEECH through a loudspeaker in a simulated room, to one microphone.
`pairs` takes real recordings, named <name>_mic.wav and <name>_lpb.wav as in the AEC Challenge. Times are CPU time.
"""

import argparse
import importlib.util
import time
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soxr
import torch
from scipy import signal

import beamscribe
from beamscribe.data.audio.files import AudioFile
from beamscribe.data.discovery.folders import audio_files
from beamscribe.frontend.prepare.echo.canceller import RECORDING, EchoCanceller, Pace
from beamscribe.records import RATE

PART = 10 * RATE  # samples of each of: echo alone, both sides talking, the talker alone
TALKER = 0.02  # RMS at the microphone
ECHO_OVER_TALKER = 10  # dB
NOISE_UNDER_TALKER = 30
CONDITIONS = ("plain", "late", "distorting", "stereo", "moved", "drifting")


def ours(microphone, playback, pace):
    canceller = EchoCanceller(1, len(playback), pace, torch.device("cpu"))
    blocks = zip(torch.tensor(microphone[None]).split(RATE, 1), torch.tensor(playback).split(RATE, 1), strict=True)
    parts = [canceller.push(*block) for block in blocks] + [canceller.finish()]
    return torch.cat([part.microphones[0] for part in parts]).numpy()


@cache
def pipeline():
    return beamscribe.load("remote=drop", "threads=1")


def enhance(microphone, playback):
    """The whole front-end, which is not told which channels are the playback."""
    return pipeline().enhance(np.vstack([microphone, playback]), RATE).audio


def webrtc(microphone, playback):
    from livekit import rtc

    module = rtc.AudioProcessingModule(echo_cancellation=True)
    hop = RATE // 100
    heard, played = (np.rint(x * 2**15).clip(-(2**15), 2**15 - 1).astype(np.int16) for x in (microphone, playback.T))
    output = np.zeros(len(heard), np.float32)
    for start in range(0, len(heard) - hop + 1, hop):
        module.process_reverse_stream(rtc.AudioFrame(played[start : start + hop].tobytes(), RATE, len(playback), hop))
        frame = rtc.AudioFrame(heard[start : start + hop].tobytes(), RATE, 1, hop)
        module.process_stream(frame)
        output[start : start + hop] = np.frombuffer(frame.data, np.int16) / 2**15
    return output


def systems():
    found = {"enhance": enhance, "offline": partial(ours, pace=RECORDING), "live": partial(ours, pace=Pace())}
    return found | ({"WebRTC": webrtc} if importlib.util.find_spec("livekit") else {})


def talk(files, samples, rng):
    """Return speech at unit level, of utterances that follow one chosen by chance."""
    first = rng.integers(len(files))
    parts = []
    while sum(map(len, parts)) < samples:
        parts.append(AudioFile(files[(first + len(parts)) % len(files)]).read()[0])
    speech = np.concatenate(parts)[:samples]
    return speech / speech.std()


def responses(rng):
    """Return the responses at one microphone from a talker, and from three places of a loudspeaker."""
    size = rng.uniform([4, 3.5, 2.5], [7, 6, 3])
    absorption, order = pra.inverse_sabine(rng.uniform(0.25, 0.5), size)
    room = pra.ShoeBox(size, RATE, materials=pra.Material(absorption), max_order=min(order, 30))
    centre = np.append(size[:2] * rng.uniform(0.4, 0.6, 2), 0.8)
    room.add_microphone(centre)
    for distance in (1.0, *rng.uniform(0.15, 0.5, 3)):
        angle = rng.uniform(0, 2 * np.pi)
        room.add_source(centre + distance * np.array([np.cos(angle), np.sin(angle), 0.2]))
    room.compute_rir()
    return room.rir[0]


def scene(files, condition, seed):
    """Return the microphone, the playback and the talker's image."""
    rng = np.random.default_rng(seed)
    room = responses(rng)
    playback = np.pad([0.06 * talk(files, 2 * PART, rng)], ((0, 0), (0, PART)))
    talker = signal.fftconvolve(np.pad(talk(files, 2 * PART, rng), (PART, 0)), room[0])[: 3 * PART]
    talker *= TALKER / talker[PART:].std()
    delay = rng.integers(0.9 * RATE, RATE) if condition == "late" else rng.integers(0.02 * RATE, 0.15 * RATE)
    if condition == "stereo":
        other = np.pad(0.04 * talk(files, 2 * PART, rng), (0, PART))
        playback = np.stack([playback[0] + 0.3 * other, 0.5 * playback[0] + other])
    cone = np.tanh(6 * playback + 4 * playback**2) if condition == "distorting" else playback
    cone = signal.sosfilt(signal.butter(2, 200, "highpass", fs=RATE, output="sos"), np.pad(cone, ((0, 0), (delay, 0))))
    echo = sum(signal.fftconvolve(channel, room[1 + index])[: 3 * PART] for index, channel in enumerate(cone))
    if condition == "moved":
        echo[PART // 2 :] = signal.fftconvolve(cone[0], room[3])[PART // 2 : 3 * PART]
    if condition == "drifting":
        echo = soxr.resample(echo, RATE, RATE * 1.0001)[: 3 * PART]
    echo *= TALKER * 10 ** (ECHO_OVER_TALKER / 20) / echo[: 2 * PART].std()
    noise = signal.lfilter([1], [1, -0.9], rng.normal(size=3 * PART))
    noise *= TALKER * 10 ** (-NOISE_UNDER_TALKER / 20) / noise.std()
    return (talker + echo + noise).astype(np.float32), playback.astype(np.float32), talker


def fall(before, after):
    return 10 * np.log10(np.sum(before**2) / np.sum(after**2))


def fidelity(output, talker):
    """Return the SDR, allowing for a system's delay and for any filter of 32 ms."""
    lag = int(signal.correlate(output, talker)[len(talker) - 1 :][:1000].argmax())
    _, coherence = signal.coherence(output[lag:], talker[: len(talker) - lag], nperseg=512)
    _, spectrum = signal.welch(output[lag:], nperseg=512)
    return 10 * np.log10(np.sum(coherence * spectrum) / np.sum((1 - coherence) * spectrum))


def measure_simulated(arguments):
    """Print each system's means over the seeds, for each condition."""
    files = audio_files(arguments.folder, quiet=True)
    both = slice(PART, 2 * PART)
    alone = slice(2 * PART + 2 * RATE, None)
    print("condition\tsystem\techo falls\tdouble talk: SDR\tdouble talk: loses\ttalker loses\ttimes real time")
    for condition in arguments.conditions:
        rows = defaultdict(list)
        for seed in range(arguments.seeds):
            microphone, playback, talker = scene(files, condition, seed)
            for name, cancel in systems().items():
                began = time.process_time()
                output = cancel(microphone, playback)
                speed = len(microphone) / RATE / (time.process_time() - began)
                in_double_talk = fidelity(output[both], talker[both]), fall(talker[both], output[both])
                lost = fall(microphone[alone], output[alone])
                rows[name].append([fall(microphone[:PART], output[:PART]), *in_double_talk, lost, speed])
        for name, figures in rows.items():
            print(condition, name, *(f"{mean:.1f}" for mean in np.mean(figures, 0)), sep="\t", flush=True)


def measure_pairs(arguments):
    """Print by how many dB each system lowers each real recording, and the words that are left."""
    for path in sorted(arguments.folder.glob("*_mic.wav")):
        microphone = AudioFile(path).read()[0]
        playback = AudioFile(path.with_name(path.name.replace("_mic", "_lpb"))).read()
        playback = np.pad(playback, ((0, 0), (0, len(microphone))))[:, : len(microphone)]
        print(path.stem, "microphone", "0.0", pipeline().transcribe(microphone, RATE).text, sep="\t")
        for name, cancel in systems().items():
            output = cancel(microphone, playback)
            heard = np.vstack([microphone, playback]) if cancel is enhance else output
            words = pipeline().transcribe(heard, RATE).text
            print(path.stem, name, f"{fall(microphone, output):.1f}", words, sep="\t", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["simulated", "pairs"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    (measure_simulated if arguments.part == "simulated" else measure_pairs)(arguments)


if __name__ == "__main__":
    main()
