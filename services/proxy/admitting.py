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
    caller.impersonation_in(name)
    if cluster.marked_for_deletion:
        raise NotFound(f"The cluster {name!r} is being deleted.")
    return caller, cluster
