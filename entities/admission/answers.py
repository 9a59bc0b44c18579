"""JSON that comes from an admission plugin."""

from typing import Any

import orjson

from entities.admission.plugin import PluginFault

MAX_DEPTH = 32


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
