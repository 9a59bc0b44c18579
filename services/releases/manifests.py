"""What generic services need of releases: applying their manifests, and opening their secrets."""

from collections.abc import Callable, Collection, Iterator, Sequence
from copy import deepcopy
from datetime import timedelta
from hmac import compare_digest
from typing import TypeVar

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import take_lock
from entities.access.accounts import secret_digest
from entities.access.rules import Caller
from entities.base import Document, now
from entities.charts.change import whole_url
from entities.charts.repo_url import masked_url
from entities.errors import BadInput, LimitExceeded
from entities.events.event import AUDIT, AuditAction, FieldChange
from entities.events.field_changes import field_changes
from entities.fleet_releases.fleet_release import FleetRelease
from entities.records.conditions import Above
from entities.records.kind import Kind
from entities.records.record import MASK
from entities.registry import RecordKind
from entities.releases.change import differ
from entities.releases.release import RELEASES, HelmRelease, HelmReleaseIn, TemplateOrigin
from entities.releases.spec import HelmChartSpecIn, ReleaseSecrets
from entities.templates.inputs import ManagedServiceIn
from entities.validation import validated
from services.records import records
from services.records.kinds import KindService, Write
from services.releases import changes as releases
from services.releases.access import require_open
from services.releases.charts import Charts
from services.releases.previews import preview_releases
from services.releases.rendering_alone import render_alone
from services.releases.secrets import reveal, secrets_of
from services.templates import installing

R = TypeVar("R", HelmRelease, FleetRelease)

MAX_GUESSES_PER_HOUR = 10
"""For each release. Beyond it the right password is refused too, so that nothing is revealed."""


async def _create(it: Write) -> None:
    if isinstance(it.wanted, ManagedServiceIn):
        await installing.install_service(it.backend, it.caller, it.step.cluster_name, it.wanted)
    else:
        await releases.create_release(it.backend.charts, it.caller, it.step.cluster_name, it.wanted)


async def _update(it: Write, before: HelmRelease) -> None:
    wanted = it.wanted
    await require_open(it.backend.store, it.caller, before)
    if isinstance(wanted, ManagedServiceIn):
        wanted = _as_release(it.backend.charts, it.caller, before, wanted)
    elif it.is_dry_run:
        await count_guess(it, RELEASES, before, secrets_of(it.backend.keys, before), wanted.spec)
    after, secrets = releases.proposed(it.backend.charts, it.caller, before, wanted, retries=False)
    if it.is_in_set:
        # Whoever applies that set next may revert or prune it, with more rights than the caller.
        releases.require_may_uninstall(it.caller, after, secrets)
    # An update with nothing new would still retry a release that has failed.
    if after.document() != before.document() or differ(
        secrets_of(it.backend.keys, before), secrets
    ):
        await releases.update_release(it.backend.charts, it.caller, before.cluster_name, wanted)


def _as_release(
    charts: Charts, caller: Caller, before: HelmRelease, wanted: ManagedServiceIn
) -> HelmReleaseIn:
    if before.template != TemplateOrigin(category=wanted.category, name=wanted.template):
        raise BadInput.at("template", "is not what this release was made from; use another name")
    update = wanted.model_dump(include={"display_name", "metadata"})
    update["spec"] = wanted.model_dump(include={"wait", "timeout_seconds"})
    update["spec"] |= installing.spec_with_answers(charts, caller, before, wanted.fields)
    return validated(HelmReleaseIn, update)


def _changes(it: Write, before: HelmRelease | None, after: HelmRelease) -> list[FieldChange]:
    return changes_between(it.backend.keys, RELEASES, _opened, before, after)


def changes_between(
    keys: KeyRing,
    kind: Kind[R],
    opened: Callable[[KeyRing, R], Document],
    before: R | None,
    after: R,
) -> list[FieldChange]:
    changes = field_changes(kind, opened(keys, before) if before else None, opened(keys, after))
    if before and before.spec.chart_repo_url == after.spec.chart_repo_url:
        urls = {
            whole_url(each.spec, keys.open(each, ReleaseSecrets) or ReleaseSecrets())
            for each in (before, after)
        }
        if len(urls) > 1:
            changes.append(FieldChange(path="spec.chartRepoURL", redacted=True))
    return changes


