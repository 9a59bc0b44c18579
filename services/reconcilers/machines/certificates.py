"""Follows when a control-plane machine's certificates end, and keeps them from lapsing.

The cluster replaces a machine well before that. One that it could not replace, for whatever
reason, is renewed in place here.
"""

from adapters.bootstrap.certificates import end_renewal, renew_certificates, serving_validity
from adapters.kubernetes import Failure, KubeError
from entities.base import now
from entities.machines.machine import Machine, MachinePhase
from entities.machines.outdated import (
    USUAL_LIFETIME,
    certificates_end,
    delaying_renewal,
    must_renew_in_place,
)
from entities.records.status import CheckMeta
from entities.timing import TIMING
from services.reconcilers.machines.context import MachineContext
from services.reconcilers.runtime.steps import Outcome, passed, pending

STEP = CheckMeta(name="certificates", title="Keep the certificates valid", is_optional=True)
_REFUSALS = (Failure.INVALID, Failure.NOT_FOUND, Failure.PERMISSION)


async def keep_valid(context: MachineContext) -> None:
    machine = context.machine
    if machine.is_control_plane and machine.phase is MachinePhase.RUNNING:
        await context.steps.run(
            STEP.name,
            lambda: _step(context),
            inputs=(machine.public_address, _is_held(context)),
            rest=TIMING.certificate_reading,
        )


async def _step(context: MachineContext) -> Outcome:
    machine = context.machine
    if machine.is_renewing:
        return await _renew(context)
    unread = await _read(context)
    if not _is_overdue(context):
        end = f"They end on {certificates_end(machine):%Y-%m-%d}"
        return passed(f"{end}, by estimate: {unread}" if unread else f"{end}.")
    others = await context.other_control_plane()
    if unsettled := delaying_renewal(context.cluster, machine, others, now()):
        return pending(f"Waiting for {unsettled[0].metadata.name} to be ready or gone.")
    if first := [it for it in others if _goes_first(context, it)]:
        return pending(f"Waiting for {first[0].metadata.name} to renew its certificates.")
    machine.is_renewing = True
    await context.job.publish()
    return await _renew(context)


async def _read(context: MachineContext) -> str | None:
    """Returns why it could not."""
    machine, access = context.machine, context.connector.access(context.cluster)
    if not (access and machine.public_address):
        return "the machine has no address"
    try:
        validity = await serving_validity(access, context.connector.egress, machine.public_address)
    except KubeError as error:
        return str(error)
    machine.certificates_issued_at, machine.certificates_expire_at = validity
    return None


def _is_held(context: MachineContext) -> bool:
    return context.cluster.paused or context.cluster.upgrade_paused


def _is_overdue(context: MachineContext) -> bool:
    """One that is first seen this late gives the cluster some time to replace it."""
    machine, moment = context.machine, now()
    if not must_renew_in_place(context.cluster, machine, moment):
        machine.renewal_due_since = None
        return False
    since = machine.renewal_due_since = min(machine.renewal_due_since or moment, moment)
    patience = min(TIMING.renewal_patience, (certificates_end(machine) - since).total_seconds() / 8)
    return _is_held(context) or (moment - since).total_seconds() >= patience


def _goes_first(context: MachineContext, other: Machine) -> bool:
    """A renewal restarts etcd, so the members take turns."""
    if other.phase is not MachinePhase.RUNNING or other.unready_since:
        return False
    check = other.status.checks.get(STEP.name)
    is_due = must_renew_in_place(context.cluster, other, now()) and not (check and check.error)
    return other.is_renewing or (is_due and other.id < context.machine.id)


async def _renew(context: MachineContext) -> Outcome:
    machine = context.machine
    async with context.kube() as kube:
        try:
            is_done = await renew_certificates(kube, context.name, machine.spec.architecture)
        except KubeError as error:
            # After a refusal there is no pod, and the other members need not wait.
            machine.is_renewing = error.failure not in _REFUSALS
            raise
        if not is_done:
            return pending("Renewing them in place, which restarts its control plane.")
        await end_renewal(kube, context.name)
    machine.is_renewing, machine.renewal_due_since = False, None
    machine.certificates_issued_at, machine.certificates_expire_at = now(), now() + USUAL_LIFETIME
    await _read(context)
    return passed(f"They were renewed in place, and end on {certificates_end(machine):%Y-%m-%d}.")
