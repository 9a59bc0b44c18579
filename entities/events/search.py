"""The timeline's filters."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import field_validator

from entities.access.accounts import ACCOUNTS, TOKENS
from entities.clusters.ids import with_stored_ids
from entities.events.event import KUBERNETES_KIND, AuditAction
from entities.plugins.installation import INSTALLATIONS
from entities.records.moment import Moment
from entities.records.search import Matches, MatchFilterIn, OneOf, Period, Search
from entities.registry import RecordKind
from entities.vpns.gateway import VPN_GATEWAYS

EVENT_KINDS = (
    *RecordKind,
    KUBERNETES_KIND,
    *(kind.name for kind in (ACCOUNTS, INSTALLATIONS, TOKENS, VPN_GATEWAYS)),
)


class SearchEvents(Search):
    """Filters for events; all must match."""

    kind: Annotated[MatchFilterIn | None, Matches("subjectKind", OneOf(EVENT_KINDS))] = None
    """Matches the record's kind. `BYOKCluster` is taken to mean `Cluster`."""
    name: Annotated[MatchFilterIn | None, Matches("displayName")] = None
    """Matches the record's name."""
    record_id: Annotated[MatchFilterIn | None, Matches("subjectId")] = None
    """Matches the record's id."""
    cluster_name: Annotated[MatchFilterIn | None, Matches("clusterName")] = None
    """Matches a cluster's own events and those of everything in it."""
    actor: Annotated[MatchFilterIn | None, Matches("createdBy.userId")] = None
    """Matches the actor's `userId`, which is `system` for the server itself."""
    actor_name: Annotated[MatchFilterIn | None, Matches("createdBy.userName")] = None
    """Matches the actor's `userName`."""
    action: Annotated[MatchFilterIn | None, Matches("action", OneOf(AuditAction))] = None
    """Matches the action."""
    since: Moment | None = None
    """Events at this time or later."""
    until: Moment | None = None
    """Events before this time."""

    @field_validator("kind")
    @classmethod
    def _one_kind_of_cluster(cls, match: MatchFilterIn | None) -> MatchFilterIn | None:
        return match and match.replacing(RecordKind.BYOK_CLUSTER, RecordKind.CLUSTER)

    @field_validator("record_id")
    @classmethod
    def _stored_ids(cls, match: MatchFilterIn | None) -> MatchFilterIn | None:
        return match and with_stored_ids(match)

    def periods(self) -> Iterator[Period]:
        yield Period("creationTime", self.since, self.until)
