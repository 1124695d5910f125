import csv
import json

import pytest

from beamscribe.pipelines.evaluation.report import FILES, render_comparison, render_evaluation
from beamscribe.pipelines.evaluation.run import FinishedJob, Run
from beamscribe.records import Recording

WORDS = ["one", "two", "three", "four"]


def evaluate(recordings, outcomes, normaliser="auto"):
    run = Run(settings="track: any\n", rules="Outside the rules.", normaliser=normaliser)
    return render_evaluation(recordings, outcomes, run)[1]


def evaluate_counts(words_found):
    """Evaluate a system that finds this many of each utterance's four words. Ben has the last utterance alone."""
    speakers = ["Anna"] * (len(words_found) - 1) + ["Ben"]
    recordings = [
        Recording(id=f"u{number}", sources=(), text=" ".join(WORDS), speaker=speaker)
        for number, speaker in enumerate(speakers)
    ]
    return evaluate(recordings, {f"u{n}": {"text": " ".join(WORDS[:count])} for n, count in enumerate(words_found)})


def test_every_file_is_rendered():
    assert evaluate_counts([4]).keys() == set(FILES)


def test_only_a_speaker_with_enough_utterances_has_an_interval_on_the_page():
    page = evaluate_counts([4, 3, 2] * 4)["report.html"]
    assert page.count("<rect") == 2
    assert page.count("<line") == 1


def test_an_utterance_without_an_outcome_is_deleted_and_named():
    results = json.loads(evaluate([Recording(id="u1", sources=(), text="a b")], {})["results.json"])
    assert (results["deletions"], results["failed"]) == (2, ["u1"])


def test_a_set_without_words_shows_its_insertions():
    files = evaluate([Recording(id="u1", sources=(), text="", speaker="Anna")], {"u1": {"text": "thank you"}})
    row = next(csv.DictReader(files["table.csv"].splitlines()))
    assert (row["Average"], row["Insertions"]) == ("n/a", "2")


def test_users_text_stays_text_in_every_report():
    labels = {"subset": "=1+1", "condition": r"50%_\x", "speaker": "<img src=x>"}
    recording = Recording(id="<b>", sources=(), text="<script>alert(1)</script>", **labels)
    files = evaluate([recording], {"<b>": {"text": "<svg/onload=x>"}}, normaliser="chime")
    page = files["report.html"].lower()
    assert "&lt;script&gt;" in page
    assert [tag for tag in ("<script", "<img", "<b>", "<svg/", "http:") if tag in page] == []
    assert list(csv.reader(files["table.csv"].splitlines()))[1][:2] == ["'=1+1", "100.00"]
    assert r"50\%\_\textbackslash{}x" in files["table.tex"]


def test_a_comparison_pairs_only_the_jobs_that_share_their_utterances(tmp_path):
    systems = {"first": [2, 1] * 6, "better": [4, 2] * 6, "other": [4] * 3}
    jobs = {name: tmp_path / str(number) for number, name in enumerate(systems)}
    for name, folder in jobs.items():
        folder.mkdir()
        for file, text in evaluate_counts(systems[name]).items():
            (folder / file).write_text(text, encoding="utf-8")
    table, _ = render_comparison([FinishedJob.read(name, folder, tmp_path) for name, folder in jobs.items()])
    _, better, other, *_ = csv.DictReader(table.csv().splitlines())
    assert better["Change"] == "-37.50"
    assert float(better["p"]) == pytest.approx(2 / 2**12, abs=0.002)
    assert other["Change"] == ""
