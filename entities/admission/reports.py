"""What admission plugins report of a cluster.

A report is stored as JSON text, because MongoDB cannot keep every key that JSON allows.
"""

import orjson

from entities.admission.answers import parsed
from entities.base import Document, Model

MAX_STATUS_BYTES = 32 * 1024


class PluginStatus(Model):
    text: str | None = None
    """The last status that the plugin gave."""
    error: str | None = None
    """Why it has given none since."""


def status_text(plugin: str, answer: bytes) -> str:
    status = parsed(plugin, "status", answer, MAX_STATUS_BYTES)
    return orjson.dumps(status, option=orjson.OPT_SORT_KEYS).decode()


def shown_reports(stored: Document | None) -> Document:
    """The `plugins` and `pluginErrors` of a status, from its stored `plugins`."""
    reports = (stored or {}).items()
    statuses = {name: orjson.loads(each["text"]) for name, each in reports if "text" in each}
    errors = {name: each["error"] for name, each in reports if "error" in each}
    return {"plugins": statuses or None, "pluginErrors": errors or None}
