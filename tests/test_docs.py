import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = [
    shlex.split(line, comments=True)[1:]
    for page in PAGES
    for line in re.findall(r"^beamscribe .*", page.read_text(encoding="utf-8"), re.MULTILINE)
]


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_documented_commands_are_accepted(cli, words):
    status, out, _ = cli(*words, "--cfg", "job")
    assert status == 0 and "device: auto" in out


def test_the_python_page_runs(tmp_path, monkeypatch, save, scene, pipeline, capsys):
    monkeypatch.chdir(tmp_path)
    save("talk.wav", scene)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)), {})
    assert pipeline.transcribe(scene, 16000).text in capsys.readouterr().out
