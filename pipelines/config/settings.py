"""The typed settings of the commands that run the pipeline. conf/config.yaml comments each one."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Annotated, Any, Self

from ...checks import (
    TEXT,
    Count,
    Flag,
    Fraction,
    OptionalCount,
    OptionalText,
    Positive,
    Rule,
    Text,
    as_range,
    checked,
    list_of,
    number,
    one_of,
    range_of,
    whole,
)
from ...errors import ConfigError, settings_of
from ...records import MOST_PLAYBACK, RATE
from .keys import FILE_KEYS

Node = Mapping[str, Any]


def _is_shard(value: Any) -> bool:
    parts = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(value))
    return parts is not None and 1 <= int(parts[1]) <= int(parts[2])


def _are_channels(value: Any) -> bool:
    return list_of(whole(1)).accepts(value) and len(value) == len(set(value))


def _is_rate(value: Any) -> bool:
    return value == "input" or whole(4000, 768000).accepts(value)


def _are_names(value: Any) -> bool:
    return TEXT.accepts(value) or list_of(TEXT).accepts(value)


_Shard = Annotated[str | None, Rule("a part and the number of parts, such as 3/8", _is_shard).or_null()]
_Channels = Annotated[
    list[int] | None, Rule("a list of different microphones from 1, such as [1,2,5]", _are_channels).or_null()
]
_PLAYBACK = Rule(
    f"auto, none, or a list of up to {MOST_PLAYBACK} different channels from 1, such as [5,6]",
    lambda value: value in ("auto", "none") or (_are_channels(value) and len(value) <= MOST_PLAYBACK),
)
MOST_SPEAKERS = 30
_COUNTS = range_of(whole(1, MOST_SPEAKERS))
_SPEAKERS = Rule(f"auto, {_COUNTS.description}", lambda value: value == "auto" or _COUNTS.accepts(value))
_Time = Annotated[float | None, Rule("a number of seconds", number(0, 1e9).accepts).or_null()]


@checked
@dataclass(frozen=True, kw_only=True)
class MachineSettings:
    """Where networks run."""

    device: Annotated[str, one_of("auto", "cpu", "cuda")]
    threads: OptionalCount


@checked
@dataclass(frozen=True, kw_only=True)
class BatchSettings:
    """How a command shares out its recordings."""

    set: OptionalText
    workers: OptionalCount
    threads: OptionalCount
    shard: _Shard

    @classmethod
    def of(cls, values: Node) -> Self:
        """Check a composed config, and keep the keys that this class has."""
        return cls(**{item.name: values[item.name] for item in fields(cls) if item.name in values})

    def values(self) -> dict[str, Any]:
        """Return the settings as a config that gives them again."""
        return asdict(self)


@checked
@dataclass(frozen=True, kw_only=True)
class Track:
    """How many microphones a recording must have, and which is preferred as the reference."""

    name: Text
    microphones: OptionalCount
    reference: OptionalCount


@checked
@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    """The rate and loudness of enhanced audio. The defaults leave it as the front-end made it."""

    rate: Annotated[int | str, Rule("input, or a rate from 4000 to 768000", _is_rate)] = RATE
    loudness: Annotated[float | None, Rule("from -50 to -10 LUFS", number(-50, -10).accepts).or_null()] = None


@checked
@dataclass(frozen=True, kw_only=True)
class StreamSettings:
    """The time constants of live processing, in seconds."""

    window: Positive
    speech_memory: Positive
    noise_memory: Positive
    statistics: Positive
    pause: Positive


@checked
@dataclass(frozen=True, kw_only=True)
class RecogniserTraits:
    """What a back-end's file says of it, so that nothing needs to load it, or to know its name, to find out."""

    name: Text
    uses: list[str]
    most_workers: Count
    pretrained: Flag
    partials_from: OptionalText = None


@checked
@dataclass(frozen=True, kw_only=True)
class VoiceSettings:
    """The network that tells voices apart."""

    model: Text = "resnet"


_SECTIONS = {
    "voices": VoiceSettings,
    "track": Track,
    "output": OutputSettings,
    "stream": StreamSettings,
    "recogniser": RecogniserTraits,
}


