"""Scoring the files that any systems wrote, and testing each against the first."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...backend.metrics.meeting import Collars, SessionScore, within
from ...backend.metrics.normalise import Normaliser, choose_normaliser
from ...data.corpora.chime4 import CorpusSelection
from ...data.corpora.reader import read_scored_references
from ...data.transcripts.hypotheses import Output
from ...data.transcripts.sessions import Session
from ...data.transcripts.texts import id_key, require_all
from ...data.transcripts.uem import read_uem
from ...errors import InputError
from ...records import Recording, Supervision
from .notes import first_few, normaliser_note, punctuation_notes
from .scores import ScoredUtterance, Summary, score_set, summarise, summarise_change, summarise_normaliser
from .session_scores import score_sessions, summarise_collars, summarise_session_change, summarise_sessions
from .session_tables import systems_table
from .tables import comparison_table

log = logging.getLogger("beamscribe")


@dataclass(frozen=True, kw_only=True)
class _System:
    """One system's scores."""

    path: Path
    missing: list[str]
    utterances: list[ScoredUtterance]  # empty unless both sides have words
    sessions: dict[str, SessionScore]  # empty unless both sides have speakers


def score_systems(
    reference: Path,
    systems: Sequence[Path],
    *,
    normaliser: str,
    selection: CorpusSelection,
    collars: Collars | None = None,
    uem: Path | None = None,
) -> tuple[str, list[Summary]]:
    """Return the table of the systems' scores, and the same as plain values for JSON.

    reference: a corpus, of which `selection` is read, or anything that could be a system's output.
    normaliser: auto, chime, lenient or whisper.
    uem: the regions that are scored, in place of any that the corpus has.
    """
    collars = collars or Collars()
    recordings = _read_references(reference, selection, uem)
    normalise = choose_normaliser(normaliser, recordings)
    scored = [_score(path, recordings, normalise, collars) for path in systems]
    if uem and (untimed := [system.path for system in scored if not system.sessions]):
        raise InputError(f"{untimed[0]}: --uem cannot apply, since it needs speakers and times on both sides.")
    summaries = [_summarise(system, scored[0], collars) | summarise_normaliser(normalise) for system in scored]
    return _tables(summaries, recordings), summaries


def _read_references(path: Path, selection: CorpusSelection, uem: Path | None) -> list[Recording]:
    recordings = read_scored_references(path, selection)
    if uem:
        regions = read_uem(uem)
        require_all(uem, [f"a region of {own.id}" for own in recordings if id_key(own.id) not in regions])
        recordings = [replace(recording, scored=regions[id_key(recording.id)]) for recording in recordings]
    return [replace(own, text=_scored_text(own.text, own.supervisions, own)) for own in recordings]


def _scored_text(text: str | None, supervisions: Sequence[Supervision] | None, reference: Recording) -> str | None:
    """Leave out the words that lie outside a reference's regions, where their turns are known."""
    if reference.scored is None or supervisions is None or all(own.text is None for own in supervisions):
        return text
    return Session.of(within(supervisions, reference.scored)).text


def _read_turns(output: Output, recordings: Sequence[Recording], texts: Mapping[str, str]) -> dict[str, Session]:
    """Read a system's sessions, or none unless both sides have speakers throughout."""
    has_speakers = any(own.turn.speaker for recording in recordings for own in recording.supervisions or ())
    if not has_speakers or any(recording.supervisions is None for recording in recordings):
        return {}
    sessions = output.sessions()
    if sessions and (unnamed := [name for name, text in texts.items() if text and name not in sessions]):
        log.warning("%s: names no speakers in %s, so only its words are scored.", output.path, first_few(unnamed, 5))
        return {}
    return sessions


def _score(path: Path, recordings: Sequence[Recording], normalise: Normaliser, collars: Collars) -> _System:
    output = Output(path, recordings)
    texts = output.texts()
    sessions = _read_turns(output, recordings, texts)
    turns = {name: session.supervisions for name, session in sessions.items()}
    references_have_words = all(recording.text is not None for recording in recordings)
    if not sessions and not references_have_words:
        raise InputError(f"{path}: names no speakers, and the reference has no words. There is nothing to compare.")
    if not sessions and not texts and output.sessions():
        raise InputError(f"{path}: has no words, and the reference names no speakers. There is nothing to compare.")
    if missing := [own.id for own in recordings if own.id not in texts and own.id not in sessions]:
        kind = "sessions" if sessions else "utterances"
        message = "%s: lacks %d of %d %s, which count as deletions: %s"
        log.warning(message, path, len(missing), len(recordings), kind, first_few(missing, 5))
    utterances = []
    if references_have_words and (texts or not sessions):
        outcomes = {
            own.id: {"text": _scored_text(texts[own.id], turns.get(own.id), own)}
            for own in recordings
            if own.id in texts
        }
        utterances = score_set(recordings, outcomes, normalise)
        for note in punctuation_notes(utterances, normalise):
            log.warning("%s: %s", path, note)
    scores = score_sessions(recordings, turns, normalise, collars) if sessions else {}
    return _System(path=path, missing=missing, utterances=utterances, sessions=scores)


def _summarise(system: _System, first: _System, collars: Collars) -> Summary:
    summary: Summary = {"system": str(system.path)}
    changes: Summary = {}
    if system.utterances:
        summary |= summarise(system.utterances)
        if system is not first and first.utterances:
            changes |= summarise_change(first.utterances, system.utterances)
    if system.sessions:
        scores = list(system.sessions.values())
        summary |= summarise_sessions(scores) | summarise_collars(collars)
        summary["by_session"] = {
            name: summarise_sessions([score], intervals=False) for name, score in system.sessions.items()
        }
        if system is not first and first.sessions:
            changes |= summarise_session_change(list(first.sessions.values()), scores)
    return summary | {"missing": system.missing} | ({"against_first": changes} if changes else {})


def _tables(summaries: Sequence[Summary], recordings: Sequence[Recording]) -> str:
    """Show who said what where it was scored. The plain WER misleads where people overlap, so it then gives way."""
    with_words = [summary for summary in summaries if "wer" in summary]
    with_speakers = [summary for summary in summaries if "der" in summary]
    is_meeting = any(len({own.turn.speaker for own in recording.supervisions or ()}) > 1 for recording in recordings)
    notes = [normaliser_note(summaries[0])] if with_words else []
    tables = []
    if with_words and not (is_meeting and all("tcpwer" in summary for summary in with_words)):
        tables.append(comparison_table(with_words, notes))
    if with_speakers:
        tables.append(systems_table(with_speakers, [] if tables else notes))
    return "\n\n".join(table.text() for table in tables)
