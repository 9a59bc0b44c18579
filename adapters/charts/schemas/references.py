"""Tells whether a `values.schema.json` could make Helm open a file or a URL.

Helm loads whatever a reference or `$schema` names and quotes it in its errors. Every object in the
document is checked, examples and defaults too, since a `#/...` pointer can make any of them a
schema.
"""

import json
import re
from collections import defaultdict
from typing import Any

from adapters.charts import limits
from adapters.charts.schemas.drafts import built_in_draft

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_KEYWORDS = {*_REFERENCES, "$schema", "$id", "id"}
# Helm resolves `#/...` against the nearest id and fetches the result unless it is spelled like
# that id. A query, an escape or an empty segment can change the spelling on the way.
_SEGMENT = r"[\w~@+.-]+"
_PLAIN_ID = re.compile(
    rf"((https?://[\w.-]+(:[0-9]+)?|file://[\w.-]*)(/|$)|/)?({_SEGMENT}(/{_SEGMENT})*/?)?"
    r"|urn:\w[\w:./-]*",
    re.ASCII,
)
_MAX_ID = 2000


def is_self_contained(content: bytes) -> bool:
    """False when in doubt."""
    if not content.strip():
        return True
    if len(content) > limits.SCHEMA_BYTES:
        return False
    try:
        schema, used = _read(content)
    except (ValueError, RecursionError):
        return False
    uses_draft_4 = any("draft-04" in dialect for dialect in used["$schema"])
    inside = {""} if uses_draft_4 else {"", *_bundled_ids(schema)}
    targets = {_document(reference) for keyword in _REFERENCES for reference in used[keyword]}
    ids = (used["$id"] | used["id"]) if uses_draft_4 else used["$id"]
    return all(map(built_in_draft, used["$schema"] | (targets - inside))) and (
        not targets or all(map(_is_plain_id, ids))
    )


def _read(content: bytes) -> tuple[Any, dict[str, set[str]]]:
    """The schema, and every text that a keyword has anywhere in it, under a repeated key too."""
    used: dict[str, set[str]] = defaultdict(set)

    def note(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, value in pairs:
            if key in _KEYWORDS and isinstance(value, str):
                used[key].add(value)
        return dict(pairs)

    text = content.decode("utf-8-sig", "replace")
    return json.loads(text, object_pairs_hook=note, parse_int=float), used


def _document(reference: str) -> str:
    return reference.partition("#")[0]


def _is_plain_id(text: str) -> bool:
    return len(text) <= _MAX_ID and _PLAIN_ID.fullmatch(_document(text)) is not None


def _bundled_ids(schema: Any) -> set[str]:
    """The URLs that Helm is sure to find in the document: of the root and its own definitions."""
    if not isinstance(schema, dict):
        return set()
    is_old_draft = "draft-0" in str(schema.get("$schema"))
    members = [schema]
    for section in ("definitions",) if is_old_draft else ("definitions", "$defs"):
        if isinstance(definitions := schema.get(section), dict):
            # Go folds broken characters into one, so two other names may be the same to Helm.
            members += [member for name, member in definitions.items() if name.isascii()]
    # Older drafts ignore an id that stands beside a `$ref`.
    ids = [each.get("$id") for each in members if isinstance(each, dict) and "$ref" not in each]
    return {_document(url) for url in ids if isinstance(url, str) and re.match("https?://", url)}
