"""What every mirrored kind has: its envelope, its filters, and where its objects come from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

from entities.base import Document, Internal, Model
from entities.problems.trouble import Trouble
from entities.records.descriptor import PublicKind
from entities.records.kind import LABEL_TERMS, NAME, RECORD_ORDERS, Kind, R
from entities.records.readiness import Readiness, WaitCheck, WaitCheckState
from entities.records.record import Metadata, Record
from entities.records.search import Matches, MatchFilterIn, NamedSearch
from entities.records.status import SyncStatus
from entities.records.visibility import InCluster

NAMESPACE = "metadata.namespace"
NUMEROUS = ((), (NAME,), ("clusterName",), (LABEL_TERMS,))
"""Index prefixes for a kind of which a fleet can hold millions, too many to scan for one name or a
rare label."""
IN_NAMESPACE = ("clusterName", NAMESPACE)


class MirroredRecord(Record):
    cluster_name: str
    """The cluster that holds the object."""
    api_version: str
    """The object's API group and version."""
    kind: str
    """The object's kind."""
    metadata: Metadata
    """The object's name and labels."""
    sync_status: SyncStatus
    """When the object was last mirrored."""
    cluster_id: Annotated[str, Internal]
    spec_digest: Annotated[str, Internal]
    status_digest: Annotated[str, Internal]
    trouble: Annotated[Trouble | None, Internal] = None

    def succeed(self, stored: Document | None) -> None:
        """Takes over what it needs from the `COMPARED_FIELDS` of the record that it replaces."""


class MirroredSearch(NamedSearch):
    cluster_name: Annotated[MatchFilterIn | None, Matches("clusterName")] = None
    """Matches the cluster's name."""


class ByNamespace(MirroredSearch):
    namespace: Annotated[MatchFilterIn | None, Matches(NAMESPACE)] = None
    """Matches the namespace."""


@dataclass(frozen=True)
class Source:
    """One list and watch of a cluster."""

    api_version: str
    resource: str
    """Kubernetes' plural."""
    kind: str
    """The `kind` of the records that it gives."""
    check: str
    """The cluster's check that reports on it."""
    title: str
    selectors: Mapping[str, str] = field(default_factory=dict)
    """The list's `labelSelector` and `fieldSelector`."""
    metadata_only: bool = False
    page_size: int | None = None
    """For objects so large that a page of the usual size could exceed an answer's limit."""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def qualified_resource(self) -> str:
        """As kubectl writes it: `deployments.apps`."""
        return f"{self.resource}.{self.group}" if self.group else self.resource

    @property
    def reads_secrets(self) -> bool:
        return self.qualified_resource == "secrets"

    @property
    def path(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{self.resource}"


@dataclass(frozen=True, eq=False, kw_only=True)
class MirroredKind(Kind[R]):
    sources: tuple[Source, ...]
    """With several, `kind` is part of the key."""
    namespaced: bool
    is_required: bool = False
    """Whether a cluster is not ready while it withholds these objects."""
    top_level: type[Model] | None = None
    """For a kind without `spec` and `status`: the base of its model that has its own fields."""
    reshape: Callable[[Source, Document], Document | None] | None = None
    """Gives an object the `metadata`, `spec` and `status` of the model, without changing the
    original. It returns None for one that is not mirrored."""

    @property
    def path(self) -> str:
        (source,) = self.sources
        return source.path

    @property
    def checks(self) -> list[str]:
        """Without sources of its own, a kind is current at best while the cluster answers."""
        return [source.check for source in self.sources] or ["connection"]

    def checks_of(self, kind: str | None) -> list[str]:
        """Those that report on the records with this `kind`; all of them for None."""
        return [source.check for source in self.sources if source.kind == kind] or self.checks


def mirrored_kind(
    model: type[R],
    noun: str,
    *,
    api_version: str = "v1",
    sources: tuple[Source, ...] = (),
    namespaced: bool = False,
    **options: Any,
) -> MirroredKind[R]:
    """Without `sources`, the model is named as Kubernetes' kind is. `options` replace any other
    field of the descriptor."""
    plural = f"{model.__name__.lower()}s"
    sources = sources or (Source(api_version, plural, model.__name__, plural, f"Mirror {noun}s"),)
    key = ("clusterName", NAME, NAMESPACE) if namespaced else ("clusterName", NAME)
    defaults: Document = {
        "collection": plural,
        "key": (*key, "kind") if len(sources) > 1 else key,
        # A mirrored object's display name is its name, so one index serves both orders.
        "orders": {**RECORD_ORDERS, NAME: NAME, "displayName": NAME},
        "index_prefixes": ((), ("clusterName",), *([IN_NAMESPACE] if namespaced else [])),
        "visibility": InCluster(namespace=NAMESPACE if namespaced else None),
    }
    return MirroredKind(model, noun, sources=sources, namespaced=namespaced, **defaults | options)


def public_kind(
    kind: MirroredKind[Any], title: str, holds: Callable[[Document], bool]
) -> PublicKind:
    """`title` says what a wait for one of its records waits for, and `holds` whether it is so."""
    return PublicKind(kind, partial(_readiness, title, holds))


def _readiness(title: str, holds: Callable[[Document], bool], record: Document) -> Readiness:
    """Mirrored objects have no checks, so a wait shows their state as one."""
    status = record.get("status") or {}
    phase = status.get("phase") or ""
    check = WaitCheck(name="ready", title=title, message=status.get("message") or phase)
    if holds(record) or phase == "Succeeded":
        check.state = WaitCheckState.PASSED
        return Readiness(is_ready=True, checks=[check])
    if phase in ("Failed", "Lost") and not record["markedForDeletion"]:
        check.state, check.reason = WaitCheckState.FAILED, status.get("reason") or phase
        return Readiness(is_ready=False, checks=[check], failure=check)
    check.state = WaitCheckState.RUNNING
    return Readiness(is_ready=False, checks=[check])
