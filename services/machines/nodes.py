"""What a managed cluster says, when asked, of its machines' nodes and of its etcd."""

from collections.abc import Sequence
from contextlib import suppress

from adapters.bootstrap.kubeadm_upgrade import unready_components
from adapters.kubernetes import KubeClient
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import KeyPair
from entities.errors import OutsideError
from entities.kubernetes.conditions import is_ready
from entities.names import some_of
from services.cluster_backups.etcd_access import etcd_on_node

NODES_PATH = "/api/v1/nodes"
_MAX_NAMED = 4


async def readiness(kube: KubeClient) -> dict[str, bool]:
    """Of every node, by name."""
    return {node["metadata"]["name"]: is_ready(node) async for node in kube.items(NODES_PATH)}


async def control_plane_fault(
    kube: KubeClient, distribution: Distribution, etcd_ca: KeyPair, names: Sequence[str]
) -> str | None:
    """Why the control plane of these nodes is not fit to gain or lose a member.

    k3s runs it inside its own process, so there only the nodes tell.
    """
    ready = await readiness(kube)
    unready = [name for name in names if not ready.get(name)]
    is_kubeadm = distribution is Distribution.KUBEADM
    if is_kubeadm and not unready:
        unready = await unready_components(kube, names)
    if unready:
        return f"Waiting for {some_of(unready, _MAX_NAMED)} to be ready."
    for name in names if is_kubeadm else ():
        async with etcd_on_node(kube, distribution, etcd_ca, name) as etcd:
            await etcd.get("health")
            alarms, members = (await etcd.status()).errors, await etcd.members()
        if alarms:
            return f"etcd on {name} reports: {alarms[0]}"
        if sorted(voters := [it.name for it in members if not it.is_learner]) != sorted(names):
            return f"etcd's members are not the machines: it has {', '.join(voters)}."
    return None


async def hand_over_leadership(kube: KubeClient, etcd_ca: KeyPair, name: str, heir: str) -> None:
    """For kubeadm, if the member on `name` leads. Should it fail, the others hold an election."""
    with suppress(OutsideError):
        async with etcd_on_node(kube, Distribution.KUBEADM, etcd_ca, name) as etcd:
            status = await etcd.status()
            heirs = [each.id for each in await etcd.members() if each.name == heir]
            if heirs and status.leader_id == status.member_id:
                await etcd.move_leader(heirs[0])
