"""From the settings of `simulate` to what a corpus is drawn from. What cannot be had is refused here."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...checks import as_range
from ...data.audio.files import AudioFile
from ...data.audio.samples import MAX_CHANNELS
from ...data.discovery.folders import audio_files
from ...data.simulation import arrays
from ...data.simulation.conversation import ConversationPlan
from ...data.simulation.plan import Plan
from ...data.simulation.rooms import Ranges, draw_room
from ...data.simulation.seating import Equipment, draw_seating
from ...errors import ConfigError, InputError
from ..config.simulation import LAPELS, ConversationSettings, SimulationSettings


def corpus_plan(settings: SimulationSettings, responses: Path | None) -> Plan:
    """Return the plan of the rooms and the noise. `responses` is a folder of measured ones."""
    measured = audio_files(responses) if responses else []
    if len({AudioFile(path).channels for path in measured}) > 1:
        raise InputError(f"{responses}: its responses differ in their numbers of channels.")
    ranges = Ranges(
        size=[as_range(side) for side in (settings.room.length, settings.room.width, settings.room.height)],
        rt60=as_range(settings.rt60),
        distance=as_range(settings.distance),
        high_band_rt60=(1, 1),
    )
    plan = Plan(
        seed=settings.seed,
        array=_array(settings),
        ranges=ranges,
        motion=as_range(settings.motion),
        measured=measured,
        snr=as_range(settings.snr),
        point_noises=as_range(settings.point_noises),
        diffuse=as_range(settings.diffuse),
        failures=settings.failures,
    )
    draw_room(np.random.default_rng(0), plan.array, replace(ranges, motion=plan.motion[1]), plan.point_noises[1])
    return plan


def conversation_plan(settings: ConversationSettings, plan: Plan, speakers: Sequence[str]) -> ConversationPlan:
    """Return the plan of conversations among some of these speakers."""
    most = as_range(settings.talkers)[1]
    if most > len(speakers):
        raise ConfigError(f"talkers={settings.talkers}: the speech has only {len(speakers)} speakers.")
    array = None if settings.array == LAPELS else plan.array
    equipment = Equipment(array=array, recorders=settings.recorders, loudspeaker=settings.loudspeaker)
    seats = (most - settings.loudspeaker) * (2 if settings.moves else 1)
    if not plan.measured:
        draw_seating(np.random.default_rng(0), plan.ranges, equipment, [plan.motion[1]] * seats, plan.point_noises[1])
    elif (needed := seats + settings.loudspeaker) > len(plan.measured):
        raise ConfigError(f"--responses: has {len(plan.measured)} positions, but a session may need {needed}.")
    channels = AudioFile(plan.measured[0]).channels if plan.measured else plan.array.shape[1]
    if channels * settings.recorders + settings.loudspeaker > MAX_CHANNELS:
        raise ConfigError(f"A session would have more than {MAX_CHANNELS} channels, which is the limit.")
    return ConversationPlan(
        plan=plan,
        speakers=speakers,
        talkers=as_range(settings.talkers),
        minutes=as_range(settings.minutes),
        turn=as_range(settings.turn or 0),
        pause=as_range(settings.pause),
        overlap=as_range(settings.overlap),
        replies=as_range(settings.replies),
        level=as_range(settings.level),
        moves=settings.moves,
        equipment=equipment,
        offset=as_range(settings.offset),
        drift=as_range(settings.drift),
        echo=as_range(settings.echo),
        latency=as_range(settings.latency),
    )


def _array(settings: SimulationSettings) -> np.ndarray:
    """Return the microphones' positions, (xyz, channel), around their centre."""
    name = settings.array if isinstance(settings.array, str) else None
    if name in arrays.SIZED:
        shape, count, span = arrays.SIZED[name]
        array = shape(min(settings.microphones or count, MAX_CHANNELS + 1), settings.span or span)
    elif settings.microphones or settings.span:
        raise ConfigError("microphones= and span= size array=circular and array=linear alone.")
    elif name is None:
        array = np.array(settings.array, float).T
    elif name in arrays.FIXED:
        array = arrays.FIXED[name]
    elif name == LAPELS and isinstance(settings, ConversationSettings):
        array = np.zeros((3, 1))  # the middle of the table
    else:
        names = ", ".join([*arrays.FIXED, *arrays.SIZED])
        raise ConfigError(f"array={name}: choose from {names}, or with talkers= {LAPELS}, or give [[x,y,z],...].")
    if array.shape[1] > MAX_CHANNELS:
        raise ConfigError(f"The array has more than {MAX_CHANNELS} microphones, which is the limit.")
    return array - array.mean(1, keepdims=True)
