"""beamscribe evaluate CORPUS -o DIR"""

import os
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...backend.metrics.meeting import Collars
from ...backend.metrics.quality import QUALITY_MEASURES, require_installed
from ...data.audio.sources import has_images
from ...data.corpora.chime4 import find_root
from ...data.corpora.reader import (
    find_references,
    read_corpus,
    refuse_output_in_corpus,
    require_texts,
)
from ...data.inputs import find_enhanced, find_inputs
from ...data.transcripts.texts import require_all
from ...errors import ConfigError
from ...records import Recording
from ..batch.digests import Origin, recording_origin, stamp, value_digest
from ..batch.folder import OutputFolder, Outputs, input_files, report_refusals
from ..batch.runner import Batch
from ..config.compose import Config, as_yaml
from ..config.keys import BACKEND, BATCH, FRONTEND, MACHINE
from ..config.settings import MOST_SPEAKERS, OutputSettings, Settings
from ..evaluation.kinds import KINDS, SESSIONS, Kind, kind_of, read_given
from ..evaluation.rules import verdict
from ..evaluation.run import RESULTS, FinishedJob, Run, stage_notes, target_notes, uses_true_turns
from ..evaluation.scores import Outcome
from .command import ANNOTATIONS, DEV, FOLDER_OPTIONS, Command, Job, Option
from .evaluate_tasks import EvaluateTask, SessionTask, with_true_turns
from .score import COLLAR_OPTIONS, collars_of
from .task import corpus_selection, grouping, pipeline_batch_settings
from .tune import tune

_SETTINGS = (*FRONTEND, *BACKEND, "normaliser", "tune", *BATCH, *MACHINE)
_SCORING = ("set", "track", "normaliser")


def run(config: Config, arguments: Namespace) -> int:
    """Take a corpus through the pipeline, or read another tool's words for it, and write the scores."""
    settings = _settings(config, arguments)
    (corpus,) = arguments.paths
    refuse_output_in_corpus([corpus], arguments.all_output)
    recordings = _read(corpus, settings, arguments, settings.set)
    kind = kind_of(corpus, recordings, rates_any_audio="dnsmos" in arguments.measure)
    given = None
    if arguments.hypotheses:
        kind, given = read_given(corpus, arguments.hypotheses, recordings, kind)
    _check_for_corpus(config, settings, arguments, kind, recordings)

    read = [corpus, *filter(None, [arguments.audio, arguments.hypotheses]), *input_files(recordings)]
    folder = OutputFolder(arguments.output, overwrite=arguments.overwrite, inputs=read)
    origin_of = partial(_origin, given, bool(find_root(corpus)) and not arguments.audio)

    def origin() -> Origin:
        return frozenset().union(*map(origin_of, recordings))

    texts = None if given is None else {name: outcome.get("text", "") for name, outcome in given.items()}
    folder.adopt_old_outputs(recordings, origin_of, hypotheses=texts)
    if len(refusals := folder.refusals(kind.files, origin)) == len(kind.files):
        return report_refusals(refusals)
    if given is not None:
        outputs = folder.outputs(origin())
        outputs.save_settings(as_yaml(settings.values()))
        _write(outputs, kind, recordings, given, _describe(settings, arguments, kind, recordings))
        return outputs.status()

    tuning_status = 0
    if settings.tune:
        settings, tuning_status = tune(_dev_set(corpus, settings, arguments), settings, arguments)
    if kind is SESSIONS and settings.speakers == "auto" and settings.speaker_range == (1, 1):
        settings = replace(settings, speakers=[1, MOST_SPEAKERS])  # a baseline's front-end is scored on speakers too
    if uses_true_turns(settings):
        recordings = list(map(with_true_turns, recordings))
    task = _task(settings, arguments, kind, recordings, folder)
    job = pipeline_batch_settings(settings, words=task.words)
    job = replace(job, values={**job.values, "measures": task.quality, "words": task.words})
    batch = Batch(recordings, job, folder, together=grouping(settings), origin_of=origin_of)
    for _ in batch.run(task, "Evaluating", summary_files=kind.files):
        pass
    with batch.merged() as merged:
        found = {name: result.payload or {"error": result.error} for name, result in merged.results.items()}
        if merged.recordings:
            description = replace(_describe(settings, arguments, kind, recordings), complete=merged.complete)
            _write(merged.outputs, kind, merged.recordings, found, description)
    return max(tuning_status, batch.status())


