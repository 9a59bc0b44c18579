"""The migration that gives the releases of 0.1.0 their newer settings and status fields."""

from functools import partial

from adapters.mongo.store import Store
from entities.base import Document
from entities.records.conditions import Not
from entities.releases.release import RELEASES
from services.installation.migrations.inputs import MigrationInputs

_DEFAULTS: Document = {
    "spec.forceConflicts": False,
    "spec.applyMethod": "AUTO",
    "spec.crds": "UPGRADE",
    "spec.driftIgnore": [],
    "status.outdatedCrds": [],
}


async def complete_stored_releases(store: Store, inputs: MigrationInputs) -> None:
    """It changes no `recordVersion` and no rollout, so nothing is deployed."""
    pending = {"spec.chartName": Not(None), "spec.crds": None}
    for release in await store.across_accounts(RELEASES, pending, ("accountName", "history")):
        await store.transaction(partial(_complete, release))


async def _complete(release: Document, tx: Store) -> None:
    changes = dict(_DEFAULTS)
    for revision in release.get("history") or ():
        if revision.get("status") == "deployed":
            changes["status.deployedVersion"] = revision.get("chartVersion")
    await tx.records(RELEASES, release["accountName"]).set({"_id": release["_id"]}, changes)
