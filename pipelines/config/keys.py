"""The names of settings: those that have an effect in each kind of command, and those that name files."""

MACHINE = ("device", "threads")
BATCH = ("workers", "shard", "set")
SPAN = ("start", "end")
ECHO = ("playback", "remote")
STAGES = ("track", "frontend", "masks", "postfilter", "channels", *ECHO, "check", "speech_model", "speech_floor")
SPEAKERS = ("speakers", "voices", "diariser")
FRONTEND = ("experiment", *STAGES, "dereverb", "turns", "separator", *SPEAKERS)
BACKEND = ("backend", "bn", "lm", "adapt", "streams")

FILE_KEYS = {
    "masks.model": "masks",
    "masks.weights": "masks",
    "postfilter.model": "masks",
    "backend.model": "acoustic",
    "backend.weights": "acoustic",
    "lm.model": "lm",
    "streams.model": "monitor",
    "adapt.model": "",
    "lm.lstm": "lstm",
    "lm.words": "",
    "speech_model": "masks",
    "voices.model": "voices",
}
"""The pipeline's settings that name a file or a model, with the kind of model unless its node gives that."""

PATH_KEYS = {
    *FILE_KEYS,
    *("train.init", "train.cache", "train.dictionary", "train.model", "train.lm", "train.ivector"),
    "hydra.sweep.dir",
}
"""The settings whose values are taken literally, and not by Hydra's grammar."""
