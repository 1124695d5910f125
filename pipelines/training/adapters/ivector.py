"""`train ivector`."""

from pathlib import Path

from ..job import Job
from .setting import Setting, mixed_codes, surveyed, voice_codes


def recipe(job: Job) -> Path:
    setting = Setting(job)
    (model, settings), survey = setting.add_on("ivector", layers=setting.layers), list(setting.survey("Listening"))
    model.fit([features for features, _ in survey])
    by_voice = voice_codes(model, *surveyed(model, survey), setting.voices)
    return setting.train_injection("ivector", model, settings, mixed_codes(model, by_voice))
