"""Finding who sends a request, and to which cluster."""

from entities.access.rules import Caller
from entities.clusters.cluster import ClusterRecord
from entities.errors import NotFound
from services.access.authentication import Authenticator

Admitted = tuple[Caller, ClusterRecord]


async def admit(
    authenticator: Authenticator, secret: str, account: str, name: str, request_id: str
) -> Admitted:
    caller, cluster = await authenticator.authenticate_for_proxy(secret, account, name, request_id)
    # Without a grant, the caller is refused as for any other cluster.
    if cluster.marked_for_deletion and caller.scope.groups_in(name):
        raise NotFound(f"The cluster {name!r} is being deleted.")
    return caller, cluster
