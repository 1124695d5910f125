"""Drawing a conversation: its talkers, room, turns and recorders."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...records import RATE, SpeakerTurn, Supervision
from .phrases import Script
from .plan import Facts, Plan, rounded
from .rooms import Range, Responses, compute_responses
from .scene import Acoustics
from .seating import Equipment, consecutive, draw_seating
from .session import Loudspeaker, Session, Spoken
from .turn_taking import EDGE, Floor, Manner, take_turns

_MOVE = (0.3, 0.7)  # the part of a conversation in which someone changes seat

ScriptOf = Callable[[str, np.random.Generator], Script]
"""Gives a speaker's speech, from a random place on."""


@dataclass(frozen=True, kw_only=True)
class Recorder:
    """One file of a conversation."""

    channels: range
    first: int  # the sample of the session at which it starts
    last: int
    drift: float  # millionths by which its clock runs fast


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """All that was drawn for one session."""

    session: Session
    speakers: Sequence[str]  # by talker
    reference: Sequence[Supervision]
    recorders: Sequence[Recorder]
    facts: Facts


@dataclass(frozen=True, kw_only=True)
class _Talker:
    gain: float
    ways: Sequence[range]  # of their seat, and of another if they change seats
    moves_at: float  # seconds


@dataclass(frozen=True, eq=False, kw_only=True)
class ConversationPlan:
    """What conversations are drawn from. conf/simulation.yaml comments each range."""

    plan: Plan
    speakers: Sequence[str]
    talkers: tuple[int, int]
    minutes: Range
    turn: Range
    pause: Range
    overlap: Range
    replies: Range
    level: Range
    moves: float
    equipment: Equipment
    offset: Range
    drift: Range
    echo: Range
    latency: Range

    def draw(self, number: int, script_of: ScriptOf) -> Conversation:
        """Draw a conversation. Who says what and when does not depend on the room or the equipment."""
        talk_rng, room_rng, recipe_rng, rng = np.random.default_rng([self.plan.seed, 3, number]).spawn(4)
        count = talk_rng.integers(*self.talkers, endpoint=True)
        speakers = [self.speakers[index] for index in talk_rng.choice(len(self.speakers), count, replace=False)]
        floor = take_turns(talk_rng, [script_of(name, talk_rng) for name in speakers], self._manner(talk_rng))
        samples = round((floor.end + EDGE) * RATE)

        in_room = len(speakers) - self.equipment.loudspeaker
        seats = (1 + (room_rng.random(in_room) < self.moves)).tolist()
        responses, ways, facts = self._room(room_rng, sum(seats))
        talkers = [
            _Talker(
                gain=10 ** (rng.uniform(*self.level) / 20),
                ways=ways[own.start : own.stop],
                moves_at=rng.uniform(*_MOVE) * floor.end,
            )
            for own in consecutive(seats)
        ]
        loudspeaker = None
        if self.equipment.loudspeaker:
            remote, loudspeaker = self._remote_talker(rng, responses, talkers, ways[-1])
            talkers.append(remote)
            facts["loudspeaker"] = {"speaker": speakers[-1], "latency": loudspeaker.latency / RATE}
        session = Session(
            acoustics=Acoustics(responses),
            recipe=self.plan.recipe(recipe_rng, responses),
            turns=_in_seats(rng, floor, talkers),
            samples=samples,
            loudspeaker=loudspeaker,
        )
        return Conversation(
            session=session,
            speakers=speakers,
            reference=_reference(floor, speakers),
            recorders=self._recorders(rng, session),
            facts=_describe(session, floor, speakers, talkers, facts),
        )

    def _manner(self, rng: np.random.Generator) -> Manner:
        return Manner(
            seconds=60 * rng.uniform(*self.minutes),
            turn=self.turn,
            pause=self.pause,
            overlap=rng.uniform(*self.overlap),
            replies=rng.uniform(*self.replies),
        )

    def _room(self, rng: np.random.Generator, seats: int) -> tuple[Responses, list[range], Facts]:
        """Return the room's responses, the sources of each seat and then of the loudspeaker, and its description."""
        plan = self.plan
        if plan.measured:
            count = seats + self.equipment.loudspeaker
            places = [plan.measured[index] for index in rng.choice(len(plan.measured), count, replace=False)]
            names = [path.name for path in places]
            return plan.measured_room(places, rng), consecutive([1] * count), {"places": names}
        motions = rng.uniform(*plan.motion, seats).tolist()
        room, ways = draw_seating(rng, plan.ranges, self.equipment, motions, plan.point_noises[1])
        facts = {"room": room.size, "microphones": room.mics.T, "rt60": room.rt60, "places": room.sources}
        return compute_responses(room), ways, rounded(facts)

    def _remote_talker(
        self, rng: np.random.Generator, responses: Responses, in_room: Sequence[_Talker], way: range
    ) -> tuple[_Talker, Loudspeaker]:
        """Set the echo against the others' mean power at the microphones, and the playback channel to that power."""
        path_powers = np.square(responses.whole).sum(2).mean(1)
        others = float(np.mean([talker.gain**2 * path_powers[talker.ways[0].start] for talker in in_room]))
        gain = (others / float(path_powers[way.start])) ** 0.5 * 10 ** (rng.uniform(*self.echo) / 20)
        loudspeaker = Loudspeaker(
            talker=len(in_room), latency=round(rng.uniform(*self.latency) * RATE), gain=others**0.5
        )
        return _Talker(gain=gain, ways=[way], moves_at=0), loudspeaker

    def _recorders(self, rng: np.random.Generator, session: Session) -> list[Recorder]:
        """Share the channels out. The first recorder runs throughout, and its clock is the reference's."""
        count = self.equipment.recorders
        first, *others = consecutive([session.channels // count] * count)
        recorders = [Recorder(channels=first, first=0, last=session.samples, drift=0)]
        for channels in others:
            late, early = (round(seconds * RATE) for seconds in rng.uniform(*self.offset, 2).tolist())
            drift = round(rng.uniform(*self.drift), 2)
            recorders.append(Recorder(channels=channels, first=late, last=session.samples - early, drift=drift))
        return recorders


def _in_seats(rng: np.random.Generator, floor: Floor, talkers: Sequence[_Talker]) -> list[Spoken]:
    """Put each turn in its talker's seat. In a turn they move on from where they stopped to anywhere on their way."""
    stopped = [0.0] * len(talkers)
    spoken = []
    for turn in floor.turns:
        talker = talkers[turn.talker]
        walk = stopped[turn.talker], rng.random()
        stopped[turn.talker] = walk[1]
        way = talker.ways[0 if turn.start < talker.moves_at else -1]
        spoken.append(
            Spoken(talker=turn.talker, offset=turn.offset, dry=turn.phrase.audio, gain=talker.gain, way=way, walk=walk)
        )
    return spoken


def _reference(floor: Floor, speakers: Sequence[str]) -> list[Supervision]:
    return [
        Supervision(
            turn=SpeakerTurn(start=round(turn.start, 3), end=round(turn.end, 3), speaker=speakers[turn.talker]),
            text=turn.phrase.text,
        )
        for turn in floor.turns
    ]


def _describe(
    session: Session, floor: Floor, speakers: Sequence[str], talkers: Sequence[_Talker], room: Facts
) -> Facts:
    """Describe a conversation as it came out. The room's `places` become each talker's seats."""
    described = {}
    for name, talker in zip(speakers, talkers, strict=True):
        facts = {"level": 20 * np.log10(talker.gain)} | ({"moves_at": talker.moves_at} if len(talker.ways) > 1 else {})
        described[name] = rounded(facts) | {"seats": [room["places"][way.start] for way in talker.ways]}
    shares = {"overlap": floor.overlapped / floor.speech, "replies": floor.replies / len(floor.turns)}
    return {
        "seconds": session.samples / RATE,
        "snr": session.recipe.snr,
        **rounded(shares),
        "talkers": described,
        **{name: value for name, value in room.items() if name != "places"},
    }
