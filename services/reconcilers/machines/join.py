"""Joins a running instance to its cluster, and waits until its node is ready."""

from datetime import datetime, timedelta

from pydantic import Field

from adapters.bootstrap import NodeRole, join_secret, join_token, needs_token
from adapters.kubernetes import KubeClient, KubeError
from adapters.mongo.store import Store
from entities.base import Document, Model, now, seconds_since, value_at
from entities.built_clusters.distribution import Distribution
from entities.clouds.cloud import CloudError, Instance, InstanceState
from entities.clusters.cluster import CLUSTERS
from entities.kubernetes.conditions import is_ready
from entities.machines.machine import CONTROL_PLANE_LABEL, MACHINES, Machine, MachinePhase
from entities.timing import TIMING
from services.built_clusters.pki import pki_of
from services.clouds.sites import hold_sites
from services.managed_clusters.upgrades import configure_kubeadm
from services.reconcilers.machines.context import MachineContext
from services.reconcilers.machines.labels import keep_current
from services.reconcilers.machines.launch import node_boot
from services.reconcilers.runtime.steps import Outcome, StopStep, failed, passed, pending, running

_TOKEN_LIFETIME = timedelta(hours=2)
_CONSOLE_LINES = 60
_CONSOLE_CHARACTERS = 6000


class _Token(Model):
    """Sealed in the record, so that a join secret that is delivered twice has the same token."""

    text: str = Field(repr=False)
    path: str
    manifest: Document = Field(repr=False)
    made_at: datetime


async def join(context: MachineContext) -> Outcome:
    machine = context.machine
    if machine.secret_given_at is None:
        await _give_secret(context)
        machine.secret_given_at = now()
        await context.job.publish()
    is_overdue = seconds_since(machine.secret_given_at) > TIMING.machine_join
    async with context.kube() as kube:
        try:
            node = await kube.find(context.node_path)
        except KubeError as error:
            # An API server that does not answer is a failure of the first machine only.
            if not machine.founds_cluster:
                raise
            if is_overdue:
                return await _give_up(context, f"its API server does not answer: {error}")
            return pending("Waiting for the API server to start.")
        if node is None or not _has_joined(machine, node):
            state = "has not registered" if node is None else "is not ready"
            if not is_overdue:
                return pending(f"The node {state} yet.")
            await delete_token(context, kube)
            return await _give_up(context, f"its node {state}")
        await keep_current(context, kube, node)
        await delete_token(context, kube)
    await withdraw_secret(context)
    machine.joined_at, machine.phase = now(), MachinePhase.RUNNING
    return passed()


async def delete_token(context: MachineContext, kube: KubeClient) -> None:
    if token := context.connector.keys.open(context.machine, _Token):
        await kube.delete_if_present(token.path)
        context.machine.sealed = None


async def withdraw_secret(context: MachineContext) -> None:
    if context.machine.holds_secret:
        await (await context.cloud()).withdraw_secret(context.owner, _last_known(context))
        context.machine.holds_secret = False


def _has_joined(machine: Machine, node: Document) -> bool:
    labels = value_at(node, "metadata.labels") or {}
    return is_ready(node) and (CONTROL_PLANE_LABEL in labels or not machine.is_control_plane)


