"""Any system's output, from a file or a folder, matched to the references that it is scored against."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ...errors import InputError
from ...records import Recording
from .formats import FORMATS
from .forms import Form
from .readers import TranscriptFile
from .sessions import Session
from .texts import Value, by_id, id_key, one_line, texts_by_id

log = logging.getLogger("beamscribe")

# CHiME-4's real and simulated halves share ids. Kaldi tells them apart by an ending, after any microphone's number.
_CHIME_HALF = re.compile(r"(?:\.ch\d)?_(real|simu)$")


class Output:
    """The transcripts in a file, or in a folder that `evaluate` or `transcribe` wrote.

    With `references`, they go by the ids of those, and what has none is left out. Otherwise they keep their own.
    """

    def __init__(self, path: Path, references: Sequence[Recording] = ()) -> None:
        self.path = path
        self._files = _transcript_files(path)
        self._references = references
        self._candidates = _reference_finder(references)
        self._spellings: dict[str, str] = {}
        self._unknown: dict[str, None] = {}  # in the order in which they were met
        self._has_reported = False

    def texts(self) -> dict[str, str]:
        """Return the words of each utterance or session."""
        texts_by_file = []
        for file in self._files:
            entries = file.entries(lambda name: bool(self._candidates(name)))
            texts_by_file.append((file.path, texts_by_id(file.path, self._matched(file.path, entries))))
        texts = _merge(texts_by_file)
        self._report_unknown(found_any=bool(texts))
        return texts

    def sessions(self) -> dict[str, Session]:
        """Return who said what in each session. Files that name no speakers are left out."""
        sessions = dict(by_id(self.path, self._matched(self.path, merge_sessions(self._files).items())).values())
        self._report_unknown(found_any=bool(sessions))
        return sessions

    def _matched(self, file: Path, entries: Iterable[tuple[str, Value]]) -> Iterator[tuple[str, Value]]:
        for name, value in entries:
            if not self._references:
                yield self._spellings.setdefault(id_key(name), name), value
                continue
            match self._candidates(name):
                case []:
                    self._unknown[name] = None
                case [reference]:
                    yield reference, value
                case [first, second, *_]:
                    raise InputError(
                        f"{file}: {name} could be {first} or {second}. Write it in full, or choose one set with set=."
                    )

    def _report_unknown(self, *, found_any: bool) -> None:
        """Tell once of the ids that no reference has."""
        if not self._unknown or self._has_reported:
            return
        self._has_reported = True
        example = one_line(next(iter(self._unknown)))
        if not found_any:
            raise InputError(
                f"{self.path}: shares no id with the references: it has {example}, where they have "
                f"{self._references[0].id}. Each line needs its utterance's id, and subtitles or JSON without one "
                "need it as their file's name."
            )
        message = "%s: left out %d utterances that have no reference, such as %s."
        log.warning(message, self.path, len(self._unknown), example)


def read_texts(path: Path) -> dict[str, str]:
    """Read every transcript in a file or a folder, by its own id."""
    return Output(path).texts()


def read_hypotheses(path: Path, references: Sequence[Recording]) -> dict[str, str]:
    """Read a system's words by the ids of the references."""
    return Output(path, references).texts()


def read_session_hypotheses(path: Path, references: Sequence[Recording]) -> dict[str, Session]:
    """Read who said what according to a system, by the ids of the references."""
    return Output(path, references).sessions()


def merge_sessions(files: Iterable[TranscriptFile]) -> dict[str, Session]:
    """Take each session from the file whose form says most of it, once the others are seen to agree."""
    first_found: dict[str, tuple[TranscriptFile, str, Session]] = {}
    for file in sorted(files, key=lambda file: file.form.value):
        sessions = file.sessions.values()
        if any(session.supervisions for session in sessions) and not any(session.speakers for session in sessions):
            continue
        for name, session in file.sessions.items():
            first_file, _, first = first_found.setdefault(id_key(name), (file, name, session))
            if not _sessions_agree(first, session, same_form=file.form == first_file.form):
                raise _stale(first_file.path, file.path, f"turns or words for {name}")
    return {name: session for _, name, session in first_found.values()}


