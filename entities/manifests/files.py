"""Finding the manifests in a file, and the record that each one names.

It needs no model, so a client can use it without loading the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from entities.errors import BadInput
from entities.yaml.located import ManifestReader, items_of, text_at
from entities.yaml.reader import YamlError

MAX_RECORDS = 500
"""In one call."""


@dataclass(frozen=True)
class Manifest:
    """One manifest, not yet checked. A name that it lacks is None."""

    content: Any = field(repr=False)
    file: str | None = None
    line: int = 0
    path: str = ""
    """Where it is in the request, if it is not from a file."""

    @property
    def kind(self) -> str | None:
        return self.text("kind")

    @property
    def name(self) -> str | None:
        return self.text("metadata.name")

    @property
    def cluster_name(self) -> str | None:
        return self.text("clusterName")

    def text(self, path: str) -> str | None:
        return text_at(self.content, path)


def read_manifests(name: str, text: str) -> list[Manifest]:
    """Raises `BadInput`, whose path is `NAME:LINE`, for text that is not YAML or JSON."""
    try:
        return manifests_in(ManifestReader(), name, text)
    except YamlError as refusal:
        place = f"{name}:{refusal.line}" if refusal.line else name
        raise BadInput.at(place, str(refusal)) from None


def manifests_in(reader: ManifestReader, name: str, text: str) -> list[Manifest]:
    return [
        Manifest(content, name, line)
        for document in reader.documents(text)
        for content, line in _unpacked(document.value, document.line)
    ]


def _unpacked(document: Any, line: int) -> Iterator[tuple[Any, int]]:
    """A document may be a list of manifests, bare or as kubectl's `List`."""
    if text_at(document, "kind") == "List" and isinstance(document.get("items"), list):
        document = document["items"]
    if isinstance(document, list):
        yield from (each for each in items_of(document, line) if each[0] is not None)
    else:
        yield document, line
