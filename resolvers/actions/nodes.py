"""Actions on nodes."""

from entities.actions.requests import ActionRequest, DrainRequest
from entities.actions.results import ActionResult, DrainProgress
from entities.base import Document
from resolvers.request.context import Call
from schema.fields import Fields
from services.actions import nodes

fields = Fields()


@fields.mutation("infra_cordonNode", ActionResult | None, arguments=ActionRequest)
async def cordon(call: Call, wanted: ActionRequest) -> Document:
    """Keep new pods off a node, as the caller."""
    return await nodes.set_cordon(call.backend.connector, call.caller, wanted, cordoned=True)


@fields.mutation("infra_uncordonNode", ActionResult | None, arguments=ActionRequest)
async def uncordon(call: Call, wanted: ActionRequest) -> Document:
    """Let new pods onto a node again, as the caller."""
    return await nodes.set_cordon(call.backend.connector, call.caller, wanted, cordoned=False)


@fields.mutation("infra_drainNode", DrainProgress | None, arguments=DrainRequest)
async def drain(call: Call, wanted: DrainRequest) -> Document:
    """Cordon a node and evict the pods that disruption budgets allow now, as the caller. Repeat it
    with `startedAt`, and a new `Idempotency-Key`, until it is `done`. Mirror pods and those of
    DaemonSets stay. If a pod needs `force` or `deleteEmptyDirData`, nothing is changed."""
    return await nodes.drain(call.backend.connector, call.caller, wanted)
