"""The top-level settings that have an effect in each kind of command."""

MACHINE = ("device", "threads")
FRONTEND = ("experiment", "track", "frontend", "masks", "dereverb", "postfilter", "channels", "check", "turns")
BACKEND = ("backend", "bn", "lm", "speech_floor")
TRAINING = ("model", "train", "seed")