def compare(jobs: Sequence[Job], run_jobs: Callable[[], int]) -> int:
    """Run the jobs of a multirun, and compare those that wrote their results just now."""
    folders = {job.name or "all": job.arguments.output for job in jobs}
    before = {name: stamp(folder / RESULTS) for name, folder in folders.items()}
    status = run_jobs()
    origins = {
        name: origin
        for name, folder in folders.items()
        if stamp(folder / RESULTS) not in (None, before[name])
        and (origin := OutputFolder(folder).origin_of(RESULTS)) is not None
    }
    if not origins:
        return status
    arguments = jobs[0].arguments
    folder = OutputFolder(arguments.all_output, overwrite=arguments.overwrite, inputs=arguments.paths)
    outputs = folder.outputs(frozenset().union(*origins.values()))
    folder.adopt_old_comparison([folders[name] for name in origins], outputs.origin)
    finished = [FinishedJob.read(name, folders[name], arguments.all_output) for name in origins]
    kind = finished[0].results["corpus"]
    table, page = KINDS[kind].compare([job for job in finished if job.results["corpus"] == kind])
    for name, text in (table.export("comparison") | {"comparison.html": page}).items():
        outputs.write_text(name, text)
    print(table.text())
    return max(status, outputs.status())


def _presets(arguments: Namespace) -> list[str]:
    """Leave another tool's audio unprocessed, and score its words regardless of our default back-end."""
    if arguments.hypotheses:
        return ["backend=wrbn"]
    return ["frontend=reference"] if arguments.audio else []


def _settings(config: Config, arguments: Namespace) -> Settings:
    """Check the settings against the options. Audio is measured as the front-end makes it, whatever `output` says."""
    config.check()
    settings = replace(Settings.of(config.values), output=OutputSettings())
    if settings.tune and settings.shard:
        raise ConfigError("tune=true cannot apply. Tune in one job, and give the shards its weights.")
    if settings.tune and not settings.lm.get("lm_weight"):
        raise ConfigError("tune=true cannot apply. It needs lm=lstm or lm=ngram.")
    if arguments.dev and not settings.tune:
        raise ConfigError("--dev is what tune=true fits on. Add that.")
    if arguments.hypotheses:
        config.refuse(set(_SETTINGS) - set(_SCORING), "cannot apply to --hypotheses.")
    if arguments.hypotheses and arguments.audio:
        raise ConfigError("--audio: cannot apply to --hypotheses.")
    if arguments.hypotheses and arguments.measure:
        raise ConfigError("--measure: cannot apply to --hypotheses.")
    require_installed(arguments.measure)
    if arguments.audio:  # the track names the task, and the audio has one channel
        return replace(settings, track=replace(settings.track, microphones=None))
    return settings


def _read(corpus: Path, settings: Settings, arguments: Namespace, subset: str | None) -> list[Recording]:
    needs_audio = not (arguments.audio or arguments.hypotheses)
    selection = replace(corpus_selection(settings, arguments), subset=subset, audio=needs_audio)
    recordings = find_references(corpus, selection) if os.path.exists(corpus) else None
    if recordings is None and "dnsmos" in arguments.measure:  # which any audio can be given
        recordings = find_inputs([corpus], selection).all_or_raise()
    elif recordings is None:
        recordings = read_corpus(corpus, selection)  # which says what a corpus can be
    if arguments.audio:
        return find_enhanced(arguments.audio, recordings)
    if needs_audio and settings.oracle_masks:
        unnamed = [f"the speech of {recording.id}" for recording in recordings if not recording.speech_images]
        absent = [str(path) for recording in recordings for path in recording.speech_images if not path.exists()]
        require_all(corpus, unnamed + absent)
    return recordings


