"""Who a release is inside its cluster, if it does not run with the server's own credentials."""

from enum import StrEnum

from entities.access.impersonation import Impersonation


class ReleaseIdentity(Impersonation):
    """Who Helm, the hooks and the drift checks of a release are in its cluster."""

    user: str
    """The user in the cluster's audit log."""
    groups: list[str]
    """The groups that give it its rights, such as `fleetgraph:member:shop`."""


class ReleaseRunAs(StrEnum):
    """Which rights a release gets. `CALLER` gives it all of yours in the cluster, whoever chose its
    chart. `NAMESPACE` limits it to its own namespace, unless it is limited already."""

    CALLER = "CALLER"
    NAMESPACE = "NAMESPACE"
