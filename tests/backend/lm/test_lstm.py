from functools import partial

import numpy as np
import pytest

from beamscribe.backend.decoding.decoder import Decoder
from beamscribe.backend.decoding.lexicon import Lexicon
from beamscribe.backend.decoding.search import Search
from beamscribe.backend.lm.lstm import BOUNDARY, CLASSES, LstmLm, LstmScorer
from beamscribe.backend.lm.trie import build_ngram
from beamscribe.records import Emissions

WORDS = {"A": -1.0, "DOG": -2.0, "RUNNING": -3.0, "SITTING": -4.0, "CATS": -5.0}
NGRAM = build_ngram(list(WORDS), [(np.arange(5)[:, None], np.array(list(WORDS.values())), np.zeros(5))])


@pytest.fixture
def model(rng):
    return LstmLm([BOUNDARY, *CLASSES, "A", "DOG"], 8, 16, 0.5).eval().double()


def totals(hypotheses):
    return [(hypothesis.text, hypothesis.scores["total"]) for hypothesis in hypotheses]


def test_a_sentence_scores_the_same_alone_and_beside_others(model):
    scorer = LstmScorer(model, NGRAM)
    sentences = [["A", "DOG", "RUNNING"], [], ["CATS"]]
    for together, words in zip(scorer.log_probs(sentences), sentences, strict=True):
        np.testing.assert_allclose(together, scorer.log_probs([words])[0], atol=1e-6)


def test_rare_words_share_their_class_as_the_ngram_does(model):
    running, sitting = (row[0] for row in LstmScorer(model, NGRAM).log_probs([["RUNNING"], ["SITTING"]]))
    assert running - sitting == pytest.approx(1)
    assert np.logaddexp(running, sitting) == pytest.approx(model([model.encode(["ING"])])[0, 0].item(), abs=1e-6)


def test_no_share_keeps_the_order_and_a_whole_one_is_the_lstms(model):
    model.output.bias.data[model.numbers["DOG"]] = 9
    search = Search(Lexicon.of([([1], NGRAM.numbers[word]) for word in ("A", "DOG")]), NGRAM, 1, 0, 20, 20)
    emissions = Emissions(log_probs=np.array([[-50, -7.0]]), frame_period=1)
    decoder = partial(Decoder, search=search, candidates=5, lstm=LstmScorer(model, NGRAM))
    kept = decoder(lm_weight=1, word_bonus=0, lstm_share=0)(emissions, 2)
    assert totals(kept) == totals(search(emissions, 2))
    (best,) = decoder(lm_weight=2, word_bonus=3, lstm_share=1)(emissions)
    assert kept[0].text == "A"
    assert best.text == "DOG"
    assert best.scores["total"] == pytest.approx(-7 + 2 * best.scores["lstm"] + 3)


def test_sentences_that_share_their_beginnings_score_as_in_training(model, rng):
    sentences = [[0, *rng.integers(17, 20, rng.integers(12)), 0] for _ in range(150)]
    for shared, padded in zip(model.score_alternatives(sentences), model(sentences).detach(), strict=True):
        np.testing.assert_allclose(shared, padded[padded != 0], atol=1e-5)
