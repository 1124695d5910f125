import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from beamscribe.data.transcripts.seglst import as_seglst
from beamscribe.pipelines.config.compose import compose
from beamscribe.pipelines.config.settings import Settings
from beamscribe.pipelines.evaluation import session_report
from beamscribe.pipelines.evaluation.run import Run, stage_notes
from beamscribe.pipelines.pages.timeline import draw_timeline
from beamscribe.records import Recording, SpeakerTurn, Supervision

OUTSIDE = ("--config-dir", Path(__file__).parents[1] / "outside")
DIARISER = "diariser._target_=my_stages.LoudestMicrophone"
SEPARATOR = "separator._target_=my_stages.OwnMicrophone"
MASKS = "masks._target_=my_stages.LoudBins"


def talk(*turns):
    return tuple(Supervision(turn=SpeakerTurn(speaker=who, start=a, end=b), text=text) for who, a, b, text in turns)


def report(references, hypotheses):
    recordings = [
        Recording(id=name, sources=(), supervisions=own, text=" ".join(said.text for said in own))
        for name, own in references.items()
    ]
    outcomes = {name: {"segments": as_seglst(name, own)} for name, own in hypotheses.items()}
    return session_report.render_evaluation(recordings, outcomes, Run(settings=""))[1]


def results(folder="out"):
    return json.loads(Path(folder, "results.json").read_text())


def random_talk(rng, speakers):
    starts = np.sort(rng.uniform(0, 150, 40)).round(2).tolist()
    words = (" ".join(rng.choice(list("abcde"), rng.integers(1, 8))) for _ in starts)
    return talk(*((f"s{rng.integers(speakers)}", a, a + rng.integers(1, 9), next(words)) for a in starts))


@pytest.fixture
def meeting(save, voice, second_voice, said, second_said, rng):
    """Two people on lapel microphones, one after the other, from 2 s on."""
    second = 3 + len(voice) // 16000
    audio = rng.normal(scale=1e-4, size=(2, second * 16000 + len(second_voice)))
    audio[:, 32000 : 32000 + len(voice)] += np.outer([1, 0.1], voice)
    audio[:, second * 16000 :] += np.outer([0.1, 1], second_voice)
    folder = save("corpus/m.wav", audio).parent
    reference = talk(("ana", 2, 2 + len(voice) / 16000, said), ("ben", second, audio.shape[1] / 16000, second_said))
    (folder / "reference.json").write_text(json.dumps(as_seglst("m", reference)))
    return reference


def test_errors_are_blamed_on_the_overlap_that_they_lie_in():
    reference = talk(("ana", 0, 8, "aa bb cc dd"), ("ben", 6, 8, "ee"))
    files = report({"m": reference, "n": reference[:1]}, {"m": reference[:1], "n": talk(("x", 0, 8, "aa bb zz dd"))})
    rows = {
        row["Overlap"]: (row["Words"], row["tcpWER"], row["Missed"])
        for row in csv.DictReader(files["overlap.csv"].splitlines())
    }
    assert list(rows.items())[:4] == [
        ("While at most one talks", ("7", "14.29", "0.00")),
        ("While two talk", ("2", "50.00", "50.00")),
        ("Sessions with 0 to 10 %", ("4", "25.00", "0.00")),
        ("Sessions with 20 to 30 %", ("5", "20.00", "17.65")),
    ]
    table = [(row["Session"], row["cpWER"], row["Speakers"]) for row in csv.DictReader(files["table.csv"].splitlines())]
    assert table[:3] == [("m", "20.00", "1 of 2"), ("n", "25.00", "1 of 1"), ("All", "22.22", "2 of 3")]
    assert files.keys() == set(session_report.FILES)


@pytest.mark.parametrize("seed", range(3))
def test_the_rows_by_talkers_at_once_add_up_to_the_whole(seed):
    rng = np.random.default_rng(seed)
    sides = [{name: random_talk(rng, speakers) for name in "mn"} for speakers in (4, 3)]
    whole = json.loads(report(*sides)["results.json"])
    rows = [row for label, row in whole["by_overlap"].items() if label.startswith("While")]
    assert len(rows) == 3
    assert sum(row["words"] for row in rows) == whole["words"]
    assert sum(round(row["tcpwer"] * row["words"] / 100) for row in rows) == whole["details"]["tcpwer"]["errors"]


def test_a_session_that_failed_is_missed_and_named():
    reference = talk(("ana", 0, 8, "aa bb"))
    whole = json.loads(report({"m": reference, "n": reference}, {"m": reference})["results.json"])
    assert (whole["failed"], whole["tcpwer"], whole["missed"]) == (["n"], 50, 50)


