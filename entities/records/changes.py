"""What subscribers are told of a change, and how callers name the records they care about."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Document, Id, Model, value_at
from entities.errors import BadInput, Violation
from entities.events.event import Event
from entities.mirror.kinds import NAMESPACE
from entities.names import Line, host_name
from entities.records.kind import NAME
from entities.records.public_kinds import RecordKind
from entities.vpns.device import VPN_NAME

CLUSTER_NAME = "clusterName"
IDENTITY_PATHS = (
    "accountName",
    CLUSTER_NAME,
    NAME,
    NAMESPACE,
    VPN_NAME,
    "domainName",
    "spec.cloudProvider",
)
"""All that subscribers can choose records by, and all that is known of a deleted one."""
CLUSTER_KINDS = (RecordKind.CLUSTER, RecordKind.BYOK_CLUSTER)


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

    def where(self) -> dict[str, str]:
        """The value that each path must have."""
        kind = self.kind.stored
        where = {kind.name_path: self._stored_name(self.name)} if self.name is not None else {}
        faults = []
        in_cluster = "cluster_name" in kind.model.model_fields
        cluster_path = NAME if self.kind in CLUSTER_KINDS else CLUSTER_NAME
        for argument, path, value, applies in (
            (CLUSTER_NAME, cluster_path, self.cluster_name, in_cluster or cluster_path == NAME),
            ("namespace", NAMESPACE, self.namespace, NAMESPACE in kind.key),
            (VPN_NAME, VPN_NAME, self.global_vpn_name, VPN_NAME in kind.key),
        ):
            if value is None:
                continue
            if not applies:
                faults.append(Violation(argument, f"does not apply to a {kind.noun}; leave it out"))
            elif where.setdefault(path, value) != value:
                faults.append(Violation(argument, "differs from `name`; give one of them"))
        if faults:
            raise BadInput(faults)
        return where

    def _stored_name(self, name: str) -> str:
        try:
            return host_name(name) if self.kind is RecordKind.DOMAIN_ENTRY else name
        except ValueError as error:
            raise BadInput.at("name", str(error)) from None
