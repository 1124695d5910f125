"""A corpus with one talker to a recording."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...data.audio.output import CEILING, headroom
from ...data.audio.sources import open_recording
from ...data.simulation.plan import Facts, Plan
from ...data.transcripts.texts import token
from ...errors import InputError
from ...records import RATE, Recording
from ..batch.folder import Outputs
from ..config.simulation import SimulationSettings
from .files import SampleFormat
from .task import SimulationTask

_TOGETHER = 16  # utterances of one room that a worker takes at a time
_PARTS = ("audio", "speech", "noise", "early")


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where an utterance stands in the corpus."""

    number: int
    room: int
    first_in_room: bool


def draw_utterances(
    utterances: Sequence[Recording], settings: SimulationSettings, measured_rooms: int
) -> tuple[list[Recording], dict[str, Place]]:
    """Take the speech in random order, again when it runs out, and share it evenly among the rooms."""
    count = settings.count or len(utterances)
    rooms = min(settings.rooms or count, count, measured_rooms or count)
    order = np.random.default_rng(settings.seed).permutation(len(utterances))
    recordings = []
    places = {}
    for number in range(count):
        utterance = utterances[order[number % len(order)]]
        recordings.append(replace(utterance, id=f"{token(utterance.id)}_{number:06}"))
        room, remainder = divmod(number * rooms, count)
        places[recordings[-1].id] = Place(number=number, room=room, first_in_room=remainder < rooms)
    return recordings, places


@dataclass(kw_only=True)
class UtteranceTask(SimulationTask):
    """Mixes each utterance with noise in its room."""

    plan: Plan
    places: Mapping[str, Place]  # by id

    def names(self, recording: Recording) -> list[str]:
        return [f"{part}/{recording.id}.wav" for part in _PARTS]

    def together(self, recording: Recording) -> Hashable:
        place = self.places[recording.id]
        return place.room, place.number // _TOGETHER

    def simulate(self, recording: Recording, outputs: Outputs) -> Facts:
        place = self.places[recording.id]
        source = open_recording(recording)
        dry = source.read()[0]
        if not dry.any():
            raise InputError(f"{source.name}: is silent, so no SNR can be set.")
        mixture, facts = self.plan.utterance(place.number, place.room, dry, self.noises)
        images = mixture.speech, mixture.noise, mixture.early
        speech_peak, noise_peak, early_peak = (float(max(image.max(), -image.min())) for image in images)
        gain = headroom(max(speech_peak + noise_peak, early_peak))
        sample_format = SampleFormat.for_snr(facts["snr"])
        speech, noise, early = (sample_format.rounded(image, gain) for image in images)
        names = self.names(recording)
        for name, samples in zip(names, (speech + noise, speech, noise, early), strict=True):
            sample_format.write(outputs, name, samples)
        response = f"responses/{place.room}.wav"
        if place.first_in_room:
            taps = self.plan.room(place.room)[0].responses.whole[0]
            SampleFormat(24).write(outputs, response, taps.T * (CEILING / np.abs(taps).max()))
        entry = {"id": recording.id, **dict(zip(_PARTS, names, strict=True))}
        labels = {"text": recording.text, "speaker": recording.speaker, "seconds": len(speech) / RATE}
        return {**entry, **labels, **facts, "response": response}
