"""The sealed parts of a release, and who sees them.

A stored release is what a viewer may see, so a path that serves it as it is leaks nothing.
`reveal` lays the sealed parts over it for members of its namespace, and audits that.
"""

from collections.abc import Collection, Sequence

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document, value_at
from entities.records.conditions import In
from entities.records.record import Sealed
from entities.releases.authority import has_rights_of, holds_groups, may_read_values
from entities.releases.kinds import RELEASE_REPORT
from entities.releases.release import RELEASES, HelmRelease
from entities.releases.spec import Hook, ReleaseSecrets
from entities.releases.status import ReleaseReport
from services.releases.access import open_to
from services.releases.value_reads import audit_value_reads

IN_SECRETS = frozenset({"values", "valuesYaml", "manifests", *Hook})
_IN_REPORT = frozenset({"releaseNotes", "checks", "description"})


def secrets_of(keys: KeyRing, release: HelmRelease) -> ReleaseSecrets:
    return keys.open(release, ReleaseSecrets) or ReleaseSecrets()


def report_of(keys: KeyRing, release: HelmRelease) -> ReleaseReport:
    return _open_report(keys, release.account_name, release.id, release.status.report)


def seal_report(keys: KeyRing, release: HelmRelease, report: ReleaseReport) -> Sealed:
    binding = RELEASE_REPORT.binding(release.account_name, release.id)
    return keys.seal_bytes(report.model_dump_json().encode(), binding)


async def reveal(
    store: Store,
    keys: KeyRing,
    caller: Caller,
    releases: Sequence[Document],
    selected: Collection[str],
) -> None:
    """Fill in what the caller may see. A part is opened only if one of its fields is `selected`."""
    if (IN_SECRETS | _IN_REPORT).isdisjoint(selected):
        return
    releases = await open_to(store, caller, releases)
    read: list[Document] = []
    if releases and not IN_SECRETS.isdisjoint(selected):
        where = {"_id": In([each["id"] for each in releases])}
        found = {str(it.id): it for it in await store.records(RELEASES, caller.scope).all(where)}
        for release in releases:
            if (stored := found.get(release["id"])) and may_read_values(caller, stored):
                shown = shown_secrets(secrets_of(keys, stored), has_rights_of(caller, stored))
                release["spec"] |= shown
                if any(shown.values()):
                    read.append(release | {"recordVersion": stored.record_version})
    if not _IN_REPORT.isdisjoint(selected):
        for release in releases:
            if sealed := value_at(release, "status.report"):
                owner = (release["accountName"], release["id"])
                report = _open_report(keys, *owner, Sealed.model_validate(sealed))
                _show_report(release, report, caller)
                if _may_quote_values(report, selected):
                    read.append(release)
    await audit_value_reads(store, caller, read)


def shown_secrets(secrets: ReleaseSecrets, is_whole: bool) -> Document:
    """Helm's Secret has neither the scripts nor the text of a values file."""
    if not is_whole:
        return {"values": secrets.values}
    return {hook.value: secrets.scripts.get(hook) for hook in Hook} | {
        "values": secrets.values,
        "valuesYaml": secrets.values_yaml or None,
        "manifests": secrets.manifests or None,
    }


def _show_report(release: Document, report: ReleaseReport, caller: Caller) -> None:
    """The notes and descriptions are from Helm's Secret. The details can be from anywhere."""
    release["status"]["releaseNotes"] = report.notes
    for entry in release["history"]:
        entry["description"] = report.descriptions.get(entry["revision"], "")
    if holds_groups(caller, release["clusterName"], value_at(release, "runsAs.groups")):
        for name, check in release["status"]["checks"].items():
            if text := report.details.get(name):
                check["message"], check["error"] = text, text if check["error"] else ""


def _may_quote_values(report: ReleaseReport, selected: Collection[str]) -> bool:
    has_history = report.descriptions and "history" in selected and "description" in selected
    return bool(has_history or (report.notes and "releaseNotes" in selected))


def _open_report(
    keys: KeyRing, account: str, release_id: str, sealed: Sealed | None
) -> ReleaseReport:
    if sealed is None:
        return ReleaseReport()
    plain = keys.open_bytes(sealed, RELEASE_REPORT.binding(account, release_id))
    return ReleaseReport.model_validate_json(plain)
