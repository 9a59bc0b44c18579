"""Reads a GraphQL-over-HTTP request, and picks the media type of its response."""

from dataclasses import dataclass
from typing import Any

import orjson
from starlette.requests import ClientDisconnect, Request

from app.http.messages import JSON, is_json, read_body
from entities.base import Document
from entities.errors import ApiError, BadInput, LimitExceeded, Violation

GRAPHQL_JSON = "application/graphql-response+json"
HTML = "text/html"
MAX_JSON_DEPTH = 100
MAX_JSON_VALUES = 100_000
"""Variables are checked value by value, on the event loop."""

_PARAMETERS = {"query": str, "operationName": str, "variables": dict, "extensions": dict}


class HttpRefusal(Exception):
    def __init__(self, status: int, error: ApiError, headers: dict[str, str] | None = None) -> None:
        self.status, self.error, self.headers = status, error, headers or {}


@dataclass(frozen=True)
class GraphQLRequest:
    query: str
    operation_name: str | None
    variables: Document


def accepted_types(request: Request) -> list[str]:
    """The media ranges of the Accept header, best first."""
    weighted = []
    for entry in request.headers.get("accept", "").lower().replace(" ", "").split(","):
        media_range, _, weight = entry.partition(";q=")
        try:
            quality = float(weight.partition(";")[0] or 1)
        except ValueError:
            quality = 1
        if quality > 0:
            weighted.append((quality, media_range.partition(";")[0]))
    return [media_range for _, media_range in sorted(weighted, key=lambda each: -each[0])]


def response_type(request: Request) -> str | None:
    for media_range in accepted_types(request):
        if media_range == GRAPHQL_JSON:
            return GRAPHQL_JSON
        if media_range in (JSON, "application/*", "*/*", ""):
            return JSON
    return None


async def read_request(request: Request, max_bytes: int) -> GraphQLRequest:
    if request.method == "POST":
        sent = parsed_json(await _body(request, max_bytes), "the body")
    else:
        sent = dict(request.query_params)
        for name in ("variables", "extensions"):
            sent[name] = parsed_json(sent[name].encode(), name) if sent.get(name) else None
    if not isinstance(sent, dict):
        raise _bad('The body must be one JSON object, such as {"query": "{ infra_me { role } }"}.')
    faults = [
        Violation(name, f"must be a JSON {'string' if wanted is str else 'object'}")
        for name, wanted in _PARAMETERS.items()
        if not isinstance(sent.get(name), wanted)
        and (name == "query" or sent.get(name) is not None)
    ]
    if faults:
        raise HttpRefusal(400, BadInput(faults))
    return GraphQLRequest(sent["query"], sent.get("operationName"), sent.get("variables") or {})


async def _body(request: Request, max_bytes: int) -> bytes:
    if not is_json(request):
        raise HttpRefusal(415, BadInput.at("", f"Send the header `Content-Type: {JSON}`."))
    too_large = f"The body is larger than {max_bytes} bytes (FLEETGRAPH_MAX_BODY_BYTES)."
    try:
        return await read_body(request, max_bytes, too_large)
    except LimitExceeded as error:
        raise HttpRefusal(413, error) from None
    except ClientDisconnect:
        raise _bad("The body ended early.") from None


def parsed_json(text: bytes, what: str) -> Any:
    too_deep = HttpRefusal(400, LimitExceeded(f"JSON may nest {MAX_JSON_DEPTH} levels deep."))
    try:
        value = orjson.loads(text.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise too_deep from None
        place = f"line {error.lineno}, column {error.colno}"
        raise _bad(f"Cannot read {what} as UTF-8 JSON: {error.msg} at {place}.") from None
    level, count = [value], 1
    for _ in range(MAX_JSON_DEPTH + 1):
        parents = [each for each in level if isinstance(each, dict | list)]
        if (count := count + sum(map(len, parents))) > MAX_JSON_VALUES:
            message = f"The JSON holds more than {MAX_JSON_VALUES:,} values. Split the request."
            raise HttpRefusal(400, LimitExceeded(message))
        level = [
            child
            for each in parents
            for child in (each.values() if isinstance(each, dict) else each)
        ]
        if not level:
            return value
    raise too_deep


def _bad(message: str) -> HttpRefusal:
    return HttpRefusal(400, BadInput.at("", message))
