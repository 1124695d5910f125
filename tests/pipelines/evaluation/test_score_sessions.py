import json
from pathlib import Path

import numpy as np
import pytest

from beamscribe.backend.metrics.meeting import Collars, score_session
from beamscribe.data.transcripts.formats import FORMATS
from beamscribe.pipelines.evaluation.session_scores import score_as_json, score_from_json
from beamscribe.records import Hypothesis, Segment, SpeakerTurn, Supervision, Transcript, Word

REFERENCE = [("ana", 0.0, 4.0, "Shall we begin?"), ("ben", 3.0, 5.0, "Yes."), ("ana", 10.0, 14.0, "Good morning, all.")]
HYPOTHESIS = [("A", 0.0, 4.0, "shall we begin"), ("A", 4.0, 5.0, "yes"), ("A", 10.0, 15.0, "good evening all")]
# Of 7 words, `yes` has the wrong speaker and `morning` is wrong. Of 10 s, one each is missed, confused and invented.
WORD_RATES = {"wer": 14.29, "cpwer": 42.86, "tcpwer": 42.86, "di_tcpwer": 14.29}
TURN_RATES = {"der": 30, "missed": 10, "false_alarm": 10, "confusion": 10, "miscounted": 1, "count_error": 1}


def seglst(talk, session="m"):
    keys = ("speaker", "start_time", "end_time", "words")
    return [{"session_id": session, **dict(zip(keys, own, strict=True))} for own in talk]


def segments(talk, **extra):
    return [{"start": a, "end": b, "text": f" {text}", "speaker": who, **extra} for who, a, b, text in talk]


def ours(form, talk):
    def segment(speaker, start, end, text):
        hypothesis = Hypothesis(tuple(Word(word, start, end, 1) for word in text.split()))
        return Segment(turn=SpeakerTurn(start=start, end=end, speaker=speaker), hypotheses=(hypothesis,))

    return FORMATS[form].write("m", Transcript(segments=tuple(segment(*own) for own in talk)))


def clock(talk):
    return [(who, f"0:00:{start:05.2f}", f"0:00:{end:05.2f}", text) for who, start, end, text in talk]


WRITERS = {
    "m.seglst.json": lambda talk: ours("seglst", talk),
    "m.stm": lambda talk: ours("stm", talk),
    "m.json": lambda talk: ours("json", talk),
    "redirected_seglst": lambda talk: ours("seglst", talk),
    "redirected_stm": lambda talk: ours("stm", talk),
    "coloured.stm": lambda talk: "".join(f"\x1b[32m{line}\x1b[0m\r\n" for line in ours("stm", talk).splitlines()),
    "chime6.json": lambda talk: json.dumps(seglst(clock(talk[::-1]))),
    "lines.jsonl": lambda talk: "\n".join(map(json.dumps, seglst(talk))),
    "whisperx/m.json": lambda talk: json.dumps({"segments": segments(talk, words=[]), "word_segments": []}),
    "openai/m.json": lambda talk: json.dumps(
        {"text": " ".join(own[3] for own in talk), "segments": segments(talk, id="seg_0")}, indent=2
    ),
}


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


@pytest.fixture
def score(cli):
    def run(*words):
        status, out, err = cli("score", *words, "--json")
        assert status == 0, err
        return json.loads(out)

    return run


def test_every_form_gives_the_same_scores_on_either_side(score):
    for name, render in WRITERS.items():
        write(f"ref/{name}", render(REFERENCE))
        write(f"hyp/{name}", render(HYPOTHESIS))
    systems = [f"hyp/{name}" for name in WRITERS]
    summaries = score("ref/m.stm", *systems, "hyp/whisperx", "--collar", "0")
    summaries += [score(f"ref/{name}", "hyp/m.stm", "--collar", "0")[0] for name in WRITERS]
    for summary in summaries:
        assert summary.items() >= (WORD_RATES | TURN_RATES).items(), summary["system"]


@pytest.mark.parametrize("forms", [("rttm", "stm"), ("stm", "rttm"), ("rttm", "rttm")])
def test_turns_without_words_give_der_alone(score, forms):
    reference = write(f"ref.{forms[0]}", ours(forms[0], REFERENCE))
    (summary,) = score(reference, write("redirected", ours(forms[1], HYPOTHESIS)), "--collar", "0")
    assert summary.items() >= TURN_RATES.items()
    assert not summary.keys() & WORD_RATES.keys()


def test_the_table_states_the_collars_and_what_was_resampled(cli):
    status, out, _ = cli("score", write("ref.json", seglst(REFERENCE)), write("hyp.json", seglst(HYPOTHESIS)))
    rows = {line.split()[0]: line.split()[1:] for line in reversed(out.splitlines())}
    assert (status, rows["tcpWER"][:4], rows["Confusion"]) == (0, ["%", "42.86", "7", "words"], ["6.67"])
    assert all(note in out for note in ("0.25 s on each side", "collar of 5 s", "An interval needs 10 or more"))
    assert "WER" not in rows


def test_a_uem_or_an_stms_own_marks_leave_regions_out(score):
    hypothesis = write("hyp.json", seglst(HYPOTHESIS))
    (cut,) = score(write("ref.json", seglst(REFERENCE)), hypothesis, "--uem", write("a.uem", ";; note\nM 1 0 8\n"))
    marks = "m 1 inter_segment_gap 5 9 <o,,unknown>\nm 1 excluded_region 9 15 IGNORE_TIME_SEGMENT_IN_SCORING\n"
    (marked,) = score(write("ref.stm", ours("stm", REFERENCE[:2]) + marks), hypothesis)
    for summary in cut, marked:
        assert [summary[key] for key in ("wer", "words", "tcpwer", "false_alarm", "speakers")] == [0, 4, 50, 0, 2]


