"""The sealed parts of a release, and who sees them.

A stored release is what a viewer may see, so a path that serves it as it is leaks nothing.
`reveal` lays the sealed parts over it for members.
"""

from collections.abc import Collection, Sequence

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.records.conditions import In
from entities.records.record import Sealed
from entities.releases.kinds import RELEASE_REPORT
from entities.releases.release import RELEASES, HelmRelease
from entities.releases.spec import Hook, ReleaseSecrets
from entities.releases.status import ReleaseReport

_IN_SECRETS = frozenset({"values", "valuesYaml", *Hook})
_IN_REPORT = frozenset({"releaseNotes", "checks", "description"})
SEALED_FIELDS = _IN_SECRETS | _IN_REPORT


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
    selected: Collection[str] = SEALED_FIELDS,
) -> None:
    """Fill in what the caller may see. A part is opened only if one of its fields is `selected`."""
    releases = [
        each for each in releases if caller.may(Action.READ_RELEASE_SECRETS, each["clusterName"])
    ]
    if releases and not _IN_SECRETS.isdisjoint(selected):
        where = {"_id": In([each["id"] for each in releases])}
        found = await store.records(RELEASES, caller.scope).all(where)
        secrets = {str(each.id): secrets_of(keys, each) for each in found}
        for release in releases:
            if release["id"] in secrets:
                _show_secrets(release, secrets[release["id"]])
    if not _IN_REPORT.isdisjoint(selected):
        for release in releases:
            if sealed := value_at(release, "status.report"):
                owner = (release["accountName"], release["id"])
                _show_report(release, _open_report(keys, *owner, Sealed.model_validate(sealed)))


def _show_secrets(release: Document, secrets: ReleaseSecrets) -> None:
    release["spec"] |= {hook.value: secrets.scripts.get(hook) for hook in Hook} | {
        "values": secrets.values,
        "valuesYaml": secrets.values_yaml or None,
    }


def _show_report(release: Document, report: ReleaseReport) -> None:
    release["status"]["releaseNotes"] = report.notes
    for name, check in release["status"]["checks"].items():
        if text := report.details.get(name):
            check["message"], check["error"] = text, text if check["error"] else ""
    for entry in release["history"]:
        entry["description"] = report.descriptions.get(entry["revision"], "")


def _open_report(
    keys: KeyRing, account: str, release_id: str, sealed: Sealed | None
) -> ReleaseReport:
    if sealed is None:
        return ReleaseReport()
    plain = keys.open_bytes(sealed, RELEASE_REPORT.binding(account, release_id))
    return ReleaseReport.model_validate_json(plain)
