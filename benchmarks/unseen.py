"""Make the corpus that adaptation is tested on: each speaker keeps one room, noise and channel that training never had.

    python benchmarks/unseen.py DEV TEST NOISE -o CORPUS

DEV and TEST are corpora of clean speech, each by six or more speakers from outside the training data, and NOISE is a
folder of recordings. They become the sets dt05 and et05, on one microphone. Both have six conditions of the same kinds,
with other devices, codecs, rooms and amounts. The highest voice is raised, and the lowest is lowered.
"""

import argparse
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

import av
import librosa
import numpy as np
import soundfile
import soxr
from scipy import signal

from beamscribe.data.audio.files import AudioFile
from beamscribe.data.audio.sources import open_recording
from beamscribe.data.corpora import manifests
from beamscribe.data.corpora.lists import manifest_line
from beamscribe.data.corpora.reader import read_corpus
from beamscribe.data.discovery.folders import audio_files
from beamscribe.data.simulation.noise import change_speed
from beamscribe.data.simulation.rooms import Ranges, compute_responses, draw_room
from beamscribe.records import RATE

LEVEL = 0.05  # RMS


def unchanged(audio):
    return audio


def filtered(audio, order, edges, kind):
    return signal.sosfilt(signal.butter(order, edges, kind, fs=RATE, output="sos"), audio)


def coded(audio, rate, container, subtype, compression=None):
    """Send audio through one of libsndfile's codecs, at a sampling rate of its own."""
    file = io.BytesIO()
    resampled = soxr.resample(audio, RATE, rate).clip(-1, 1)
    soundfile.write(file, resampled, rate, subtype, format=container, compression_level=compression)
    file.seek(0)
    return soxr.resample(soundfile.read(file)[0], rate, RATE)


def telephone(audio, band, container, codec):
    return coded(filtered(audio, 4, band, "bandpass"), 8000, container, codec)


def cheap_microphone(audio):
    """Take away the bass, ring at two frequencies, and overload."""
    thin = filtered(audio, 2, 600, "highpass")
    ringing = thin + sum(5 * signal.lfilter(*signal.iirpeak(hertz, 8, RATE), thin) for hertz in (1300, 3100))
    return np.tanh(ringing / ringing.std() / 1.5)


def covered_microphone(audio):
    """Muffle the sound, so that the microphone's own hiss covers the treble."""
    muffled = filtered(audio, 2, 700, "lowpass")
    return muffled / muffled.std() + np.random.default_rng(len(audio)).normal(scale=0.02, size=len(audio))


def shifted_voice(audio, factor):
    """Move the pitch and the formants by `factor`, and keep the tempo."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(format="flt", sample_rate=RATE, layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(1 / factor)), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(change_speed(audio, factor).astype(np.float32)[None], "flt", "mono")
    frame.sample_rate = RATE
    graph.push(frame)
    graph.push(None)
    parts = []
    while True:
        try:
            parts.append(graph.pull().to_ndarray()[0])
        except av.EOFError:
            return np.concatenate(parts)


@dataclass(frozen=True, kw_only=True)
class Condition:
    """All that lies between one speaker and the recogniser."""

    name: str
    voice: Callable = unchanged
    distance: float = 0.4  # metres
    rt60: float = 0.3  # seconds
    snr: float = 20  # dB
    device: Callable = unchanged


# The lowest voice gets the first condition, and the highest the last.
CONDITIONS = {
    "dt05": [
        Condition(name="low voice", voice=partial(shifted_voice, factor=0.72)),
        Condition(name="telephone", device=partial(telephone, band=(300, 3400), container="AU", codec="G723_24")),
        Condition(name="microphone", device=cheap_microphone),
        Condition(name="codec", device=partial(coded, rate=RATE, container="MP3", subtype=None, compression=0.99)),
        Condition(name="far seat", distance=3, rt60=0.9),
        Condition(name="high voice", voice=partial(shifted_voice, factor=1.4)),
    ],
    "et05": [
        Condition(name="low voice", voice=partial(shifted_voice, factor=0.7)),
        Condition(name="telephone", device=partial(telephone, band=(400, 3200), container="WAV", codec="GSM610")),
        Condition(name="microphone", device=covered_microphone),
        Condition(name="codec", device=partial(coded, rate=RATE, container="OGG", subtype="OPUS", compression=1.0)),
        Condition(name="far seat", distance=4.5, rt60=0.85),
        Condition(name="high voice", voice=partial(shifted_voice, factor=1.45)),
    ],
}


def clean_speech(recording):
    return open_recording(recording).read()[0]


def by_pitch(recordings):
    """Group recordings by speaker, from the lowest voice to the highest."""

    def pitch(own):
        audio = np.concatenate([clean_speech(recording) for recording in own[:3]])
        loudness = librosa.feature.rms(y=audio)[0]
        return np.median(librosa.yin(audio, fmin=60, fmax=400, sr=RATE)[loudness > np.median(loudness)])

    speakers = sorted({recording.speaker for recording in recordings})
    return sorted(([one for one in recordings if one.speaker == speaker] for speaker in speakers), key=pitch)


def render(recordings, condition, noise, rng):
    """Yield the audio of each of one speaker's recordings."""
    ranges = Ranges(size=((5, 9), (4, 7), (2.5, 3.5)), rt60=(condition.rt60,) * 2, distance=(condition.distance,) * 2)
    response = compute_responses(draw_room(rng, np.zeros((3, 1)), ranges)).whole[0, 0]
    noise = filtered(noise, 4, 80, "highpass")
    for recording in recordings:
        dry = np.pad(condition.voice(clean_speech(recording)), RATE // 4)
        speech = signal.fftconvolve(dry, response)[: len(dry)]
        background = noise.take(rng.integers(len(noise)) + np.arange(len(dry)), mode="wrap")
        mixture = speech / speech.std() + background / background.std() * 10 ** (-condition.snr / 20)
        recorded = condition.device(LEVEL * mixture)
        yield recorded * LEVEL / recorded.std()


def write_set(folder, name, speech, noises, rng):
    """Write a set's audio, and yield the lines of its manifest."""
    lowest, *others, highest = CONDITIONS[name]
    speakers = by_pitch(read_corpus(speech))
    conditions = [lowest, *(condition for _, condition in zip(speakers[2:], cycle(others))), highest]
    (folder / name).mkdir(parents=True, exist_ok=True)
    for recordings, condition, noise in zip(speakers, conditions, cycle(rng.permutation(noises))):
        rendered = render(recordings, condition, AudioFile(noise).read()[0], rng)
        for recording, audio in zip(recordings, rendered, strict=True):
            path = f"{name}/{recording.id}.wav"
            soundfile.write(folder / path, audio.clip(-1, 1), RATE)
            labels = {"text": recording.text, "speaker": recording.speaker, "set": name, "condition": condition.name}
            yield manifest_line({"id": recording.id, "audio": path} | labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speech", nargs=2, type=Path)
    parser.add_argument("noise", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    noises = list(audio_files(arguments.noise))
    lines = []
    for seed, (name, speech) in enumerate(zip(CONDITIONS, arguments.speech, strict=True)):
        lines += write_set(arguments.output, name, speech, noises, np.random.default_rng([20, seed]))
    (arguments.output / manifests.NAME).write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main()
