"""What the benchmarks of the recogniser share: enhance once, then recognise under many settings."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch

import beamscribe
from beamscribe.backend.metrics.significance import compare
from beamscribe.backend.metrics.wer import Errors, count_errors
from beamscribe.pipelines.recognition import Batcher
from beamscribe.pipelines.request import Request
from beamscribe.records import RATE, SpeakerTurn, Utterance


@dataclass(frozen=True, kw_only=True)
class Scored:
    """How one system did on some utterances."""

    errors: list  # of each utterance
    seconds: float = 0  # of work per second of audio
    best: Sequence = ()  # the hypothesis of every segment

    @property
    def wer(self):
        """The pooled word error rate, in per cent."""
        return sum(self.errors, Errors()).wer

    def against(self, baseline):
        """Describe the relative change from another system, with its paired interval."""
        test = compare(baseline.errors, self.errors)
        if test.relative_interval is None:
            return f"{test.relative:+.1f} %"
        return "{:+.1f} % ({:+.1f} to {:+.1f})".format(test.relative, *test.relative_interval)

    def beside(self, baseline):
        """Give the word error rate, and the change from another system."""
        return f"{self.wer:.1f}, {self.against(baseline)}"

    def added_time(self, baseline):
        """Say how much longer than another system it worked on a second of audio."""
        return f"{1000 * (self.seconds - baseline.seconds):.0f} ms"


def enhanced(recordings, *settings):
    """Return each recording with the audio of its utterances."""
    offline = beamscribe.load("speakers=1", *settings).offline

    def utterances(enhancement):
        found = (offline.find_speech(block, enhancement) for block in enhancement.blocks)
        return [speech.utterance.audio for speech in found if speech]

    return [(recording, utterances(offline.enhance(recording, Request(words=True)))) for recording in recordings]


def recognise(utterances, pipeline, speaker_of=lambda recording: recording.speaker):
    """Recognise and score what `enhanced` gave, speaker by speaker. `pipeline` is one, or the WRBN's settings."""
    pipeline = beamscribe.load("backend=wrbn", *pipeline.split()) if isinstance(pipeline, str) else pipeline
    pipeline.recogniser(torch.randn(16000))  # its kernels are compiled before the clock starts
    batchers = defaultdict(lambda: Batcher(pipeline.speaker_recogniser()))
    found = []
    start = time.process_time()
    for index, (recording, waveforms) in enumerate(utterances):
        for audio in waveforms:
            utterance = Utterance(turn=SpeakerTurn(start=0, end=len(audio) / RATE), audio=audio)
            found += batchers[speaker_of(recording)].push(index, utterance)
    for batcher in batchers.values():
        found += batcher.flush()
    work = time.process_time() - start
    segments = [[] for _ in utterances]
    for index, segment in found:
        segments[index].append(segment)
    errors = [
        count_errors(recording.text, " ".join(segment.text for segment in own))
        for (recording, _), own in zip(utterances, segments, strict=True)
    ]
    speech = sum(len(audio) for _, waveforms in utterances for audio in waveforms) / RATE
    best = [segment.hypotheses[0] for own in segments for segment in own]
    return Scored(errors=errors, seconds=work / speech, best=best)


def row(*cells):
    """Print a row of a Markdown table."""
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(*cells):
    """Begin a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))
