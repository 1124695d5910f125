"""Measure what `enhance` does to input that needs no enhancing, and to a steady background.

    python benchmarks/harm.py SPEECH [SETTING...]

SPEECH is a LibriSpeech-style folder, of which each talker's first utterance of over five seconds is used.
"""

import argparse
from pathlib import Path

import librosa
import numpy as np
from scipy import signal

import beamscribe
from beamscribe.backend.metrics.signal import si_sdr
from beamscribe.data.audio.sources import open_recording
from beamscribe.data.inputs import find_inputs
from beamscribe.data.simulation.arrays import circle
from beamscribe.data.simulation.noise import change_speed
from beamscribe.data.simulation.rooms import SOUND_SPEED
from beamscribe.data.simulation.singing import sing
from beamscribe.records import RATE

SECONDS = 5
ARRAY = circle(6, 0.2)
TEN_SEMITONES = 2 ** (10 / 12)


def talkers(folder):
    """Return the opening of one utterance by each talker."""
    found = {}
    for recording in find_inputs([folder]).recordings:
        if recording.speaker not in found and open_recording(recording).seconds > SECONDS:
            found[recording.speaker] = open_recording(recording).read()[0, : SECONDS * RATE]
    return list(found.values())


def plane_wave(source, bearing):
    """Return what the array hears of a distant source, (channel, sample)."""
    delays = np.array([np.cos(bearing), np.sin(bearing), 0]) @ ARRAY / SOUND_SPEED
    turns = np.fft.rfftfreq(len(source), 1 / RATE) * delays[:, None]
    return np.fft.irfft(np.fft.rfft(source) * np.exp(-2j * np.pi * turns), len(source))


def unusual_voices(speech, rng):
    """Return the same speech in other voices, by name. Training uses only the first two methods."""
    slowed = librosa.effects.time_stretch(speech[: 2 * RATE], rate=1 / 3)
    return {
        "played ten semitones up": change_speed(speech, TEN_SEMITONES),
        "sung by a vocoder": sing(rng, speech, len(speech)),
        "shifted ten semitones up": librosa.effects.pitch_shift(speech, sr=RATE, n_steps=10),
        "three times as slow, seven semitones up": librosa.effects.pitch_shift(slowed, sr=RATE, n_steps=7),
    }


def background_range(pipeline, speech, rng):
    """Return the dB between the loudest and the quietest second of a long pause beside a fan."""
    talker = plane_wave(np.pad(speech, (0, 45 * RATE)), rng.uniform(0, 2 * np.pi))
    fan = plane_wave(signal.lfilter([1], [1, -0.9], rng.normal(size=talker.shape[1])), rng.uniform(0, 2 * np.pi))
    noise = fan / fan.std() + rng.normal(scale=0.03, size=fan.shape)
    pause = pipeline.enhance(talker + 0.5 * speech.std() * noise, RATE).audio[-44 * RATE :]
    return np.ptp(20 * np.log10(pause.reshape(-1, RATE).std(1)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speech", type=Path)
    parser.add_argument("settings", nargs="*")
    arguments = parser.parse_args()
    pipeline = beamscribe.load(*arguments.settings)
    rng = np.random.default_rng(0)
    figures = {}
    for speech in talkers(arguments.speech):
        images = plane_wave(speech, rng.uniform(0, 2 * np.pi))
        for name, audio in ("six microphones", images), ("one microphone", images[:1]):
            ratio = si_sdr(pipeline.enhance(audio, RATE).audio, audio).max()
            figures.setdefault(f"SI-SDR of noise-free speech on {name}", []).append(ratio)
        for name, voice in unusual_voices(speech, rng).items():
            output = pipeline.enhance(voice + rng.normal(scale=0.05 * voice.std(), size=len(voice)), RATE).audio
            figures.setdefault(f"Level lost when {name}", []).append(20 * np.log10(voice.std() / output.std()))
        figures.setdefault("Range of a steady background", []).append(background_range(pipeline, speech, rng))
    for name, values in figures.items():
        print(f"{name:<60}{min(values):6.1f} to{max(values):5.1f} dB, mean {np.mean(values):.1f}")


if __name__ == "__main__":
    main()
