"""Errors as Kubernetes `Status` objects, which kubectl prints."""

import re
from http import HTTPStatus

import orjson

from app.http.messages import status_of
from entities import errors
from entities.proxy.headers import Headers
from schema.errors import internal

_REASONS = {500: "InternalError"}


def status_answer(
    error: Exception, request_id: str, *, as_warning: bool
) -> tuple[int, Headers, bytes]:
    """kubectl shows no `Status` that answers its discovery, but it shows a warning."""
    if isinstance(error, errors.RateLimited | errors.Overloaded):
        # client-go waits, and tries again up to ten times.
        code, message, more = 429, str(error), [("retry-after", f"{error.retry_after:.0f}")]
    elif isinstance(error, errors.ApiError):
        # Without Retry-After, or kubectl would be silent for long about a cluster that is down.
        code, message, more = status_of(error)[0], str(error), []
    else:
        code, message, more = 500, internal(error, request_id)["message"], []
    if as_warning:
        text = re.sub(r"[^ -~]", "?", message).replace("\\", "\\\\").replace('"', '\\"')
        more.append(("warning", f'299 - "{text}"'))
    status = {
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "message": message,
        "reason": _REASONS.get(code) or HTTPStatus(code).phrase.replace(" ", ""),
        "code": code,
    }
    body = orjson.dumps(status)
    headers = [
        ("content-type", "application/json"),
        ("content-length", str(len(body))),
        ("cache-control", "no-store"),
    ]
    return code, headers + more, body
