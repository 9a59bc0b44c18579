"""A JSON Schema document, and the places in it that a reference can name."""

import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urljoin

import orjson

from adapters.charts.schemas.drafts import LATEST, Draft, built_in_draft


class SchemaFault(Exception):
    """The message is appended to the name of the schema's file."""


class NotLoaded(Exception):
    def __init__(self, url: str) -> None:
        self.url = url


def read_json(content: bytes) -> Any:
    """Numbers stay as they are written. Raises `ValueError` and `RecursionError`."""
    text = content.decode("utf-8-sig", "replace")
    return json.loads(text, parse_int=orjson.Fragment, parse_float=orjson.Fragment)


def joined(base: str, reference: str) -> tuple[str, str]:
    """The URL of the document that a reference names, and its fragment."""
    address, _, fragment = reference.partition("#")
    try:
        return urljoin(base, address) if address else base, unquote(fragment)
    except ValueError:
        raise SchemaFault("has a reference or an id that is not a URL; correct it") from None


@dataclass(eq=False)
class Resource:
    """A document's root, or a schema in it that has an id."""

    url: str
    draft: Draft
    root: Any
    document: "SchemaDocument"
    anchors: dict[str, Any] = field(default_factory=dict)

    def find(self, fragment: str) -> tuple[Any, "Resource"]:
        """The schema there, and the resource that it is part of."""
        schema, owner = self.root, self
        try:
            if fragment and not fragment.startswith("/"):
                return self.anchors[fragment], self
            for token in fragment.split("/")[1:]:
                key = token.replace("~1", "/").replace("~0", "~")
                schema = schema[int(key) if isinstance(schema, list) else key]
                owner = owner.owner_of(schema)
        except (LookupError, TypeError, ValueError):
            raise SchemaFault(
                "has a reference to a definition that does not exist; correct it"
            ) from None
        return schema, owner

    def owner_of(self, subschema: Any) -> "Resource":
        return self.document.by_identity.get(id(subschema), self)


class SchemaDocument:
    def __init__(self, url: str, loaded: dict[str, Any]) -> None:
        """`loaded` has the JSON by URL. Raises `NotLoaded` for this one or for its `$schema`."""
        self._loaded = loaded
        content = self._load(url)
        self.root = Resource(url, self._draft_of(content, LATEST), content, self)
        self.by_url = {url: self.root}
        self.by_identity: dict[int, Resource] = {}
        self._note(content, self.root)

    def _note(self, schema: Any, owner: Resource) -> None:
        if not isinstance(schema, dict):
            return
        draft = self._draft_of(schema, owner.draft)
        if not draft.id_of(schema).partition("#")[0]:
            draft = owner.draft
        address, _, anchor = draft.id_of(schema).partition("#")
        if address:
            url = joined(owner.url, address)[0]
            if schema is not owner.root:
                owner = self.by_identity[id(schema)] = Resource(url, draft, schema, self)
            owner.url = url
            self.by_url.setdefault(url, owner)
        for name in (unquote(anchor), schema.get("$anchor"), schema.get("$dynamicAnchor")):
            if name and isinstance(name, str):
                owner.anchors.setdefault(name, schema)
        for subschema in draft.subschemas(schema):
            self._note(subschema, owner)

    def _draft_of(self, schema: Any, otherwise: Draft) -> Draft:
        seen = set()
        while isinstance(schema, dict) and isinstance(url := schema.get("$schema"), str):
            if draft := built_in_draft(url):
                return draft
            if url in seen:
                raise SchemaFault(f"has a `$schema` that names no draft; use {LATEST.url}")
            seen.add(url)
            schema = self._load(url.partition("#")[0])
        return otherwise

    def _load(self, url: str) -> Any:
        if url not in self._loaded:
            raise NotLoaded(url)
        return self._loaded[url]
