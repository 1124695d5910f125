"""The LSTM language model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...checks import Count, Fraction, checked
from ...frontend.networks.precision import Lstm, mixed_precision
from .ngram import Ngram

BOUNDARY = "</s>"
_ENDINGS = ("'S", "ING", "NESS", "IONS", "ION", "ERS", "IES", "OUS", "EST", "BLE", "ED", "LY", "ER", "AL", "S", "Y", "")
CLASSES = tuple(f"<{ending}>" for ending in _ENDINGS)
"""A rare word is known by its ending alone, which says much about its part of speech."""
_ROWS = 256  # of logits at a time, which then stay in the processor's cache
_INPUT_SCALE = 5  # of the embeddings, which are also the output layer's weights


def word_class(word: str) -> str:
    """Return the one of `CLASSES` that stands for a rare word."""
    return next(name for name, ending in zip(CLASSES, _ENDINGS, strict=True) if word.endswith(ending))


@checked
class LstmLm(nn.Module):
    """Two LSTM layers between tied embeddings. Every sentence starts from a fresh state.

    tokens: BOUNDARY, CLASSES, and the common words.
    share: its weight beside the n-gram that it was trained with.
    """

    def __init__(
        self, tokens: Sequence[str], embedding: Count, units: Count, dropout: Fraction, share: Fraction = 0.5
    ) -> None:
        super().__init__()
        self.numbers = {token: number for number, token in enumerate(tokens)}
        self.share = share
        self.output = nn.Linear(embedding, len(tokens))
        self.lstm = Lstm(embedding, units, 2, batch_first=True, dropout=dropout)
        self.dropout = nn.Dropout(dropout)
        self.projection = nn.Linear(units, embedding, bias=False)

    def encode(self, words: Sequence[str]) -> list[int]:
        """Return the tokens of a sentence, with a boundary at each end."""
        return [0, *(self.numbers.get(word) or self.numbers[word_class(word)] for word in words), 0]

    def forward(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        """Return the log-probability of each token after the first, (sentence, token), with zeros past its end."""
        tokens = np.full((len(sentences), max(map(len, sentences))), -1)
        for row, sentence in zip(tokens, sentences, strict=True):
            row[: len(sentence)] = sentence
        padded = torch.from_numpy(tokens).to(self.output.weight.device)
        targets = padded[:, 1:]
        real = targets >= 0
        with mixed_precision(padded.device):
            states, _ = self.lstm(self.dropout(self._embed(padded[:, :-1].clamp_min(0))))
            hidden = self.projection(self.dropout(states[real]))
            parts = zip(hidden.split(_ROWS), targets[real].split(_ROWS), strict=True)
            scores = [-functional.cross_entropy(self.output(rows), wanted, reduction="none") for rows, wanted in parts]
        return torch.zeros(real.shape, device=padded.device).masked_scatter(real, torch.cat(scores).float())

    def score_alternatives(self, sentences: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """Score the tokens as `forward` does without dropout, computing once each prefix that sentences share."""
        device = self.output.weight.device
        tree = _PrefixTree.of([sentence[:-1] for sentence in sentences])
        parents = torch.tensor(tree.parents, device=device).split(tree.widths)
        rows = torch.tensor([row for path in tree.paths for row in path], device=device)
        targets = torch.tensor([token for sentence in sentences for token in sentence[1:]], device=device)
        with mixed_precision(device):
            x = self._embed(torch.tensor(tree.tokens, device=device))
            for weights in self.lstm.all_weights:
                x = _run_on_tree(weights, x.split(tree.widths), parents)
            hidden = self.projection(x)
            scores = torch.empty(len(rows), device=device)
            for first in range(0, len(hidden), _ROWS):
                log_probs = self.output(hidden[first : first + _ROWS]).float().log_softmax(1)
                inside = (rows >= first) & (rows < first + _ROWS)
                scores[inside] = log_probs[rows[inside] - first, targets[inside]]
        return np.split(scores.numpy(force=True), np.cumsum([len(path) for path in tree.paths])[:-1])

    def _embed(self, tokens: Tensor) -> Tensor:
        return functional.embedding(tokens, self.output.weight) * _INPUT_SCALE


@dataclass(frozen=True, kw_only=True)
class _PrefixTree:
    """The different prefixes of some sentences, numbered from the shortest to the longest."""

    tokens: list[int]  # the last of each prefix
    parents: list[int]  # of each prefix: its place among those that are one token shorter
    widths: list[int]  # the number of prefixes of each length
    paths: list[list[int]]  # the prefixes of each sentence

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]]) -> "_PrefixTree":
        tree = cls(tokens=[], parents=[], widths=[], paths=[[] for _ in sentences])
        places = [0] * len(sentences)
        for depth in range(max(map(len, sentences))):
            level: dict[tuple[int, int], int] = {}
            for index, sentence in enumerate(sentences):
                if depth < len(sentence):
                    places[index] = level.setdefault((places[index], sentence[depth]), len(level))
                    tree.paths[index].append(len(tree.tokens) + places[index])
            tree.parents.extend(parent for parent, _ in level)
            tree.tokens.extend(token for _, token in level)
            tree.widths.append(len(level))
        return tree


def _run_on_tree(weights: Sequence[Tensor], levels: Sequence[Tensor], parents: Sequence[Tensor]) -> Tensor:
    """Run one LSTM layer down a tree, each node from its parent's state, and return every node's output."""
    hidden = cell = levels[0].new_zeros(1, weights[1].shape[1])
    outputs = []
    for inputs, rows in zip(levels, parents, strict=True):
        hidden, cell = torch.lstm_cell(inputs, (hidden[rows], cell[rows]), *weights)
        outputs.append(hidden)
    return torch.cat(outputs)


class LstmScorer:
    """Scores sentences of an n-gram's words with the LSTM.

    A class's probability is divided among its words as the n-gram divides it, so any vocabulary works.
    """

    def __init__(self, model: LstmLm, ngram: Ngram) -> None:
        self.model = model
        words = np.array(ngram.vocabulary)
        rare = np.array([word not in model.numbers for word in ngram.vocabulary])
        log_probs = ngram.log_probs[1 : 1 + len(words)].astype(float)
        self._within_class: dict[str, float] = {}
        for ending in _ENDINGS:
            members = rare & np.strings.endswith(words, ending)
            within = log_probs[members] - np.logaddexp.reduce(log_probs[members], initial=-np.inf)
            self._within_class.update(zip(words[members].tolist(), within.tolist(), strict=True))
            rare &= ~members

    @torch.no_grad()
    def log_probs(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """Return each sentence's log-probabilities: of each word, and of its end."""
        scores = self.model.score_alternatives([self.model.encode(words) for words in sentences])
        return [
            row + np.array([*(self._within_class.get(word, 0) for word in words), 0])
            for row, words in zip(scores, sentences, strict=True)
        ]
