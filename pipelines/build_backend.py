"""Constructing a recogniser from the config. Apart from `build`, because `enhance` does without numba."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from omegaconf import DictConfig

from ..backend.lexicon import Lexicon
from ..backend.pretrained import Wav2vec2, Whisper
from ..backend.recogniser import CtcRecogniser, Recogniser, emit
from ..backend.search import Search
from ..backend.wrbn import Wrbn
from ..errors import ConfigError, InputError
from .build import build_stage, model_path
from .language_model import lexicon_for, load_ngram, read_words
from .weights import load_network

_GROUPS = {"wrbn": ("bn", "lm"), "wav2vec2": ("lm",), "whisper": ()}


def build_recogniser(config: DictConfig, device: torch.device) -> Recogniser:
    backend = config.backend
    if "_target_" in backend:
        return build_stage("backend", backend)
    for group in ("bn", "lm"):
        if config.get(group) and group not in _GROUPS[backend.name]:
            raise ConfigError(f"{group}= cannot apply to backend={backend.name}.")
    if backend.name == "wrbn":
        network = load_network(model_path(backend.model, "acoustic"), "acoustic", Wrbn)[0].to(device)
        return CtcRecogniser(partial(emit, network, mode=config.bn.mode), build_search(config.lm, network.units))
    if backend.name == "wav2vec2":
        model = Wav2vec2(*_pretrained(backend, "AutoModelForCTC", device))
        return CtcRecogniser(model, build_search(config.lm, model.lexicon))
    if config.turns.longest > 30:
        raise ConfigError("turns.longest: Whisper hears at most 30 seconds at a time.")
    loaded = _pretrained(backend, "WhisperForConditionalGeneration", device, attn_implementation="eager")
    try:
        return Whisper(*loaded, backend.language)
    except ValueError as error:
        raise ConfigError(f"backend.language={backend.language}: {error}.") from error


def build_search(config: DictConfig, units: str | Callable[[Sequence[str]], Lexicon]) -> Search:
    """config: the `lm` group. units: the name of our own, or what spells a vocabulary in another model's."""
    ngram, ready = load_ngram(model_path(config.model, "lm"))
    own = read_words(Path(config.words)) if config.words else {}
    ngram = ngram.with_words(own)
    lexicon = (
        units(ngram.vocabulary) if callable(units) else lexicon_for(ngram.vocabulary, units, ready.get(units), own)
    )
    return Search(lexicon, ngram, config.lm_weight, config.word_bonus, config.beam, config.max_tokens)


def _pretrained(backend: DictConfig, kind: str, device: torch.device, **options: str) -> tuple[Any, Any]:
    """The model and its processor."""
    try:
        import transformers
    except ImportError as error:
        raise ConfigError(
            f"backend={backend.name} needs the [pretrained] extra: pip install 'transformers>=5'"
        ) from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        loader = getattr(transformers, kind)
        model, notes = loader.from_pretrained(backend.model, output_loading_info=True, **options)
        processor = transformers.AutoProcessor.from_pretrained(backend.model)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{backend.model}: cannot be loaded ({str(error).splitlines()[0]})") from error
    if any("masked_spec_embed" not in name for name in notes["missing_keys"]):
        raise InputError(f"{backend.model}: lacks weights that backend={backend.name} needs.")
    return model.to(device).eval(), processor
