"""The credential in a kubeconfig. Only a hash of its secret is stored."""

import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from entities.base import Document, Internal, Model, now
from entities.kubeconfigs.address import ServerUrl
from entities.names import Line, Name
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.search import Matches, MatchFilterIn, Search
from entities.records.visibility import Hidden

KUBECONFIG_PREFIX = "fgk_"
DEFAULT_LIFETIME = timedelta(hours=8)
MAX_LIFETIME = timedelta(days=30)
MAX_KUBECONFIGS = 1000
"""For each token or identity in an account. One more ends another: see `surplus`."""
MAX_CLUSTERS = 10_000


class Kubeconfig(Record):
    """A credential for the Kubernetes proxy. It holds no rights: each request gets those that
    `createdBy` has by then."""

    cluster_names: list[str]
    """The clusters that it is for. It is not for a later cluster of the same name."""
    expires_at: datetime
    """When it stops working."""
    first_used_at: datetime | None = None
    """When the proxy first accepted it."""
    cluster_ids: Annotated[list[str], Internal]
    """In the order of their names."""
    digest: Annotated[str, Internal]
    holder: Annotated[str, Internal]
    """The id of its token, or the `userId` of its identity."""
    claims: Annotated[str | None, Internal] = None
    """An identity's verified claims, as a session keeps them."""
    session_id: Annotated[str | None, Internal] = None
    """The session that issued it. Signing out of that ends it."""


class SkippedCluster(Model):
    """A cluster that the caller may use, but for which a kubeconfig cannot work."""

    cluster_name: str
    """The cluster's name."""
    reason: str
    """Why not, and what to do."""


class IssuedKubeconfig(Kubeconfig):
    """A new kubeconfig."""

    skipped: list[SkippedCluster]
    """What was left out, when no `clusterNames` were given."""


class KubeconfigIn(Model):
    """A kubeconfig to issue."""

    cluster_names: list[Name] | None = Field(default=None, min_length=1, max_length=MAX_CLUSTERS)
    """Each gets a context. By default, every cluster that the caller may use."""
    display_name: Line | None = None
    """What to call it in lists; its clusters' names by default."""
    ttl_seconds: int | None = Field(default=None, ge=1, le=int(MAX_LIFETIME.total_seconds()))
    """8 hours by default, and 30 days at most. Either way it expires no later than the token, JWT
    or session of this request."""
    server_url: ServerUrl | None = None
    """The URL at which kubectl's machine reaches this server, without `/graphql`. By default the
    server's public URL, or else the address of this request."""


class SearchKubeconfigs(Search):
    """Filters for kubeconfigs; all must match."""

    text: Annotated[MatchFilterIn | None, Matches("displayName")] = None
    """Matches the display name."""
    cluster_name: Annotated[MatchFilterIn | None, Matches("clusterNames")] = None
    """Matches any of its clusters."""
    user_id: Annotated[MatchFilterIn | None, Matches("createdBy.userId")] = None
    """Matches the subject that it acts as."""


def new_kubeconfig_secret() -> str:
    return KUBECONFIG_PREFIX + secrets.token_urlsafe(32)


def surplus(held: Sequence[Document]) -> list[str]:
    """The ids of those that must end, of one holder's, to make room for another.

    The half that has spent least of its lifetime is safe. Of the rest, unused ones go first, so
    that a program which asks on every poll does not end one that is in use.
    """
    if (excess := len(held) + 1 - MAX_KUBECONFIGS) <= 0:
        return []
    moment = now()

    def spent(each: Document) -> float:
        lifetime = max(each["expiresAt"] - each["creationTime"], timedelta(seconds=1))
        return float((moment - each["creationTime"]) / lifetime)

    older = sorted(held, key=spent, reverse=True)[: len(held) - MAX_KUBECONFIGS // 2]
    older.sort(key=lambda each: each["expiresAt"] > moment and bool(each.get("firstUsedAt")))
    return [each["_id"] for each in older[:excess]]


KUBECONFIGS = Kind(
    Kubeconfig,
    "kubeconfig",
    "kubeconfigs",
    name_path="displayName",
    key=("digest",),
    orders={path: path for path in ("_id", "creationTime")},
    index_prefixes=((), ("createdBy.userId",)),
    lookups=(("holder",),),
    heartbeats=frozenset({"firstUsedAt"}),
    visibility=Hidden.FROM_GUESTS,
)
