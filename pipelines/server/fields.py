"""The fields of a transcription request. None of them names a path, a model to load or a setting."""

import base64
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import UploadFile

from .errors import ApiError

_MOST_KNOWN_SPEAKERS = 30
_LISTS = {
    "include",
    "keywords",
    "known_speaker_names",
    "known_speaker_references",
    "languages",
    "timestamp_granularities",
}
_ERROR_CODES = {"missing": "missing_required_parameter", "extra_forbidden": "unknown_parameter"}
_CHUNKING_PARTS = {
    f"chunking_strategy[{part}]" for part in ("type", "prefix_padding_ms", "silence_duration_ms", "threshold")
}


def _decode_data_url(url: bytes) -> bytes:
    kind, separator, content = url.partition(b";base64,")
    if not kind.startswith(b"data:") or not separator:
        raise ValueError("must be a data URL, such as data:audio/wav;base64,...")
    return base64.b64decode(content)


class Fields(BaseModel):
    """What a request asks for."""

    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)

    file: UploadFile
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json", "diarized_json"] = "json"
    timestamp_granularities: list[Literal["word", "segment"]] = ["segment"]
    include: list[Literal["logprobs"]] = []
    stream: bool = False
    known_speaker_names: Annotated[list[str], Field(max_length=_MOST_KNOWN_SPEAKERS)] = []
    known_speaker_references: list[Annotated[bytes, AfterValidator(_decode_data_url)]] = []

    # Hints, which programs send as a matter of course. They change nothing.
    model: str = ""
    language: str = ""
    languages: list[str] = []
    prompt: str = ""
    keywords: list[str] = []
    temperature: Annotated[float, Field(ge=0, le=1)] = 0
    chunking_strategy: str = "auto"


def read_fields(form: Iterable[tuple[str, Any]]) -> Fields:
    """Check a form's names and values. Lists come as repeated `name[]`."""
    values: dict[str, Any] = {}
    for name, value in form:
        if (plain := name.removesuffix("[]")) in _LISTS:
            values.setdefault(plain, []).append(value)
        elif name not in _CHUNKING_PARTS and value != "":
            values[name] = value
    try:
        fields = Fields.model_validate(values)
    except ValidationError as error:
        raise _refusal(error) from None
    names = fields.known_speaker_names
    if len({name for name in names if name.strip()}) != len(names) or len(names) != len(
        fields.known_speaker_references
    ):
        message = "known_speaker_names: needs a different name for each of known_speaker_references."
        raise ApiError(400, "invalid_value", message, "known_speaker_names")
    return fields


def _refusal(error: ValidationError) -> ApiError:
    fault = error.errors()[0]
    name = str(fault["loc"][0])
    causes = {
        "missing": "is required",
        "extra_forbidden": "is not a parameter of this API",
        "is_instance_of": "must be an uploaded file, not its name",
    }
    cause = causes.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return ApiError(400, _ERROR_CODES.get(fault["type"], "invalid_value"), f"{name}: {cause}.", name)
