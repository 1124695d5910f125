"""The HTTP application: it admits a request, takes its upload, and waits for the worker."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message

from ..api import Pipeline
from .access import check_caller
from .answers import answer
from .errors import ApiError
from .fields import Fields, read_fields
from .worker import Result, Worker

MEGABYTE = 10**6
_MOST_FIELDS = 100
_LARGEST_FIELD = 4 * MEGABYTE  # a voice sample of 10 s, in stereo at 48 kHz and in base64, takes 2.6
_CLIENT_LEFT = 499  # a status that nobody receives


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What the server takes on."""

    upload_bytes: int
    audio_seconds: float
    requests: int  # that are being uploaded, wait or run
    stall_seconds: float = 60  # without a byte of an upload


class _Transcriptions:
    """The endpoint. Uploads wait in files without a name, which are gone when they are closed."""

    def __init__(self, worker: Worker, limits: Limits) -> None:
        self._worker = worker
        self._limits = limits
        self._admitted = 0

    async def create(self, request: Request) -> Response:
        """Answer one request."""
        self._check_size(int(request.headers.get("content-length", 0)))
        with self._place_in_queue():
            upload = self._within_limits(request)
            async with upload.form(max_files=1, max_fields=_MOST_FIELDS, max_part_size=_LARGEST_FIELD) as form:
                fields = read_fields(form.multi_items())
                return answer(await self._unless_abandoned(request, fields), fields)

    @contextmanager
    def _place_in_queue(self) -> Iterator[None]:
        if self._admitted >= self._limits.requests:
            message = f"The queue is full, with {self._limits.requests} requests. Try again later."
            raise ApiError(429, "rate_limit_exceeded", message)
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1

    def _check_size(self, size: int) -> None:
        if size > self._limits.upload_bytes:
            message = f"The upload is larger than the limit of {self._limits.upload_bytes / MEGABYTE:g} MB."
            raise ApiError(413, "file_too_large", message, "file")

    def _within_limits(self, request: Request) -> Request:
        """Return the same request, whose body raises an error if it grows too large or stops coming."""
        size = 0

        async def receive() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout(self._limits.stall_seconds):
                    message = await request.receive()
            except TimeoutError:
                raise ApiError(408, "timeout", f"The upload stalled for {self._limits.stall_seconds:g} s.") from None
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return Request(request.scope, receive)

    async def _unless_abandoned(self, request: Request, fields: Fields) -> Result:
        work = asyncio.ensure_future(self._worker.transcribe(fields))
        departure = asyncio.ensure_future(_departure(request))
        try:
            await asyncio.wait([work, departure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            departure.cancel()
            await asyncio.wait([work, departure])
        if work.cancelled():
            raise ClientDisconnect
        return work.result()


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def create_app(pipeline: Pipeline, limits: Limits, key: str = "") -> FastAPI:
    """Return the application. With a `key`, every request must bear it."""

    async def admit(request: Request) -> None:
        check_caller(request.headers, key)

    async def list_models() -> dict[str, Any]:
        model = {"id": pipeline.settings.recogniser.name, "object": "model", "created": 0, "owned_by": "beamscribe"}
        return {"object": "list", "data": [model]}

    app = FastAPI(openapi_url=None, dependencies=[Depends(admit)], telemetry={"auto_configure": False})
    app.post("/v1/audio/transcriptions")(_Transcriptions(Worker(pipeline, limits.audio_seconds), limits).create)
    app.get("/v1/models")(list_models)
    for kind in (ApiError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _report)
    return app


async def _report(request: Request, error: Exception) -> Response:
    """Put any failure in the API's form. The traceback of a bug goes to the server's log alone."""
    match error:
        case ApiError():
            return error.response()
        case ClientDisconnect():
            return Response(status_code=_CLIENT_LEFT)
        case HTTPException(status_code=404 | 405):
            message = "This server answers POST /v1/audio/transcriptions and GET /v1/models."
            return ApiError(error.status_code, "unknown_url", message).response()
        case HTTPException():
            return ApiError(error.status_code, "invalid_request", error.detail).response()
        case _:
            return ApiError(500, "server_error", "The server failed. Its log has the cause.").response()
