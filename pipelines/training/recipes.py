"""From the config and the user's corpora to a training run."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import torch
from omegaconf import DictConfig, OmegaConf

from ...backend.lexicon import PHONES, UNITS
from ...backend.normalise import spoken_text
from ...backend.recogniser import emit
from ...backend.scoring import Errors, count_errors
from ...backend.spelling import Phones
from ...backend.wrbn import Wrbn
from ...data.audio import AudioFile
from ...data.chime4 import find_root
from ...data.clips import Clips
from ...data.corpora import read_corpus
from ...data.inputs import audio_files
from ...data.lm_files import CMUDICT, read_dictionary
from ...data.noise import NoiseSource
from ...data.rooms import RoomBank
from ...data.text import read_lines
from ...errors import ConfigError, InputError
from ...records import Recording
from ..build import build_frontend, mask_loader, mask_network, model_path, prepare_device
from ..build_backend import build_search
from ..config import compose
from ..progress import track
from ..runner import save_config
from ..weights import Network, load_network
from .acoustic import AcousticTask
from .lm import train_lm
from .loop import Schedule, Task, train
from .masks import ARRAY_SIZES, MaskTask
from .material import Material
from .targets import make_targets

log = logging.getLogger("beamscribe")
Item = TypeVar("Item")
_DEV_UTTERANCES = 40
_DEV_SENTENCES = 2000


@dataclass(frozen=True)
class Job:
    corpora: Sequence[Path]
    dev: Path | None
    noise: Path | None
    folder: Path


def masks(config: DictConfig, job: Job) -> Path:
    network, settings = _network(config, "masks", mask_network)
    material, dev = _materials(config, job, max(ARRAY_SIZES))
    return _train(MaskTask(network, settings, material, dev, config.train.batch), config, job)


def acoustic(config: DictConfig, job: Job) -> Path:
    network, settings = _network(config, "acoustic", Wrbn)
    dictionary, (material, dev) = _dictionary(config), _materials(config, job, 1)
    targets = make_targets(material, dictionary, _cache(config, job))
    shipped, device = compose(["dereverb=none"]), next(network.parameters()).device
    postfilter = build_frontend(shipped, mask_loader(device)).frontend
    search = build_search(shipped.lm, network.units)

    def dev_score() -> str:
        errors = Errors()
        for clip, text in enumerate(dev.texts):
            audio = dev.mix(np.random.default_rng(clip), dev.speech[clip], 1).audio[0]
            emissions = emit(network, torch.from_numpy(audio).to(device))
            errors += count_errors(text, search(emissions)[0].text)
        return f"WER {errors.wer:.1f} % on {errors.words} words in noise"

    options = postfilter, config.train.batch_seconds, config.train.frame_weight, config.train.enhanced
    return _train(AcousticTask(network, settings, material, targets, dev_score, *options), config, job)


def lm(config: DictConfig, job: Job) -> Path:
    if job.noise is not None or config.get("model"):
        raise ConfigError("--noise and model= cannot apply to a language model.")
    if config.train.units not in UNITS:
        raise ConfigError(f"train.units={config.train.units}: choose from {', '.join(UNITS)}.")

    def sentences(path: Path, subset: str) -> list[str]:
        lines = [recording.text or "" for recording in _corpus(path, subset)] if path.is_dir() else read_lines(path)
        return [text for line in lines if (text := spoken_text(line))]

    text = [sentence for path in job.corpora for sentence in sentences(path, "tr05")]
    # A user's every sentence should count, so without --dev the score is on some that the model has seen.
    dev = sentences(job.dev, "dt05") if job.dev else _spread(text, _DEV_SENTENCES)
    options = {key: config.train[key] for key in ("units", "order", "size", "words")}
    dictionary = _dictionary(config)
    save_config(job.folder, config)
    return train_lm(text, dev, dictionary, job.folder, **options)


def _network(config: DictConfig, kind: str, construct: Callable[..., Network]) -> tuple[Network, dict[str, Any]]:
    device, settings = prepare_device(config), cast(dict[str, Any], OmegaConf.to_container(config.model))
    torch.manual_seed(config.seed)
    try:
        network = construct(**settings)
    except (TypeError, KeyError) as error:
        raise ConfigError(f"model= does not describe a network for 'train {kind}' ({error}).") from error
    if config.train.init is not None:
        start = load_network(model_path(config.train.init, kind), kind, construct)[0].state_dict()
        if {k: v.shape for k, v in start.items()} != {k: v.shape for k, v in network.state_dict().items()}:
            raise ConfigError(f"train.init={config.train.init}: is another size of network. Set model= to match it.")
        network.load_state_dict(start)
    return network.to(device), settings


def _materials(config: DictConfig, job: Job, channels: int) -> tuple[Material, Material]:
    """For training and for the dev score. Without --dev, that is one utterance in twenty, up to a limit."""
    recordings = [recording for path in job.corpora for recording in _corpus(path, "tr05")]
    if job.dev is not None:
        dev = _spread(_corpus(job.dev, "dt05"), _DEV_UTTERANCES)
    elif len(recordings) < 2:
        raise InputError(f"{job.corpora[0]}: has one utterance; training needs another for the dev score.")
    else:
        dev = _spread(recordings, min(len(recordings) // 20 + 1, _DEV_UTTERANCES))
        recordings = [recording for recording in recordings if recording not in dev]
    cache = _cache(config, job)
    noise = _clips(cache, audio_files(job.noise)) if job.noise else None
    if noise is None:
        log.warning("No --noise folder: mixing with babble and synthetic noise alone.")

    def material(part: list[Recording], count: int, seed: int) -> Material:
        rooms = RoomBank(count, channels, seed, cache / "rooms")
        speech, texts = _clips(cache, [r.sources[0] for r in part]), [spoken_text(r.text or "") for r in part]
        return Material(speech, texts, NoiseSource(speech, noise), rooms, tuple(config.train.snr), config.train.clean)

    return material(recordings, config.train.rooms, seed=0), material(dev, _DEV_UTTERANCES, seed=1)


def _corpus(path: Path, subset: str) -> list[Recording]:
    return read_corpus(path, subset=subset if find_root(path) else None)


def _spread(items: list[Item], count: int) -> list[Item]:
    return items[:: -(-len(items) // count) or 1]


def _clips(cache: Path, files: Sequence[Path]) -> Clips:
    return Clips.cached(cache, files, lambda: (AudioFile(path).read()[0] for path in track(files, "Decoding")))


def _cache(config: DictConfig, job: Job) -> Path:
    return Path(config.train.cache or job.folder / "cache")


def _dictionary(config: DictConfig) -> dict[str, list[Phones]]:
    own = read_dictionary(Path(config.train.dictionary), PHONES) if config.train.dictionary else {}
    return read_dictionary(CMUDICT, PHONES) | own


def _train(task: Task, config: DictConfig, job: Job) -> Path:
    options = {field.name: config.train[field.name] for field in fields(Schedule) if field.name != "seed"}
    save_config(job.folder, config)
    return train(task, Schedule(seed=config.seed, **options), job.folder)
