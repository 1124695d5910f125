"""Diarising separate recorders, which come and go.

A seat is known only at one set of microphones. So each set's blocks are diarised alone, and the voice says who is who.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from ...records import SpeakerTurn, joined_turns
from ..networks.voices import VoiceNetwork
from .diariser import Diarisation, diarise
from .observations import Observation

_RUNS = 0.25  # of a block, for which a recorder must have run to count in it
_SILENT = 1e-4  # of a direction of unit length
_NEWCOMER = 0.45  # the cosine with every known voice under which a speaker is somebody else
_WELL_KNOWN = 20  # seconds of their speech; with fewer they must be more unlike
_LEAST_SECONDS = 3
_TOUCHING = 0.3  # seconds


@dataclass(frozen=True)
class _Part:
    """The blocks in which exactly these channels run. The others count as failed."""

    observations: Iterable[Observation]
    running: tuple[bool, ...]

    def __iter__(self) -> Iterator[Observation]:
        for seen in self.observations:
            if _running(seen) == self.running:
                conditions = seen.conditions.clone()
                conditions[0] |= ~conditions.new_tensor(self.running)
                yield replace(seen, conditions=conditions)


def diarise_recorders(observations: Iterable[Observation], network: VoiceNetwork, least: int, most: int) -> Diarisation:
    """Do as `diarise` does, beginning with the part that tells most about the speakers."""
    evidence = Counter[tuple[bool, ...]]()
    for seen in observations:
        running = _running(seen)
        evidence[running] += round(float(seen.speech_probability.sum())) * min(sum(running), 3) ** 2
    voices: dict[str, Tensor] = {}
    turns: list[SpeakerTurn] = []
    for number, (running, _) in enumerate(evidence.most_common()):
        # One person taken for two is put right by their voice, and two taken for one are not.
        found = diarise(_Part(observations, running), network, max(least, len(voices)), most)
        known = dict(voices)
        names = {}
        for speaker in dict.fromkeys(str(turn.speaker) for turn in found.turns):
            names[speaker] = _known_as(speaker, found, known, len(voices) < most) or f"{number} {speaker}"
            if speaker in found.voices:
                voices.setdefault(names[speaker], found.voices[speaker])
        turns += [replace(turn, speaker=names[str(turn.speaker)]) for turn in found.turns]
    return _renamed(joined_turns(turns, _TOUCHING), voices)


def _running(seen: Observation) -> tuple[bool, ...]:
    sounds = seen.directions.abs().amax((0, 2)) > _SILENT
    return tuple((sounds.float().mean(1) > _RUNS).tolist())


def _known_as(speaker: str, found: Diarisation, known: Mapping[str, Tensor], has_room: bool) -> str | None:
    """Return the known person whom a part's speaker is, or None for somebody new."""
    if not known:
        return None
    if speaker not in found.voices:
        return next(iter(known))
    likeness = {name: float(voice @ found.voices[speaker]) for name, voice in known.items()}
    closest = max(likeness, key=likeness.__getitem__)
    seconds = sum(turn.end - turn.start for turn in found.turns if turn.speaker == speaker)
    is_unlike = likeness[closest] < _NEWCOMER * min(seconds / _WELL_KNOWN, 1) ** 0.5
    return None if has_room and is_unlike and seconds >= _LEAST_SECONDS else closest


def _renamed(turns: Sequence[SpeakerTurn], voices: Mapping[str, Tensor]) -> Diarisation:
    """Number the speakers as they first speak."""
    speakers = dict.fromkeys(str(turn.speaker) for turn in turns)
    names = {speaker: f"S{number}" for number, speaker in enumerate(speakers, 1)}
    return Diarisation(
        turns=tuple(replace(turn, speaker=names[str(turn.speaker)]) for turn in turns),
        voices={names[speaker]: voice for speaker, voice in voices.items()},
    )
