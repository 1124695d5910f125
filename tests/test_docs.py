"""The manual's commands and code run, on small stand-ins for the files that they name."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import soundfile

import beamscribe

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
STAND_INS = {
    "/data/CHiME4": "CHiME4",
    "SPEECH": "speech",
    "NOISE": "noise",
    "TEXT...": "text",
    "RECORDINGS": "recordings",
    "CORPUS": "recordings",
    "tcb05cnp.z": "lm.arpa",
    "count=500": "count=1",
    "talkers=[3,5] count=5": "talkers=1 count=1 minutes=0.1",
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
    "voices": f"{SMALL} train.batch_seconds=1 model.widths=[4,4,4,4]",
    "joint": "train.steps=1",
    "lm": "",
}


def commands(text):
    return re.findall(r"^(?:arecord .*?\| )?beamscribe ([^|\n]*)", text, re.MULTILINE)


def on_stand_ins(line):
    """Return a command's words, with small files and few steps in place of those that the manual shows."""
    for shown, stand_in in STAND_INS.items():
        line = line.replace(shown, stand_in)
    words = shlex.split(line, comments=True)
    if words[0] == "train":
        return [word for word in words if not word.startswith("train.steps=")] + SHORTENED[words[1]].split()
    return words


def recognises(words):
    return words[0] in ("transcribe", "inspect", "evaluate") or (words[0] == "stream" and "--audio" not in words)


def anchors(text):
    titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.fixture
def files(cli, corpus, manifest, chime_training, save, scene, said):
    clip = scene[:, :48000]
    for name in ("talk", "anna1", "anna2", "anna3", "their-wavs/F09_999C0201_BUS"):
        save(f"{name}.wav", clip)
    soundfile.write("s16le.raw", clip.T, 16000, "PCM_16", format="RAW")
    soundfile.write("s24le.raw", clip[:4].T.repeat(3, 0), 48000, "PCM_24", format="RAW")
    shutil.copytree(ROOT / "tests/pipelines/outside", "mine")
    manifest.rename("recordings")
    for number in (3, 4, 5):  # the unusable ones
        Path(f"speech/1-1-{number}.flac").unlink()
    texts = {
        "speech/1-1.trans.txt": "".join(f"1-1-{number} {said}\n" for number in range(3)),
        "text": f"u {said}",
        "old.trn": "a (u)",
        "new.ctm": "u 1 0.0 1.0 b",
        "reference.stm": "standup 1 ana 0.0 1.0 a",
        "standup.seglst.json": "[]",
        "all.uem": "standup 1 0.0 1.0",
        "their.trn": "a (F09_999C0201_BUS_REAL)",
        "lm.arpa": "\\1-grams:\n-1 MR.\n\\end\\",
    }
    for name, text in texts.items():
        Path(name).write_text(text)


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if commands(text)])
def test_the_commands_run(cli, files, monkeypatch, users_default, tiny_parakeet, no_dev_score, page):
    """A command that would download a recogniser has its settings checked as they stand, and runs with a tiny one."""
    monkeypatch.setattr("beamscribe.pipelines.training.targets.MIXTURES", (1,))
    monkeypatch.setattr("beamscribe.pipelines.training.adapters.injection._DEV_BATCHES", 1)
    for line in commands(PAGES[page]):
        words = on_stand_ins(line)
        if recognises(words):
            status, settings, err = cli(*words, "--cfg", "job")
            assert status == 0, (line, err)
            if "pretrained: true" in settings:
                words = [word for word in words if not word.startswith(("backend=", "backend."))]
                words += ["backend=parakeet", f"backend.model={tiny_parakeet}"]
        raw = "s24le.raw" if "s24le" in words else "s16le.raw"
        with open(raw if "--channels" in words else "talk.wav") as stdin:
            monkeypatch.setattr("sys.stdin", stdin)
            status, _, err = cli(*words)
        assert status == 0, (line, err)


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if "```python" in text])
def test_the_code_runs(tmp_path, monkeypatch, save, scene, capsys, page):
    monkeypatch.chdir(tmp_path)
    save("talk.wav", scene)
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)), {})
    assert beamscribe.transcribe(scene, 16000).words[0].text in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES)
def test_links_and_pictures_lead_somewhere(page):
    for target, anchor in re.findall(r'(?:\]\(|src=")(?!https:)([^)#"]*)#?([^)"]*)', PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            assert anchor in anchors(path.read_text(encoding="utf-8")), target
