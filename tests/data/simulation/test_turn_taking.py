import itertools

import numpy as np
import pytest

from beamscribe.data.simulation.phrases import Phrase, Script, cut_phrases, sounds
from beamscribe.data.simulation.turn_taking import Manner, take_turns
from beamscribe.records import Word


def phrases(rng, talker):
    """Numbered phrases of one word for every 0.3 s, with 0.1 s of pause on each side."""
    for number in itertools.count():
        words = int(rng.integers(1, 14))
        text = " ".join([f"{talker}.{number}"] * words)
        yield Phrase(audio=np.zeros(4800 * words + 3200, bool), first=1600, last=4800 * words + 1600, text=text)


def converse(seed, talkers, **manner):
    rng = np.random.default_rng(seed)
    usual = {"seconds": 240, "turn": (2, 10), "pause": (0.2, 0.8), "overlap": 0.1, "replies": 0.2}
    return take_turns(rng, [Script(phrases(rng, talker)) for talker in range(talkers)], Manner(**usual | manner)).turns


def activity(turns, talkers):
    active = np.zeros((talkers, round(100 * max(turn.end for turn in turns)) + 1), int)
    for turn in turns:
        active[turn.talker, round(100 * turn.start) : round(100 * turn.end)] += 1
    return active


@pytest.mark.parametrize(("overlap", "replies"), [(0, 0), (0, 0.3), (0.1, 0.2), (0.25, 0.5), (0.4, 0.1), (0.5, 0)])
def test_conversations_have_the_shares_asked_for(overlap, replies):
    for seed in range(10):
        talkers = 2 + seed % 5
        turns = converse(seed, talkers, overlap=overlap, replies=replies)
        active = activity(turns, talkers)
        speaking = active.sum(0)
        assert active.max(1).tolist() == [1] * talkers  # everybody speaks, and nobody over themselves
        assert speaking.max() == (2 if overlap else 1)
        assert (speaking == 2).sum() / (speaking > 0).sum() == pytest.approx(overlap, abs=0.04)
        assert np.mean([turn.phrase.is_short for turn in turns]) == pytest.approx(replies, abs=0.06)
        assert 239 < max(turn.end for turn in turns) < 255
        said = [name for turn in turns for name in set(turn.phrase.text.split())]
        assert len(said) == len(set(said))


@pytest.mark.parametrize("talkers", [1, 3])
def test_pauses_keep_to_their_range(talkers):
    turns = converse(0, talkers, overlap=0.2 * (talkers == 1), pause=(1, 1.5))
    pauses = [later.start - earlier.end for earlier, later in itertools.pairwise(turns)]
    assert 0.999 < min(pauses) < 1.1
    assert 1.4 < max(pauses) < 1.501


def test_speech_is_cut_only_at_pauses_and_keeps_its_times():
    audio = np.zeros(48000, np.float32)
    spans = [(0.5, 0.9), (1.0, 1.4), (1.6, 2.0)]
    for start, end in spans:
        audio[round(start * 16000) : round(end * 16000)] = np.resize([0.1, -0.1], 6400)
    assert [(word.start, word.end) for word in sounds(audio)] == spans
    first, second = cut_phrases(audio, [Word(text, *span, 1) for text, span in zip("abc", spans, strict=True)], True)
    assert (first.text, first.seconds, second.text, second.seconds) == ("a b", 0.9, "c", 0.4)
    assert np.flatnonzero(second.audio)[[0, -1]].tolist() == [second.first, second.last - 1]
    assert np.abs(second.audio).max() == pytest.approx(1, abs=0.05)
