"""Actions on workloads and their pods."""

from entities.actions.requests import PodDeletion, RestartRequest, ScaleRequest
from entities.actions.results import ActionResult
from entities.base import Document
from resolvers.request.context import Call
from schema.fields import Fields
from services.actions import pods, workloads

fields = Fields()


@fields.mutation("infra_restartWorkload", ActionResult | None, arguments=RestartRequest)
async def restart(call: Call, wanted: RestartRequest) -> Document:
    """Replace the pods of a Deployment, StatefulSet or DaemonSet, as `kubectl rollout restart`
    does, and as the caller."""
    connector, first_value = call.backend.connector, call.context.first_value
    return await workloads.restart(connector, call.caller, wanted, first_value)


@fields.mutation("infra_scaleWorkload", ActionResult | None, arguments=ScaleRequest)
async def scale(call: Call, wanted: ScaleRequest) -> Document:
    """Set the replicas of a Deployment or StatefulSet, as `kubectl scale` does, and as the
    caller."""
    return await workloads.scale(call.backend.connector, call.caller, wanted)


@fields.mutation("infra_deletePod", ActionResult | None, arguments=PodDeletion)
async def delete_pod(call: Call, wanted: PodDeletion) -> Document:
    """Delete a pod as the caller. As with `kubectl delete pod`, no disruption budget is asked.
    One that is already gone is no error."""
    connector, first_value = call.backend.connector, call.context.first_value
    return await pods.delete_pod(connector, call.caller, wanted, first_value)
