"""Kubeconfigs for the Kubernetes proxy."""

from base64 import b64encode
from typing import Annotated

from entities.base import Document, Id, value_at
from entities.built_clusters.cluster import Cluster, EncodedValue
from entities.errors import Conflict, Forbidden, NotFound
from entities.kubeconfigs.credential import (
    IssuedKubeconfig,
    Kubeconfig,
    KubeconfigIn,
    SearchKubeconfigs,
)
from entities.records.kind import NAME
from resolvers.request.arguments import ClusterName, Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.kubeconfigs import direct, issuing, managing

fields = Fields()

FROM_GET = "fromGet"
"""Set on the result of a get. A list or a subscription must issue no credentials."""


@fields.mutation("infra_issueKubeconfig", IssuedKubeconfig | None)
async def issue_kubeconfig(
    call: Call, kubeconfig: Annotated[KubeconfigIn, about("What to issue.")]
) -> Document:
    """Issue a kubeconfig whose requests go through this server, with the caller's rights at the
    time of each. It needs the role member, or a grant for each cluster."""
    authenticator = call.backend.authenticator
    return await issuing.issue(authenticator, call.caller, call.context.sender(), kubeconfig)


@fields.on(IssuedKubeconfig, "text", str)
async def text(call: Call) -> str:
    """The file, with its secret. That is not stored, so a replay with an `Idempotency-Key` gives
    the same kubeconfig a new secret, and the first one stops working."""
    keys, sender = call.backend.keys, call.context.sender()
    return await issuing.text_of(call.store, keys, call.caller, sender, call.parent)


@fields.on(Cluster, "adminKubeconfig", EncodedValue | None)
async def admin_kubeconfig(call: Call) -> Document | None:
    """A new kubeconfig as from `infra_issueKubeconfig`, which lasts 8 hours. Each read issues one.
    Null outside `infra_getCluster` and `node`, and where that mutation would refuse."""
    if not call.parent.get(FROM_GET):
        return None
    wanted, sender = (
        KubeconfigIn(cluster_names=[value_at(call.parent, NAME)]),
        call.context.sender(),
    )
    try:
        issued = await issuing.issue(call.backend.authenticator, call.caller, sender, wanted)
    except (Conflict, Forbidden, NotFound):
        return None
    keys = call.backend.keys
    return _encoded(await issuing.text_of(call.store, keys, call.caller, sender, issued))


@fields.mutation("infra_issueDirectKubeconfig", EncodedValue | None)
async def issue_direct_kubeconfig(call: Call, cluster_name: ClusterName) -> Document:
    """For an emergency: a certificate in `system:masters` for a managed or hosted cluster's own
    API server. It lasts an hour and cannot be revoked. For admins."""
    keys = call.backend.keys
    return _encoded(await direct.issue_direct(call.store, keys, call.caller, cluster_name))


@fields.query("infra_listKubeconfigs", connection(Kubeconfig) | None)
async def list_kubeconfigs(
    call: Call, search: Filters[SearchKubeconfigs] = None, pagination: Pagination = None
) -> Document:
    """The caller's kubeconfigs that have not ended, without their secrets. Admins see all."""
    request = list_request(call, search, pagination)
    return await managing.list_kubeconfigs(call.store, call.caller, request)


@fields.mutation("infra_revokeKubeconfig", bool)
async def revoke_kubeconfig(
    call: Call,
    id: Annotated[Id, about("The kubeconfig's id.")],  # noqa: A002
) -> bool:
    """End one of the caller's kubeconfigs, and its open streams. Admins may end anybody's."""
    return await managing.revoke_kubeconfig(call.store, call.caller, id)


def _encoded(kubeconfig: str) -> Document:
    return EncodedValue(value=b64encode(kubeconfig.encode()).decode()).document()
