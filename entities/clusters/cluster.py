"""What every cluster has, its deletion protection, and attached (bring-your-own) clusters."""

from collections.abc import Collection
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import dropwhile
from typing import Annotated, Self

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    model_validator,
)

from entities.access.rules import Caller
from entities.agents.agent import UPGRADE_CHECK, AgentUpgrade, ClusterAgent
from entities.base import Deprecated, Document, Internal, Model, now, value_at
from entities.bindings.status import ClusterBindings
from entities.clusters.kubeconfig import ClusterAccess, parse_kubeconfig
from entities.clusters.shown_to_guests import cluster_for_guest
from entities.errors import BadInput, Conflict, Forbidden, Violation
from entities.labels import Annotations, Labels
from entities.names import Line
from entities.records.kind import NAME, Kind
from entities.records.record import MASK, CreatedOrUpdatedBy, MetadataIn, Sealed
from entities.records.search import BOOLEAN, Matches, MatchFilterIn, MatchType, NamedSearch
from entities.records.status import CAPPED, CATCHING_UP, ReconciledRecord
from entities.records.visibility import InCluster
from entities.validation import violations_of

ONLINE_FOR = timedelta(seconds=60)
MAX_KUBECONFIG_LENGTH = 1024 * 1024
NETWORK_CHECK, CONTROL_PLANE_CHECK = "network", "controlPlane"
"""A managed cluster's own checks. The rest are the mirror's."""


class ClusterVisibilityMode(StrEnum):
    """Whether a cluster has a public endpoint."""

    PRIVATE = "private"
    PUBLIC = "public"


class ClusterVisibilityIn(Model):
    """Whether a cluster has a public endpoint."""

    mode: ClusterVisibilityMode
    """It does not affect who may see the cluster."""


class ClusterVisibility(ClusterVisibilityIn):
    """Whether a cluster has a public endpoint."""

    public_endpoint: str | None = None
    """The API server's address, when the mode is `public`."""


class ClusterRecord(ReconciledRecord):
    """What every kind of cluster has. Its sealed part is the `ClusterAccess` to reach it with."""

    owned_by: str | None = None
    """A `userId`. Lists hide the cluster from others unless they ask for `allClusters`."""
    endpoint: str | None = None
    """The API server's address, once it is known."""
    cluster_uid: str | None = Field(default=None, alias="clusterUID")
    """The UID of its `kube-system` namespace. Credentials must lead to this cluster."""
    kubernetes_version: str | None = None
    """The API server's version."""
    certificates_expire_at: datetime | None = None
    """When the first of its control plane's certificates ends. For an attached cluster, that of
    its API server's address; null if it is reached through an agent or a proxy."""
    last_online_at: datetime | None = None
    """When the cluster last answered. It counts as online for 60 seconds from then."""
    cluster_dns_suffix: str = Field(alias="clusterDNSSuffix")
    """`NAME.local`."""
    global_vpn: str = Field(default="", alias="globalVPN")
    """The VPN that the cluster belongs to."""
    cluster_svc_cidr: str = Field(default="", alias="clusterSvcCIDR")
    """Its block of that VPN's addresses; empty while the VPN has none to give."""
    through_agent: Annotated[bool, Internal] = False
    """True from when an agent first connects until the cluster is given a kubeconfig."""
    deletion_protection: Annotated[bool, Internal] = False
    """Resolvers publish this and the next, which older records lack."""
    protected_by: Annotated[CreatedOrUpdatedBy | None, Internal] = None
    bindings: Annotated[ClusterBindings | None, Internal] = None
    """A resolver publishes it, since it names namespaces that a guest may not see."""
    member_namespaces: Annotated[list[str], Internal] = Field(default_factory=list)
    """Every namespace that a grant has ever given members, stored before they are bound."""


class BYOKSpec(Model):
    cloud_provider: str = "byok"