def _opened(keys: KeyRing, release: HelmRelease) -> Document:
    return with_secrets(release, secrets_of(keys, release))


def with_secrets(release: HelmRelease | FleetRelease, secrets: ReleaseSecrets) -> Document:
    """With the secrets at their own paths, in place of the sealed part."""
    document = release.document()
    spec = document["spec"] | secrets.document()["scripts"]
    spec |= {"values": secrets.values, "valuesYaml": secrets.values_yaml or None}
    spec["manifests"] = secrets.manifests or None
    spec["repoKeyPem"] = secrets.repo_key_pem or None
    if login := spec.get("repoCredentials"):
        login["password"] = secrets.repo_password
    return document | {"spec": spec, "sealed": None}


def _as_in_manifests(keys: KeyRing, release: HelmRelease) -> Document:
    """A template's manifest has its timeout at the top."""
    return _opened(keys, release) | {"timeoutSeconds": release.spec.timeout_seconds}


async def _revealed(
    store: Store,
    keys: KeyRing,
    caller: Caller,
    stored: Sequence[Document],
    selected: Collection[str],
) -> Sequence[Document]:
    copies = [deepcopy(each) for each in stored]
    await reveal(store, keys, caller, copies, selected)
    return copies


def _guesses(
    release: HelmRelease | FleetRelease, secrets: ReleaseSecrets, given: HelmChartSpecIn
) -> Iterator[tuple[str, str]]:
    """Each with the stored secret. One in the repository's URL is a password too."""
    login, url = given.repo_credentials, given.chart_repo_url
    if login and secrets.repo_password and login.password not in ("", MASK):
        yield login.password, secrets.repo_password
    if url and url != masked_url(url) == release.spec.chart_repo_url:
        yield url, whole_url(release.spec, secrets)


async def count_guess(
    it: Write, kind: Kind[R], release: R, secrets: ReleaseSecrets, given: HelmChartSpecIn
) -> None:
    """Keeps dry runs from searching for a repository's password, which members may not read.

    A dry run must say whether the password would change, and that answers a guess. Other write-only
    credentials are keys, which are too long to guess. A real apply replaces what it guesses wrong.
    """
    store, caller = it.backend.store, it.caller
    if not (pairs := list(_guesses(release, secrets, given))):
        return
    guess, stored = (secret_digest(repr(side)) for side in zip(*pairs, strict=True))

    async def count(tx: Store) -> None:
        await take_lock(tx, f"password-guess/{release.id}")
        recent = {
            "subjectId": release.id,
            "action": AuditAction.COMPARE_CREDENTIAL,
            "creationTime": Above(now() - timedelta(hours=1)),
        }
        earlier = await tx.records(AUDIT, caller.whole_account).documents(recent, ["_id"])
        if len(earlier) >= MAX_GUESSES_PER_HOUR:
            raise LimitExceeded(
                f"Dry runs have sent {MAX_GUESSES_PER_HOUR} repository passwords other than this "
                f"release's within an hour. Send {MASK} as the password, or try again later."
            )
        if not compare_digest(guess, stored):
            message = "A dry run sent a repository password that is not the stored one."
            await records.audit(
                tx,
                caller,
                AuditAction.COMPARE_CREDENTIAL,
                kind,
                release.document(),
                message=message,
            )

    # The dry run's own transaction is discarded, so the event needs another.
    apart = store.apart()
    await store.slow_call(("guess", release.id, guess), lambda: apart.transaction(count))


SERVICE = KindService(
    RecordKind.HELM_RELEASE,
    _create,
    _update,
    delete=lambda it: releases.delete_release(
        it.backend.charts, it.caller, it.key["clusterName"], it.name
    ),
    changes=_changes,
    opened=_as_in_manifests,
    preview=preview_releases,
    render_alone=render_alone,
    reveal=_revealed,
    manifest_reveals={"values"},
)