async def _give_secret(context: MachineContext) -> None:
    machine, instance, home = context.machine, context.instance, context.home
    if not (instance and home):
        raise StopStep(running("Waiting for the cloud to list the instance."))
    if machine.founds_cluster and context.name not in home.routed:
        raise StopStep(running("Waiting for the endpoint to lead to this machine."))
    if not (home.firewall and home.firewall.admits(instance.public_address)):
        raise StopStep(running("Waiting for the firewall to admit this machine."))
    if machine.is_control_plane and not (machine.founds_cluster or machine.holds_secret):
        await _await_turn(context.connector.store, context)
        await context.job.write(lambda tx: _take_turn(tx, context))
        machine.holds_secret = True
    boot = node_boot(context)
    is_kubeadm_member = (
        boot.role is NodeRole.CONTROL_PLANE and boot.distribution is Distribution.KUBEADM
    )
    if is_kubeadm_member and context.cluster.first_version:
        # While an upgrade stands still or is taken back, a repair has the older version.
        async with context.kube() as kube:
            await configure_kubeadm(kube, context.versions, boot.release)
    token = await _create_token(context) if needs_token(boot) else None
    secret = join_secret(boot, pki_of(context.connector.keys, context.cluster), token, instance)
    machine.holds_secret = True
    await context.job.publish()
    await (await context.cloud()).give_secret(context.owner, instance, secret)


async def _take_turn(tx: Store, context: MachineContext) -> None:
    # If two machines try at once, one conflicts here and sees the other on its retry.
    await hold_sites(tx, context.cluster)
    await _await_turn(tx, context)
    # The change that it was launched for may just have been taken back.
    unchanged = {"_id": context.cluster.id, "recordVersion": context.cluster.record_version}
    is_current = await tx.records(CLUSTERS, context.cluster.account_name).documents(
        unchanged, ["id"]
    )
    is_unwanted = (
        context.machine.replaces and context.machine.version != context.cluster.spec.version
    )
    if is_unwanted or not is_current:
        raise StopStep(running("The cluster has changed."))
    machines = tx.records(MACHINES, context.machine.account_name)
    await machines.set(
        {"_id": context.machine.id}, {"holdsSecret": True, "phase": context.machine.phase}
    )


async def _await_turn(store: Store, context: MachineContext) -> None:
    """etcd takes one change of membership at a time, and a dead member must leave first."""
    for other in await context.other_control_plane(store):
        name = other.metadata.name
        if other.marked_for_deletion:
            check = other.status.checks.get("etcd")
            needs_this_one = check is not None and check.reason == "QUORUM"
            if not (other.phase is MachinePhase.TERMINATING or needs_this_one):
                raise StopStep(running(f"Waiting for {name} to leave the control plane."))
        elif other.phase is MachinePhase.JOINING and other.holds_secret:
            raise StopStep(running(f"Waiting for {name} to join the control plane."))


async def _create_token(context: MachineContext) -> str:
    machine, keys = context.machine, context.connector.keys
    token = keys.open(machine, _Token)
    async with context.kube() as kube:
        if token is None or now() - token.made_at > _TOKEN_LIFETIME / 2:
            await delete_token(context, kube)
            new = join_token(_TOKEN_LIFETIME)
            token = _Token(text=new.text, path=new.path, manifest=new.manifest, made_at=now())
            machine.sealed = keys.seal(machine, token)
            await context.job.publish()
        await kube.apply(token.path, token.manifest)
    return token.text


async def _give_up(context: MachineContext, why: str) -> Outcome:
    machine = context.machine
    try:
        output = await (await context.cloud()).console_output(_last_known(context))
    except CloudError as error:
        output = f"The console output could not be read: {error}"
    lines = output[-_CONSOLE_CHARACTERS:].splitlines()[-_CONSOLE_LINES:]
    machine.console_tail = "\n".join("".join(filter(str.isprintable, line)) for line in lines)
    await withdraw_secret(context)
    machine.phase = MachinePhase.FAILED
    return failed(
        f"The machine {context.name} did not join within {TIMING.machine_join / 60:g} minutes: "
        f"{why}. Its consoleTail shows the end of its boot log.",
        "JOIN_TIMEOUT",
    )


def _last_known(context: MachineContext) -> Instance:
    machine = context.machine
    return context.instance or Instance(
        name=context.name,
        id=machine.instance_id or "",
        zone=machine.spec.zone,
        instance_type=machine.spec.instance_type,
        state=InstanceState.ENDING,
        private_address=machine.private_address,
        public_address=machine.public_address,
    )
