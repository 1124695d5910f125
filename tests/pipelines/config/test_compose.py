from pathlib import Path

import pytest

from beamscribe import ConfigError
from beamscribe.pipelines.config.compose import as_yaml, compose
from beamscribe.pipelines.config.settings import Settings

pytestmark = pytest.mark.usefixtures("users_default")
FORMAT_1 = Path(__file__).parents[2] / "format1"


def settings(words, **options):
    return Settings.of(compose(words.split(), **options).values)


@pytest.mark.parametrize(
    "words", ["", "frontend=mvdr channels=[1,2]", "lm.words=names.txt", "track=6ch backend=parakeet"]
)
def test_users_recordings_get_parakeet(words):
    assert settings(words).recogniser.name == "parakeet"


@pytest.mark.parametrize(
    "words",
    "track=1ch track=2ch track=6ch experiment=paper experiment=best adapt=dcode adapt=none bn=online streams=monitor "
    "lm=ngram lm.model=books lm.beam=8 backend.model=wrbn backend.model=runs/acoustic tune=true".split(),
)
def test_a_setting_of_the_wrbn_chooses_it(words):
    assert settings(words) == settings(f"{words} backend=wrbn")


@pytest.mark.parametrize(
    ("experiment", "words"),
    [
        ("defaults: [override /adapt: dcode]", "adapt=dcode"),
        ("lm: {beam: 8}", "lm.beam=8"),
        ("tune: true", "tune=true"),
        ("backend: {model: wrbn}", ""),
        ("backend: {model: trained}", "backend.model=trained"),
    ],
)
def test_a_users_experiment_with_a_setting_of_the_wrbn_chooses_it(tmp_path, monkeypatch, experiment, words):
    monkeypatch.chdir(tmp_path)
    Path("trained").mkdir()
    Path("experiment").mkdir()
    Path("experiment/mine.yaml").write_text(f"# @package _global_\n{experiment}\n")
    assert settings("experiment=mine", folder=tmp_path) == settings(f"{words} backend=wrbn")


def test_an_experiments_back_end_wins_over_a_tracks():
    assert settings("track=6ch experiment=interview").recogniser.name == "whisper"


@pytest.mark.parametrize(
    "words",
    [
        "experiment=paper backend=whisper",
        "experiment=best backend=parakeet",
        "experiment=paper backend._target_=my.Class",
        "experiment=interview adapt=dcode",
        "backend=wav2vec2 bn=online",
        "backend=whisper lm=ngram",
        "backend._target_=my.Class lm.words=names.txt",
    ],
)
def test_stages_that_a_back_end_lacks_are_refused_wherever_they_were_set(words):
    with pytest.raises(ConfigError, match="cannot apply to backend="):
        settings(words)


@pytest.mark.parametrize("value", [0, -2.5])
def test_a_users_own_stage_takes_any_number(tmp_path, value):
    (tmp_path / "masks").mkdir()
    (tmp_path / "masks/mine.yaml").write_text("_target_: my.Masks\nbias: 0.5\n")
    config = compose(["masks=mine", f"masks.bias={value}"], folder=tmp_path)
    config.check()
    assert config.values["masks"]["bias"] == value


@pytest.mark.parametrize("word", ["postfilter.floor=2", "dereverb.taps=0", "turns.longest=-1", "lm.beam=wide"])
def test_our_own_stages_check_their_arguments_before_they_are_built(word):
    with pytest.raises(ConfigError, match=f"^{word}: must be"):
        compose([word]).check()


@pytest.mark.parametrize(
    "words", ["", "experiment=paper", "frontend=delay_sum backend=whisper", "lm.words=a${b}[1].txt"]
)
def test_saved_settings_give_the_same_settings_again(tmp_path, words):
    first = settings(words)
    (tmp_path / "config.yaml").write_text(as_yaml(first.values()))
    assert settings("", folder=tmp_path) == first


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("paper", "experiment=paper streams=monitor streams.margin=0.15"),
        ("whisper", "backend=whisper frontend=delay_sum"),
    ],
)
def test_settings_saved_in_format_1_still_open(name, words):
    saved = settings("", folder=FORMAT_1 / "configs" / name)
    today = settings(f"{words} normaliser={saved.normaliser}")
    assert saved.lm.keys() <= today.lm.keys()
    for group in ("frontend", "masks", "dereverb", "postfilter", "turns", "backend", "bn", "adapt", "streams"):
        assert getattr(saved, group) == getattr(today, group)


def test_composing_again_is_not_changed_by_an_earlier_result_or_environment(monkeypatch):
    compose([]).values["turns"]["longest"] = 1
    assert compose([]).values["turns"]["longest"] == 20
    for name in ("dev", "test"):
        monkeypatch.setenv("PART", name)
        assert compose(["set=${oc.env:PART}"]).values["set"] == name
