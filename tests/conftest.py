import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import beamscribe
from beamscribe.data.storage.checkpoint import ASSETS
from beamscribe.pipelines.cli import main
from beamscribe.pipelines.config import compose, defaults

CLIPS = Path(__file__).parent / "clips"


@pytest.fixture(scope="session", autouse=True)
def shipped_recogniser():
    """Within the tests' own process the default back-end is the shipped one, which needs no download."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compose, "needs_wrbn", lambda overrides, values: True)
        yield


@pytest.fixture
def users_default(monkeypatch):
    """The default back-end is the one that users get."""
    monkeypatch.setattr(compose, "needs_wrbn", defaults.needs_wrbn)


@pytest.fixture
def rng():
    torch.manual_seed(0)
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def scene():
    """The demo clip, (6, sample): a talker in noise."""
    audio = soundfile.read(ASSETS / "demo.flac", dtype="float32")[0].T
    audio.flags.writeable = False
    return audio


@pytest.fixture(scope="session")
def said():
    return (ASSETS / "demo.txt").read_text().splitlines()[0]


@pytest.fixture(scope="session")
def pipeline():
    return beamscribe.load("device=cpu")


@pytest.fixture(scope="session")
def voice():
    """Clean speech, (sample,), with the words `said`."""
    return soundfile.read(CLIPS / "first_voice.flac", dtype="float32")[0]


@pytest.fixture(scope="session")
def second_voice():
    """Clean speech by another talker, with the words `second_said`."""
    return soundfile.read(CLIPS / "second_voice.flac", dtype="float32")[0]


@pytest.fixture(scope="session")
def second_said():
    return "I FEEL LIKE A BOY OUT OF SCHOOL OR RATHER A MAN OUT OF PRISON AND MUST ENJOY MY LIBERTY IN SOME WAY"


@pytest.fixture(scope="session")
def si_sdr():
    def measure(estimate, target):
        estimate = np.asarray(estimate, float)
        target = np.asarray(target, float)
        scaled = target * (estimate @ target) / (target @ target)
        return 10 * np.log10((scaled @ scaled) / (np.sum((estimate - scaled) ** 2) + 1e-30))

    return measure


@pytest.fixture
def save(tmp_path):
    """Write (channel, sample) audio under the test's folder."""

    def write(name, audio, rate=16000, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, np.asarray(audio).T, rate, **options)
        return path

    return write


