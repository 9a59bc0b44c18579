"""Reads what a server answers, trusting neither its size nor its shape."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import aiohttp

from adapters.kubernetes.failures import (
    Failure,
    KubeError,
    from_http_code,
    from_status,
    not_kubernetes,
    retry_seconds,
)
from entities.base import Document, json_object

MAX_ANSWER_BYTES = 128 * 2**20
MAX_EVENT_BYTES = 16 * 2**20
MAX_STATUS_BYTES = 2**20
MAX_BATCH = 500
_QUIET_SECONDS = 0.25
# A shorter read means that aiohttp's buffer was not full.
_FULL_READ_BYTES = 2**16
_RECENT_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Page:
    items: list[Document]
    resource_version: str


@dataclass(frozen=True, slots=True)
class WatchEvent:
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]
    object: Document


async def read_up_to(response: aiohttp.ClientResponse, limit: int) -> bytearray:
    body = bytearray()
    while len(body) < limit and (chunk := await response.content.readany()):
        body += chunk
    del body[limit:]
    return body


async def read_document(response: aiohttp.ClientResponse) -> Document:
    body = await read_up_to(response, MAX_ANSWER_BYTES + 1)
    if len(body) > MAX_ANSWER_BYTES:
        raise not_kubernetes(f"sent an answer of more than {MAX_ANSWER_BYTES >> 20} MiB")
    document = json_object(body)
    if document is None:
        raise not_kubernetes("answered with something other than a JSON object")
    return document


async def read_error(response: aiohttp.ClientResponse, secrets: Iterable[str]) -> KubeError:
    status = json_object(await read_up_to(response, MAX_STATUS_BYTES))
    if response.status >= 400 and status and status.get("kind") == "Status":
        error = from_status(status, response.status, secrets)
    else:
        error = from_http_code(response.status, is_api_server="Audit-Id" in response.headers)
    if error.failure is Failure.SERVER:
        error.retry_after = retry_seconds(response.headers.get("Retry-After")) or error.retry_after
    return error


def page_of(answer: Document) -> tuple[Page, str]:
    """The page and the token for the next. A malformed answer is never read as empty."""
    items = answer.get("items") or []
    # Kubernetes 1.30 leaves `items` out of an empty list of admission policies.
    is_list = "items" in answer or str(answer.get("kind")).endswith("List")
    if (
        not is_list
        or not metadata_text(answer, "resourceVersion")
        or not isinstance(items, list)
        or not all(metadata_text(item, "name") for item in items)
    ):
        raise not_kubernetes("answered with something other than a list of objects")
    return Page(items, metadata_text(answer, "resourceVersion")), metadata_text(answer, "continue")


def metadata_text(document: Any, key: str) -> str:
    metadata = document.get("metadata") if isinstance(document, dict) else None
    value = metadata.get(key) if isinstance(metadata, dict) else None
    return value if isinstance(value, str) else ""


async def read_events(
    response: aiohttp.ClientResponse,
    idle_timeout: float,
    secrets: Iterable[str],
    on_caught_up: Callable[[], None],
) -> AsyncGenerator[list[WatchEvent]]:
    """`on_caught_up` is called whenever the consumer has handled every event received."""
    pending, loop = bytearray(), asyncio.get_running_loop()
    while True:
        try:
            async with asyncio.timeout(idle_timeout):
                chunk = await _next_chunk(response, None if pending else on_caught_up)
        except TimeoutError:
            return
        read_at, was_all = loop.time(), len(chunk) < _FULL_READ_BYTES
        if not chunk and not pending.strip():
            return
        pending += chunk
        if b"\n" in chunk or not chunk:
            *lines, pending = pending.split(b"\n") if chunk else (pending, bytearray())
            # An idle watch must not keep its last burst in memory.
            del chunk
            while lines:
                events, error = _events_of(lines[:MAX_BATCH], secrets)
                del lines[:MAX_BATCH]
                if events:
                    yield events
                del events
                if error:
                    raise error
        if len(pending) > MAX_EVENT_BYTES:
            raise not_kubernetes(f"sent an event of more than {MAX_EVENT_BYTES >> 20} MiB")
        if was_all and not pending and loop.time() - read_at < _RECENT_SECONDS:
            on_caught_up()


async def _next_chunk(
    response: aiohttp.ClientResponse, on_quiet: Callable[[], None] | None
) -> bytes:
    timer = on_quiet and asyncio.get_running_loop().call_later(_QUIET_SECONDS, on_quiet)
    try:
        return await response.content.readany()
    finally:
        if timer:
            timer.cancel()


def _events_of(
    lines: list[bytearray], secrets: Iterable[str]
) -> tuple[list[WatchEvent], KubeError | None]:
    """The events before the first error, which are still valid, and that error."""
    events: list[WatchEvent] = []
    for line in lines:
        if not line or line.isspace():
            continue
        event = json_object(line) or {}
        kind, subject = event.get("type"), event.get("object")
        if not isinstance(subject, dict):
            return events, _not_an_event()
        if kind == "ERROR" and subject.get("kind") == "Status":
            code = subject.get("code")
            return events, from_status(subject, code if isinstance(code, int) else 500, secrets)
        is_change = kind in ("ADDED", "MODIFIED", "DELETED") and metadata_text(subject, "name")
        if not (is_change or kind == "BOOKMARK") or not metadata_text(subject, "resourceVersion"):
            return events, _not_an_event()
        events.append(WatchEvent(event["type"], subject))
    return events, None


def _not_an_event() -> KubeError:
    return KubeError(
        Failure.PROTOCOL,
        "the watch held something other than a complete event; check any proxy before the cluster",
    )
