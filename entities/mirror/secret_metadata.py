"""What is kept of a Secret's metadata."""

import re

from entities.base import Document
from entities.records.record import MASK

_KEPT = ("name", "namespace", "uid", "creationTimestamp", "deletionTimestamp")
_DIGEST_KEY = re.compile(r"hash|checksum|digest|fingerprint|sha-?\d|md5", re.IGNORECASE)
_DIGEST = re.compile(r"[0-9a-f]{32}", re.IGNORECASE)


def kept_metadata(secret: Document) -> Document:
    """Tools put copies of the data in annotations. They put digests of it in labels too, and a
    digest lets its reader test guesses."""
    metadata = secret["metadata"]
    labels = metadata.get("labels")
    kept = {
        key: MASK if _DIGEST_KEY.search(key) or _DIGEST.search(str(value)) else value
        for key, value in (labels if isinstance(labels, dict) else {}).items()
    }
    return {key: metadata[key] for key in _KEPT if key in metadata} | {"labels": kept or None}
