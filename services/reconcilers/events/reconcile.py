"""The reconciler of every account: it removes what is old, and adds the events that time brings."""

from functools import partial

from entities.access.accounts import ACCOUNTS, Account
from entities.timing import TIMING
from services.backend import Backend
from services.reconcilers.events.expiries import report_expiries
from services.reconcilers.events.health import report_health
from services.reconcilers.events.retention import sweep
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job


def account_reconciler(backend: Backend) -> Reconciler[Account]:
    return Reconciler(ACCOUNTS, partial(_reconcile, backend), interruptible=True)


async def _reconcile(backend: Backend, job: Job[Account]) -> float:
    await sweep(backend.store, backend.event_retention, job)
    await report_expiries(backend.store, job)
    await report_health(backend.store, job)
    return TIMING.warning_sweep
