"""Node pools: groups of like workers in a managed cluster."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from entities.base import Deprecated, Internal, Model
from entities.clouds.blocks import PoolBlock
from entities.clouds.cloud import InstanceType
from entities.clouds.providers import CloudProvider, blocks_of, with_blocks
from entities.clouds.site import Place
from entities.kubernetes.scheduling import Taint
from entities.machines.machine import MachineSpec
from entities.records.kind import NAME, Kind
from entities.records.search import NamedSearch
from entities.records.status import ReconciledRecord
from entities.records.visibility import InCluster
from entities.releases.release import DispatchAddr

SCALE_DOWN_SECONDS = 600
REPLACEMENT_CHECK = "replacement"
NOT_AN_OBJECT = Deprecated("A pool is not a Kubernetes object.")


@with_blocks(lambda cloud: cloud.pool, "Set on {}.", after="region")
class NodePoolSpec(Model):
    """What a pool was asked to be."""

    cloud_provider: CloudProvider
    """The cloud."""
    secret_name: str
    """The provider secret that signs in there."""
    region: str
    """The region."""
    min_count: int
    """The fewest machines."""
    max_count: int
    """The most machines, not counting those that are being removed."""
    scale_down_after_seconds: int = SCALE_DOWN_SECONDS
    """How long a node sits idle before it is removed."""
    max_surge: int = 1
    """How many machines it replaces at once, and so has beyond its size meanwhile."""
    image: str | None = None
    """Its own machine image, if it was given one."""
    node_labels: dict[str, str] = Field(default_factory=dict)
    """Labels that are kept on its nodes."""
    node_taints: list[Taint] = Field(default_factory=list)
    """Taints that are kept on its nodes."""

    @property
    def block(self) -> PoolBlock:
        own: PoolBlock = blocks_of(self)[self.cloud_provider]
        return own


class NodePoolFailure(Model):
    """A machine that never became a node."""

    machine_name: str
    """The machine, which has been removed since."""
    message: str
    """What went wrong."""
    time: datetime
    """When the pool gave up on it."""
    console: Annotated[str | None, Internal] = None


class Scaling(Model):
    """The autoscaler's stored state."""

    idle_since: dict[str, datetime] = Field(default_factory=dict)
    """By machine."""
    surveyed_at: datetime | None = None
    """When `idle_since` was last compared with the cluster's pods."""
    no_growth_until: datetime | None = None
    no_shrinking_until: datetime | None = None
    replacements_due: int = 0
    replaced_at: list[datetime] = Field(default_factory=list)
    failed_attempts: int = 0
    """In a row. Machines that were launched together are one attempt."""
    failed_at: datetime | None = None
    sold_out_at: list[tuple[str, datetime]] = Field(default_factory=list)
    """Instance types that recently had no capacity."""
    spared_volumes: str = ""
    """For messages: the local volumes that keep it from shrinking."""
    replacement_failure: str | None = None
    """Why a replacement did not join. No other is launched until somebody tries again."""
    kept_over_max: int = 0
    """How many machines it has above `maxCount`, which the account's quota counts too."""


class NodePool(ReconciledRecord):
    """A group of like workers, which grows and shrinks with the pods that need it."""

    cluster_name: str
    """Its cluster."""
    spec: NodePoolSpec
    """What it was asked to be."""
    last_failure: NodePoolFailure | None = None
    """The latest machine that failed to join, until a later one succeeds."""
    api_version: Annotated[str | None, NOT_AN_OBJECT] = None
    """Always null."""
    kind: Annotated[str | None, NOT_AN_OBJECT] = None
    """Always null."""
    dispatch_addr: Annotated[
        DispatchAddr | None, Deprecated("There are no agents to dispatch to.")
    ] = None
    """Always null."""
    cluster_id: Annotated[str, Internal]
    place: Annotated[Place, Internal]
    template: Annotated[MachineSpec, Internal]
    """Each machine, apart from its size, labels and taints."""
    sizes: Annotated[list[InstanceType], Internal]
    """What its machines may be, the preferred first."""
    scaling: Annotated[Scaling, Internal] = Field(default_factory=Scaling)
    was_reshaped: Annotated[bool, Internal] = False
    """Whether its sizes, image or disk have ever changed."""
    may_destroy_volumes: Annotated[bool, Internal] = False
    """Whether it was deleted with consent to destroy its machines' local volumes."""

    def machine_spec(self, size: InstanceType) -> MachineSpec:
        return self.template.model_copy(
            update={
                "instance_type": size.name,
                "architecture": size.architecture,
                "node_labels": self.spec.node_labels,
                "node_taints": self.spec.node_taints,
            }
        )


class SearchNodepool(NamedSearch):
    """Filters for node pools; all must match."""


NODE_POOLS = Kind(
    NodePool,
    "node pool",
    "node_pools",
    key=("clusterName", NAME),
    index_prefixes=(("clusterName",),),
    lookups=(("place.secretName",),),
    visibility=InCluster(),
)
