"""Keeping a node's labels, taints and provider id, and leaving other people's alone."""

from adapters.kubernetes import Failure, KubeClient, KubeError
from entities.base import Document, value_at
from entities.machines.machine import INSTANCE_ID_LABEL, Machine
from services.reconcilers.machines.context import MachineContext
from services.reconcilers.runtime.steps import StopStep, pending


def claim(machine: Machine) -> None:
    """Record the keys before setting them, so that a crash cannot leave untracked ones."""
    machine.own_labels = sorted({*machine.own_labels, *_labels(machine)})
    machine.own_taints = sorted({*machine.own_taints, *_taints(machine)})


async def keep_current(context: MachineContext, kube: KubeClient, node: Document) -> None:
    machine = context.machine
    if patch := difference(context, node):
        claim(machine)
        await context.job.publish()
        if "taints" in patch.get("spec", {}):
            # The list is replaced whole, so it must still be the one that was read.
            patch.setdefault("metadata", {})["resourceVersion"] = node["metadata"][
                "resourceVersion"
            ]
        try:
            await kube.patch(context.node_path, patch)
        except KubeError as error:
            if error.failure is Failure.CONFLICT:
                raise StopStep(pending("Setting the node's labels and taints.")) from None
            raise
    machine.own_labels, machine.own_taints = sorted(_labels(machine)), sorted(_taints(machine))


def difference(context: MachineContext, node: Document) -> Document:
    """The merge patch that makes a node what its machine asks; empty if it is."""
    machine, spec = context.machine, Document()
    labels = value_at(node, "metadata.labels") or {}
    wanted: Document = dict.fromkeys(machine.own_labels) | _labels(machine)
    changed = {key: value for key, value in wanted.items() if labels.get(key) != value}

    present = {_identity(each): each for each in value_at(node, "spec.taints") or []}
    taints = {key: each for key, each in present.items() if key not in machine.own_taints}
    taints |= _taints(machine)
    if _values(taints) != _values(present):
        spec["taints"] = list(taints.values())
    # Once it is set, Kubernetes lets nobody change it.
    if not value_at(node, "spec.providerID") and (provider_id := _provider_id(context)):
        spec["providerID"] = provider_id
    return ({"metadata": {"labels": changed}} if changed else {}) | ({"spec": spec} if spec else {})


def _labels(machine: Machine) -> dict[str, str]:
    instance = {INSTANCE_ID_LABEL: machine.instance_id} if machine.instance_id else {}
    return machine.spec.all_labels(machine.pool_name) | instance


def _taints(machine: Machine) -> dict[str, Document]:
    taints = (
        each.model_dump(mode="json", exclude_none=True, exclude={"time_added"})
        for each in machine.spec.node_taints
    )
    return {_identity(each): each for each in taints}


def _identity(taint: Document) -> str:
    return f"{taint['key']}:{taint.get('effect')}"


def _values(taints: dict[str, Document]) -> dict[str, str]:
    return {key: each.get("value") or "" for key, each in taints.items()}


def _provider_id(context: MachineContext) -> str | None:
    spec, site = context.machine.spec, context.site
    cloud = context.cloud_sites.clouds[spec.place.provider]
    account_id = site.cloud_account if site else None
    return cloud.provider_id(account_id, spec.zone, context.name, context.machine.instance_id or "")