def test_a_hypothesiss_speakers_stand_under_those_they_match():
    reference = talk(("ben", 11, 12, "b"), ("ana", 7, 10, "a"))
    hypothesis = talk(("S1", 7, 8, ""), ("S2", 8, 10, ""), ("S3", 11, 16, ""))
    timeline = draw_timeline("m", reference, hypothesis, {"S3": "ben", "S2": "ana"}, [])
    ana, second, ben, third, first = timeline.rows
    assert [row.speaker for row in timeline.rows] == ["ana", "S2", "ben", "S3", "S1"]
    assert ana.hue == second.hue != ben.hue == third.hue != first.hue
    assert (timeline.start, timeline.seconds, timeline.marks) == (5, 15, ["0:05", "0:10", "0:15"])


def test_users_names_and_words_stay_text():
    reference = talk(('"><img src=x>', 0, 2, "<script>alert(1)</script>"))
    files = report({"=<b>": reference}, {"=<b>": reference})
    assert files["report.html"].count("&lt;script&gt;alert") == 2
    assert [tag for tag in ("<script", "<img", "<b>", "http:") if tag in files["report.html"]] == []
    assert files["table.csv"].splitlines()[1].startswith("'=<b>")


def test_our_turns_and_the_true_ones_are_compared_and_score_agrees(cli, meeting):
    status, out, _ = cli("evaluate", "corpus", "-o", "out", "--multirun", "diariser=builtin,oracle", "lm=ngram")
    ours, true = results("out/0"), results("out/1")
    assert (status, ours["found_speakers"]) == (0, 2)
    assert max(ours["tcpwer"], true["tcpwer"]) < 30
    assert true["der"] < 0.5
    assert "1: The turns are the reference's." in out
    assert "Change" in Path("out/comparison.csv").read_text()
    assert {own["speaker"] for own in json.loads(Path("out/1/hypotheses.seglst.json").read_text())} == {"ana", "ben"}

    (scored,) = json.loads(cli("score", "corpus", "out/0", "--json")[1])
    assert cli("evaluate", "corpus", "-o", "again", "--hypotheses", "out/0/hypotheses.seglst.json")[0] == 0
    for measure in ("tcpwer", "cpwer", "der"):
        assert scored[measure] == results("again")[measure] == ours[measure]


def test_outside_stages_are_scored_and_named(cli, meeting):
    status, out, _ = cli(
        "evaluate", "corpus", "-o", "out", *OUTSIDE, DIARISER, SEPARATOR, "+diariser.floor=1e-3", "lm=ngram"
    )
    assert (status, results()["confusion"]) == (0, 0)
    assert results()["tcpwer"] < 30
    assert "from my_stages.LoudestMicrophone" in out
    assert "by my_stages.OwnMicrophone" in out


def test_a_cut_and_its_reference_are_timed_from_its_start(cli, meeting):
    recording = {"id": "m", "sampling_rate": 16000, "duration": meeting[1].turn.end}
    recording["sources"] = [{"type": "file", "channels": [0, 1], "source": "corpus/m.wav"}]
    supervisions = [
        {"id": who, "recording_id": "m", "start": turn.start - 2, "duration": turn.end - turn.start, "speaker": who}
        for who, turn in ((said.turn.speaker, said.turn) for said in meeting)
    ]
    cut = {"id": "c", "type": "MultiCut", "start": 2, "duration": recording["duration"] - 2, "channel": [0, 1]}
    Path("lhotse").mkdir()
    Path("lhotse/cuts.jsonl").write_text(json.dumps(cut | {"recording": recording, "supervisions": supervisions}))
    for folder, words in {"true": ["diariser=oracle"], "found": [*OUTSIDE, DIARISER, "+diariser.floor=1e-3"]}.items():
        status, _, err = cli("evaluate", "lhotse/cuts.jsonl", "-o", folder, *words)
        assert status == 0, err
        assert json.loads(Path(folder, "hypotheses.seglst.json").read_text())[0]["start_time"] == 0
    assert results("true")["der"] == 0


def test_turns_alone_give_der_with_any_front_end_and_collar(cli, meeting):
    Path("corpus/reference.json").unlink()
    lines = (
        f"SPEAKER m 1 {t.start} {t.end - t.start} <NA> <NA> {t.speaker} <NA> <NA>\n" for t in (s.turn for s in meeting)
    )
    Path("corpus/m.rttm").write_text("".join(lines))
    assert cli("evaluate", "corpus", "-o", "out", "frontend=reference")[0] == 0
    usual = results()
    assert (usual["found_speakers"], "tcpwer" in usual) == (2, False)
    status, _, err = cli("evaluate", "corpus", "-o", "out", "frontend=reference", "--collar", "0")
    assert (status, err) == (0, ["Skipping 1 recording that an earlier run finished."])
    assert results()["der"] > usual["der"]
    assert cli("evaluate", "corpus", "-o", "out", "lm=ngram")[::2] == (
        2,
        ["lm=ngram: cannot apply to a corpus without transcripts."],
    )


