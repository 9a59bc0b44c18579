"""JSON that comes from an admission plugin, and the cluster status that it reports."""

from typing import Any

import orjson

from entities.admission.plugin import PluginFault
from entities.base import Document, Model

MAX_DEPTH = 32
MAX_STATUS_BYTES = 32 * 1024


def parsed(plugin: str, noun: str, text: bytes, max_bytes: int) -> Any:
    if len(text) > max_bytes:
        raise PluginFault(plugin, f"sent a {noun} of more than {max_bytes // 1024} KiB")
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        raise PluginFault(plugin, f"sent a {noun} that is not valid JSON") from None
    if is_too_deep(value):
        raise PluginFault(plugin, f"sent a {noun} that is nested more than {MAX_DEPTH} deep")
    return value


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for each in level
            if isinstance(each, dict | list)
            for child in (each.values() if isinstance(each, dict) else each)
        ]
    return any(isinstance(each, dict | list) for each in level)


class PluginStatus(Model):
    text: str | None = None
    """The plugin's last status, as JSON text: MongoDB cannot store every key that JSON allows."""
    error: str | None = None
    """The error that has prevented a newer status."""


def status_text(plugin: str, answer: bytes) -> str:
    status = parsed(plugin, "status", answer, MAX_STATUS_BYTES)
    return orjson.dumps(status, option=orjson.OPT_SORT_KEYS).decode()


def shown_reports(stored: Document | None) -> Document:
    """The `plugins` and `pluginErrors` of a status, from its stored `plugins`."""
    reports = (stored or {}).items()
    statuses = {name: orjson.loads(each["text"]) for name, each in reports if "text" in each}
    errors = {name: each["error"] for name, each in reports if "error" in each}
    return {"plugins": statuses or None, "pluginErrors": errors or None}
