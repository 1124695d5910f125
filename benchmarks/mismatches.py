"""The conditions that adaptation exists for, made from a corpus's test utterances: (recording, segments) pairs."""

from dataclasses import replace

import numpy as np
import torch

from beamscribe.backend.wrbn.features import HIGHEST_FREQUENCY, LOWEST_FREQUENCY, STREAM_EDGES, STREAMS
from beamscribe.data.audio.sources import open_recording
from beamscribe.data.corpora.chime4 import CorpusSelection
from beamscribe.data.corpora.reader import read_corpus
from beamscribe.data.simulation.noise import colouring
from beamscribe.frontend.level import rms_normalised
from beamscribe.records import RATE

MICROPHONE = 4
EDGES = (LOWEST_FREQUENCY, *STREAM_EDGES, HIGHEST_FREQUENCY)


def shuffled(recordings):
    """Put recordings in a fixed random order."""
    return [recordings[index] for index in np.random.default_rng(0).permutation(len(recordings))]


def unseen(corpus, subset):
    """Read a set of the corpus that unseen.py makes."""
    recordings = read_corpus(corpus, CorpusSelection(subset=subset))
    return [(recording, _segments(open_recording(recording).read()[0])) for recording in recordings]


def one_microphone(recordings):
    """Take one microphone as it was recorded."""
    return [(recording, _segments(_microphone(recording))) for recording in recordings]


def changing_stream(recordings):
    """Take one microphone, place after place, each with a colouring of its own."""

    def coloured(recording):
        audio = _microphone(recording)
        spectrum = np.fft.rfft(audio)
        gains = colouring(np.random.default_rng(list(recording.condition.encode())), len(spectrum), 6)
        return np.fft.irfft(spectrum * gains, len(audio))

    by_place = sorted(recordings, key=lambda recording: recording.condition)
    return [(recording, _segments(coloured(recording))) for recording in by_place]


def noisy_streams(number):
    """Return the two neighbouring sub-bands that `band_limited` spoils in its `number`th utterance."""
    first = number % (STREAMS - 1)
    return {first, first + 1}


def band_limited(recordings, talker):
    """Take the speech alone, and add as much white noise, or speech of another `talker`, in two sub-bands."""
    speeches = [_microphone(replace(recording, sources=recording.speech_images)) for recording in recordings]

    def other_talker(number):
        earlier = range(number - 1, -len(speeches), -1)
        others = (speeches[index] for index in earlier if recordings[index].speaker != recordings[number].speaker)
        other = next(speech for speech in others if speech.any())  # a microphone may be dead
        from_middle = np.roll(other, len(other) // 2)  # past any leading silence
        return np.resize(from_middle, len(speeches[number]))

    utterances = []
    for number, (recording, speech) in enumerate(zip(recordings, speeches, strict=True)):
        noise = other_talker(number) if talker else np.random.default_rng(number).normal(size=len(speech))
        first = min(noisy_streams(number))
        noise = _band_pass(noise, EDGES[first], EDGES[first + 2])
        utterances.append((recording, _segments(speech + noise * speech.std() / noise.std())))
    return utterances


def _band_pass(audio, low, high):
    freqs = np.fft.rfftfreq(len(audio), 1 / RATE)
    return np.fft.irfft(np.where((freqs > low) & (freqs < high), np.fft.rfft(audio), 0), len(audio))


def _microphone(recording):
    return open_recording(recording).read()[MICROPHONE]


def _segments(audio):
    return [rms_normalised(torch.from_numpy(audio).float())]
