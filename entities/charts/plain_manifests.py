"""Plain Kubernetes manifests, as a chart and its values. No message quotes a value.

The objects reach Helm as strings in the values, so nothing in them is ever a template. CRDs go
under `crds/`, so that they exist before the objects of their kinds and outlast the release.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from entities.base import Document, text_at, value_at
from entities.releases.values import check_values, layered, values_file
from entities.yaml.helm import read_documents
from entities.yaml.reader import YamlError

MANIFESTS_URL = "builtin://manifests"
MANIFESTS_CHART, MANIFESTS_VERSION = "manifests", "1.0.0"
MAX_MANIFESTS_BYTES = 2 * 2**20
_MAX_VALUES = 200_000
_CHART_FILES = {
    "Chart.yaml": f"apiVersion: v2\nname: {MANIFESTS_CHART}\nversion: {MANIFESTS_VERSION}\n",
    "templates/objects.yaml": "{{ range .Values.objects }}\n---\n{{ . }}{{ end }}\n",
}


@dataclass(frozen=True)
class PlainManifests:
    """Each object is a line of JSON."""

    definitions: tuple[str, ...] = field(repr=False)
    objects: tuple[str, ...] = field(repr=False)

    @property
    def values(self) -> Document:
        return {"objects": list(self.objects)}

    @property
    def chart_files(self) -> dict[str, bytes]:
        crds = {f"crds/{at:05}.yaml": each for at, each in enumerate(self.definitions)}
        return {path: text.encode() for path, text in (_CHART_FILES | crds).items()}


# A deploy asks several times, and a fleet release asks for each cluster.
@lru_cache(maxsize=4)
def plain_manifests(text: str) -> PlainManifests:
    """Raises `ValueError`."""
    if len(text.encode(errors="replace")) > MAX_MANIFESTS_BYTES:
        raise ValueError(f"is larger than {MAX_MANIFESTS_BYTES // 2**20} MiB; split the release")
    found: dict[tuple[str, ...], Document] = {}
    for document in read_documents(text, _MAX_VALUES, is_strict=True):
        try:
            for body in _objects_in(document.value):
                if found.setdefault(identity := _identity(body), body) is not body:
                    raise ValueError(f"has {identity[1]} {identity[3]!r} twice; keep one")
        except ValueError as error:
            raise YamlError(str(error), document.line, document.column) from None
    is_crd = ("apiextensions.k8s.io", "CustomResourceDefinition")
    return PlainManifests(
        tuple(_line(body) for key, body in found.items() if key[:2] == is_crd),
        tuple(_line(body) for key, body in found.items() if key[:2] != is_crd),
    )


def check_manifests(text: str) -> None:
    """A step that failed leaves an empty file, which must not delete every object."""
    found = plain_manifests(text)
    if not (found.definitions or found.objects):
        raise ValueError("holds no object; to remove them all, delete the release")


def manifests_in(values: Document) -> str:
    """From a revision's values, without its CRDs."""
    objects = values.get("objects")
    return layered(map(str, objects)) if isinstance(objects, list) else ""


def _objects_in(body: Any) -> Iterator[Document]:
    if not isinstance(body, dict):
        raise ValueError("has a document that is not a Kubernetes object")
    kind = text_at(body, "kind")
    if kind.endswith("List") and isinstance(body.get("items"), list):
        # The items of a typed list, such as a SecretList, need not repeat their kind.
        implied = {"apiVersion": body.get("apiVersion"), "kind": kind.removesuffix("List")}
        for item in body["items"]:
            yield from _objects_in(implied | item if isinstance(item, dict) else item)
        return
    for path in ("apiVersion", "kind", "metadata.name"):
        if not text_at(body, path):
            raise ValueError(f"has an object without a string in {path}")
    if (body["apiVersion"], kind) == ("v1", "Secret"):
        _check_secret(body)
    yield check_values(body)


def _check_secret(body: Document) -> None:
    """The cluster's own refusal would quote the value."""
    for section in ("data", "stringData"):
        entries = value_at(body, section) or {}
        if not isinstance(entries, dict) or not all(
            isinstance(each, str | None) for each in entries.values()
        ):
            raise ValueError(f"has a Secret whose {section} is not a map of strings; quote them")


def _identity(body: Document) -> tuple[str, ...]:
    named = (text_at(body, path) for path in ("kind", "metadata.namespace", "metadata.name"))
    return body["apiVersion"].rpartition("/")[0], *named


def _line(body: Document) -> str:
    # Helm removes these words from whatever it has rendered.
    return values_file(body, None).decode().replace("<no value>", "\\u003cno value>")
