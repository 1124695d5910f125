"""A result in each of the API's response formats."""

import json
import math
import statistics
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fastapi.responses import JSONResponse, PlainTextResponse, Response

from ...data.transcripts.subtitles import write_srt, write_vtt
from ...records import Segment, Transcript, Word
from .fields import Fields
from .worker import Result

Json = dict[str, Any]
_LEAST_CONFIDENCE = 1e-3


def answer(result: Result, fields: Fields) -> Response:
    """Return a result in the format that was asked for."""
    transcript = result.transcript
    match fields.response_format:
        case "srt":
            return PlainTextResponse(write_srt(_for_subtitles(transcript)))
        case "vtt":
            return PlainTextResponse(write_vtt(_for_subtitles(transcript)))
        case "verbose_json":
            return JSONResponse(_verbose(result, fields))
        case _ if fields.stream:
            events = "".join(f"data: {json.dumps(event)}\n\n" for event in _events(result, fields))
            return Response(events + "data: [DONE]\n\n", media_type="text/event-stream")
        case "text":
            return PlainTextResponse(transcript.text + "\n")
        case "diarized_json":
            return JSONResponse(_with_duration(result) | {"segments": _diarized_segments(result)})
        case _:
            return JSONResponse({"text": transcript.text, "usage": _usage(result)} | _log_probs(result, fields))


def _for_subtitles(transcript: Transcript) -> Transcript:
    """Take away the letter of someone who speaks alone, which would only clutter every cue."""
    if any(segment.speaker != "A" for segment in transcript.segments):
        return transcript
    unnamed = (replace(segment, turn=replace(segment.turn, speaker=None)) for segment in transcript.segments)
    return Transcript(segments=tuple(unnamed))


def _usage(result: Result) -> Json:
    return {"type": "duration", "seconds": math.ceil(result.seconds)}


def _with_duration(result: Result) -> Json:
    return {"task": "transcribe", "duration": result.seconds, "text": result.transcript.text, "usage": _usage(result)}


def _log_prob(word: Word) -> float:
    return round(math.log(max(word.confidence, _LEAST_CONFIDENCE)), 4)


def _log_probs(result: Result, fields: Fields) -> Json:
    """Return `logprobs` if they were asked for. Each word is one token."""
    words = result.transcript.words
    tokens = [{"token": word.text, "logprob": _log_prob(word), "bytes": list(word.text.encode())} for word in words]
    return {"logprobs": tokens} if "logprobs" in fields.include else {}


def _spoken(segment: Segment) -> Json:
    return {"start": segment.words[0].start, "end": segment.words[-1].end, "text": segment.text}


def _verbose(result: Result, fields: Fields) -> Json:
    verbose = _with_duration(result) | {"language": fields.language or "unknown"}
    if "segment" in fields.timestamp_granularities:
        verbose["segments"] = [_verbose_segment(*numbered) for numbered in enumerate(result.transcript.segments)]
    if "word" in fields.timestamp_granularities:
        verbose["words"] = [{"word": w.text, "start": w.start, "end": w.end} for w in result.transcript.words]
    return verbose


def _verbose_segment(number: int, segment: Segment) -> Json:
    """Describe a segment as Whisper does. What only Whisper's decoder knows is empty or zero."""
    text = segment.text.encode()
    return {
        "id": number,
        **_spoken(segment),
        "speaker": segment.speaker,
        "avg_logprob": round(statistics.fmean(map(_log_prob, segment.words)), 4),
        "compression_ratio": round(len(text) / len(zlib.compress(text)), 4),
        "seek": 0,
        "tokens": [],
        "temperature": 0.0,
        "no_speech_prob": 0.0,
    }


def _diarized_segments(result: Result) -> list[Json]:
    return [
        {"type": "transcript.text.segment", "id": f"seg_{number}", **_spoken(segment), "speaker": segment.speaker}
        for number, segment in enumerate(result.transcript.segments)
    ]


def _events(result: Result, fields: Fields) -> Iterator[Json]:
    """Yield the server-sent events of a finished transcript."""
    text = result.transcript.text
    if fields.response_format == "diarized_json":
        yield from _diarized_segments(result)
    elif text:
        yield {"type": "transcript.text.delta", "delta": text}
    yield {"type": "transcript.text.done", "text": text} | _log_probs(result, fields)
