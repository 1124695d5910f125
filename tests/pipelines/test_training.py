from pathlib import Path

import numpy as np
import pytest
import torch

import beamscribe
from beamscribe.backend.scoring import count_errors
from beamscribe.data import checkpoint
from beamscribe.pipelines.training.masks import MaskTask

QUICK = ["train.steps=4", "train.rooms=1", "train.warmup=1", "train.save_seconds=0", "device=cpu"]
TINY_UNET = ["model.widths=[4,8,8]", "model.units=16", "train.batch=1"]
TINY_WRBN = ["model.widths=[4,4,8]", "model.lstm_units=16", "model.projection=16", "model.dense=16"]


@pytest.fixture
def corpus(tmp_path, save, voice, said, rng):
    """The first is held out. The last three are too short for their words, silent, and not pronounceable."""
    clips = [(voice, said)] * 3 + [(voice[:900], said), (0 * voice, said), (voice, "R2D2")]
    for number, (audio, _) in enumerate(clips):
        save(f"speech/1-1-{number}.flac", audio)
    (tmp_path / "speech/1-1.trans.txt").write_text("".join(f"1-1-{n} {text}\n" for n, (_, text) in enumerate(clips)))
    save("noise/hiss.wav", rng.normal(scale=0.1, size=9000))
    return ["speech", "--noise", "noise"]


def test_a_killed_run_resumes_to_the_same_weights(cli, corpus, monkeypatch, scene):
    command = ["train", "masks", *corpus, *QUICK, *TINY_UNET, "-o"]
    status, _, err = cli(*command, "whole")
    assert status == 0 and "dev SNR" in err[-2]
    loss = MaskTask.loss

    def killed_half_way(task, rng, progress):
        if progress >= 0.5:
            raise KeyboardInterrupt
        return loss(task, rng, progress)

    with monkeypatch.context() as patch:
        patch.setattr(MaskTask, "loss", killed_half_way)
        assert cli(*command, "parts")[0] == 130
    assert "Resuming after step 2." in cli(*command, "parts")[2]
    assert Path("parts/masks.safetensors").read_bytes() == Path("whole/masks.safetensors").read_bytes()
    assert np.isfinite(beamscribe.load("masks.model=parts", "postfilter.model=parts").enhance(scene, 16000).audio).all()
    assert "another network" in cli(*command, "parts", "model.units=32")[2][-1]


def test_the_papers_mask_network_trains_from_the_shipped_one(cli, corpus):
    assert (
        cli("train", "masks", *corpus, *QUICK, "model=blstm", "train.batch=1", "train.init=blstm", "-o", "run")[0] == 0
    )
    start, end = (checkpoint.load(p, "masks")[0] for p in (checkpoint.ASSETS / "masks-blstm.safetensors", Path("run")))
    assert 0 < np.abs(end["output.weight"] - start["output.weight"]).max() < 0.02


def test_acoustic_training_skips_bad_utterances_and_its_model_loads(cli, corpus, scene):
    status, _, err = cli("train", "acoustic", *corpus, *QUICK, *TINY_WRBN, "-o", "run")
    assert status == 0 and "dev WER" in err[-2] and "nan" not in err[-2]
    assert any(line.startswith("Skipped 3 of 5") for line in err)
    emissions = beamscribe.load("backend.model=run").recogniser.emit(torch.tensor(scene[0]))
    assert emissions.log_probs.shape == (240, 81)


def test_a_language_model_of_the_users_text_steers_the_search(cli, said, scene):
    Path("text.txt").write_text(f"{said.capitalize()}.\r\nAsk Zorblat, not me!\r\n")
    status, _, err = cli("train", "lm", "text.txt", "-o", "lm")
    assert status == 0 and "perplexity" in err[-2]
    pipeline = beamscribe.load("lm.model=lm")
    assert "ZORBLAT" in pipeline.recogniser.decoder.search.ngram.vocabulary
    assert count_errors(said, pipeline.transcribe(scene, 16000).text).total == 0
