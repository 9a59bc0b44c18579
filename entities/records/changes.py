"""Subscriptions and waits: how callers select records, and what they are told of them."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Document, Id, Model, value_at
from entities.errors import BadInput, Violation
from entities.events.event import Event
from entities.mirror.descriptor import NAMESPACE
from entities.mirror.warnings import OBJECT_NAMESPACE
from entities.mirror_rules.resource import FOR_VIEWERS, RESOURCE
from entities.names import Line
from entities.records.kind import CLUSTER_NAME, NAME
from entities.records.readiness import WaitCheck
from entities.registry import RecordKind
from entities.vpns.vpn import VPN_NAME
from entities.workloads.workload import WorkloadKind

MAX_WAIT_SECONDS = 3600
_KEYS = (path for kind in RecordKind for path in (*kind.stored.key, *kind.stored.subset))
_OF_EVENTS = ("namespace", "subjectKind", OBJECT_NAMESPACE)
IDENTITY_PATHS = tuple(
    dict.fromkeys(("accountName", CLUSTER_NAME, NAME, NAMESPACE, *_KEYS, *_OF_EVENTS, FOR_VIEWERS))
)
"""All that subscribers and grants can choose records by, and all that is known of a deleted one."""


class RecordChangeType(StrEnum):
    """What happened. `RESYNC` comes first, and again whenever changes may have been missed: read
    what you need with a query then."""

    CREATED = "CREATED"
    UPDATED = "UPDATED"
    DELETED = "DELETED"
    RESYNC = "RESYNC"


class RecordChange(Model):
    """A change of one record. For `RESYNC`, only `type` and `kind` are set."""

    type: RecordChangeType
    """What happened. `UPDATED` includes changes of status."""
    kind: RecordKind
    """The kind that was subscribed to."""
    id: Id | None = None
    """The record's id."""
    name: str | None = None
    """Its name."""
    cluster_name: str | None = None
    """Its cluster, for kinds that are in one."""
    namespace: str | None = None
    """Its Kubernetes namespace, for kinds that have one."""
    global_vpn_name: str | None = Field(default=None, alias=VPN_NAME)
    """Its VPN, for a device."""
    workload_kind: WorkloadKind | None = None
    """Its Kubernetes kind, for a workload."""
    resource: str | None = None
    """Its plural and group, for a `Resource`."""


class NewEvent(Model):
    """An entry that was added to the timeline."""

    type: RecordChangeType
    """`CREATED`, or `RESYNC`."""
    event: Event | None = None
    """The entry; null for `RESYNC`."""


def change_of(
    kind: RecordKind, type_: RecordChangeType, record_id: str, identity: Document
) -> Document:
    return {
        "type": type_,
        "kind": kind,
        "id": record_id,
        "name": value_at(identity, kind.stored.name_path),
        "namespace": value_at(identity, NAMESPACE),
        CLUSTER_NAME: identity.get(CLUSTER_NAME),
        VPN_NAME: identity.get(VPN_NAME),
        "workloadKind": identity.get("kind") if kind is RecordKind.WORKLOAD else None,
        RESOURCE: identity.get(RESOURCE),
    }


class RecordSelector(Model):
    kind: RecordKind
    """The kind of record."""
    name: Line | None = None
    """Only records of this name."""
    cluster_name: Line | None = None
    """Only records in this cluster, or that cluster itself."""
    namespace: Line | None = None
    """For pods, claims and services, whose names are unique only in a namespace."""
    global_vpn_name: Annotated[Line | None, Field(alias=VPN_NAME)] = None
    """For devices, whose names are unique only in a VPN."""
    workload_kind: WorkloadKind | None = None
    """For workloads, of which two kinds can share a name."""
    resource: Line | None = None
    """For a `Resource`: its plural and group."""

    def where(self) -> dict[str, str]:
        """The value that each path must have."""
        kind = self.kind.stored
        where = {kind.name_path: self._stored_name(self.name)} if self.name is not None else {}
        faults = []
        in_cluster = "cluster_name" in kind.model.model_fields
        cluster_path = self.kind.descriptor.cluster_path
        for argument, path, value, applies in (
            (CLUSTER_NAME, cluster_path, self.cluster_name, in_cluster or cluster_path == NAME),
            ("namespace", NAMESPACE, self.namespace, NAMESPACE in kind.key),
            (VPN_NAME, VPN_NAME, self.global_vpn_name, VPN_NAME in kind.key),
            ("workloadKind", "kind", self.workload_kind, self.kind is RecordKind.WORKLOAD),
            (RESOURCE, RESOURCE, self.resource, RESOURCE in kind.key),
        ):
            if value is None:
                continue
            if not applies:
                faults.append(Violation(argument, f"does not apply to a {kind.noun}; leave it out"))
            elif where.setdefault(path, value) != value:
                faults.append(Violation(argument, "differs from `name`; give one of them"))
        BadInput.raise_for(faults)
        return where

    def _stored_name(self, name: str) -> str:
        try:
            return self.kind.descriptor.normalised_name(name)
        except ValueError as error:
            raise BadInput.at("name", str(error)) from None


class WaitCondition(StrEnum):
    """What to wait for. `READY` means ready at the record's current `recordVersion`."""

    READY = "READY"
    DELETED = "DELETED"


class WaitOutcome(StrEnum):
    """How a wait ended. After `FAILED`, waiting longer does not help: somebody has to act."""

    REACHED = "REACHED"
    FAILED = "FAILED"
    TIMED_OUT = "TIMED_OUT"


class WaitResult(Model):
    """How a wait ended, and how the record stood then."""

    outcome: WaitOutcome
    """Whether the condition was reached."""
    message: str
    """The outcome and its cause, for people."""
    record_version: int | None = None
    """The version that was judged; null once the record is gone."""
    checks: list[WaitCheck] = Field(default_factory=list)
    """The steps, in order."""
    failed_check: WaitCheck | None = None
    """The step that failed for good. Null when the wait failed because of a deletion."""


class Wait(RecordSelector):
    name: Line
    """The record's name."""
    cluster_name: Line | None = None
    """The record's cluster, for kinds whose names are unique only in one."""
    condition: Annotated[WaitCondition, Field(alias="for")] = WaitCondition.READY
    """What to wait for; `READY` by default."""
    timeout_seconds: int = Field(default=50, ge=0, le=MAX_WAIT_SECONDS)
    """At most 3,600, and 0 to look once. The default of 50 suits proxies that allow a minute."""

    def where(self) -> dict[str, str]:
        kind = self.kind.stored
        if CLUSTER_NAME in kind.key and self.cluster_name is None:
            raise BadInput.at(CLUSTER_NAME, f"is required for a {kind.noun}")
        if RESOURCE in kind.key and self.resource is None:
            raise BadInput.at(RESOURCE, "is required, such as certificates.cert-manager.io")
        return super().where()
