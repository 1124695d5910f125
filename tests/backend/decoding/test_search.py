import itertools

import numpy as np
import pytest

from beamscribe.backend.decoding.lexicon import Lexicon
from beamscribe.backend.decoding.search import Search
from beamscribe.backend.lm.kneser_ney import estimate, number_words
from beamscribe.backend.lm.ngram import SPECIAL_WORDS
from beamscribe.records import Emissions

VOCABULARY = [*SPECIAL_WORDS, "A", "AB", "BA", "BAH", "BB"]
ENTRIES = [((1,), 3), ((1, 2), 4), ((2, 1), 5), ((2, 1), 6), ((2, 2), 7), ((2, 1, 2), 7)]
NGRAM = estimate(number_words(["A AB", "BA A AB", "BB", "A BAH BB"], VOCABULARY), VOCABULARY, 3, 99)


def search(lm_weight=0.8, word_bonus=0.3):
    return Search(Lexicon.of(ENTRIES), NGRAM, lm_weight, word_bonus, beam=1e9, max_tokens=1000)


def readings(units):
    if not units:
        yield ()
    for entry, word in ENTRIES:
        if units[: len(entry)] == entry:
            yield from ((word, *rest) for rest in readings(units[len(entry) :]))


@pytest.mark.parametrize("seed", range(6))
def test_an_unpruned_search_matches_enumeration(seed):
    log_probs = np.log(np.random.default_rng(seed).dirichlet(np.ones(3), 6))
    scores = {}
    for path in itertools.product(range(3), repeat=6):
        for words in readings(tuple(unit for unit, _ in itertools.groupby(path) if unit)):
            score = log_probs[range(6), path].sum() + 0.8 * NGRAM.word_log_probs(words).sum() + 0.3 * len(words)
            text = " ".join(VOCABULARY[word] for word in words)
            scores[text] = max(score, scores.get(text, -np.inf))
    expected = sorted(scores.values(), reverse=True)[:5]
    found = search()(Emissions(log_probs=log_probs, frame_period=0.03), best=5)
    assert [hypothesis.scores["total"] for hypothesis in found] == pytest.approx(expected, abs=1e-4)
    assert [scores[hypothesis.text] for hypothesis in found] == pytest.approx(expected, abs=1e-4)


def test_words_are_timed_and_scored():
    log_probs = np.log(0.97 * np.eye(3) + 0.01)[[0, 0, 1, 0, 0, 0, 1, 1, 2, 0, 0, 0]]
    best = search()(Emissions(log_probs=log_probs, frame_period=0.1))[0]
    assert [(word.text, word.start, word.end) for word in best.words] == [("A", 0.2, 0.36), ("AB", 0.6, 0.96)]
    assert best.words[0].confidence == 0.98
    assert best.scores["acoustic"] == pytest.approx(12 * np.log(0.98), abs=1e-4)
    assert best.scores["ngram"] == pytest.approx(NGRAM.word_log_probs([3, 4]).sum(), abs=1e-4)


def test_advancing_in_parts_equals_one_pass(rng):
    log_probs = np.log(rng.dirichlet(np.ones(3), 200))
    searcher = search()
    beam = searcher.start()
    for part in np.split(log_probs, [1, 1, 70]):
        beam = searcher.advance(beam, Emissions(log_probs=part, frame_period=0.03))
        searcher.finish(beam)
    assert searcher.finish(beam, 20) == searcher(Emissions(log_probs=log_probs, frame_period=0.03), 20)
    assert len({hypothesis.text for hypothesis in searcher.finish(beam, 20)}) == 20


def test_a_penalty_on_blanks_is_a_change_of_their_odds():
    lexicon = Lexicon.of(ENTRIES[:1])
    emissions = Emissions(log_probs=np.log([[0.6, 0.4]]), frame_period=1)
    assert Search(lexicon, NGRAM, 0, 0, 20, 20)(emissions)[0].text == ""
    found = Search(lexicon, NGRAM, 0, 0, 20, 20, blank_penalty=np.log(6))(emissions, 2)
    assert [hypothesis.text for hypothesis in found] == ["A", ""]
    assert [np.exp(hypothesis.scores["acoustic"]) for hypothesis in found] == pytest.approx([0.8, 0.2])
