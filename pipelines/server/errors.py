"""Errors in the form that OpenAI's clients read."""

from fastapi.responses import JSONResponse

_RETRY_SECONDS = 5


class ApiError(Exception):
    """Ends a request with an HTTP status. `param` is the field at fault."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param

    def response(self) -> JSONResponse:
        """Return the answer that reports it."""
        is_busy = self.status == 429
        kind = "server_error" if self.status >= 500 else "rate_limit_error" if is_busy else "invalid_request_error"
        error = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return JSONResponse({"error": error}, self.status, {"Retry-After": str(_RETRY_SECONDS)} if is_busy else None)