def _check_for_corpus(
    config: Config, settings: Settings, arguments: Namespace, kind: Kind, recordings: Sequence[Recording]
) -> None:
    """Refuse the settings and options that this corpus leaves without effect."""
    if kind is not SESSIONS and uses_true_turns(settings):
        raise ConfigError("diariser=oracle: needs a corpus of sessions, whose reference says who speaks when.")
    if kind is not SESSIONS and collars_of(arguments) != Collars():
        raise ConfigError("--collar and --word-collar: need speakers and times, in the corpus and in the hypotheses.")
    if not _have_words(recordings):
        config.refuse([*BACKEND, "tune"], "cannot apply to a corpus without transcripts.")
    if "pesq" in arguments.measure and not any(map(has_images, recordings)):
        raise ConfigError('--measure pesq: needs the speech alone, as in a manifest\'s "speech".')


def _have_words(recordings: Sequence[Recording]) -> bool:
    return all(recording.text is not None for recording in recordings)


def _task(
    settings: Settings, arguments: Namespace, kind: Kind, recordings: Sequence[Recording], folder: OutputFolder
) -> EvaluateTask:
    """Describe the work. A session's audio, which is measured whole, is measured only on request."""
    is_measured = arguments.measure or (
        kind is not SESSIONS and any(own.speech_images or own.early_images for own in recordings)
    )
    return (SessionTask if kind is SESSIONS else EvaluateTask)(
        settings=settings,
        words=_have_words(recordings),
        quality=sorted(set(arguments.measure)),
        foreign=bool(arguments.audio),
        spool_folder=folder.path if is_measured else None,
    )


def _dev_set(corpus: Path, settings: Settings, arguments: Namespace) -> list[Recording]:
    if not arguments.dev and not find_root(corpus):
        raise ConfigError("tune=true needs a dev set. Name one with --dev CORPUS.")
    source = arguments.dev or corpus
    recordings = _read(source, settings, arguments, "dt05" if find_root(source) else None)
    require_texts(source, recordings)
    return list(map(with_true_turns, recordings)) if uses_true_turns(settings) else recordings


def _origin(given: Mapping[str, Outcome] | None, is_chime: bool, recording: Recording) -> Origin:
    """Identify a recording by its words and by the audio or hypothesis that is scored. CHiME's tracks are settings."""
    if given is not None:
        outcome = given.get(recording.id, {})
        scored: object = ["hypothesis", outcome.get("text", outcome.get("segments"))]
    else:
        scored = "CHiME-4" if is_chime else sorted(recording_origin(recording))
    return frozenset([value_digest([recording.id, recording.subset, recording.text, scored])])


def _describe(settings: Settings, arguments: Namespace, kind: Kind, recordings: Sequence[Recording]) -> Run:
    is_compared = not arguments.hypotheses and (kind is not SESSIONS or "pesq" in arguments.measure)
    return Run(
        settings=as_yaml(settings.values()),
        normaliser=settings.normaliser,
        collars=collars_of(arguments),
        rules=verdict(settings, recordings, foreign=bool(arguments.audio or arguments.hypotheses)),
        notes=[*stage_notes(settings, sessions=kind is SESSIONS), *target_notes(recordings if is_compared else ())],
    )


def _write(
    outputs: Outputs, kind: Kind, recordings: Sequence[Recording], found: Mapping[str, Outcome], description: Run
) -> None:
    table, files = kind.render(recordings, found, description)
    for name, text in files.items():
        outputs.write_text(name, text)
    print(table)


COMMAND = Command(
    run=run,
    paths="CORPUS",
    options=(
        *FOLDER_OPTIONS,
        ANNOTATIONS,
        DEV,
        Option(
            "--audio",
            type=Path,
            metavar="PATH",
            help="another tool's enhanced audio: a folder of <id>.wav, or a wav.scp",
        ),
        Option("--hypotheses", type=Path, metavar="FILE", help="another tool's words, in any form that `score` reads"),
        Option(
            "--measure", action="append", default=[], choices=QUALITY_MEASURES, help="rate the audio; may be repeated"
        ),
        *COLLAR_OPTIONS,
    ),
    needs_output=True,
    settings=_SETTINGS,
    example="CHiME4 -o out set=et05 track=6ch",
    presets=_presets,
    multirun=compare,
)