def test_a_session_that_a_system_lacks_is_deleted_and_missed(score):
    reference = write("ref.json", seglst(REFERENCE) + seglst(REFERENCE, "other"))
    (summary,) = score(reference, write("hyp.json", seglst(REFERENCE)))
    assert [summary[key] for key in ("missing", "tcpwer", "missed")] == [["other"], 50, 50]
    assert [own["cpwer"] for own in summary["by_session"].values()] == [0, 100]


def test_a_system_without_speakers_gets_a_plain_wer_and_is_compared_by_it(score):
    reference = write("ref.json", seglst(REFERENCE))
    undiarised = write("m.json", {"segments": [{"start": 0, "end": 9, "text": "shall we begin yes good morning all"}]})
    first, second = score(reference, write("hyp.json", seglst(HYPOTHESIS)), undiarised)
    assert (first["cpwer"], second["wer"], second["against_first"]["difference"]) == (42.86, 0, -14.29)
    assert "cpwer" not in second


@pytest.mark.parametrize(("sessions", "minutes", "unit"), [(12, 1, "sessions"), (1, 12, "stretches"), (3, 3, None)])
def test_intervals_and_tests_resample_sessions_or_else_stretches(score, sessions, minutes, unit):
    rng = np.random.default_rng(0)
    files = {"ref.json": [], "good.json": [], "bad.json": []}
    for session, minute in np.ndindex(sessions, minutes):
        for name, most_lost in zip(files, (0, 3, 9), strict=True):
            kept = 20 - int(rng.integers(most_lost // 2, most_lost + 1))
            talk = [("ana", 60 * minute, 60 * minute + kept, f"word{'s' * minute} " * kept)]
            files[name] += seglst(talk, f"m{session}")
    good, bad = score(*(write(name, content) for name, content in files.items()))
    assert good["resampled"] == unit
    for measure in ("tcpwer", "cpwer", "di_tcpwer", "der"):
        change = bad["against_first"][measure]
        assert change["difference"] == pytest.approx(bad[measure] - good[measure], abs=0.011)
        if unit is None:
            assert (good["details"][measure]["interval"], change["p"]) == (None, None)
        else:
            low, high = good["details"][measure]["interval"]
            assert low < good[measure] < high
            assert 0 < change["interval"][0] < change["difference"] and change["p"] < 0.01


def test_a_score_survives_json():
    talk = [Supervision(turn=SpeakerTurn(speaker=who, start=a, end=b), text=text) for who, a, b, text in REFERENCE]
    before = score_session(talk, talk[1:], collars=Collars())
    after = score_from_json(json.loads(json.dumps(score_as_json(before))))
    assert (after.words, after.turns, after.overlap) == (before.words, before.turns, 1 / 9)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("hyp.stm", "m 1 A 4.0 2.0 late\n", "line 1 ends at 2 s, before it starts at 4 s"),
        ("hyp.stm", "m 1 Ana Lee 1.0 2.0 yes\n", "line 1 has the start 'Lee'"),
        ("hyp.stm", "m 1 A 1,5 2,5 yes\n", "with a decimal point"),
        ("hyp.json", seglst([("A", 0, float("nan"), "a")]), "segment 1 has the end 'nan'"),
        ("hyp.json", seglst([("A", 0, 1, ["a"])]), 'needs its "words" as one text'),
        ("hyp.json", [*seglst(REFERENCE), {"session_id": "m", "start_time": 0, "end_time": 1}], "segment 4 and the"),
        ("hyp.json", '[\n\n{"session_id": "m",}]', "line 3, column"),
        ("hyp.json", seglst([*REFERENCE, ("A", 0, 1, None)]), 'differ in whether they have "words"'),
        ("m.json", {"segments": [{"speaker": "A", "text": "a"}]}, "segment 1 has no start"),
        ("other.json", {"segments": segments(HYPOTHESIS)}, "need it as their file's name"),
        ("hyp.rttm", "SPEAKER other 1 0 1 <NA> <NA> A <NA> <NA>\n", "shares no id"),
    ],
)
def test_a_faulty_system_is_refused_in_one_line(cli, name, content, message):
    status, out, err = cli("score", write("ref.json", seglst(REFERENCE)), write(name, content))
    assert (status, out, len(err)) == (1, "", 1) and message in err[0], err


def test_what_cannot_be_compared_is_refused(cli):
    turns = write("m.rttm", ours("rttm", REFERENCE))
    words = write("text", "m shall we\n")
    write("out/a.rttm", ours("rttm", REFERENCE))
    write("out/b.rttm", ours("rttm", HYPOTHESIS))
    cases = {
        (turns, words): "names no speakers, and the reference has no words",
        (words, turns): "has no words, and the reference names no speakers",
        (turns, "out"): "give different turns or words for m",
        (turns, turns, "--uem", write("a.uem", "other 1 0 9\n")): "1 missing: a region of m",
        (words, words, "--uem", write("b.uem", "m 1 0 9\n")): "--uem cannot apply",
    }
    for arguments, message in cases.items():
        status, _, err = cli("score", *arguments)
        assert status and message in err[-1], err
