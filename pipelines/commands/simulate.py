"""beamscribe simulate SPEECH NOISE -o DIR"""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...checks import as_range
from ...data.corpora.chime4 import CorpusSelection
from ...data.corpora.reader import refuse_output_in_corpus
from ...data.discovery.folders import audio_files
from ...data.inputs import find_inputs
from ...records import Recording
from ..batch.digests import sampled_digest, value_digest
from ..batch.folder import OutputFolder, input_files
from ..batch.runner import Batch
from ..batch.settings import JobSettings
from ..batch.workers import cores
from ..config.compose import Config
from ..config.keys import BATCH
from ..config.simulation import CONVERSATION, LAPELS, ConversationSettings, SimulationSettings
from ..simulation.conversations import ConversationTask, sessions
from ..simulation.files import NoiseFiles
from ..simulation.plans import conversation_plan, corpus_plan
from ..simulation.speech import Speakers
from ..simulation.task import SimulationTask
from ..simulation.utterances import UtteranceTask, draw_utterances
from .command import FOLDER_OPTIONS, Command, Option
from .task import batch_settings

_GEOMETRY = ("array", "microphones", "span", "room", "rt60", "distance", "motion")
_NOISE = ("snr", "point_noises", "diffuse")
_SESSIONS = 10  # unless count= says otherwise
_FEWEST_NOISES = 30  # recordings that a corpus draws on, however small it is
_NOISES_PER_SESSION = 3
_UTTERANCES_PER_NOISE = 2
_MINUTES_PER_WORKER = 8  # of conversation: about what pays for a worker's start


def run(config: Config, arguments: Namespace) -> int:
    """Simulate a corpus, and write its manifest."""
    settings = _settings(config, arguments)
    speech, noise = arguments.paths
    refuse_output_in_corpus([path for path in (speech, noise, arguments.responses) if path], arguments.all_output)
    plan = corpus_plan(settings, arguments.responses)
    utterances = find_inputs([speech], CorpusSelection(subset=settings.set)).all_or_raise()
    noises = audio_files(noise) if noise.is_dir() else [noise]

    # One origin for the whole corpus, whose files share their rooms. Its sources may be huge, so they are sampled.
    sources = [sorted(set(input_files(utterances))), noises, plan.measured]
    digests = [[sampled_digest(path) for path in paths if path.is_file()] for paths in sources]
    origin = frozenset([value_digest([sorted(part) for part in digests])])
    read = [path for paths in sources for path in paths]
    folder = OutputFolder(arguments.output, overwrite=arguments.overwrite, inputs=read)
    job = batch_settings(settings)
    job = replace(job, values={**job.values, "sources": digests})

    task: SimulationTask
    if isinstance(settings, ConversationSettings):
        recordings = sessions(settings.count or _SESSIONS)
        speakers = Speakers(utterances, cut=settings.turn is not None)
        task = ConversationTask(
            plan=conversation_plan(settings, plan, speakers.names),
            speakers=speakers,
            noise=_draw_noise(noises, _NOISES_PER_SESSION * len(recordings), settings.seed, folder),
            folder=folder,
            origin=origin,
        )
        job = _for_sessions(job, utterances, len(recordings) * as_range(settings.minutes)[0])
    else:
        recordings, places = draw_utterances(utterances, settings, len(plan.measured))
        folder.adopt_old_outputs(recordings, lambda _: origin, noises=[*noises, *plan.measured])
        files = _draw_noise(noises, len(recordings) // _UTTERANCES_PER_NOISE, settings.seed, folder)
        task = UtteranceTask(plan=plan, places=places, noise=files, folder=folder, origin=origin)
    return _simulate(task, Batch(recordings, job, folder, together=task.together, origin_of=lambda _: origin))


def _settings(config: Config, arguments: Namespace) -> SimulationSettings:
    """Read the settings, and refuse those that the others leave without effect."""
    if config.values.get("talkers") is None:
        config.refuse(set(CONVERSATION) - {"talkers"}, "applies to conversations. Add talkers=, as in talkers=[3,5].")
        settings = SimulationSettings.of(config.values)
    else:
        settings = ConversationSettings.of(config.values)
        config.refuse(["rooms", "failures"], "cannot apply to conversations.")
        if settings.array == LAPELS:
            config.refuse(["motion", "moves", "recorders"], "cannot apply to array=lapels.")
        if settings.recorders == 1:
            config.refuse(["offset", "drift"], "applies to recorders=2 or more.")
        if not settings.loudspeaker:
            config.refuse(["echo", "latency"], "applies to loudspeaker=true.")
    if arguments.responses:
        config.refuse([*_GEOMETRY, "recorders"], "cannot apply to measured --responses.")
    if as_range(settings.point_noises)[1] == 0 and as_range(settings.diffuse)[0] < 1:
        config.refuse(["diffuse"], "cannot apply: without point noises, all noise is diffuse.")
    return settings


def _draw_noise(paths: Sequence[Path], count: int, seed: int, folder: OutputFolder) -> NoiseFiles:
    shuffled = [paths[index] for index in np.random.default_rng([seed, 4]).permutation(len(paths))]
    return NoiseFiles(paths=shuffled, count=max(count, _FEWEST_NOISES), cache=folder.state)


def _for_sessions(job: JobSettings, utterances: Sequence[Recording], minutes: float) -> JobSettings:
    """Tell the batch what it cannot see in sessions, which have no files yet: what they hold, and how much work."""
    labels = [[utterance.id, utterance.speaker, utterance.text, utterance.span] for utterance in utterances]
    job = replace(job, values={**job.values, "labels": value_digest(labels)})
    if job.workers or job.threads:
        return job
    return replace(job, workers=max(min(cores(), job.most_workers, int(minutes / _MINUTES_PER_WORKER)), 1))


def _simulate(task: SimulationTask, batch: Batch) -> int:
    task.noise.load()  # once, and not in every worker
    for _ in batch.run(task, "Simulating", output_files=task.names, summary_files=task.SUMMARY_FILES):
        pass
    with batch.merged() as merged:
        if entries := [result.payload for _, result in merged.successes]:
            for name, text in task.summary(entries).items():
                merged.outputs.write_text(name, text)
    return batch.status()


COMMAND = Command(
    run=run,
    paths="SPEECH NOISE",
    options=(
        *FOLDER_OPTIONS,
        Option(
            "--responses",
            type=Path,
            metavar="DIR",
            help="measured impulse responses, one multi-channel file per position",
        ),
    ),
    needs_output=True,
    settings=("count", "seed", *_GEOMETRY, "rooms", *_NOISE, "failures", *CONVERSATION, *BATCH, "threads"),
    example="speech noise -o corpus count=100 array=respeaker snr=[0,10]",
    root="simulation",
)
