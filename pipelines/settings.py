"""The top-level settings that have an effect in each kind of command."""

ENHANCEMENT = tuple("track frontend masks dereverb postfilter channels set check turns device threads".split())
RECOGNITION = (*ENHANCEMENT, "backend", "lm")
TRAINING = ("model", "train", "seed", "device", "threads")
