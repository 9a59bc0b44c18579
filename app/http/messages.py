"""What all routes share: reading a body within a limit, and answering an error."""

from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from adapters.telemetry import served
from entities import errors
from schema.errors import internal, refusal
from services.access.slots import RETRY_SECONDS

JSON = "application/json"
_STATUSES: dict[type[errors.ApiError], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.LimitExceeded: 413,
}


def is_json(request: Request) -> bool:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower() == JSON


async def read_body(request: Request, max_bytes: int, too_large: str) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise errors.LimitExceeded(too_large)
    return bytes(body)


def status_of(
    error: errors.ApiError,
    statuses: Mapping[type[errors.ApiError], int] = _STATUSES,
    default: int = 400,
) -> tuple[int, dict[str, str]]:
    """With the headers that go with it."""
    if not isinstance(error, errors.RateLimited | errors.Unavailable):
        return statuses.get(type(error), default), {}
    status = 429 if isinstance(error, errors.RateLimited) else 503
    return status, {"Retry-After": f"{error.retry_after or RETRY_SECONDS:.0f}"}


def error_response(error: Exception) -> Response:
    if isinstance(error, errors.ApiError):
        return JSONResponse({"errors": [refusal(error)]}, *status_of(error))
    return JSONResponse({"errors": [internal(error, served.request_id())]}, 500)
