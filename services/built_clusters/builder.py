"""What differs between clusters in a cloud and hosted ones when they are created or changed."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.built_clusters.cluster import DISABLED_ADDONS, BuiltCluster
from entities.built_clusters.inputs import ClusterIn
from entities.built_clusters.spec import BuiltSpec
from entities.errors import BadInput, Violation
from entities.records.kind import Kind
from entities.versions.table import VersionTable
from services.backend import Backend
from services.built_clusters.pki import give_pki
from services.records import records

C = TypeVar("C", bound=BuiltCluster)
SPEC = "cluster.spec"


class ClusterBuilder(Protocol[C]):
    """Violations are raised as one `BadInput`, with paths that start at `cluster`."""

    kind: Kind[C]

    def with_defaults(self, versions: VersionTable, wanted: ClusterIn) -> ClusterIn:
        """A request for a new cluster, with what it left out filled in. It refuses nothing."""

    def as_input(self, cluster: C) -> ClusterIn:
        """The request that would leave a stored cluster as it is."""

    async def new(self, backend: Backend, caller: Caller, wanted: ClusterIn) -> C:
        """Check a request, and make its record without storing it."""

    async def changed(self, backend: Backend, caller: Caller, before: C, wanted: ClusterIn) -> C:
        """Check a change, and make a copy of the record with it."""

    async def hold(self, backend: Backend, tx: Store, caller: Caller, cluster: C) -> None:
        """Keep what a new cluster depends on from being deleted or used up during `tx`."""


def new_record(
    model: type[C], keys: KeyRing, caller: Caller, wanted: ClusterIn, spec: BuiltSpec
) -> C:
    cluster = model(
        **records.envelope(caller, wanted.display_name, wanted.metadata),
        cluster_dns_suffix=f"{wanted.metadata.name}.local",
        disabled_addons=list(DISABLED_ADDONS),
        spec=spec,
    )
    wanted.apply_to(cluster)
    give_pki(keys, cluster)
    return cluster


def refuse_faults(in_spec: Iterable[Violation], others: Iterable[Violation] = ()) -> None:
    BadInput.raise_for([*BadInput(in_spec).under(SPEC).violations, *others])
