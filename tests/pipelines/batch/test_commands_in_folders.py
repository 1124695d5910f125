"""The commands keep the user's files, resume, and give one result however their work is shared out."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

QUICK = "frontend=reference"


def contents(folder, names=("hypotheses.txt", "results.json", "utterances.jsonl")):
    return [Path(folder, name).read_bytes() for name in names]


def ids(path):
    return [json.loads(line)["id"] for line in Path(path).read_text().splitlines()]


@pytest.fixture
def clips(save, scene):
    """Two short recordings, a.wav and b.wav."""
    save("a.wav", scene[:2, :9000])
    save("b.wav", scene[2:4, :9000])


def test_a_recording_beside_the_input_is_not_replaced(cli, save, scene):
    save("talk.flac", scene[:2, :9000])
    original = save("talk.wav", scene[:, :9000]).read_bytes()
    status, _, err = cli("enhance", "talk.flac", "-o", ".", QUICK)
    assert (status, [line.partition(":")[0] for line in err]) == (1, ["talk.wav"])
    assert Path("talk.wav").read_bytes() == original
    assert cli("enhance", "talk.flac", "-o", ".", QUICK, "--overwrite")[0] == 0
    assert Path("talk.wav").read_bytes() != original


def test_the_users_config_is_left_and_the_rest_is_done(cli, clips):
    Path("config.yaml").write_text("mine: true\n")
    status, _, err = cli("transcribe", "a.wav", "-o", ".", QUICK, "backend=wrbn", "lm=none")
    assert status == 1
    assert err[0].startswith("config.yaml: ")
    assert Path("config.yaml").read_text() == "mine: true\n"
    assert Path("a.txt").exists()


def test_jobs_share_a_folder(cli, clips):
    assert cli("enhance", "a.wav", "-o", "out", QUICK)[0] == 0
    assert cli("enhance", "b.wav", "-o", "out", QUICK)[0] == 0
    assert cli("transcribe", "a.wav", "-o", "out", QUICK, "backend=wrbn", "lm=none")[0] == 0
    status, _, err = cli("enhance", "a.wav", "-o", "out", QUICK)
    assert (status, err) == (0, ["Skipping 1 recording that an earlier run finished."])
    assert ids("out/report.jsonl") == ["a", "b"]


def test_two_corpora_are_merged_into_one(cli, clips):
    for name in "ba":
        Path(f"{name}.jsonl").write_text(json.dumps({"audio": f"{name}.wav", "text": name.upper()}))
        assert cli("enhance", f"{name}.jsonl", "-o", "out", QUICK)[0] == 0
    assert ids("out/manifest.jsonl") == ["b", "a"]
    assert Path("out/text").read_text() == "a A\nb B\n"


@pytest.mark.parametrize("folder", ["unet", "reference"])
def test_shards_merge_in_a_folder_that_is_named_like_a_setting(cli, clips, folder):
    for shard in ("2/2", "1/2"):
        status, _, err = cli("enhance", "a.wav", "b.wav", "-o", folder, QUICK, f"shard={shard}")
    assert (status, err) == (0, [])
    assert ids(f"{folder}/report.jsonl") == ["a", "b"]


def test_a_job_resumes_in_a_folder_that_is_named_like_its_model(cli, clips):
    words = ["transcribe", "a.wav", "-o", "wrbn", "backend=wrbn", QUICK]
    assert cli(*words)[0] == 0
    written = Path("wrbn/a.txt").stat().st_mtime_ns
    assert cli(*words)[0] == 0
    assert Path("wrbn/a.txt").stat().st_mtime_ns == written


def test_an_evaluation_belongs_to_its_hypotheses(cli, manifest):
    Path("first.txt").write_text("u0 one\nu1 two\n")
    Path("second.txt").write_text("u0 three\nu1 two\n")
    assert cli("evaluate", manifest, "-o", "out", "--hypotheses", "first.txt")[0] == 0
    assert cli("evaluate", manifest, "-o", "out", "--hypotheses", "first.txt", "normaliser=lenient")[0] == 0
    before = contents("out")
    assert cli("evaluate", manifest, "-o", "out", "--hypotheses", "second.txt")[0] == 1
    assert cli("evaluate", manifest, "-o", "out", QUICK)[0] == 1
    assert contents("out") == before


def test_a_multirun_neither_deletes_nor_compares_the_users_results(cli, manifest):
    Path("words.txt").write_text("u0 one\nu1 two\n")
    Path("out/0").mkdir(parents=True)
    for name in ("out/0/results.json", "out/comparison.csv"):
        Path(name).write_text("mine")
    words = ["--multirun", "--hypotheses", "words.txt", "normaliser=chime,lenient"]
    assert cli("evaluate", manifest, "-o", "out", *words)[0] == 1
    assert contents("out", ["0/results.json", "comparison.csv"]) == [b"mine", b"mine"]
    assert "normaliser=chime" not in Path("out/comparison.tex").read_text()


def test_a_simulated_corpus_belongs_to_its_speech_and_noise(cli, clips):
    words = ["-o", "out", "array=linear", "microphones=2", "rt60=0.2"]
    assert cli("simulate", "a.wav", "a.wav", *words)[0] == 0
    assert cli("simulate", "a.wav", "a.wav", *words, "seed=1")[0] == 0
    before = contents("out", ["manifest.jsonl", "audio/a_000000.wav"])
    assert cli("simulate", "a.wav", "b.wav", *words)[0] == 1
    assert contents("out", ["manifest.jsonl", "audio/a_000000.wav"]) == before


def test_a_page_is_replaced_only_from_its_own_recording(cli, clips):
    words = ["-o", "pages/page.html", "backend=wrbn", "lm=none"]
    assert cli("inspect", "a.wav", *words)[0] == 0
    assert cli("inspect", "a.wav", *words, "check=false")[0] == 0
    assert cli("inspect", "b.wav", *words)[0] == 1
    assert os.listdir("pages") == ["page.html"]


def test_shards_workers_and_launchers_all_give_the_single_run(cli, manifest):
    def evaluate(folder, *words):
        assert cli("evaluate", manifest, "-o", folder, "threads=1", "bn=online", "lm=ngram", QUICK, *words)[0] == 0
        return contents(folder)

    whole = evaluate("whole")
    evaluate("parts", "shard=2/2")
    assert [line.split()[0] for line in Path("parts/hypotheses.txt").read_text().splitlines()] == ["u1", "u3"]
    assert not json.loads(Path("parts/results.json").read_text())["complete"]
    assert evaluate("parts", "shard=1/2") == whole
    assert evaluate("workers", "workers=2") == whole
    for launcher in ("submitit_local", "joblib"):
        assert evaluate(launcher, "--multirun", "shard=1/2,2/2", f"hydra/launcher={launcher}") == whole
    assert sorted(os.listdir()) == ["corpus", "joblib", "parts", "submitit_local", "whole", "workers"]


def test_a_job_of_the_joblib_launcher_can_start_workers(cli, clips):
    words = ["--multirun", "shard=1/1", "workers=2", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    assert cli("enhance", "a.wav", "b.wav", "-o", "out", QUICK, *words)[0] == 0
    assert ids("out/0/report.jsonl") == ["a", "b"]


def test_launched_jobs_start_in_the_current_folder(cli, save, scene, tmp_path, monkeypatch):
    for name in ("first", "second"):
        save(f"{name}/{name}.wav", scene[:2, :9000])
        monkeypatch.chdir(tmp_path / name)
        words = ["--multirun", "shard=1/2,2/2", "hydra/launcher=joblib", QUICK]
        assert cli("enhance", f"{name}.wav", "-o", "out", *words)[0] == 0
        assert Path(f"out/{name}.wav").exists()


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX")
def test_a_killed_run_ends_as_an_undisturbed_one(cli, manifest):
    command = ["transcribe", str(manifest), "format=[wav,json]", "backend=wrbn", "threads=1", "-o"]
    process = subprocess.Popen([sys.executable, "-m", "beamscribe", *command, "killed"], stdout=subprocess.DEVNULL)
    while not Path("killed/u1.json").exists() and process.poll() is None:
        time.sleep(0.002)
    process.kill()
    process.wait()
    status, resumed, err = cli(*command, "killed")
    assert status == 0
    assert "Skipping" in err[0]
    assert resumed == cli(*command, "whole")[1]
    assert sorted(os.listdir("killed")) == sorted(os.listdir("whole"))
    names = [path.name for path in Path("whole").iterdir() if path.is_file()]
    assert contents("killed", names) == contents("whole", names)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("enhance corpus -o out", "out/u0.wav"),
        ("inspect corpus/u0.wav -o out/page.html backend=wrbn", "out/page.html"),
        ("simulate corpus corpus -o out rooms=1", "out/.beamscribe/"),
    ],
)
def test_a_full_disk_names_the_file_and_leaves_none_that_looks_complete(cli, manifest, words, name):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        status, _, err = cli(*words.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert status == 1
    assert any(line.startswith(name) and line.endswith(": File too large.") for line in err)
    assert set(os.listdir("out")) <= {".beamscribe", "config.yaml"}
