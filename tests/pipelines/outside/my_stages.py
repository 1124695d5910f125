"""Stages defined outside the package, as the manual describes them."""

import torch

from beamscribe.records import Hypothesis, SpeakerTurn, Word


class LoudBins(torch.nn.Module):
    """A mask estimator: speech is what stands out from its frequency's usual level."""

    def __init__(self, slope=1.0):
        super().__init__()
        self.slope = slope
        self.threshold = torch.nn.Parameter(torch.zeros(513, 1))

    def forward(self, spectrum):
        level = (spectrum.abs().mean(-3) + 1e-6).log()
        speech = (self.slope * (level - level.mean(-1, keepdim=True) - self.threshold)).sigmoid()
        return speech, 1 - speech


class Counter(torch.nn.Module):
    """A recogniser that learns only how many words people say per second."""

    def __init__(self, word="AFTER"):
        super().__init__()
        self.word = word
        self.pace = torch.nn.Parameter(torch.tensor(0.5))

    def forward(self, waveform):
        count = round(self.pace.item() * len(waveform) / 16000)
        return [Hypothesis(tuple(Word(self.word, n / 10, (n + 1) / 10, 1.0) for n in range(count)))]

    def loss(self, waveforms, texts):
        paces = torch.tensor([len(text.split()) * 16000 / len(x) for x, text in zip(waveforms, texts, strict=True)])
        return (self.pace - paces).square().mean()


class LoudestMicrophone:
    """A diariser for lapel microphones: each second belongs to the one that is loudest in it."""

    def __init__(self, floor=0.01):
        self.floor = floor

    def __call__(self, waveform):
        for second, piece in enumerate(waveform.split(16000, -1)):
            level, channel = piece.abs().mean(-1).max(0)
            if level > self.floor:
                yield SpeakerTurn(start=second, end=second + 1, speaker=f"lapel{channel + 1}")


class OwnMicrophone:
    """A separator for lapel microphones: a speaker's track is the one that is loudest in their turns."""

    def __call__(self, waveform, turns):
        energies = {turn.speaker: torch.zeros(len(waveform)) for turn in turns}
        for turn in turns:
            energies[turn.speaker] += waveform[:, int(turn.start * 16000) : int(turn.end * 16000)].square().sum(-1)
        return {speaker: waveform[energy.argmax()] for speaker, energy in energies.items()}
