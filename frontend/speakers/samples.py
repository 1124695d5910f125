"""Samples of the voices in a recording: the stretches in which one place speaks alone, each with its embedding."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ..diarisation.runs import split_at_gaps
from ..networks.voices import VoiceFrames, VoiceNetwork
from .observations import FRAME_SECONDS, VOICE_STRIDE, Observation
from .seats import Seats

_SAMPLE = 22  # frames of the voice network, 1.4 s
_SHORTEST_SAMPLE = 9
_SHORTEST_REPLY = 5  # of a place that says nothing longer in a block; its words then make one sample
_LONGEST_PAUSE = 6  # within a sample
_SPEAKING = 0.15  # the activity from which a place's frame is used
_ALONE = 0.6  # and the part of all activity that it must have


@dataclass(frozen=True, kw_only=True)
class VoiceSamples:
    """Each field has a row for every sample."""

    embeddings: Tensor  # (sample, feature)
    seats: Tensor
    starts: Tensor  # frames
    seconds: Tensor
    follows: Tensor  # whether it goes on from the sample in the row before, without a pause

    def __getitem__(self, rows: Tensor) -> "VoiceSamples":
        return VoiceSamples(**{name: values[rows] for name, values in vars(self).items()})

    @staticmethod
    def joined(parts: Sequence["VoiceSamples"]) -> "VoiceSamples | None":
        """Put parts one after another. Returns None if there are none."""
        if not parts:
            return None
        return VoiceSamples(**{name: torch.cat([vars(part)[name] for part in parts]) for name in vars(parts[0])})


def clear_frames(activity: Tensor) -> Tensor:
    """Mark where each row of a block's (place, time) activity speaks alone, in the frames of the voice network."""
    coarse = functional.avg_pool1d(activity, VOICE_STRIDE, ceil_mode=True)
    return ((coarse > _SPEAKING) & (coarse > _ALONE * coarse.sum(0))).float()


def sample_voices(observations: Iterable[Observation], seats: Seats, network: VoiceNetwork) -> VoiceSamples | None:
    """Embed the clear speech of each place in pieces of about the same length. Returns None if there is none."""
    places = seats.neighbourhoods()
    found = [
        sample_block(seen.voice_frames, seats.activity[:, seen.frames], int(seen.start), places, network)
        for seen in observations
    ]
    return VoiceSamples.joined([samples for samples in found if samples is not None])


def sample_block(
    voice: VoiceFrames, activity: Tensor, start: int, places: Tensor, network: VoiceNetwork
) -> VoiceSamples | None:
    """Sample a block that begins at frame `start`, given its (seat, time) activity and the (place, seat) matrix."""
    clear = clear_frames(places @ activity)
    pieces = [(place, number, frames) for place, row in enumerate(clear) for number, frames in _pieces(row)]
    if not pieces:
        return None
    weights = torch.stack([torch.zeros_like(clear[0]).index_fill(0, frames, 1) for _, _, frames in pieces])
    use = (weights @ activity[:, ::VOICE_STRIDE].T) * places[[place for place, _, _ in pieces]]
    return VoiceSamples(
        embeddings=network.pool(voice, weights),
        seats=use.argmax(1),
        starts=start + VOICE_STRIDE * weights.argmax(1),
        seconds=weights.sum(1) * VOICE_STRIDE * FRAME_SECONDS,
        follows=torch.tensor([number > 0 for _, number, _ in pieces]),
    )


def _pieces(clear: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Yield the frames of each sample, with its number within its run of speech."""
    spoken = clear.nonzero()[:, 0]
    runs = split_at_gaps(spoken, _LONGEST_PAUSE)
    long_runs = [run for run in runs if len(run) >= _SHORTEST_SAMPLE]
    for run in long_runs:
        yield from enumerate(run.tensor_split(max(round(len(run) / _SAMPLE), 1)))
    if not long_runs and len(spoken) >= _SHORTEST_REPLY:
        yield 0, spoken
