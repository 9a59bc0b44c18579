"""Domain entries: host names, and the cluster that serves each."""

from typing import Annotated

from pydantic import Field

from entities.base import Internal, Model
from entities.clusters.cluster import CLUSTERS
from entities.names import HostName, Line, host_name
from entities.records.descriptor import ManifestKind, PublicKind
from entities.records.kind import RECORD_ORDERS, Kind
from entities.records.readiness import always_ready
from entities.records.record import Record
from entities.records.search import Matches, MatchFilterIn, Search
from entities.records.visibility import InCluster


class DomainEntry(Record):
    """A host name, and the cluster that serves it."""

    domain_name: str
    """Lowercase ASCII with no trailing dot; international names are in their `xn--` form."""
    cluster_name: str
    """The cluster that serves the name."""
    ingresses: list[str] = Field(default_factory=list)
    """The Ingresses, as `namespace/name`, that the entry comes and goes with. Empty for an entry
    that a caller created."""
    cluster_id: Annotated[str, Internal]


class DomainEntryIn(Model):
    """A host name, and the cluster that serves it."""

    domain_name: HostName
    """Such as `app.example.com` or `*.example.com`, in any letter case or script."""
    cluster_name: Line
    """An existing cluster."""
    display_name: Line
    """The name to show to people."""


class SearchDomainEntry(Search):
    """Filters for domain entries; all must match."""

    text: Annotated[MatchFilterIn | None, Matches("domainName")] = None
    """Matches `domainName`."""
    cluster_name: Annotated[MatchFilterIn | None, Matches("clusterName")] = None
    """Matches the cluster's name."""


DOMAINS = Kind(
    DomainEntry,
    "domain",
    "domains",
    name_path="domainName",
    key=("domainName",),
    orders={**RECORD_ORDERS, "domainName": "domainName", "metadata.name": "domainName"},
    index_prefixes=((), ("clusterName",)),
    lookups=(("domainName", "_id", "displayName", "clusterName"),),  # For `infra_search`.
    visibility=InCluster(),
)
DOMAIN_ENTRY = PublicKind(
    DOMAINS,
    always_ready,
    ManifestKind(DomainEntryIn, ("domainEntry",), needs={"clusterName": CLUSTERS}),
    normalised_name=host_name,
)
