"""What `helm list` shows of a revision, read from its Secret.

Helm writes `info` and the chart's metadata first, so only the start of a record is inflated and
parsed. That bounds the work for a record which anybody in the cluster may have written.
"""

import base64
import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from adapters.helm.storage import HELMS_LABELS, time_in
from entities.base import Document, text_at
from entities.kubernetes.credentials import is_sensitive_text
from entities.mirror.installed_releases import RELEASE_STATUSES
from entities.mirror.secret_metadata import kept_metadata
from entities.records.record import MASK
from entities.releases.release import OWNER_LABEL

MAX_START_BYTES = 4 * 2**20
_USUAL_START_BYTES = 2**16
_MAX_TEXT = 256
_SECRET_NAME = re.compile(r"sh\.helm\.release\.v1\.([a-z0-9.-]+)\.v([1-9][0-9]{0,8})")
_KEY = re.compile(r'\s*[{,]\s*"([^"]*)"\s*:\s*')
_WANTED: Document = {"info": {}, "chart": {"metadata": {}}}
_DECODER = json.JSONDecoder()


class RevisionName(NamedTuple):
    release: str
    revision: int


def revision_named(secret_name: str) -> RevisionName | None:
    match = _SECRET_NAME.fullmatch(secret_name)
    return RevisionName(match[1], int(match[2])) if match else None


def version_of(secret: Document) -> str:
    return f"{text_at(secret, 'metadata.uid')}/{text_at(secret, 'metadata.resourceVersion')}"


def summary_of(secret: Document, revision: int) -> Document:
    """The `spec` and `status` of an `InstalledRelease`."""
    start = _start_of(text_at(secret, "data.release"))
    status = text_at(start, "info.status") if start else _labels(secret).get("status")
    return {
        "spec": {
            "chartName": _text(start, "chart.metadata.name"),
            "chartVersion": _text(start, "chart.metadata.version"),
            "appVersion": _text(start, "chart.metadata.appVersion"),
        },
        "status": {
            "releaseStatus": status if status in RELEASE_STATUSES else "unknown",
            "revision": revision,
            "firstDeployedAt": _time(start, "info.first_deployed"),
            "lastDeployedAt": _time(start, "info.last_deployed"),
            "uninstalledAt": _time(start, "info.deleted"),
            "isReadable": bool(start),
            "ownerId": _labels(secret).get(OWNER_LABEL),
            "readFrom": version_of(secret),
        },
    }


def as_release(secret: Document, name: str, summary: Document) -> Document:
    """It has no UID, as each revision's Secret has its own."""
    kept = kept_metadata(secret)
    labels = {key: it for key, it in (kept["labels"] or {}).items() if key not in HELMS_LABELS}
    installed = summary["status"].get("firstDeployedAt") or kept.get("creationTimestamp")
    metadata = {
        "name": name,
        "namespace": kept.get("namespace"),
        "labels": labels or None,
        "creationTimestamp": installed,
    }
    return {"metadata": metadata, "spec": summary["spec"], "status": summary["status"]}


def _labels(secret: Document) -> Document:
    labels = secret["metadata"].get("labels")
    return labels if isinstance(labels, dict) else {}


def _start_of(encoded: str) -> Document:
    """Empty for a record that cannot be read."""
    for size in (_USUAL_START_BYTES, MAX_START_BYTES):
        with suppress(ValueError, RecursionError, zlib.error):
            data = base64.b64decode(base64.b64decode(encoded))
            if data.startswith(b"\x1f\x8b"):
                data = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(data, size)
            return _members(data[:size].decode(errors="replace"), 0, _WANTED)
    return {}


def _members(text: str, at: int, wanted: Mapping[str, Any]) -> Document:
    """Those `wanted` of the JSON object that begins `at`. The text may break off after them."""
    found: Document = {}
    while key := _KEY.match(text, at):
        name, at = key[1], key.end()
        if wanted.get(name) and wanted.keys() - found.keys() == {name}:
            return found | {name: _members(text, at, wanted[name])}
        value, at = _DECODER.raw_decode(text, at)
        if name in wanted:
            found[name] = value
        if len(found) == len(wanted):
            return found
    raise ValueError("not a release")


def _text(start: Document, path: str) -> str | None:
    text = text_at(start, path)[:_MAX_TEXT]
    return MASK if is_sensitive_text(text) else text or None


def _time(start: Document, path: str) -> datetime | None:
    """Helm writes a time that is not set as an empty text, or as the year 1."""
    moment = time_in(text_at(start, path))
    return moment if moment.timestamp() > 0 else None
