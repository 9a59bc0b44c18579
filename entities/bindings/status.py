"""What a cluster's record says of its bindings."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Internal, Model


class BindingsState(StrEnum):
    """`IN_PLACE`: every group is bound. `INCOMPLETE`: some are not. `CANNOT_IMPERSONATE`: the
    cluster's credentials cannot act for a caller, so nothing is bound."""

    IN_PLACE = "IN_PLACE"
    INCOMPLETE = "INCOMPLETE"
    CANNOT_IMPERSONATE = "CANNOT_IMPERSONATE"


class ClusterBindings(Model):
    """The RBAC bindings that kubectl, logs, live manifests and grants' releases depend on."""

    state: BindingsState
    """Whether they are in place. It does not affect the cluster's readiness."""
    groups: list[str] = Field(default_factory=list)
    """The Kubernetes groups that are bound, such as `fleetgraph:member:shop`."""
    problems: list[str] = Field(default_factory=list)
    """What is not bound, why, and how to mend it."""
    warnings: list[str] = Field(default_factory=list)
    """Ways in which a namespace's members could reach beyond it."""
    service_account: str | None = None
    """`NAMESPACE/NAME`, if the cluster's kubeconfig holds a ServiceAccount's token."""
    seen_namespaces: Annotated[list[str], Internal] = Field(default_factory=list)
    """The members' namespaces that have existed. One that somebody deletes is not made again."""
    privileged_namespaces: Annotated[list[str], Internal] = Field(default_factory=list)
    """Those that had a privileged pod before they were bound. Its controller must keep working."""
