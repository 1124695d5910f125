"""MeetEval and pyannote.metrics are the oracles."""

import logging
from decimal import Decimal

import meeteval
import numpy as np
import pytest
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

from beamscribe import InputError
from beamscribe.backend.metrics.diarisation import SpeakerErrors
from beamscribe.backend.metrics.meeting import Collars, score_session
from beamscribe.backend.metrics.wer import Errors
from beamscribe.records import SpeakerTurn, Supervision

SESSIONS = 200
VOCABULARY = "A I OF TO THE AND YES WELL THINK SHOULD MEETING REMOTE CONTROL UNFORTUNATELY".split()


def said(speaker, start, end, text=None):
    return Supervision(turn=SpeakerTurn(start=start, end=end, speaker=speaker), text=text)


def random_session(seed):
    """Return a reference, a hypothesis with every kind of fault, and collars. Times are on a grid, to make ties."""
    rng = np.random.default_rng(seed)
    grid = rng.choice([0.01, 0.5])
    talkers, labels = rng.integers(1, 6, size=2)
    wrong_words, wrong_speakers = rng.random(2) * 0.6

    def segment(speaker, start, seconds, words):
        start = max(start, 0)
        times = (round(float(time // grid * grid), 2) for time in (start, start + seconds))
        return said(speaker, *times, " ".join(words))

    reference = []
    hypothesis = [segment("S0", rng.uniform(0, 90), 2, rng.choice(VOCABULARY, 2))]
    for start in rng.uniform(0, rng.choice([20, 150]), rng.integers(1, 16)):
        talker = rng.integers(talkers)
        words = rng.choice(VOCABULARY, rng.integers(9))
        seconds = rng.uniform(0.5, rng.choice([3, 20]))
        reference.append(segment(f"P{talker}", start, seconds, words))
        for _ in range(rng.choice(3, p=[0.1, 0.8, 0.1])):
            heard = [rng.choice(VOCABULARY, rng.integers(3)) if rng.random() < wrong_words else [w] for w in words]
            label = rng.integers(labels) if rng.random() < wrong_speakers else talker % labels
            shift = rng.normal(scale=rng.choice([0.3, 4]))
            hypothesis.append(segment(f"S{label}", start + shift, seconds, [w for part in heard for w in part]))
    return reference, hypothesis, Collars(turns=rng.choice([0, 0.25]), words=int(rng.choice([1, 5, 5])))


def as_seglst(supervisions):
    """MeetEval reads the times in a file as decimals."""
    return meeteval.io.SegLST(
        [
            {"session_id": "m", "speaker": own.turn.speaker, "words": own.text}
            | {"start_time": Decimal(str(own.turn.start)), "end_time": Decimal(str(own.turn.end))}
            for own in supervisions
        ]
    )


def as_annotation(supervisions):
    annotation = Annotation()
    for track, own in enumerate(supervisions):
        annotation[Segment(own.turn.start, own.turn.end), track] = own.turn.speaker
    return annotation


def pooled(score, measure):
    return sum(score.words[measure], Errors())


def test_word_errors_of_every_kind_equal_meetevals(caplog):
    caplog.set_level(logging.ERROR)
    for seed in range(SESSIONS):
        reference, hypothesis, collars = random_session(seed)
        score = score_session(reference, hypothesis, collars=collars)
        sides = as_seglst(reference), as_seglst(hypothesis)
        expected = {
            "cpwer": meeteval.wer.cp_word_error_rate(*sides),
            "tcpwer": meeteval.wer.time_constrained_minimum_permutation_word_error_rate(*sides, collar=collars.words),
        }
        for measure, theirs in expected.items():
            counts = {kind: getattr(theirs, kind) for kind in ("substitutions", "deletions", "insertions")}
            assert pooled(score, measure) == Errors(**counts, words=theirs.length), (seed, measure)
        greedy = meeteval.wer.greedy_di_tcp_word_error_rate(*sides, collar=collars.words)
        assert pooled(score, "di_tcpwer").total == greedy.errors, seed


def test_each_part_of_der_equals_pyannotes():
    for seed in range(SESSIONS):
        reference, hypothesis, collars = random_session(seed)
        regions = ((1.0, 12.5), (10.0, 15.0), (17.0, 99.0)) if seed % 2 else None
        score = score_session(reference, hypothesis, collars=collars, scored=regions, words=False)
        ours = sum(score.turns, SpeakerErrors())
        uem = Timeline([Segment(*region) for region in regions or [(0, 999)]])
        metric = DiarizationErrorRate(collar=2 * collars.turns)  # its collar is the whole width
        theirs = metric(as_annotation(reference), as_annotation(hypothesis), uem=uem, detailed=True)
        expected = [theirs[part] for part in ("missed detection", "false alarm", "confusion", "total")]
        assert [ours.missed, ours.false_alarm, ours.confusion, ours.speech] == pytest.approx(expected, abs=1e-6), seed


def test_a_word_given_to_the_wrong_person_costs_two_errors_unless_speakers_are_ignored():
    reference = [said("ana", 0, 4, "shall we begin"), said("ben", 3, 5, "yes"), said("ana", 70, 72, "good")]
    hypothesis = [said("B", 0, 4, "shall we begin"), said("B", 4, 5, "yes"), said("B", 70, 72, "food")]
    score = score_session(reference, hypothesis, collars=Collars(turns=0))
    assert score.words["tcpwer"] == [Errors(deletions=1, insertions=1, words=4), Errors(substitutions=1, words=1)]
    assert score.words["di_tcpwer"] == [Errors(words=4), Errors(substitutions=1, words=1)]
    assert score.turns == [SpeakerErrors(missed=1, confusion=1, speech=6), SpeakerErrors(speech=2)]
    assert (score.speakers, score.found_speakers, score.mapping, score.overlap) == (2, 1, {"B": "ana"}, 1 / 7)
    assert score.error_times["tcpwer"].deletions.tolist() == [4]


@pytest.mark.parametrize(("start", "errors"), [(5.29, 0), (5.3, 2)])
def test_a_word_exactly_one_collar_late_is_wrong_for_tcpwer_alone(start, errors):
    score = score_session([said("a", 0.1, 0.4, "yes")], [said("a", start, start + 0.2, "yes")], collars=Collars())
    assert (pooled(score, "tcpwer").total, pooled(score, "cpwer").total) == (errors, 0)


def test_an_empty_side_is_all_deletions_or_all_insertions():
    talk = [said("a", 0, 2, "shall we"), said("b", 1, 3, "yes")]
    sides = {"deletions": (talk, []), "insertions": ([], talk), "substitutions": ([], [])}
    for kind, (reference, hypothesis) in sides.items():
        score = score_session(reference, hypothesis, collars=Collars(turns=0))
        expected = Errors(**{kind: 3 * bool(reference or hypothesis)}, words=3 * bool(reference))
        assert [pooled(score, measure) for measure in score.words] == [expected] * 3
        assert score.turns[0].total == 4 * bool(reference or hypothesis)


def test_a_segment_that_touches_a_region_keeps_all_its_words():
    reference = [said("a", 0, 2, "before"), said("b", 8, 12, "half in"), said("c", 30, 31, "after")]
    score = score_session(reference, [], collars=Collars(turns=0), scored=((10, 20),))
    assert (pooled(score, "cpwer").words, score.turns[0].speech, score.speakers) == (2, 2, 1)


def test_input_past_a_limit_is_refused():
    with pytest.raises(InputError, match="201 speakers; the limit is 200"):
        score_session([], [said(str(number), 0, 1, "a") for number in range(201)], collars=Collars())
    untimed = [said("a", 0, 0, "a " * 30_000)]
    with pytest.raises(InputError, match="overlap in time"):
        score_session(untimed, untimed, collars=Collars())
