"""Which pool grows for which pending pod.

Every pool works out the same plan for the whole cluster and carries out only its own part, so two
pools never grow for one pod.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from entities.base import Document, value_at
from entities.clouds.cloud import InstanceType
from entities.kubernetes.conditions import is_ready
from entities.machines.machine import Machine
from entities.node_pools.fit import GPU, Needs, Room
from entities.node_pools.pool import NodePool
from entities.node_pools.scaling_state import (
    available_sizes,
    headroom,
    is_stalled,
    launch_allowance,
    shortfall,
    staying,
)

SETTLE_SECONDS = 30
"""How long the scheduler may take to notice a new node."""

_WAITS_FOR_A_CLAIM = re.compile(r"unbound immediate|persistentvolumeclaim \"")


@dataclass
class Survey:
    """A recent snapshot of a cluster's pods and nodes."""

    pending: list[Needs] = field(default_factory=list)
    working: defaultdict[str, list[Needs]] = field(default_factory=lambda: defaultdict(list))
    """By node: the pods that keep it from being idle."""
    daemons: list[Needs] = field(default_factory=list)
    nodes: dict[str, Document] = field(default_factory=dict)
    awaited: set[str] = field(default_factory=set)
    """Nodes on which the scheduler is making room for a pod."""

    def add_pods(self, pods: Iterable[Document]) -> None:
        for pod in pods:
            if value_at(pod, "status.phase") in ("Succeeded", "Failed") or _comes_with_node(pod):
                continue
            if node := value_at(pod, "spec.nodeName"):
                self.working[node].append(Needs.of(pod["spec"]))
            elif node := value_at(pod, "status.nominatedNodeName"):
                self.awaited.add(node)
            elif _wants_a_node(pod):
                self.pending.append(Needs.of(pod["spec"]))

    def is_idle(self, node: str) -> bool:
        return not self.working.get(node) and node not in self.awaited


def _comes_with_node(pod: Document) -> bool:
    owners = value_at(pod, "metadata.ownerReferences") or ()
    return "kubernetes.io/config.mirror" in (value_at(pod, "metadata.annotations") or ()) or any(
        owner.get("kind") == "DaemonSet" and owner.get("controller") for owner in owners
    )


def _wants_a_node(pod: Document) -> bool:
    return not value_at(pod, "metadata.deletionTimestamp") and any(
        (each.get("type"), each.get("status"), each.get("reason"))
        == ("PodScheduled", "False", "Unschedulable")
        and not _WAITS_FOR_A_CLAIM.search(each.get("message", ""))
        for each in value_at(pod, "status.conditions") or ()
    )


@dataclass
class Demand:
    growth: defaultdict[str, list[InstanceType]] = field(default_factory=lambda: defaultdict(list))
    """By pool: what to launch."""
    expected_on: set[str] = field(default_factory=set)
    """Machines that a pending pod should land on."""


def plan_demand(
    pools: Iterable[NodePool], machines: Sequence[Machine], survey: Survey, moment: datetime
) -> Demand:
    """First fit, the largest pod first."""
    in_order = sorted(pools, key=_preference)
    own = {p.id: [m for m in machines if m.pool_name == p.metadata.name] for p in in_order}
    rooms = [room for p in in_order for room in _expected_rooms(p, own[p.id], survey, moment)]
    left = {pool.id: headroom(pool, own[pool.id], moment) for pool in in_order}
    offers = [
        (pool, size, _empty_room(pool, size, survey))
        for pool in in_order
        for size in available_sizes(pool, moment)
    ]
    demand = Demand()
    for needs in sorted(survey.pending, key=_weight, reverse=True):
        room = next((each for each in rooms if each.fits(needs)), None)
        if room is None:
            offer = next(
                (each for each in offers if left[each[0].id] and each[2].fits(needs)), None
            )
            if offer is None:
                continue
            pool, size, _ = offer
            left[pool.id] -= 1
            demand.growth[pool.metadata.name].append(size)
            rooms.append(room := _empty_room(pool, size, survey))
        room.take(needs)
        if room.name:
            demand.expected_on.add(room.name)
    return demand


def could_serve(pool: NodePool, pending: Iterable[Needs]) -> bool:
    rooms = [Room.on_new_node(pool, size) for size in pool.sizes]
    return any(room.fits(needs) for needs in pending for room in rooms)


def _preference(pool: NodePool) -> tuple[object, ...]:
    """Without prices, a guess at the cheapest: no GPUs, then spot, then the smallest."""
    size = pool.sizes[0]
    return size.gpus, not pool.template.spot, size.vcpus, size.memory_mib, pool.id


def _weight(needs: Needs) -> tuple[int, ...]:
    return tuple(needs.requests[name] for name in (GPU, "cpu", "memory"))


def _expected_rooms(
    pool: NodePool, machines: Sequence[Machine], survey: Survey, moment: datetime
) -> Iterator[Room]:
    """Capacity that the scheduler may not have seen when it found a pod unschedulable.

    An idle node counts too. If the scheduler will not put a pod there, for a reason that is not
    modelled here, then another node like it would not help either.
    """
    if pool.marked_for_deletion:
        return
    sizes: Mapping[str, InstanceType] = {size.name: size for size in pool.sizes}
    settled_before = moment - timedelta(seconds=SETTLE_SECONDS)
    for machine in staying(machines):
        name = machine.metadata.name
        room = _empty_room(pool, sizes[machine.spec.instance_type], survey, name)
        if machine.joined_at is None or machine.joined_at > settled_before:
            for needs in survey.working.get(name, ()):
                room.take(needs)
            if not is_stalled(machine, moment):
                yield room
        elif survey.is_idle(name) and (node := survey.nodes.get(name)) and _takes_pods(node):
            labels, taints = value_at(node, "metadata.labels"), value_at(node, "spec.taints")
            yield Room(name, labels or {}, taints or [], room.free)
    for _ in range(min(shortfall(pool, machines), launch_allowance(pool, machines, moment))):
        yield _empty_room(pool, available_sizes(pool, moment)[0], survey)


def _takes_pods(node: Document) -> bool:
    return not value_at(node, "spec.unschedulable") and is_ready(node)


def _empty_room(pool: NodePool, size: InstanceType, survey: Survey, name: str = "") -> Room:
    room = Room.on_new_node(pool, size, name)
    for daemon in filter(room.admits, survey.daemons):
        room.take(daemon)
    return room