@checked
@dataclass(frozen=True, kw_only=True)
class Settings(BatchSettings, MachineSettings):
    """Everything that shapes the pipeline. Each `Node` is checked by the stage that it describes."""

    channels: _Channels
    playback: Annotated[str | list[int], _PLAYBACK] = "none"  # as it was for a saved config without it
    remote: Annotated[str, one_of("auto", "keep", "drop")] = "auto"
    start: _Time
    end: _Time
    track: Track
    speakers: Annotated[str | int | list[int], _SPEAKERS] = 1  # a saved config without it was for one
    voices: VoiceSettings = field(default_factory=VoiceSettings)
    diariser: Node = field(default_factory=dict)  # this and the next are empty for our own
    separator: Node = field(default_factory=dict)
    check: Flag
    speech_model: Text
    speech_floor: Fraction
    turns: Node
    frontend: Node
    masks: Node = field(default_factory=dict)
    dereverb: Node = field(default_factory=dict)
    postfilter: Node = field(default_factory=dict)
    recogniser: RecogniserTraits
    backend: Node
    lm: Node = field(default_factory=dict)
    bn: Node = field(default_factory=dict)
    adapt: Node = field(default_factory=dict)
    streams: Node = field(default_factory=dict)
    stream: StreamSettings
    output: OutputSettings
    format: Annotated[str | list[str], Rule("a name or a list of names", _are_names)]
    normaliser: Annotated[str, one_of("auto", "chime", "lenient", "whisper")]
    tune: Flag

    def __post_init__(self) -> None:
        if self.end is not None and self.end <= (self.start or 0):
            raise ConfigError(f"end={self.end}: must come after the start.")
        if self.diariser and self.speakers != "auto":
            raise ConfigError(f"speakers={self.speakers}: cannot apply with another diariser. Use speakers=auto.")
        for key in self._recogniser_keys():
            if key not in self.recogniser.uses and key.partition(".")[0] not in self.recogniser.uses:
                raise ConfigError(f"{key}=: cannot apply to backend={self.recogniser.name}.")

    @classmethod
    def of(cls, values: Node) -> Self:
        sections = {}
        for key, section in _SECTIONS.items():
            with settings_of(key):
                sections[key] = section(**values.get(key, {}))
        return super().of({**values, **sections})

    @property
    def speaker_range(self) -> tuple[int, int]:
        """The least and the most speakers that a recording may have.

        Our separation needs one of our mask networks, so with other masks or none, `auto` means one.
        """
        if isinstance(self.speakers, str):
            return 1, MOST_SPEAKERS if "model" in self.masks or self.diariser or self.separator else 1
        return as_range(self.speakers)

    @property
    def playback_channels(self) -> tuple[int, ...] | None:
        """The channels that hold playback, counted from 1, or None if they are to be found."""
        if isinstance(self.playback, str):
            return None if self.playback == "auto" else ()
        return tuple(self.playback)

    def keeps_remote(self, by_default: bool = True) -> bool:
        """Say whether what was played belongs in the results."""
        return by_default if self.remote == "auto" else self.remote == "keep"

    @property
    def recogniser_groups(self) -> dict[str, Node]:
        """The groups that the back-end is given, by name."""
        names = (key.partition(".")[0] for key in self.recogniser.uses)
        return {name: getattr(self, name) for name in names}

    @property
    def follows_speakers(self) -> bool:
        """Whether the words of a recording depend on its speaker's other recordings."""
        return bool(self.adapt) or self.bn.get("mode") == "online"

    @property
    def oracle_masks(self) -> bool:
        """Whether the masks need the speech alone."""
        return str(self.masks.get("_target_")).endswith(".OracleMasks")

    def models(self) -> dict[str, tuple[str, str]]:
        """Return the settings that name a model or another file, each with that name and the file's kind."""
        values = self.values()
        found = {}
        for key, kind in FILE_KEYS.items():
            group, _, setting = key.rpartition(".")
            node = values[group] if group else values
            is_used = group != "voices" or self.speaker_range != (1, 1)
            if is_used and isinstance(name := node.get(setting), str):
                found[key] = name, node.get("kind", kind)
        return found

    def _recogniser_keys(self) -> list[str]:
        """List the settings in use that only some back-ends take."""
        keys = [group for group in ("adapt", "streams", "bn") if getattr(self, group)]
        if "model" in self.lm:
            keys.append("lm")
        if self.lm.get("words"):
            keys.append("lm.words")
        return keys
