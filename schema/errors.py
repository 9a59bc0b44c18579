"""Gives every error a code, and keeps values and internals out of messages."""

import re

import structlog
from graphql import GraphQLError

from adapters.telemetry.served import INTERNAL, note_error
from entities.base import Document
from entities.errors import ApiError, BadInput, Violation

log = structlog.get_logger()

# graphql-core quotes the offending value, which may be a whole input with its secrets.
_ECHOES = (
    (re.compile(r"(, found| Found): .*", re.DOTALL), "."),
    (re.compile(r"(cannot represent [^:]*): .*", re.DOTALL), r"\1."),
    (re.compile(r"Value '.*' does not exist in", re.DOTALL), "The value does not exist in"),
    (re.compile(r"((?:Block)?String) ['\"].*", re.DOTALL), r"\1."),
)
_VARIABLE = re.compile(r"Variable '\$(\w+)' has invalid value(?: at (\S+))?: (.*)", re.DOTALL)


def refusal(error: ApiError) -> Document:
    note_error(error.code)
    extensions: Document = {"code": error.code, "retryable": error.retryable}
    if error.retry_after:
        extensions["retryAfterSeconds"] = error.retry_after
    if isinstance(error, BadInput):
        extensions["violations"] = [vars(each) for each in error.violations]
    return {"message": str(error), "extensions": extensions}


def internal(error: BaseException, request_id: str) -> Document:
    note_error(INTERNAL)
    log.error("request failed", request_id=request_id, exc_info=error)
    return {
        "message": f"Internal error. The server's log has the cause under request {request_id}.",
        "extensions": {"code": "INTERNAL", "retryable": False, "requestId": request_id},
    }


def request_error(error: GraphQLError) -> Document:
    """A fault in the query or its variables."""
    message = error.message
    for echo, replacement in _ECHOES:
        message = echo.sub(replacement, message)
    message = re.sub(r"([.?])\.$", r"\1", message)
    violation = Violation("", message)
    if about := _VARIABLE.fullmatch(message):
        path = re.sub(r"\[(\d+)\]", r".\1", about[1] + (about[2] or ""))
        violation = Violation(path, about[3])
    return _located(error, refusal(BadInput([violation])) | {"message": message})


def field_error(error: GraphQLError, request_id: str) -> Document:
    cause = error.original_error
    if isinstance(cause, ApiError):
        return _located(error, refusal(cause))
    # A variable's null can reach a required argument, which only shows when the field runs.
    if isinstance(cause, GraphQLError | None) and error.message.startswith("Argument '"):
        return request_error(error)
    return _located(error, internal(cause or error, request_id))


def _located(error: GraphQLError, entry: Document) -> Document:
    return {
        key: value for key, value in error.formatted.items() if key in ("locations", "path")
    } | entry
