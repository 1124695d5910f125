"""The typed settings of `simulate`. conf/simulation.yaml comments each one."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from ...checks import Flag, Fraction, OptionalCount, Rule, Whole, as_range, checked, list_of, number, range_of, whole
from ...errors import ConfigError, settings_of
from .settings import BatchSettings, Node

Ends = float | list[float]
"""One value, or a range [from, to]."""
LAPELS = "lapels"
"""The `array` that is a microphone on each talker."""
_Side = Annotated[Ends, range_of(number(1.8, 100))]
_POINT = Rule("[x,y,z]", lambda value: list_of(number(-10, 10)).accepts(value) and len(value) == 3)


def _is_array(value: Any) -> bool:
    return isinstance(value, str) or list_of(_POINT).accepts(value)


@checked
@dataclass(frozen=True, kw_only=True)
class RoomSize:
    """The sides of a room, in metres."""

    length: _Side
    width: _Side
    height: _Side


@checked
@dataclass(frozen=True, kw_only=True)
class SimulationSettings(BatchSettings):
    """What a simulated corpus is drawn from."""

    count: OptionalCount
    seed: Whole
    array: Annotated[str | list[list[float]], Rule("a name, or a list of [x,y,z] in metres", _is_array)]
    microphones: OptionalCount
    span: Annotated[float | None, number(0.01, 10).or_null()]
    rooms: OptionalCount
    room: RoomSize
    rt60: Annotated[Ends, range_of(number(0, 10))]
    distance: Annotated[Ends, range_of(number(0.1, 100))]
    motion: Annotated[Ends, range_of(number(0, 100))]
    snr: Annotated[Ends, range_of(number(-40, 80))]
    point_noises: Annotated[Ends, range_of(whole(0, 8))]
    diffuse: Annotated[Ends, range_of(number(0, 1))]
    failures: Fraction

    @classmethod
    def of(cls, values: Node) -> Self:
        with settings_of("room"):
            room = RoomSize(**values["room"])
        return super().of({**values, "room": room})


@checked
@dataclass(frozen=True, kw_only=True)
class ConversationSettings(SimulationSettings):
    """What a corpus of conversations is drawn from."""

    talkers: Annotated[Ends, range_of(whole(1, 12))]
    minutes: Annotated[Ends, range_of(number(0.1, 180))]
    turn: Annotated[Ends | None, range_of(number(0.5, 60)).or_null()]
    pause: Annotated[Ends, range_of(number(0, 60))]
    overlap: Annotated[Ends, range_of(number(0, 0.5))]
    replies: Annotated[Ends, range_of(number(0, 0.5))]
    level: Annotated[Ends, range_of(number(-30, 30))]
    moves: Fraction
    recorders: Annotated[int, whole(1, 16)]
    offset: Annotated[Ends, range_of(number(0, 3600))]
    drift: Annotated[Ends, range_of(number(-1000, 1000))]
    loudspeaker: Flag
    echo: Annotated[Ends, range_of(number(-30, 30))]
    latency: Annotated[Ends, range_of(number(0, 1))]

    def __post_init__(self) -> None:
        if self.loudspeaker and as_range(self.talkers)[0] < 2:
            raise ConfigError("loudspeaker=true: needs two talkers or more, since one of them is remote.")
        if self.loudspeaker and self.recorders > 1:
            raise ConfigError("loudspeaker=true: cannot apply to separate recorders, which have no playback channel.")
        if self.recorders > 1 and as_range(self.offset)[1] > 20 * as_range(self.minutes)[0]:
            raise ConfigError(f"offset={self.offset}: must be at most a third of the shortest session, in seconds.")


CONVERSATION = tuple(ConversationSettings.__annotations__)
"""The settings that only conversations have."""