def visible_files(path: Path) -> list[Path]:
    """List a folder's files at any depth, without hidden ones. A file stands for itself."""
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("*") if file.is_file())
    return sorted(file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts))


def _reference_finder(references: Sequence[Recording]) -> Callable[[str], list[str]]:
    """Return a function that gives the ids of the references that a system's id may stand for."""
    exact = {recording.id: [recording.id] for recording in references}
    by_key = defaultdict(list)
    by_stem = defaultdict(list)
    for recording in references:
        key = id_key(recording.id)
        by_key[key].append(recording.id)
        stem, half = _split_half(key)
        by_stem[stem].append((recording.id, half or _split_half(recording.subset or "")[1]))

    def candidates(name: str) -> list[str]:
        if found := exact.get(name) or by_key.get(id_key(name)):
            return found
        stem, half = _split_half(id_key(name))
        return [other for other, its_half in by_stem.get(stem, ()) if not half or its_half in (None, half)]

    return candidates


def _split_half(key: str) -> tuple[str, str | None]:
    ending = _CHIME_HALF.search(key)
    return (key[: ending.start()], ending[1]) if ending else (key, None)


def _transcript_files(path: Path) -> list[TranscriptFile]:
    """List a folder's transcripts at any depth, in the order of `FORMATS`. A file stands for itself."""
    if not path.is_dir():
        return [TranscriptFile(path)]
    suffixes = [kind.suffix for kind in FORMATS.values() if kind.scored] + [FORMATS["rttm"].suffix]
    paths = [file for file in visible_files(path) if file.suffix.lower() in suffixes]
    paths.sort(key=lambda file: suffixes.index(file.suffix.lower()))
    files = [file for file in map(TranscriptFile, paths) if file.form != Form.OTHER_JSON]
    if not files:
        raise InputError(f"{path}: holds no transcripts.")
    return files


def _merge(texts_by_file: Sequence[tuple[Path, dict[str, str]]]) -> dict[str, str]:
    """Take each utterance from the first file that has it, once the others are seen to agree.

    Where they differ, one is stale. Copying a folder changes its files' dates, so those cannot be trusted to say which.
    """
    first_found: dict[str, tuple[Path, str]] = {}
    for file, texts in texts_by_file:
        for name, text in texts.items():
            first_file, first_text = first_found.setdefault(name, (file, text))
            if text != first_text and not _agree(text, first_text, in_order=file.suffix.lower() != ".ctm"):
                raise _stale(first_file, file, f"words for {name}")
    return {name: text for name, (_, text) in first_found.items()}


def _stale(first_file: Path, file: Path, what: str) -> InputError:
    return InputError(
        f"{first_file} and {file} give different {what}, as after two runs into one folder. Move the stale files away."
    )


def _sessions_agree(session: Session, other: Session, *, same_form: bool) -> bool:
    """Say whether two files can be of one run. Forms differ in how they time turns, and in whether they keep all."""
    if same_form:
        return session == other
    fewer, more = sorted(({id_key(name) for name in own.speakers} for own in (session, other)), key=len)
    return fewer <= more and (not session.text or not other.text or _agree(session.text, other.text, in_order=False))


def _agree(text: str, other: str, *, in_order: bool) -> bool:
    """Say whether two formats hold the same words. CTM's order is its own, since it interleaves overlapping talk."""
    return _letters(text) == _letters(other) if in_order else sorted(_letters(text)) == sorted(_letters(other))


def _letters(text: str) -> str:
    """Return what every format keeps of a text: subtitles break long words and replace brackets."""
    return "".join(character for character in text.casefold() if unicodedata.category(character)[0] in "LMN")