class BYOKCluster(ClusterRecord):
    """A cluster that was built elsewhere and attached."""

    visibility: ClusterVisibility
    """Whether the cluster has a public endpoint."""
    agent: ClusterAgent | None = None
    """Its agent, once one has connected."""
    message_queue_topic_name: Annotated[str, Deprecated("There is no message queue.")] = ""
    """Always empty."""
    spec: Annotated[BYOKSpec, Internal] = Field(default_factory=BYOKSpec)
    sealed_token: Annotated[Sealed | None, Internal] = None
    agent_upgrade: Annotated[AgentUpgrade | None, Internal] = None


def is_online(last_online_at: datetime | None) -> bool:
    """A time far in the future came from a wrong clock, so it does not count as online."""
    return last_online_at is not None and abs(now() - last_online_at) < ONLINE_FOR


def is_stale(cluster: Document, of_checks: Collection[str] = ()) -> bool:
    """Whether a cluster's mirrored data, or that of some of its checks, may be out of date.

    A kind that the cluster withholds has a check that passes with a reason. That kind is stale,
    but the cluster as a whole is not.
    """
    checks: Document = value_at(cluster, "status.checks") or {}
    # The steps that build a cluster come before the mirror's.
    mirrors = set(dropwhile(lambda name: name != "connection", checks)) - {UPGRADE_CHECK}
    found = [checks.get(name, {}) for name in of_checks or mirrors]
    are_current = [each.get("status") and each.get("reason") != CATCHING_UP for each in found]
    if of_checks and any(each.get("reason") not in (None, "", CAPPED) for each in found):
        return True
    return not (found and all(are_current) and is_online(cluster.get("lastOnlineAt")))


def record_protection(
    caller: Caller, cluster: ClusterRecord, *, was_protected: bool, asked: bool | None
) -> None:
    """Check a change of `cluster.deletion_protection`, and note who set it.

    `asked` is the caller's own input, which an admission plugin may have overridden. Protection
    that a plugin set, or that was stored without its subject, is lifted by admins only.
    """
    if cluster.deletion_protection == was_protected:
        return
    if cluster.deletion_protection:
        cluster.protected_by = caller.author if asked else None
        return
    name = cluster.metadata.name
    if asked is not False:
        raise Forbidden(
            f"An admission plugin tried to lift the deletion protection of the cluster {name!r}, "
            "which only a caller may do. Remove that plugin from spec.plugins, or correct it."
        )
    if not caller.may_lift_protection(name, cluster.protected_by):
        raise Forbidden(
            f"Only {_who_may_lift(cluster)} may lift the deletion protection of the cluster "
            f"{name!r}. Ask for that, or leave deletionProtection out."
        )
    cluster.protected_by = None


def require_unprotected(cluster: ClusterRecord, update_field: str) -> None:
    if cluster.deletion_protection:
        raise Conflict(
            f"The cluster {cluster.metadata.name!r} is protected. First {_who_may_lift(cluster)} "
            f"must set deletionProtection: false with {update_field}."
        )


def _who_may_lift(cluster: ClusterRecord) -> str:
    setter = cluster.protected_by
    return f"an admin or {setter.user_name!r}" if setter else "an admin"


def _access_in(kubeconfig: str | None, context: str | None) -> ClusterAccess | None:
    if context and not kubeconfig:
        raise BadInput.at("kubeconfigContext", "needs the kubeconfig that holds this context")
    if not kubeconfig or kubeconfig == MASK or len(kubeconfig) > MAX_KUBECONFIG_LENGTH:
        return None
    return parse_kubeconfig(kubeconfig, context or None)


