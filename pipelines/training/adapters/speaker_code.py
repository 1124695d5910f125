"""`train speaker_code`."""

from pathlib import Path

from ..job import Job
from .setting import Setting


def recipe(job: Job) -> Path:
    setting = Setting(job)
    model, settings = setting.add_on("speaker_code", layers=setting.layers, speakers=setting.voices)
    return setting.train_injection("speaker_code", model, settings, lambda rng, features, voices: model(voices))
