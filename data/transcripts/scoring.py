"""Writing the formats that scorers read: NIST's CTM, TRN and STM, and MeetEval's SegLST."""

import json
from dataclasses import replace

from ...records import SpeakerTurn, Supervision, Transcript
from .seglst import as_seglst
from .speakers import speaker_name
from .texts import one_line, token


def write_ctm(name: str, transcript: Transcript) -> str:
    """Return a line for each word, in order of time whoever says it."""
    return "".join(
        f"{token(name)} 1 {word.start:.3f} {word.end - word.start:.3f} {word.text} {word.confidence:.3f}\n"
        for word in sorted(transcript.words, key=lambda word: word.start)
    )


def write_trn(name: str, transcript: Transcript) -> str:
    """Return the recording's words and its id on one line."""
    return f"{transcript.text} ({token(name)})\n".lstrip()


def write_stm(name: str, transcript: Transcript) -> str:
    """Return a line for each segment, and one for each turn without words."""
    lines = []
    for entry in supervisions_of(transcript):
        turn = entry.turn
        text = entry.text or ""
        label = "<> " if text.startswith("<") else ""  # or the first word would be taken for the label
        fields = f"{token(name)} 1 {token(speaker_name(turn))} {turn.start:.3f} {turn.end:.3f}"
        lines.append(f"{fields} {label}{one_line(text)}".rstrip())
    return "".join(f"{line}\n" for line in lines)


def write_seglst(name: str, transcript: Transcript) -> str:
    """Return a JSON list with an object for each segment, and one for each turn without words."""
    return json.dumps(as_seglst(name, supervisions_of(transcript)), indent=1) + "\n"


def supervisions_of(transcript: Transcript) -> list[Supervision]:
    """List the segments and the turns that none covers, so that who spoke when does not hang on the recogniser."""
    entries = [(segment.turn, segment.text) for segment in transcript.segments]
    for turn in transcript.turns:
        if not any(_share_speech(turn, segment.turn) for segment in transcript.segments):
            entries.append((turn, ""))
    named = (Supervision(turn=replace(turn, speaker=speaker_name(turn)), text=text) for turn, text in entries)
    return sorted(named, key=lambda said: said.turn.start)


def _share_speech(first: SpeakerTurn, second: SpeakerTurn) -> bool:
    return first.start < second.end and second.start < first.end and first.speaker == second.speaker