class _WithKubeconfig(Model):
    kubeconfig: Annotated[str, StringConstraints(max_length=MAX_KUBECONFIG_LENGTH)] | None = Field(
        default=None, repr=False
    )
    """The text of a kubeconfig with embedded credentials. Only the chosen context is kept, sealed.
    For `exec` plugins and file paths, use `fleetgraph cluster attach`."""
    kubeconfig_context: Line | None = None
    """The context to use; the kubeconfig's current one by default."""
    _access: ClusterAccess | None = PrivateAttr(default=None)

    @model_validator(mode="wrap")
    @classmethod
    def _read_kubeconfig(cls, sent: Document, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Wraps the other fields' validation, so that all violations are reported together."""
        access: ClusterAccess | None = None
        faults: tuple[Violation, ...] = ()
        try:
            access = _access_in(sent.get("kubeconfig"), sent.get("kubeconfigContext"))
        except BadInput as error:
            faults = error.violations
        try:
            model = validate(sent)
        except ValidationError as error:
            raise BadInput([*violations_of(error), *faults]) from None
        BadInput.raise_for(faults)
        model._access = access
        return model

    @property
    def access(self) -> ClusterAccess | None:
        return self._access


class BYOKClusterIn(_WithKubeconfig):
    """A cluster to attach. Without a kubeconfig, it waits for its agent to connect."""

    display_name: Line
    """The name to show to people."""
    metadata: MetadataIn
    """The name and labels."""
    visibility: ClusterVisibilityIn
    """Whether the cluster has a public endpoint."""
    owned_by: Line | None = None
    """A `userId`. Lists hide the cluster from others unless they ask for `allClusters`."""
    global_vpn: Line | None = Field(default=None, alias="globalVPN")
    """The VPN to join; `default` by default."""
    deletion_protection: bool | None = None
    """While true, the cluster cannot be detached."""


class BYOKClusterChange(_WithKubeconfig):
    cluster_name: Line
    """The cluster's name."""
    display_name: Line | None = None
    """The name to show to people."""
    labels: Labels | None = None
    """Replaces the labels."""
    annotations: Annotations | None = None
    """Replaces the annotations."""
    owned_by: Line | None = None
    """A `userId`, or the empty string for nobody."""
    deletion_protection: bool | None = None
    """While true, the cluster cannot be detached. Only an admin or whoever set it may lift it."""
    use_agent: bool = False
    """Forget the kubeconfig and wait for an agent. A new `kubeconfig` switches back."""
    confirm_different_cluster: bool = False
    """Accept credentials that lead to another cluster, whose objects replace the mirrored ones."""
    expected_version: int | None = None
    """Refuse with `CONFLICT` unless `recordVersion` is still this."""


class SearchCluster(NamedSearch):
    """Filters for clusters; all must match."""

    cloud_provider_name: Annotated[MatchFilterIn | None, Matches("spec.cloudProvider")] = None
    """Matches the provider, which is `byok` for attached clusters."""
    region: Annotated[MatchFilterIn | None, Matches("spec.region")] = None
    """Matches the cloud region. Attached clusters have none."""
    is_ready: Annotated[MatchFilterIn | None, Matches("status.isReady", BOOLEAN)] = None
    """Matches `status.isReady`."""
    cluster_uid: Annotated[MatchFilterIn | None, Matches("clusterUID")] = Field(
        default=None, alias="clusterUID"
    )
    """Matches the UID of the cluster's `kube-system` namespace."""
    all_clusters: Annotated[MatchFilterIn | None, Matches(None, BOOLEAN)] = None
    """With `exact: true`, also lists clusters whose `ownedBy` is somebody else."""

    def includes_others(self) -> bool:
        asked = self.all_clusters
        if asked is None:
            return False
        return (True in asked.values()) != (asked.match_type is MatchType.NOT_IN_ARRAY)


CLUSTERS = Kind(
    ClusterRecord,
    "cluster",
    "clusters",
    lookups=(("globalVPN",),),
    heartbeats=frozenset({"lastOnlineAt"}),
    access_flags=("agent.connected",),
    visibility=InCluster(NAME, with_any_namespace=True, shown=cluster_for_guest),
)
"""Clusters of every kind. They share one collection, and so one set of names."""
BYOK_CLUSTERS = CLUSTERS.part(BYOKCluster, {"spec.cloudProvider": "byok"})
