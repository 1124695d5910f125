"""The manual's commands and code run, on small stand-ins for the files that they name."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import soundfile

import beamscribe

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
STAND_INS = {
    "/data/CHiME4": "CHiME4",
    "SPEECH": "speech",
    "NOISE": "noise",
    "TEXT...": "text",
    "RECORDINGS": "recordings",
    "CORPUS": "recordings",
    "tcb05cnp.z": "lm.arpa",
    "count=500": "count=1",
    "workers=4": "workers=2",
    "submitit_slurm": "submitit_local",
    "train.model=runs/acoustic": "train.survey=1 train.extractor_steps=1",
    "my_stages.LoudBins": "my_stages.LoudBins --config-dir mine",
    "-o corpus": "-o simulated",
}
SMALL = "train.steps=1 train.rooms=1"
SHORTENED = {
    "masks": f"{SMALL} train.batch=1",
    "acoustic": f"{SMALL} train.batch_seconds=1 model.widths=[4,4,8] model.lstm_units=16",
    "dcode": f"{SMALL} train.batch_seconds=1",
    "joint": "train.steps=1",
    "lm": "",
}


def commands(text):
    return re.findall(r"^(?:arecord .*?\| )?beamscribe ([^|\n]*)", text, re.MULTILINE)


@pytest.fixture
def files(cli, corpus, manifest, chime_training, save, scene, said):
    for name in ("talk", "anna1", "anna2", "anna3", "their-wavs/F09_999C0201_BUS"):
        save(f"{name}.wav", scene)
    soundfile.write("talk.raw", scene[:4].T.repeat(3, 0), 48000, "PCM_24", format="RAW")
    shutil.copytree(ROOT / "tests/pipelines/outside", "mine")
    manifest.rename("recordings")
    for number in (3, 4, 5):  # the unusable ones
        Path(f"speech/1-1-{number}.flac").unlink()
    Path("speech/1-1.trans.txt").write_text("".join(f"1-1-{number} {said}\n" for number in range(3)))
    texts = {
        "text": f"u {said}",
        "old.trn": "a (u)",
        "new.ctm": "u 1 0.0 1.0 b",
        "lm.arpa": "\\1-grams:\n-1 MR.\n\\end\\",
    }
    for name, text in (texts | {"their.trn": "a (F09_999C0201_BUS_REAL)"}).items():
        Path(name).write_text(text)


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if commands(text)])
def test_the_commands_run(cli, files, monkeypatch, page):
    for line in commands(PAGES[page]):
        for shown, stand_in in STAND_INS.items():
            line = line.replace(shown, stand_in)
        words = shlex.split(line, comments=True)
        if words[0] == "train":
            words = [word for word in words if not word.startswith("train.steps=")] + SHORTENED[words[1]].split()
        if re.search("whisper|interview", line):
            words.append("backend.model=openai/whisper-tiny")
        with open("talk.raw" if "--channels" in words else "talk.wav") as stdin:
            monkeypatch.setattr("sys.stdin", stdin)
            status, _, err = cli(*words)
        assert status == 0 or "whisper-tiny: cannot be loaded" in err[-1], (line, err)


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if "```python" in text])
def test_the_code_runs(tmp_path, monkeypatch, save, scene, capsys, page):
    monkeypatch.chdir(tmp_path)
    save("talk.wav", scene)
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)), {})
    assert beamscribe.transcribe(scene, 16000).words[0].text in capsys.readouterr().out


def test_links_lead_somewhere():
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT if name == "README.md" else ROOT / "docs") / (target or name)
            titles = re.findall(r"^#+ (.*)", PAGES.get(path.name, ""), re.MULTILINE)
            assert path.exists() and anchor in [
                "",
                *(re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles),
            ], (name, target, anchor)
