"""The kinds of corpus that `evaluate` scores: utterances, sessions, and audio without transcripts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...data.audio.sources import has_images
from ...data.corpora.reader import require_references, require_texts
from ...data.transcripts.hypotheses import Output
from ...data.transcripts.seglst import as_seglst
from ...errors import InputError
from ...records import Recording
from . import audio_report, report, session_report
from .run import FinishedJob, Run
from .scores import Outcome
from .tables import Table


@dataclass(frozen=True)
class Kind:
    """How a kind of corpus is reported."""

    files: Sequence[str]
    render: Callable[[Sequence[Recording], Mapping[str, Outcome], Run], tuple[str, dict[str, str]]]
    compare: Callable[[Sequence[FinishedJob]], tuple[Table, str]]


UTTERANCES = Kind(report.FILES, report.render_evaluation, report.render_comparison)
SESSIONS = Kind(session_report.FILES, session_report.render_evaluation, session_report.render_comparison)
AUDIO = Kind(audio_report.FILES, audio_report.render_evaluation, audio_report.render_comparison)
KINDS = {"utterances": UTTERANCES, "sessions": SESSIONS, "audio": AUDIO}  # as results.json names them


def kind_of(corpus: Path, recordings: Sequence[Recording], rates_any_audio: bool) -> Kind:
    """Tell from its references what a corpus is. One that lacks some, and one with nothing to measure, is refused."""
    if all(own.text is None and own.supervisions is None for own in recordings):
        if rates_any_audio or any(map(has_images, recordings)):
            return AUDIO
        raise InputError(
            f"{corpus}: has neither transcripts nor the speech alone. --measure dnsmos rates audio without them."
        )
    require_references(corpus, recordings)
    has_speakers = any(said.turn.speaker for own in recordings for said in own.supervisions or ())
    if has_speakers and all(own.supervisions is not None for own in recordings):
        return SESSIONS
    require_texts(corpus, recordings)
    return UTTERANCES


def read_given(
    corpus: Path, path: Path, recordings: Sequence[Recording], kind: Kind
) -> tuple[Kind, dict[str, Outcome]]:
    """Read another tool's output. If it names no speakers, sessions are scored as utterances."""
    output = Output(path, recordings)
    texts = output.texts()
    sessions = output.sessions() if kind is SESSIONS else {}
    if sessions and not any(text for name, text in texts.items() if name not in sessions):
        return kind, {name: {"segments": as_seglst(name, own.supervisions)} for name, own in sessions.items()}
    require_texts(corpus, recordings)
    return UTTERANCES, {name: {"text": text} for name, text in texts.items()}
