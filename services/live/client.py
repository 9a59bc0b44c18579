"""A client that acts as the caller, and what its failures mean to that caller."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from adapters.kubernetes import Failure, KubeClient, KubeError
from entities.access.rules import Caller
from entities.clusters.cluster import ClusterRecord
from entities.errors import ApiError, Conflict, Forbidden, NotFound, Unavailable
from services.access.slots import Slots
from services.clusters.credentials import ClusterConnector
from services.clusters.impersonation import require_impersonation

ANSWER_SECONDS = 30


@asynccontextmanager
async def client_as(
    connector: ClusterConnector, caller: Caller, cluster: ClusterRecord, slots: Slots
) -> AsyncIterator[KubeClient]:
    access, name = connector.access_as(caller, cluster), cluster.metadata.name
    try:
        with slots.held_by((caller.account, caller.author.user_id)):
            async with connector.connect(cluster, ANSWER_SECONDS):
                pass  # It has checked that the credentials still lead to this cluster.
            async with KubeClient(access, connector.egress, request_timeout=ANSWER_SECONDS) as kube:
                await require_impersonation(kube, name, access.impersonate)
                yield kube
    except TimeoutError:
        raise Unavailable(f"Cluster {name!r} did not answer in {ANSWER_SECONDS} s.") from None
    except KubeError as error:
        raise _for_caller(name, error) from None


def _for_caller(name: str, error: KubeError) -> ApiError:
    said = f"Cluster {name!r} answered: {error.said.rstrip('.') or error}."
    match error.failure:
        case Failure.PERMISSION:
            return Forbidden(said)
        case Failure.NOT_FOUND:
            return NotFound(said)
        case Failure.INVALID | Failure.CONFLICT:
            return Conflict(said)
        case Failure.SERVER:
            return Unavailable(said)
    return Unavailable(f"Cluster {name!r} cannot be reached: {error.without_address}.")
