"""Workloads: their list and their get."""

from typing import Annotated

from entities.base import Document
from entities.names import Line
from entities.workloads.kinds import WORKLOADS, SearchWorkloads
from entities.workloads.workload import Workload, WorkloadKind
from resolvers.mirror.serving import serve
from resolvers.request.arguments import ClusterName
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.mirror import reading

fields = Fields()

serve(fields, WORKLOADS, SearchWorkloads, "Workload", "workloads", with_get=False)


@fields.query("infra_getWorkload", Workload | None)
async def get_workload(
    call: Call,
    cluster_name: ClusterName,
    name: Annotated[Line, about("The workload's name.")],
    namespace: Annotated[Line | None, about("Needed when the name alone is ambiguous.")] = None,
    kind: Annotated[WorkloadKind | None, about("Needed when two kinds share the name.")] = None,
) -> Document:
    """One workload."""
    store, caller = call.store, call.caller
    return await reading.get_object(store, caller, WORKLOADS, cluster_name, name, namespace, kind)