@pytest.fixture
def cli(capfdbinary, tmp_path, monkeypatch):
    """Run a command in the test's folder; gives its status, its output and the lines of its stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        out, err = (stream.decode(errors="replace") for stream in capfdbinary.readouterr())
        return status, out, err.splitlines()

    return run


@pytest.fixture
def chime(tmp_path, save, scene, said):
    """A CHiME-4 tree with one utterance, under the same id, in the real and the simulated test set."""
    root = tmp_path / "CHiME4/data"
    name = "F09_999C0201_BUS"
    for folder in ("transcriptions", "annotations"):
        (root / folder).mkdir(parents=True)
    for kind in ("real", "simu"):
        folder = f"et05_bus_{kind}"
        for number in range(7):
            save(root / f"audio/16kHz/isolated/{folder}/{name}.CH{number}.wav", scene[number - 1])
        (root / f"transcriptions/et05_{kind}.dot_all").write_text(f"[lip_smack] {said.title()} ({name})\n")
        (root / f"annotations/et05_{kind}_1ch_track.list").write_text(f"{folder}/{name}.CH4.wav\n")
        (root / f"annotations/et05_{kind}_2ch_track.list").write_text(
            f"{folder}/{name}.CH6.wav {folder}/{name}.CH1.wav"
        )
    return root.parent


@pytest.fixture
def corpus(tmp_path, save, voice, said, rng):
    """Clean speech and noise. The first is held out. The last three are too short, silent, and not pronounceable."""
    clips = [(voice, said)] * 3 + [(voice[:900], said), (0 * voice, said), (voice, "R2D2")]
    for number, (audio, _) in enumerate(clips):
        save(f"speech/1-1-{number}.flac", audio)
    (tmp_path / "speech/1-1.trans.txt").write_text("".join(f"1-1-{n} {text}\n" for n, (_, text) in enumerate(clips)))
    save("noise/hiss.wav", rng.normal(scale=0.1, size=9000))
    return ["speech", "--noise", "noise"]


@pytest.fixture
def manifest(tmp_path, save, scene, said):
    """Four utterances by two speakers, each on another pair of microphones."""
    entries = []
    for number in range(4):
        save(f"corpus/u{number}.wav", scene[[number, number + 2]])
        labels = {"speaker": "ab"[number % 2], "condition": "XY"[number // 2]}
        entries.append(json.dumps({"id": f"u{number}", "audio": f"u{number}.wav", "text": said} | labels))
    (tmp_path / "corpus/manifest.jsonl").write_text("\n".join(entries))
    return tmp_path / "corpus"


@pytest.fixture
def quick():
    """Settings for a few steps of training."""
    return ["train.steps=4", "train.warmup=1", "train.save_seconds=0", "device=cpu"]


@pytest.fixture
def chime_training(chime, save, scene, voice, rng):
    """The same tree with training data and a dev set."""
    data = chime / "data"
    text = r"Mr\. Vale of the U\. S\. ,COMMA had her G\.M\.\'S \"DOUBLE\-QUOTE \.PERIOD"
    for number in range(3):
        save(data / f"audio/16kHz/isolated/tr05_org/999_999C020{number}_ORG.wav", voice)
        for channel in range(1, 7):
            save(
                data / f"audio/16kHz/isolated/tr05_bus_real/F08_999C020{number}_BUS.CH{channel}.wav",
                scene[channel - 1, :48000],
            )
    save(data / "audio/16kHz/backgrounds/BGD_BUS.CH1.wav", rng.normal(scale=0.1, size=9000))
    (data / "transcriptions/tr05_real.dot_all").write_text("".join(f"{text} (F08_999C020{n}_BUS)\n" for n in range(3)))
    shutil.copytree(data / "audio/16kHz/isolated/et05_bus_real", data / "audio/16kHz/isolated/dt05_bus_real")
    shutil.copy(data / "transcriptions/et05_real.dot_all", data / "transcriptions/dt05_real.dot_all")
    return chime


@pytest.fixture(scope="session")
def tiny_parakeet(tmp_path_factory):
    """The folder of a Parakeet with random weights, for `backend.model=`. It writes nonsense words for any sound."""
    import transformers

    from beamscribe.pipelines.models.parakeet import KIND
    from beamscribe.pipelines.models.prepared import prepared_folder

    folder = tmp_path_factory.mktemp("tiny_parakeet")
    pieces = ["<unk>", "<pad>", *"▁A ▁the ▁cat ▁Ann ▁sat ▁on ▁we ▁go ▁so ▁is ▁it ▁no ▁up s a ed .".split()]
    encoder = {
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_attention_heads": 2,
        "num_hidden_layers": 2,
        "num_mel_bins": 32,
        "subsampling_conv_channels": 16,
    }
    config = transformers.ParakeetTDTConfig(
        encoder_config=encoder, vocab_size=len(pieces) + 1, blank_token_id=len(pieces), decoder_hidden_size=32
    )
    generator = torch.Generator().manual_seed(0)
    model = transformers.ParakeetForTDT(config)
    for name, tensor in model.state_dict().items():
        if tensor.ndim > 1:
            gain = 1 if name.startswith("encoder.layers") else 3
            tensor.normal_(std=gain * tensor[0].numel() ** -0.5, generator=generator)
        elif name.endswith("bias") or "bias_" in name or name.endswith("mean"):
            tensor.normal_(std=0.1, generator=generator)
        elif tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5, generator=generator)
    model.joint.head.weight.data *= 5  # so that it is sure of its words
    model.joint.head.bias.data[len(pieces) + 1] = -1000  # and never stays on a frame
    model.save_pretrained(folder)
    features = transformers.ParakeetFeatureExtractor(feature_size=encoder["num_mel_bins"]).to_dict()
    (folder / "processor_config.json").write_text(json.dumps({"feature_extractor": features}))
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    prepared = prepared_folder(KIND, str(folder), None)
    yield folder
    shutil.rmtree(prepared, ignore_errors=True)
    prepared.with_suffix(".lock").unlink(missing_ok=True)


@pytest.fixture(scope="session")
def hub_model():
    """Fetch a small model's folder. Only a missing network skips the test, and with CI=true not even that."""
    import huggingface_hub
    from huggingface_hub import errors

    def fetch(name):
        try:
            return Path(huggingface_hub.snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.safetensors"]))
        except errors.LocalEntryNotFoundError:
            if os.environ.get("CI") == "true":
                raise
            pytest.skip(f"needs the network, to fetch {name}")

    return fetch


@pytest.fixture
def private_cache(tmp_path, monkeypatch):
    """Keep prepared models out of the user's cache folder."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache" / name)
    return tmp_path / "cache/beamscribe"


@pytest.fixture
def threads():
    """Set how many threads torch has, for this test alone."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def no_dev_score(monkeypatch):
    """Skip the mask network's dev score, which takes longer than a few steps do."""
    monkeypatch.setattr("beamscribe.pipelines.training.mask_tasks.MaskTask.dev_score", lambda task: "skipped")
