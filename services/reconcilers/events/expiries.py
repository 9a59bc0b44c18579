"""Warns in the timeline of a cluster's expiry: a day before it, and again an hour before."""

from datetime import timedelta
from functools import partial

from adapters.mongo.store import Store
from adapters.mongo.summary import will_expire
from entities.access.accounts import Account
from entities.base import Document, now
from entities.clusters.cluster import CLUSTERS
from entities.events.entries import entry_about
from entities.events.event import AUDIT, AuditAction
from entities.events.notices import NOTICES, Notice
from entities.problems.trouble import iso
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.records.record import SYSTEM
from services.reconcilers.runtime.job import Job

_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)
_FIELDS = ("id", "accountName", "recordVersion", "creationTime", "expiresAt", NAME)


async def report_expiries(store: Store, job: Job[Account]) -> None:
    account = job.record.name
    clusters = await store.records(CLUSTERS, account).documents(will_expire(now() + _DAY), _FIELDS)
    due = {
        f"{each['id']}/{iso(each['expiresAt'])}/{period}": (each, period)
        for each in clusters
        if (period := _period(each))
    }
    notices = store.records(NOTICES, account)
    given = {it.display_name: it.id for it in await notices.all({"action": AuditAction.EXPIRING})}
    if outdated := [id_ for key, id_ in given.items() if key not in due]:
        await notices.delete({"_id": In(outdated)})
    for key, (cluster, period) in due.items():
        if key not in given:
            await job.write(partial(_warn, key, cluster, period))


def _period(cluster: Document) -> str | None:
    """Whoever makes a cluster for a day or less needs no warning at once."""
    if cluster["expiresAt"] - now() <= _HOUR:
        return "an hour"
    return "a day" if cluster["expiresAt"] - cluster["creationTime"] > _DAY + _HOUR else None


async def _warn(key: str, cluster: Document, period: str, tx: Store) -> None:
    account, action = cluster["accountName"], AuditAction.EXPIRING
    notice = Notice(account_name=account, display_name=key, created_by=SYSTEM, action=action)
    await tx.records(NOTICES, account).insert(notice)
    message = (
        f"It expires within {period}, at {iso(cluster['expiresAt'])}, and is then deleted. To keep "
        "it, set a later expiry."
    )
    entry = entry_about(CLUSTERS, cluster, SYSTEM, action, message=message)
    await tx.records(AUDIT, account).insert(entry)
