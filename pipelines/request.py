"""What a caller wants of the offline pipeline. It stands alone, since commands describe it without loading torch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

    from ..data.audio.sources import Input


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a caller wants of each recording."""

    words: bool = False
    best: int = 1  # hypotheses per segment
    audio: bool = False
    tracks: bool = False  # one for each speaker
    one_speaker: bool = False  # the caller knows that there is no other
    turns: bool = False  # even where there is known to be one speaker
    voices: Mapping[str, Tensor] = field(default_factory=dict)  # by which speakers are named
    playback: Input | None = None  # what a loudspeaker played, where no channel holds it
    spool_folder: Path | None = None  # where long audio and features wait; None is memory, or the temporary folder
    progress: bool = False
