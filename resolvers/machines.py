"""Machines, and the machine details that are read from a node."""

from collections.abc import Callable
from typing import Annotated

from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.machines.machine import MACHINES, Machine, MachineRole, SearchMachines
from entities.mirror import node_facts
from entities.mirror.kinds import NODES, Node
from entities.names import Line
from entities.records.kind import NAME
from resolvers.clusters import link_to_cluster
from resolvers.request.arguments import Filters, Pagination, list_request
from resolvers.request.context import Call
from resolvers.request.links import neighbour, nested_list
from schema.connections import connection
from schema.fields import Fields, about
from services.machines import life_cycle

fields = Fields()

link_to_cluster(fields, Machine)
nested_list(fields, ClusterRecord, "machines", MACHINES, SearchMachines)


@fields.query("infra_listMachines", connection(Machine) | None)
async def list_machines(
    call: Call,
    cluster_name: Annotated[Line | None, about("Only this cluster's; all by default.")] = None,
    search: Filters[SearchMachines] = None,
    pagination: Pagination = None,
) -> Document:
    """The machines of managed clusters, from before their launch until they have ended."""
    request = list_request(call, search, pagination, as_stored=True)
    return await life_cycle.list_machines(call.store, call.caller, cluster_name, request)


@fields.on(Machine, "consoleTail", str | None)
def console_tail(call: Call) -> str | None:
    """The end of its console output, if it failed to join. Null for viewers."""
    return life_cycle.console_tail(call.caller, call.parent)


@fields.on(Machine, "node", Node | None)
async def node_of(call: Call) -> Document | None:
    """Its node, once that has registered."""
    return await neighbour(call, NODES, {NAME: NAME})


@fields.on(Node, "machine", Machine | None)
async def machine_of(call: Call) -> Document | None:
    """Its machine, if the server launched it."""
    return await neighbour(call, MACHINES, {NAME: NAME})


def _publish(name: str, returns: object, fact: Callable[[Document], str | None]) -> None:
    fields.on(Node, name, returns, description=fact.__doc__)(lambda call: fact(call.parent))


_publish("role", MachineRole, node_facts.role)
_publish("poolName", str | None, node_facts.pool_name)
_publish("provider", str | None, node_facts.provider)
_publish("region", str | None, node_facts.region)
_publish("zone", str | None, node_facts.zone)
_publish("instanceId", str | None, node_facts.instance_id)
_publish("instanceType", str | None, node_facts.instance_type)
