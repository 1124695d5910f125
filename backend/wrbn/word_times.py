"""When the words of a known text are said, from an acoustic model's frame-level output."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from ...frontend.networks.layers import ForwardOptions
from ...records import RATE, Word
from ..decoding.g2p import Phones
from ..decoding.lexicon import PHONES, encode
from ..metrics.normalise import lenient_text
from .acoustic_model import FRAME_CLASSES, AcousticModel
from .alignment import STATES_PER_PHONE, make_graph
from .features import HOP

_ANY_PHONE = 2 * len(PHONES) + 1  # a unit past the real ones, of which unknown words are made
_ANY_PHONE_COST = 2.0  # nats a frame, against the likeliest phone
_MOST_UNKNOWN = 0.25  # of the words
_WORST_FIT = 1.0  # nats a frame by which the text's phones may be less likely than the likeliest
_LONGEST = 120 * RATE  # samples; memory grows with the square of the length


def state_log_probs(network: AcousticModel, hidden: Tensor, frames: int) -> Tensor:
    """Return the log-probabilities of the HMM states, (frames, state), from the last hidden layer, (time, feature)."""
    logits = network.frame_output(hidden.float())[:, : FRAME_CLASSES[0]]
    stride = network.time_stride
    nearest_output = ((torch.arange(frames) + stride // 2) // stride).clamp_max(len(logits) - 1)
    return logits.log_softmax(-1).cpu()[nearest_output]


@torch.no_grad()
def time_words(
    network: AcousticModel, dictionary: Mapping[str, list[Phones]], waveform: Tensor, text: str
) -> list[Word] | None:
    """Time each word of an English text, as it is written, or return None if the text does not fit the speech."""
    written, spoken = _words(text)
    unknown = sum(word not in dictionary for parts in spoken for word in parts)
    if not written or unknown > _MOST_UNKNOWN * len(written) or not RATE // 4 < len(waveform) < _LONGEST:
        return None
    features = network.log_mel(waveform[None])
    _, hidden = network(features, ForwardOptions("utterance"))
    scores = state_log_probs(network, hidden[-1][0], features.shape[1]).numpy()
    any_phone = scores[:, STATES_PER_PHONE:].max(1, keepdims=True) - _ANY_PHONE_COST
    scores = np.hstack([scores, any_phone.repeat(STATES_PER_PHONE, 1)])
    graph = make_graph([_ways_to_say(word, dictionary) for parts in spoken for word in parts])
    if (path := graph.best_path(scores)) is None:
        return None

    states = graph.states[path]
    misfit = scores.max(1) - scores[np.arange(len(path)), states]
    is_speech = states >= STATES_PER_PHONE
    if misfit.sum() > _WORST_FIT * is_speech.sum():
        return None
    # In the graph, a silence follows every word, so a node's word is told by the silences before it.
    word_of_node = np.cumsum(graph.states == 0) - 1
    owners = np.repeat(np.arange(len(written)), [len(parts) for parts in spoken])
    frames = np.flatnonzero(is_speech)
    frames_by_word = np.split(frames, np.flatnonzero(np.diff(owners[word_of_node[path[frames]]])) + 1)
    return [
        Word(word, own[0] * HOP / RATE, (own[-1] + 1) * HOP / RATE, float(np.exp(-misfit[own].mean())))
        for word, own in zip(written, frames_by_word, strict=True)
    ]


def _words(text: str) -> tuple[list[str], list[list[str]]]:
    """Split a text into its written words, and what is said for each. Lone punctuation goes with a neighbour."""
    written: list[str] = []
    spoken: list[list[str]] = []
    for word in text.split():
        parts = lenient_text(word).upper().split()
        if spoken and not (parts and spoken[-1]):
            written[-1] += f" {word}"
            spoken[-1] += parts
        else:
            written.append(word)
            spoken.append(parts)
    return (written, spoken) if any(spoken) else ([], [])


def _ways_to_say(word: str, dictionary: Mapping[str, list[Phones]]) -> Sequence[Sequence[int]]:
    if word in dictionary:
        return [encode(phones, "phones") for phones in dictionary[word]]
    return [[_ANY_PHONE] * (1 + len(word) // 3)]
