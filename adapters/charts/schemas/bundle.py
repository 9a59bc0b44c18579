"""Writes a schema and all that it refers to as one document, so that Helm loads nothing else.

Only what validation can reach is written, without descriptions: Helm stores the schema with each
revision, and Kubernetes' definitions alone are over a megabyte. Each target becomes a definition
with its own draft and a `urn:` id. Helm never loads a URN, whatever it makes of the rest.
"""

from typing import Any

import orjson

from adapters.charts import limits
from adapters.charts.schemas.documents import (
    NotLoaded,
    Resource,
    SchemaDocument,
    SchemaFault,
    joined,
)
from adapters.charts.schemas.drafts import ASSERTIONS, LATEST, built_in_draft

OWN_URL = "file:///values.schema.json"
"""Where Helm takes a chart's schema to be."""


class Bundle:
    def __init__(self, schema: Any) -> None:
        self.loaded: dict[str, Any] = {OWN_URL: schema}
        """The JSON of each document, by URL."""
        self._documents: dict[str, SchemaDocument] = {}
        self._ids: dict[tuple[Resource | None, str, str], str] = {}
        self._unwritten: list[tuple[Resource | None, str, str]] = []
        self._written: dict[str, bytes] = {}
        self._size = 0
        self._root_id = self._id_for(None, OWN_URL, "")

    def advance(self) -> set[str]:
        """Returns the URLs that have to be in `loaded` to get further. Raises `SchemaFault`."""
        missing, waiting = set(), []
        try:
            while self._unwritten:
                target = self._unwritten.pop()
                try:
                    self._write(target)
                except NotLoaded as lack:
                    missing.add(lack.url)
                    waiting.append(target)
        except (RecursionError, orjson.JSONEncodeError):
            raise SchemaFault("is nested too deeply, or has a broken escape; correct it") from None
        self._unwritten = waiting
        return missing

    def content(self) -> bytes:
        definitions = {name: orjson.Fragment(text) for name, text in self._written.items()}
        return orjson.dumps({"$schema": LATEST.url, "$ref": self._root_id, "$defs": definitions})

    def _id_for(self, within: Resource | None, url: str, fragment: str) -> str:
        if (target := (within, url, fragment)) not in self._ids:
            self._ids[target] = f"urn:schema:{len(self._ids)}"
            self._unwritten.append(target)
        return self._ids[target]

    def _write(self, target: tuple[Resource | None, str, str]) -> None:
        within, url, fragment = target
        schema, owner = (within or self._document(url).root).find(fragment)
        copy, draft = self._copy(schema, owner), owner.draft
        if not isinstance(copy, dict) or draft.is_only_a_reference(copy):
            copy = {"allOf": [copy]}
        name = self._ids[target]
        self._written[name] = orjson.dumps({"$schema": draft.url, draft.id_keyword: name, **copy})
        self._size += len(self._written[name])
        if self._size > limits.SCHEMA_BYTES:
            raise SchemaFault(
                f"is larger than {limits.SCHEMA_BYTES // limits.MIB} MiB with what it refers to; "
                "shorten it"
            )

    def _document(self, url: str) -> SchemaDocument:
        if url not in self._documents:
            self._documents[url] = SchemaDocument(url, self.loaded)
        return self._documents[url]

    def _copy(self, schema: Any, owner: Resource) -> Any:
        """A non-schema is copied for Helm to refuse. It never holds an unchecked object."""
        if isinstance(schema, list):
            return [self._subschema(each, owner) for each in schema]
        if not isinstance(schema, dict):
            return schema
        draft, copy, references = owner.draft, {}, []
        for keyword in ["$ref"] if draft.is_only_a_reference(schema) else schema:
            value = schema[keyword]
            if draft.refers(keyword):
                references.append({"$ref": self._reference(keyword, value, owner)})
            elif draft.maps_to_schemas(keyword) and isinstance(value, dict):
                copy[keyword] = {name: self._subschema(each, owner) for name, each in value.items()}
            elif draft.maps_to_schemas(keyword) or draft.holds_schemas(keyword):
                copy[keyword] = self._subschema(value, owner)
            elif keyword in ASSERTIONS:
                copy[keyword] = value
        if len(references) > 1:
            return {"allOf": [*references, copy]}
        return copy | references[0] if references else copy

    def _subschema(self, schema: Any, parent: Resource) -> Any:
        owner = parent.owner_of(schema)
        if owner.draft.number == parent.draft.number:
            return self._copy(schema, owner)
        return {"$ref": self._id_for(owner, "", "")}

    def _reference(self, keyword: str, reference: Any, owner: Resource) -> str:
        if not isinstance(reference, str):
            raise SchemaFault(f"has a `{keyword}` that is not text; correct it")
        url, fragment = joined(owner.url, reference)
        if resource := owner.document.by_url.get(url):
            if keyword != "$ref":
                resource = self._outermost(resource, fragment)
            return self._id_for(resource, "", fragment)
        if built_in_draft(url):
            return f"{url}#{reference.partition('#')[2]}"
        # Helm takes an unknown URN as a schema that allows anything.
        return "urn:schema:unknown" if url.startswith("urn:") else self._id_for(None, url, fragment)

    def _outermost(self, resource: Resource, anchor: str) -> Resource:
        """A dynamic reference leads to the first document that has the same dynamic anchor."""

        def has_anchor(each: Resource) -> bool:
            schema = each.anchors.get(anchor) if anchor else each.root
            keyword, value = ("$dynamicAnchor", anchor) if anchor else ("$recursiveAnchor", True)
            return isinstance(schema, dict) and schema.get(keyword) == value

        roots = (document.root for document in self._documents.values())
        return next(filter(has_anchor, roots), resource) if has_anchor(resource) else resource
