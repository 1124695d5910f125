import gzip
import json
from pathlib import Path

import pytest

from beamscribe import InputError
from beamscribe.data.transcripts.hypotheses import read_hypotheses, read_texts
from beamscribe.records import Recording

CHIME_ID = "F05_440C0201_BUS"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def references(*ids, subset=None):
    return [Recording(id=name, sources=(), subset=subset) for name in ids]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("u1.txt", "u1\tThank you. (applause)\n", {"u1": "Thank you. (applause)"}),
        ("hyp", "u1 Thank you. (applause)\n", {"u1": "Thank you. (applause)"}),
        ("text", "talk thanks (applause_2)\n", {"talk": "thanks (applause_2)"}),
        ("talk.txt", "talk\t(applause)\n", {"talk": "(applause)"}),
        ("u1.txt", "u1\tscores were 1.5 2.5 today\n", {"u1": "scores were 1.5 2.5 today"}),
        ("hyp.trn", "u1 said so (talk)\n", {"talk": "u1 said so"}),
        ("hyp.txt", "said so (u1)\n(u2)\n", {"u1": "said so", "u2": ""}),
        ("hyp", "said so\t(u1)\n", {"u1": "said so"}),
        ("chime.trn", "u1 said so\n", {"u1": "said so"}),
        ("hyp", "my talk 1\tsaid so\nmy talk 2\t\n", {"my talk 1": "said so", "my talk 2": ""}),
        ("hyp", "u1 said so\t\nu2 yes\t\n", {"u1": "said so", "u2": "yes"}),
        ("hyp", "\ufeffu1 said\n\ufeffu2 so\n", {"u1": "said", "u2": "so"}),
        ("hyp.ctm", ";; note\nu1 1 2 1 so\nu1 1 1 1 said\u00a0it 0.9\n", {"u1": "said it so"}),
        ("u1.json", json.dumps({"text": " said so", "segments": [{}]}, indent=2), {"u1": "said so"}),
    ],
)
def test_a_file_gives_the_same_texts_as_a_reference_and_as_a_system(name, content, expected):
    path = write(name, content)
    assert read_texts(path) == expected
    assert read_hypotheses(path, references(*expected)) == expected


def test_only_the_known_ids_tell_which_end_of_a_line_is_the_id():
    path = write("hyp", "thanks everyone (applause)\n")
    assert read_hypotheses(path, references("thanks")) == {"thanks": "everyone (applause)"}
    assert read_hypotheses(path, references("applause")) == {"applause": "thanks everyone"}
    with pytest.raises(InputError, match="could come first or last"):
        read_texts(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("hyp.trn", "a (u1)\nb c\n", "'b c' does not end in an id"),
        ("hyp.ctm", "u1 0.5 0.2 word 0.9\n", "is not an id, a channel"),
        ("hyp", "u1 a\nU1 b\n", "u1 twice"),
        ("hyp", "x a\n", "shares no id"),
        ("u1.json", '{"id": "u1", "text": "cut o', "is not one JSON object"),
    ],
)
def test_a_faulty_file_is_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        read_hypotheses(write(name, content), references("u1"))


def test_a_compressed_file_goes_by_its_inner_suffix():
    Path("hyp.trn.gz").write_bytes(gzip.compress(b"u1 said (talk)\n"))
    assert read_texts(Path("hyp.trn.gz")) == {"talk": "u1 said"}


def test_an_id_matches_however_its_accents_are_stored():
    assert read_hypotheses(write("hyp", "cafe\u0301 yes"), references("Caf\u00e9")) == {"Caf\u00e9": "yes"}


def test_a_folder_may_hold_each_utterance_in_its_own_formats():
    write("out/u1.txt", "u1\tone <b>\n")
    write("out/u1.srt", "1\n00:00:01,000 --> 00:00:02,000\none \u2039b\u203a\n")
    write("out/deeper/u2.JSON", '{"id": "u2", "text": "two"}\n')
    write("out/u3.ctm", "")
    write("out/results.json", '{\n"wer": 3\n}\n')
    write("out/.hidden/u1.txt", "u1\tother\n")
    write("out/notes.txt", "to do\nto check\n")
    assert read_hypotheses(Path("out"), references("u1", "u2", "u3")) == {"u1": "one <b>", "u2": "two", "u3": ""}


@pytest.mark.parametrize("stale", ["u1.txt", "hypotheses.txt"])
@pytest.mark.parametrize(("current", "content"), [("u1.json", '{"id": "u1", "text": "new"}'), ("u1.ctm", "")])
def test_a_folder_whose_files_disagree_is_refused(stale, current, content):
    write(f"out/{stale}", "u1\told\n")
    write(f"out/{current}", content)
    with pytest.raises(InputError, match=f"{stale} and .*{current} give different words for u1"):
        read_hypotheses(Path("out"), references("u1"))


@pytest.mark.parametrize("microphone", ["", ".CH5"])
@pytest.mark.parametrize("half", ["real", "simu"])
def test_kaldis_chime_ids_go_to_their_own_half(half, microphone):
    path = write("hyp", f"{CHIME_ID}{microphone}_REAL real\n{CHIME_ID}{microphone}_SIMU simu\n")
    assert read_hypotheses(path, references(CHIME_ID, subset=f"et05_{half}")) == {CHIME_ID: half}


def test_the_other_half_is_not_taken_for_the_one_that_is_scored():
    with pytest.raises(InputError, match="shares no id"):
        read_hypotheses(write("hyp", f"{CHIME_ID}_SIMU a\n"), references(CHIME_ID, subset="et05_real"))


def test_a_bare_chime_id_matches_kaldis_unless_both_halves_have_it():
    path = write("hyp", f"{CHIME_ID} a\n")
    assert read_hypotheses(path, references(f"{CHIME_ID}_REAL")) == {f"{CHIME_ID}_REAL": "a"}
    with pytest.raises(InputError, match="choose one set"):
        read_hypotheses(path, references(f"{CHIME_ID}_REAL", f"{CHIME_ID}_SIMU"))
