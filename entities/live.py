"""What is read from a cluster at the moment it is asked for: logs, and any object's manifest."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from entities.base import Document, Model, objects_at, text_at, value_at
from entities.errors import BadInput, NotFound
from entities.names import Line, some_of
from entities.records.moment import Moment

MAX_LOG_BYTES = 2 * 2**20
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")
_GROUP = r"[a-z0-9][a-z0-9.-]{0,252}"


def _like(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


_Name = Annotated[Line, _like(".+", "is empty")]


class LogRequest(Model):
    cluster_name: Line
    """The cluster's name."""
    namespace: _Name
    """The pod's namespace."""
    name: _Name
    """The pod's name."""
    container: _Name | None = None
    """As in kubectl, by default the one in the annotation
    `kubectl.kubernetes.io/default-container`, or else the first."""
    tail_lines: Annotated[int, Field(ge=0)] | None = None
    """Only this many of the latest lines."""
    since_seconds: Annotated[int, Field(ge=1)] | None = None
    """Only what is younger than this."""
    since_time: Moment | None = None
    """Only what was written from this second on. In place of `sinceSeconds`."""
    previous: bool = False
    """The log of the run before the container's last restart."""
    timestamps: bool = False
    """Start each line with its time."""

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.since_seconds and self.since_time:
            raise BadInput.at("sinceTime", "cannot be given together with sinceSeconds")
        return self

    def container_in(self, pod: Document) -> str:
        names = containers_of(pod)
        marked = (value_at(pod, "metadata.annotations") or {}).get(_DEFAULT_CONTAINER)
        chosen = self.container or (marked if marked in names else next(iter(names), ""))
        if chosen not in names:
            raise NotFound(
                f"Pod {self.name!r} has no container {chosen!r}. It has {some_of(names, 20)}."
            )
        return str(chosen)


class LogStreamRequest(LogRequest):
    follow: bool | None = None
    """With `false`, end at the last line that is there, and do not wait for more."""


class _LogPart(Model):
    container: str
    """The container that wrote it."""
    containers: list[str]
    """All of the pod's containers, with its init and ephemeral ones."""
    text: str
    """What it wrote to standard output and standard error. U+FFFD stands for invalid UTF-8."""


class PodLog(_LogPart):
    """A container's log."""

    truncated: bool
    """True if older lines were left out to fit into 2 MiB. `infra_podLogs` has no such limit."""


class PodLogChunk(_LogPart):
    """The next part of a container's log. It may end in the middle of a line."""


class ObjectRequest(Model):
    cluster_name: Line
    """The cluster's name."""
    kind: _Name
    """Such as `Deployment`. Its plural and short names do too, in any case."""
    name: _Name
    """The object's name."""
    namespace: _Name | None = None
    """Required for a kind that has namespaces, and ignored for others."""
    api_version: (
        Annotated[str, _like(rf"({_GROUP}/)?[a-z0-9-]{{1,63}}", "must be like v1 or apps/v1")]
        | None
    ) = None
    """Such as `apps/v1`. Without it or `group`, the first group that has the kind is used."""
    group: Annotated[str, _like(f"({_GROUP})?", "must be like apps, or empty")] | None = None
    """Such as `apps`, for its preferred version; empty for the core group."""
    managed_fields: bool = False
    """Keep `metadata.managedFields`."""

    @model_validator(mode="after")
    def _one_group(self) -> Self:
        if self.api_version and self.group is not None:
            raise BadInput.at("group", "cannot be given together with apiVersion")
        return self


def containers_of(pod: Document) -> list[str]:
    return [
        text_at(each, "name") for key in _CONTAINER_LISTS for each in objects_at(pod, f"spec.{key}")
    ]


def latest_part(log: bytes) -> bytes:
    """Of a log that is too long. It starts with a whole line, unless one line fills it."""
    part = log[-MAX_LOG_BYTES - 1 :]
    return part.partition(b"\n")[2] or part[1:]
