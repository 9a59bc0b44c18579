"""Kubeconfigs for the Kubernetes proxy."""

from typing import Annotated

from entities.base import Document, Id
from entities.kubeconfigs.credential import (
    IssuedKubeconfig,
    Kubeconfig,
    KubeconfigIn,
    SearchKubeconfigs,
)
from resolvers.request.arguments import Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.kubeconfigs import issuing, managing

fields = Fields()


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
