"""Who counts as one speaker, and the files that keep what was learned about them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import beamscribe
from beamscribe import ConfigError, InputError
from beamscribe.data.storage import checkpoint
from beamscribe.pipelines.models.profiles import open_session
from beamscribe.pipelines.models.store import model_digest

SOON = ["adapt=transform", "adapt.least_seconds=5"]
FORMAT_1 = Path(__file__).parents[2] / "format1/profiles"


def scores(transcript):
    (segment,) = transcript.segments
    return segment.scores


@pytest.fixture
def profile(tmp_path):
    return tmp_path / "me.profile"


@pytest.mark.parametrize(
    ("words", "is_adapted"),
    [(["corpus"], True), (["chime"], True), (["loose", "--speaker", "me"], True), (["loose"], False)],
)
def test_speakers_come_from_the_corpus_the_id_or_the_option(cli, manifest, save, scene, words, is_adapted):
    for name in ("loose/a", "loose/b", "chime/F09_999C0201_BUS", "chime/F09_999C0202_CAF"):
        save(f"{name}.wav", scene[:3])

    def first_result(*words):
        return json.loads(cli("transcribe", *words, "frontend=reference", "lm=ngram", "format=json")[1].splitlines()[0])

    adapted = first_result(*words, "adapt=transform", "adapt.least_seconds=10")  # which takes two recordings
    assert (adapted != first_result(words[0])) == is_adapted


def test_naming_a_speaker_without_adaptation_is_refused(cli, manifest):
    assert cli("transcribe", manifest, "--speaker", "me")[0] == 2


@pytest.mark.parametrize("settings", [SOON, ["adapt=dcode"], ["adapt=ivector"]])
def test_a_profile_gives_in_one_pass_what_was_fitted(profile, scene, pipeline, settings):
    adapting = beamscribe.load(*settings)
    first = scores(adapting.transcribe(scene, 16000, profile))
    stored = profile.read_bytes()
    assert scores(adapting.transcribe(scene, 16000, profile)) == pytest.approx(first, abs=1e-3)
    assert first["acoustic"] != scores(pipeline.transcribe(scene, 16000))["acoustic"]
    assert profile.read_bytes() == stored


@pytest.mark.parametrize(
    "settings", [["bn=online"], ["adapt=ivector", "adapt.per=online"], ["adapt=bayes", "lm=ngram"]]
)
def test_a_profile_goes_on_where_running_statistics_stopped(profile, scene, second_voice, settings):
    adapting = beamscribe.load(*settings)
    adapting.transcribe(second_voice[None], 16000, profile)
    resumed = scores(adapting.transcribe(scene, 16000, profile))
    in_one_go = scores(adapting.transcribe_speaker([second_voice[None], scene], 16000)[1])
    assert resumed == pytest.approx(in_one_go, abs=1e-3)
    assert resumed["acoustic"] != scores(adapting.transcribe(scene, 16000))["acoustic"]


def test_too_little_speech_writes_no_profile(profile, scene, caplog):
    beamscribe.load("adapt=transform").transcribe(scene, 16000, profile)
    assert not profile.exists()
    assert "too little" in caplog.text


def test_a_profile_is_refused_with_another_model(tmp_path, scene):
    arrays, settings = checkpoint.load(checkpoint.ASSETS / "acoustic-wrbn.safetensors", "acoustic")
    checkpoint.save(tmp_path / "other", "acoustic", arrays | {"output.bias": 0 * arrays["output.bias"]}, settings)
    with pytest.raises(InputError, match="belongs to another model"):
        beamscribe.load(*SOON, f"backend.model={tmp_path}/other").transcribe(
            scene, 16000, FORMAT_1 / "transform.profile"
        )


def test_a_profile_is_refused_with_another_method(scene):
    with pytest.raises(InputError, match="was made with adapt=transform"):
        beamscribe.load("bn=online").transcribe(scene, 16000, FORMAT_1 / "transform.profile")


@pytest.mark.parametrize(
    ("first", "second"),
    [("adapt=bayes", "bn=online"), ("streams=monitor", "bn=frozen"), ("streams=monitor", "adapt=mllr")],
)
def test_combinations_without_sense_are_refused_by_name(first, second):
    with pytest.raises(ConfigError, match=f"{first} cannot be combined with {second}"):
        beamscribe.load(first, second)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("shifts", ["adapt=dcode"]),
        ("statistics", ["bn=online"]),
        ("code_sums", ["adapt=ivector", "adapt.per=online"]),
    ],
)
def test_a_profile_of_format_1_acts_like_one_made_today(profile, voice, second_voice, name, settings):
    adapting = beamscribe.load("lm=ngram", *settings)
    adapting.transcribe(voice[None], 16000, profile)

    def acoustic_score(path):
        return scores(adapting.transcribe(second_voice[None], 16000, path))["acoustic"]

    old = acoustic_score(FORMAT_1 / f"{name}.profile")
    assert abs(old - acoustic_score(profile)) < abs(old - acoustic_score(None))


def test_a_transform_of_format_1_opens_whole_and_acts(second_voice):
    # One made today is no yardstick, since its fit starts from a warp.
    path = FORMAT_1 / "transform.profile"
    adapting = beamscribe.load("lm=ngram", *SOON)
    stored, _ = checkpoint.load(path, "profile")
    opened = open_session(adapting.recogniser, path, torch.device("cpu")).profile().tensors
    np.testing.assert_equal({name: tensor.numpy() for name, tensor in opened.items()}, stored)
    adapted, unadapted = (scores(adapting.transcribe(second_voice[None], 16000, each)) for each in (path, None))
    assert adapted["acoustic"] != unadapted["acoustic"]


def test_the_gaussian_statistics_of_format_1_are_a_prior_for_the_next_utterance(profile, second_voice):
    shutil.copyfile(FORMAT_1 / "transform_sums.profile", profile)
    # So heavy a weight lets the Gaussians choose another hypothesis than the search's first, whose gain is always 0.
    settings = ["adapt=bayes", f"adapt.model={FORMAT_1 / 'gaussians.safetensors'}", "adapt.weight=1000"]
    adapting = beamscribe.load("lm=ngram", *settings)
    with_profile = scores(adapting.transcribe(second_voice[None], 16000, profile))["adapted"]
    without = scores(adapting.transcribe(second_voice[None], 16000))["adapted"]
    assert abs(with_profile - without) > 1


@pytest.mark.parametrize("settings", [["adapt=bayes"], ["adapt=cmllr", "adapt.least_seconds=5"]])
def test_a_profile_selects_the_gaussians_that_were_shipped_when_it_was_made(profile, voice, second_voice, settings):
    assert model_digest("wrbn-0.1", "gaussians") in (checkpoint.ASSETS / "release-0.1.sha256").read_text().split()
    earlier = beamscribe.load("lm=ngram", *settings, "adapt.model=wrbn-0.1")
    earlier.transcribe(voice[None], 16000, profile)
    default = beamscribe.load("lm=ngram", *settings)
    expected = scores(earlier.transcribe(second_voice[None], 16000, profile))
    assert scores(default.transcribe(second_voice[None], 16000, profile)) == expected
    assert scores(default.transcribe(second_voice[None], 16000)) != expected
