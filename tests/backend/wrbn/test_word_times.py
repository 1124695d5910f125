import numpy as np
import pytest

from beamscribe.pipelines.simulation.aligner import Aligner


@pytest.fixture(scope="module")
def align():
    return Aligner()


def test_words_keep_their_spelling_and_lie_where_they_are_said(align, voice, second_voice, said, second_said):
    audio = np.concatenate([voice, np.zeros(8000, np.float32), second_voice])
    text = f"- {said.capitalize()} ... {second_said.replace('LIBERTY', 'libberty,')}"
    words = align(audio, text)
    first_of_second = words[len(said.split())]
    assert " ".join(word.text for word in words) == text
    assert words[len(said.split()) - 1].end <= len(voice) / 16000
    assert first_of_second.text == "I"
    assert 0.5 <= first_of_second.start - len(voice) / 16000 < 1.2


@pytest.mark.parametrize("text", ["", "?", "Zaczęło się od tego że poszedł", "WE SHALL GO TO THE MARKET AND BUY BREAD"])
def test_a_text_that_is_not_what_is_said_has_no_times(align, voice, text):
    assert align(voice, text) is None
