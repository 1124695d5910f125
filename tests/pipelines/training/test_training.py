"""Each recipe, from the command line to the use of its result."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import beamscribe
from beamscribe.backend.metrics.wer import count_errors
from beamscribe.data.storage import checkpoint
from beamscribe.pipelines.training.masks import RatioMaskTask


def weights(path, kind="masks"):
    return checkpoint.load(Path(path), kind)[0]


def losses(lines):
    return [float(match[1]) for line in lines if (match := re.match(r"Step \d+ of \d+: loss (\S+),", line))]


def usage(lines):
    return lines[-1].removeprefix("Done. Use it with ").split()


def test_a_killed_run_resumes_to_the_same_weights(cli, train, quick, corpus, tiny_unet, no_dev_score, monkeypatch):
    command = ["masks", *corpus, *quick, *tiny_unet, "-o"]
    train(*command, "whole")
    loss = RatioMaskTask.loss_of

    def killed_half_way(task, mixed, rng, progress):
        if progress >= 0.5:
            raise KeyboardInterrupt
        return loss(task, mixed, rng, progress)

    with monkeypatch.context() as patch:
        patch.setattr(RatioMaskTask, "loss_of", killed_half_way)
        assert cli("train", *command, "parts")[0] == 130
    assert "Resuming after step 2." in train(*command, "parts")
    assert Path("parts/masks.safetensors").read_bytes() == Path("whole/masks.safetensors").read_bytes()


@pytest.mark.filterwarnings("ignore:.*(worker processes|fork)")
def test_batches_that_are_mixed_ahead_give_the_same_weights(train, quick, corpus, tiny_unet, no_dev_score, monkeypatch):
    command = ["masks", *corpus, *quick, *tiny_unet, "-o"]
    train(*command, "here")
    monkeypatch.setattr("beamscribe.pipelines.training.loop.mixing_processes", lambda device: 2)
    train(*command, "ahead")
    assert Path("ahead/masks.safetensors").read_bytes() == Path("here/masks.safetensors").read_bytes()


def test_a_step_whose_gradient_is_not_finite_changes_nothing(train, corpus, tiny_unet, no_dev_score, monkeypatch):
    command = ["masks", *corpus, *tiny_unet, "-o", "run"]
    train(*command, "train.steps=1")
    before = weights("run")
    loss = RatioMaskTask.loss_of
    monkeypatch.setattr(RatioMaskTask, "loss_of", lambda *arguments: torch.nan * loss(*arguments))
    assert "Step 2 skipped: its gradient is not finite." in train(*command, "train.steps=2")
    np.testing.assert_equal(weights("run"), before)


def test_the_papers_mask_network_trains_from_the_shipped_one(train, quick, corpus):
    lines = train(
        "masks", *corpus, *quick, "train.rooms=1", "model=blstm", "train.batch=1", "train.init=blstm", "-o", "run"
    )
    change = weights("run")["output.weight"] - weights(checkpoint.ASSETS / "masks-blstm.safetensors")["output.weight"]
    assert 0 < np.abs(change).max() < 0.02
    unmasked, masked = map(float, re.search(r"dev SNR (\S+) dB; masked (\S+),", lines[-2]).groups())
    assert masked > unmasked


def test_one_file_of_noise_is_as_good_as_its_folder(train, quick, corpus, tiny_unet, no_dev_score):
    train("masks", *corpus, *quick, *tiny_unet, "-o", "folder")
    train("masks", "speech", "--noise", "noise/hiss.wav", *quick, *tiny_unet, "-o", "file")
    np.testing.assert_equal(weights("file"), weights("folder"))


def test_acoustic_training_skips_bad_utterances_and_its_model_loads(train, quick, corpus, tiny_wrbn, scene):
    lines = train("acoustic", *corpus, *quick, *tiny_wrbn, "train.dev_steps=2", "-o", "run")
    assert "Skipped 3 of 5 utterances: silent, too short or not pronounceable." in lines
    first, second = losses(lines)
    assert second < first
    assert re.search(r"dev WER [\d.]+ % on 18 words$", lines[-2])
    emissions = beamscribe.load(*usage(lines)).recogniser.emit(torch.tensor(scene[0]))
    assert emissions.log_probs.shape == (240, 81)


def test_the_feedforward_baseline_trains_by_the_same_recipe(train, quick, corpus, scene):
    train("acoustic", *corpus, *quick, "train.rooms=1", "model=feedforward", "model.dense=16", "-o", "run")
    frozen = beamscribe.load("backend.model=run", "bn=frozen").recogniser
    waveform = torch.tensor(scene[0])
    whole = frozen.emit(waveform).log_probs
    start = frozen.emit(waveform[:32000]).log_probs
    np.testing.assert_allclose(whole[:60], start[:60], atol=0.02)  # it cannot hear further than its window


def test_a_language_model_of_the_users_text_steers_the_search(train, said, scene):
    Path("text.txt").write_text(f"{said.capitalize()}.\r\nAsk Zorblat, not me!\r\n")
    pipeline = beamscribe.load(*usage(train("lm", "text.txt", "-o", "lm")))
    decoder = pipeline.recogniser.decoder
    assert "ZORBLAT" in decoder.search.ngram.vocabulary
    assert "ZORBLAT" not in decoder.lstm.model.numbers
    assert decoder.lstm_share < 0.5  # one sentence teaches an LSTM little
    assert count_errors(said, pipeline.transcribe(scene, 16000).text).total == 0


def test_two_processes_resume_the_run_of_one_and_one_theirs(train, quick, corpus, tiny_unet, no_dev_score):
    command = ["masks", *corpus, *quick, *tiny_unet, "-o", "run"]
    train(*command, "train.steps=2")
    before = weights("run")["output.weight"]

    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2", "-m"]
    loopback = {"PET_LOCAL_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run(
        [*launcher, "beamscribe", "train", *command], capture_output=True, text=True, env=os.environ | loopback
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Resuming after step 2.") == 1
    assert done.stderr.count("Step 4 of 4") == 1
    assert 0 < np.abs(weights("run")["output.weight"] - before).max() < 0.02
    assert "Resuming after step 4." in train(*command, "train.steps=5")


def test_simulate_then_train_then_evaluate(cli, train, quick, corpus, tiny_unet, said):
    for name in ("1-1-3", "1-1-4", "1-1-5"):
        Path(f"speech/{name}.flac").unlink()
    Path("speech/1-1.trans.txt").write_text("".join(f"1-1-{number} {said}\n" for number in range(3)))
    simulated = ["array=linear", "microphones=2", "rooms=1", "snr=20", "rt60=0.2"]
    assert cli("simulate", "speech", "noise", "-o", "sim", *simulated)[0] == 0

    train("masks", "sim", *quick, "train.batch=1", "train.init=unet", "train.rate=0.0001", "-o", "masks")
    lines = train(
        "acoustic", "sim", *quick, "train.batch_seconds=8", "train.init=wrbn", "train.rate=0.0001", "-o", "am"
    )
    assert "every microphone as it was recorded" in lines[0]
    assert cli("evaluate", "sim", "-o", "out", "masks.model=masks", "backend.model=am")[0] == 0
    results = json.loads(Path("out/results.json").read_text())
    assert results["words"] == 3 * len(said.split())
    assert results["wer"] < 25  # a few small steps leave the shipped models able to recognise
    assert results["stoi"] > 0.8


def test_joint_training_reaches_the_masks_through_the_beamformer(train, manifest, quick):
    lines = train("joint", manifest, *quick, "train.batch=1", "train.dev_steps=2", "-o", "run")
    assert np.isfinite(losses(lines)).tolist() == [True, True]
    before = weights(checkpoint.ASSETS / "masks-unet.safetensors")
    changed = {name for name, after in weights("run").items() if (after != before[name]).any()}
    assert "encoder.0.norms.0.weight" in changed  # as masks
    assert "encoder.0.norms.1.weight" in changed  # as post-filter
    assert not any(name.endswith(("mean", "variance")) for name in changed)


def test_masks_from_noisy_recordings_alone_point_to_joint_training(cli, manifest):
    assert "use 'train joint'" in cli("train", "masks", manifest, "-o", "run")[2][-1]


def test_a_corpus_with_several_sets_is_never_trained_on_whole(cli, train, manifest):
    listing = manifest / "manifest.jsonl"
    listing.write_text(listing.read_text().replace("condition", "set"))
    assert "Its sets are X, Y" in cli("train", "joint", manifest, "-o", "run")[2][-1]
    train("joint", manifest, "-o", "run", "train.set=X", "train.steps=1", "train.batch=1")


def test_the_chime4_recipe_runs_on_a_mock_tree(cli, train, quick, tiny_unet, chime_training):
    tokens = ["MR.", "U.", ",COMMA", "G.M.'S", "</s>"]
    preamble = "The format is:\n\\data\\\n\\1-grams:\np_1 wd_1\n\\end\\\n"
    unigrams = "".join(f"-0.7 {token}\n" for token in tokens)
    Path("lm.arpa").write_text(f"{preamble}\\data\\\n\\1-grams:\n{unigrams}\\end\\\n")
    backgrounds = chime_training / "data/audio/16kHz/backgrounds"
    train("masks", chime_training, "--noise", backgrounds, *quick, *tiny_unet, "-o", "masks")

    paper = ["model=wrbn_paper", "model.widths=[4,4,8]", "model.blocks=1", "model.lstm_units=16", "model.dense=16"]
    wsj = ["train.tokens=verbatim", "train.enhanced=0", "train.lm=lm.arpa", "train.batch_seconds=6"]
    lines = train("acoustic", chime_training, *quick, *paper, *wsj, "-o", "acoustic")
    assert [line for line in lines if line.startswith(("Skipped", "Left out"))] == []

    masks = [f"{key}=masks" for key in ("masks.model", "postfilter.model", "speech_model")]
    recogniser = ["backend.model=acoustic", "lm.model=lm.arpa", "speech_floor=0"]
    status, out, _ = cli("evaluate", chime_training, "-o", "out", "track=6ch", *masks, *recogniser)
    assert status == 0
    assert "shipped" not in out
    assert "not the official one" in " ".join(out.split())
    hypotheses = Path("out/hypotheses.txt").read_text().splitlines()
    assert {word for line in hypotheses for word in line.split()[1:]} <= set(tokens)


def test_a_users_classes_train_load_and_evaluate(cli, train, quick, corpus, manifest, scene):
    shutil.copytree(Path(__file__).parents[1] / "outside", "mine")
    options = [*corpus, *quick, "train.rooms=1", "train.rate=0.5", "--config-dir", "mine"]
    masks = usage(train("masks", *options, "model._target_=my_stages.LoudBins", "+model.slope=2", "-o", "m"))
    assert masks == ["masks._target_=my_stages.LoudBins", "masks.weights=m/masks.safetensors"]
    assert weights("m")["threshold"].any()
    backend = usage(train("acoustic", *options, "model._target_=my_stages.Counter", "train.batch_seconds=8", "-o", "a"))

    stages = [*masks, "+masks.slope=2", *backend]
    pipeline = beamscribe.load(*stages, config_dir="mine")
    (threshold,) = (weight for name, weight in pipeline.frontend.named_parameters() if name.endswith("threshold"))
    np.testing.assert_array_equal(threshold.detach(), weights("m")["threshold"])
    words = pipeline.transcribe(scene, 16000).text.split()
    assert set(words) == {"AFTER"}
    assert len(words) > 7  # it starts at a word every two seconds

    launched = ["--multirun", "hydra/launcher=submitit_local", "+backend.word=KITTY", "--config-dir", "mine"]
    assert cli("evaluate", manifest, "-o", "out", *stages, *launched)[0] == 0
    assert Path("out/0/hypotheses.txt").read_text().startswith("u0\tKITTY KITTY")
    assert "cannot apply" in cli("transcribe", "x.wav", *backend, "lm=none", "--config-dir", "mine")[2][0]


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [
        ("masks", "train.steps=0"),
        ("masks", "train.cooldown=0"),
        ("masks", "train.snr=[9,3]"),
        ("masks", "model.units=0"),
        ("masks", "seed=-1"),
        ("acoustic", "train.tokens=words"),
        ("acoustic", "train.speeds=3"),
        ("acoustic", "model.units=words"),
        ("lm", "train.units=words"),
        ("lm", "model.dropout=2"),
        ("joint", "train.init=null"),
        ("dcode", "train.clusters=0"),
        ("dcode", "model.bidirectional=1"),
        ("ivector", "model.components=0"),
        ("speaker_code", "train.rate=fast"),
        ("gaussians", "model.layer=-1"),
        ("monitor", "train.survey=1.5"),
    ],
)
def test_a_wrong_value_is_one_line_before_any_work(cli, recipe, setting):
    status, _, (line,) = cli("train", recipe, "no-such-corpus", "-o", "run", setting)
    assert status == 2
    assert re.fullmatch(rf"{setting.partition('=')[0]}=.*: must be .*\.", line)
    assert not Path("run").exists()


def test_a_model_of_another_recipe_is_refused(cli):
    status, _, (line,) = cli("train", "dcode", "no-such-corpus", "-o", "run", "model=unet")
    assert status == 2
    assert line.startswith("model= does not describe a network for `train dcode`")
