"""`train masks`: a network that marks speech and noise, from mixtures whose speech is known."""

from dataclasses import dataclass
from pathlib import Path

from ...checks import Count, checked
from ...data.audio.sources import has_images
from ...errors import InputError
from ..models.frontend import mask_network
from .corpus import Split, read_split
from .job import Job
from .mask_tasks import ARRAY_SIZES, BinaryMaskTask, PluginMaskTask, RatioMaskTask
from .material import channel_count, images, mixing
from .options import MixtureOptions, NetworkOptions, Steps
from .run import Stage

_STAGE = Stage("masks")
_TASKS: dict[str, type[BinaryMaskTask | RatioMaskTask]] = {"blstm": BinaryMaskTask, "unet": RatioMaskTask}


@checked
@dataclass(frozen=True, kw_only=True)
class MaskOptions(NetworkOptions, MixtureOptions):
    """The settings of conf/train/masks.yaml."""

    steps: Steps
    batch: Count


def recipe(job: Job) -> Path:
    """Train a mask network, and return its file."""
    options = job.options(MaskOptions)
    if job.trains_plugin:
        network, settings = job.plugin(_STAGE.kind, options.init)
    else:
        network, settings = job.network(_STAGE.kind, mask_network, options.init)
    split = read_split(job, options.set, tokens=None)
    as_recorded = job.noise is None and _is_array_corpus(split)
    job.begin(options, [_STAGE], recordings=split.training)
    material, dev = images(job, options, split) if as_recorded else mixing(job, options, split, max(ARRAY_SIZES))
    task_class = PluginMaskTask if job.trains_plugin else _TASKS[settings["architecture"]]
    task = task_class(
        network=network, settings=settings, material=material, dev=dev, batch=options.batch, device=job.device
    )
    return job.train(task, options.schedule(options.steps), _STAGE)


def _is_array_corpus(split: Split) -> bool:
    """Tell arrays from clean speech. Arrays are refused unless the speech is known at each microphone."""
    recordings = [*split.training, *split.dev]
    counts = [channel_count(recording) for recording in recordings]
    if max(counts) == 1:
        return False
    for recording, channels in zip(recordings, counts, strict=True):
        if channels == 1 or not has_images(recording):
            advice = "For clean speech add --noise; for noisy recordings with transcripts, use 'train joint'"
            raise InputError(f"{recording.id}: masks need the speech alone at each microphone. {advice}.")
    return True
