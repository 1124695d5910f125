import numpy as np
import pytest

from beamscribe.backend.lstm_lm import BOUNDARY, CLASSES, LstmLm, Rescorer
from beamscribe.backend.ngram import Ngram
from beamscribe.records import Hypothesis, Word

WORDS = {"A": -1.0, "DOG": -2.0, "RUNNING": -3.0, "SITTING": -4.0, "CATS": -5.0}
NGRAM = Ngram.of({(word,): (log_prob, 0.0) for word, log_prob in WORDS.items()})


@pytest.fixture
def model(rng):
    return LstmLm([BOUNDARY, *CLASSES, "A", "DOG"], 8, 16, 0.5).eval().double()


def test_a_sentence_scores_the_same_alone_and_beside_others(model):
    rescorer, sentences = Rescorer(model, NGRAM, 1), [["A", "DOG", "RUNNING"], [], ["CATS"]]
    for together, words in zip(rescorer.log_probs(sentences), sentences, strict=True):
        np.testing.assert_allclose(together, rescorer.log_probs([words])[0], atol=1e-6)


def test_rare_words_share_their_class_as_the_ngram_does(model):
    running, sitting = (row[0] for row in Rescorer(model, NGRAM, 1).log_probs([["RUNNING"], ["SITTING"]]))
    assert running - sitting == pytest.approx(1)
    assert np.logaddexp(running, sitting) == pytest.approx(model([model.encode(["ING"])])[0, 0].item(), abs=1e-6)


def test_no_share_keeps_the_order_and_a_whole_one_is_the_lstms(model):
    model.output.bias.data[model.numbers["DOG"]] = 9
    found = [Hypothesis((Word(w, 0, 1, 1),), {"ngram": WORDS[w], "total": WORDS[w] - 7}) for w in ("A", "DOG")]
    assert [h.scores["total"] for h in Rescorer(model, NGRAM, 0)(found, 1)] == [-8, -9]
    best = Rescorer(model, NGRAM, 1)(found, 1)[0]
    assert (best.text, best.scores["total"]) == ("DOG", pytest.approx(best.scores["lstm"] - 7))
