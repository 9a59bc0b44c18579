"""Storing, opening and collecting the charts that callers upload."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar

from adapters.charts.uploads import upload_in
from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import take_lock
from entities.access.rules import Caller
from entities.base import Document, now, value_at
from entities.charts.chart import ChartError
from entities.charts.spec import ChartSecrets, ChartSpec
from entities.charts.uploads import (
    MAX_ACCOUNT_BYTES,
    MAX_ACCOUNT_UPLOADS,
    UPLOAD_SCHEME,
    UPLOADED_CHARTS,
    ChartArchive,
    UploadedChart,
)
from entities.errors import BadInput, LimitExceeded
from entities.fleet_releases.fleet_release import FLEET_RELEASES, FleetReleaseIn
from entities.records.kind import Kind
from entities.releases.release import RELEASES, HelmReleaseIn

_Input = TypeVar("_Input", HelmReleaseIn, FleetReleaseIn)
_WITH_A_CHART: tuple[Kind[Any], ...] = (FLEET_RELEASES, RELEASES)
"""A fleet release hands its chart on to releases, so it is read before them."""
_URL, _EARLIER = "spec.chartRepoURL", "status.ledger.repositories"


def with_chart_named(wanted: _Input) -> _Input:
    """With the URL, the name and the version of its `localChart`, if it has one."""
    if (given := wanted.spec).local_chart is None:
        return wanted
    try:
        upload = upload_in(given.local_chart.content)
    except ChartError as error:
        raise BadInput.at("release.spec.localChart", str(error)) from None
    named = {"chart_name": upload.name, "chart_version": upload.version}
    spec = given.model_copy(update=named | {"chart_repo_url": UPLOAD_SCHEME + upload.digest})
    return wanted.model_copy(update={"spec": spec})


def archive_in(wanted: object) -> bytes | None:
    """For a dry run, which does not store the `localChart` of a manifest's input."""
    chart = wanted.spec.local_chart if isinstance(wanted, HelmReleaseIn | FleetReleaseIn) else None
    return chart.content if chart else None


async def keep_upload(
    tx: Store, keys: KeyRing, caller: Caller, spec: ChartSpec, secrets: ChartSecrets
) -> None:
    """In the transaction that stores the reference to it."""
    if secrets.archive is None:
        return
    uploads, url = tx.records(UPLOADED_CHARTS, caller.whole_account), spec.chart_repo_url
    if await uploads.set({"url": url}, {"sentAt": now()}):
        return
    # For the limits, and so that two senders of one chart do not both insert it.
    await take_lock(tx, f"uploads/{caller.account}")
    sizes = [each["size"] for each in await uploads.documents({}, ["size"])]
    if len(sizes) >= MAX_ACCOUNT_UPLOADS or sum(sizes) + len(secrets.archive) > MAX_ACCOUNT_BYTES:
        raise LimitExceeded(
            f"An account keeps at most {MAX_ACCOUNT_UPLOADS:,} uploaded charts, of "
            f"{MAX_ACCOUNT_BYTES // 2**20:,} MiB in all. Delete releases that have one and wait "
            "ten minutes, or publish the chart in a repository."
        )
    upload = UploadedChart(
        account_name=caller.account,
        display_name=spec.chart_name,
        created_by=caller.author,
        url=url,
        size=len(secrets.archive),
    )
    upload.sealed = keys.seal(upload, ChartArchive(base64=b64encode(secrets.archive).decode()))
    await uploads.insert(upload)


async def stored_archive(store: Store, keys: KeyRing, account: str, url: str) -> bytes:
    upload = await store.records(UPLOADED_CHARTS, account).get({"url": url})
    if upload is None or (archive := keys.open(upload, ChartArchive)) is None:
        raise ChartError("the uploaded chart is no longer stored; send localChart again")
    return b64decode(archive.base64)


async def remove_unused_uploads(store: Store, account: str) -> None:
    """Those that no spec names, and no revision that a rollback can reach.

    A new reference changes `sentAt`, so one that is made while this reads keeps its chart.
    """
    uploads = store.records(UPLOADED_CHARTS, account)
    if not (stored := await uploads.documents({}, ["url", "sentAt"])):
        return
    used: set[str] = set()
    for kind in _WITH_A_CHART:
        for record in await store.records(kind, account).documents({}, [_URL, _EARLIER]):
            used.update(_urls_in(record))
    for each in stored:
        if each["url"] not in used:
            unchanged = {"url": each["url"], "sentAt": each["sentAt"]}
            await store.transaction(partial(_remove, account, unchanged))


async def _remove(account: str, where: Document, tx: Store) -> None:
    await tx.records(UPLOADED_CHARTS, account).delete(where)


def _urls_in(record: Document) -> Iterator[str]:
    yield value_at(record, _URL)
    yield from (each["url"] for each in (value_at(record, _EARLIER) or {}).values())