def test_words_without_speakers_get_a_plain_wer(cli, meeting, said):
    Path("text").write_text(f"m {said}")
    assert cli("evaluate", "corpus", "-o", "out", "--hypotheses", "text")[0] == 0
    assert results()["deletions"] == results()["errors"] == len(meeting[1].text.split())


@pytest.mark.parametrize("words", [["diariser=oracle"], ["--collar", "0"], ["--measure", "pesq"]])
def test_what_a_corpus_of_utterances_cannot_give_is_refused(cli, manifest, words):
    status, _, err = cli("evaluate", manifest, "-o", "out", *words)
    assert (status, len(err), Path("out").exists()) == (2, 1, False)


@pytest.mark.parametrize(
    ("words", "is_noted"),
    [
        ([], False),
        ([MASKS], True),
        (["masks.model=run"], True),
        ([MASKS, "postfilter=none"], False),
        (["masks.model=run", "postfilter.model=run"], False),
        (["masks=blstm"], False),
        (["frontend=delay_sum"], False),
    ],
)
def test_users_masks_with_the_shipped_post_filter_are_noted(words, is_noted):
    notes = stage_notes(Settings.of(compose(words).values), sessions=False)
    assert any("shipped post-filter" in note for note in notes) == is_noted


class TestWithoutTranscripts:
    @pytest.fixture
    def pairs(self, save, voice, rng):
        entries = []
        for name, noise in {"quiet": 0.1, "loud": 1}.items():
            clean = np.tile(voice[:48000], (2, 1))
            save(f"pairs/{name}.wav", clean + rng.normal(scale=noise * clean.std(), size=clean.shape))
            entries.append(json.dumps({"audio": f"{name}.wav", "speech": "speech.wav", "condition": name}))
        save("pairs/speech.wav", clean).with_name("manifest.jsonl").write_text("\n".join(entries))

    def test_the_audio_is_measured_and_systems_compared(self, cli, pairs):
        assert cli("evaluate", "pairs", "-o", "out", "--multirun", "frontend=reference,gev")[0] == 0
        raw = results("out/0")["sets"]["all"]["conditions"]
        assert [raw[name]["si_sdr"] for name in ("quiet", "loud")] == pytest.approx([20, 0], abs=0.2)
        unprocessed, enhanced, *_ = csv.DictReader(Path("out/comparison.csv").read_text().splitlines())
        assert float(enhanced["SI-SDR"]) > float(unprocessed["SI-SDR"]) == pytest.approx(10, abs=0.2)

    def test_the_note_on_users_masks_reaches_every_table(self, cli, pairs):
        out = cli("evaluate", "pairs", "-o", "out", *OUTSIDE, MASKS)[1]
        for text in (out, *(Path("out", name).read_text() for name in ("table.csv", "table.tex", "report.html"))):
            assert "shipped post-filter" in text

    def test_a_rerun_adds_a_measure(self, cli, pairs):
        pytest.importorskip("pesq")
        for options in ([], ["--measure", "pesq"]):
            assert cli("evaluate", "pairs", "-o", "out", "frontend=reference", *options)[0] == 0
        rated = results()["sets"]["all"]["conditions"]
        assert rated["quiet"]["pesq"] > rated["loud"]["pesq"] >= 1

    def test_any_audio_has_a_dnsmos(self, cli, pairs):
        pytest.importorskip("speechmos")
        assert cli("evaluate", "pairs/loud.wav", "-o", "out", "frontend=reference", "--measure", "dnsmos")[0] == 0
        assert 1 < results()["dnsmos_background"] < 2.5

    def test_a_corpus_with_nothing_to_measure_or_half_its_texts_is_refused(self, cli, pairs):
        shutil.copy("pairs/loud.wav", ".")
        for entries, message in [
            ([{"id": "a"}], "--measure dnsmos rates"),
            ([{"id": "a", "text": "yes"}, {"id": "b", "speech": "loud.wav"}], "a transcript of b"),
        ]:
            Path("list.jsonl").write_text("\n".join(json.dumps(entry | {"audio": "loud.wav"}) for entry in entries))
            status, _, err = cli("evaluate", "list.jsonl", "-o", "out")
            assert status == 1
            assert message in err[0]
