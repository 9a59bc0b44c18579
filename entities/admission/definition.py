"""A cluster as admission plugins see it: what a caller may send, plus its identity and status.

Every part is named here or in `ClusterIn`, so nothing sealed or internal can slip in.
"""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self, TypeVar

from entities.access.rules import Caller
from entities.admission.answers import shown_reports
from entities.admission.plugin import AdmissionPlugin, AdmissionPluginUse
from entities.base import Document, Model, now
from entities.built_clusters.cluster import BuiltCluster
from entities.built_clusters.inputs import ClusterIn

M = TypeVar("M", bound=Model)

_ENVELOPE = {
    "id": True,
    "account_name": True,
    "created_by": True,
    "last_updated_by": True,
    "creation_time": True,
    "record_version": True,
    "endpoint": True,
    "cluster_uid": True,
    "kubernetes_version": True,
    "status": {"is_ready", "phase", "reason", "checks", "hosted"},
}


@dataclass(frozen=True)
class Definition:
    cluster: ClusterIn
    envelope: Document
    """The fields that neither a request nor a patch can set."""

    @classmethod
    def new(cls, caller: Caller, cluster: ClusterIn) -> Self:
        author = caller.author.document()
        return cls(
            cluster, {"accountName": caller.account, "createdBy": author, "lastUpdatedBy": author}
        )

    @classmethod
    def stored(cls, record: BuiltCluster, as_input: ClusterIn) -> Self:
        envelope = record.model_dump(mode="json", include=_ENVELOPE, exclude_none=True)  # type: ignore[arg-type]
        if reports := shown_reports(record.status.plugins)["plugins"]:
            envelope["status"]["plugins"] = reports
        return cls(as_input, envelope)

    @property
    def is_new(self) -> bool:
        return "id" not in self.envelope

    @property
    def plugins(self) -> list[AdmissionPluginUse]:
        return self.cluster.spec.plugins or []

    def of(self, cluster: ClusterIn) -> Self:
        return replace(self, cluster=cluster)

    def changed_by(self, caller: Caller, sent: ClusterIn) -> Self:
        """The whole cluster that an update asks for."""
        cluster = _overlaid(self.cluster, sent)
        if sent.ttl_seconds is not None:
            cluster.expires_at = None
        return type(self)(cluster, self.envelope | {"lastUpdatedBy": caller.author.document()})

    def document_for(self, plugin: AdmissionPlugin) -> Document:
        document = self.cluster.model_dump(
            mode="json", exclude_none=True, exclude={"api_version", "kind"}
        )
        if lifetime := self.cluster.ttl_seconds:
            del document["ttlSeconds"]
            expiry = now() + timedelta(seconds=lifetime)
            document["expiresAt"] = expiry.isoformat().replace("+00:00", "Z")
        # Always present, so that a patch can add to them without testing first.
        document["metadata"] = {"labels": {}, "annotations": {}} | document["metadata"]
        document["spec"]["plugins"] = [
            {
                "name": use.name,
                "parameters": plugin.parameters_for(use)
                if use.name == plugin.name
                else dict(use.parameters or {}),
            }
            for use in self.plugins
        ]
        return document | self.envelope


def _overlaid(current: M, sent: M) -> M:
    """Blocks are merged. Lists and maps are replaced, as an update replaces them."""
    changes = {}
    for name in sent.model_fields_set:
        old, new = getattr(current, name), getattr(sent, name)
        if isinstance(old, Model) and isinstance(new, Model):
            changes[name] = _overlaid(old, new)
        elif new is not None:
            changes[name] = new
    return current.model_copy(update=changes)
