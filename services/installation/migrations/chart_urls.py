"""The migration that seals the tokens which 0.1.0 left readable in repositories' URLs."""

import json
import re
from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import Any

from pydantic import ValidationError

from adapters.keys.ring import BrokenSeal, KeyRing
from adapters.mongo.store import Store
from entities.base import Document, value_at
from entities.charts.repo_url import masked_url
from entities.events.event import AUDIT
from entities.records.conditions import Contains, any_of
from entities.records.record import Sealed
from entities.records.seals import record_binding
from entities.releases.release import RELEASES
from services.installation.migrations.inputs import MigrationInputs

_URL_IN_TEXT = re.compile(r"(?i)https?://[^\s/]+/\S*[^\s;,.]")
_NEW_SWITCHES = ("passCredentials", "insecureSkipTLSVerify", "skipSchemaValidation")
_MESSAGES = ("status.checks", "status.message", "syncStatus.error")


async def seal_stored_chart_urls(store: Store, inputs: MigrationInputs) -> None:
    keys = inputs.keys
    for each in await store.across_accounts(RELEASES, {}, ("accountName",)):
        await store.transaction(
            partial(_migrate, keys=keys, account=each["accountName"], release_id=each["_id"])
        )
    has_url = Contains("https?://")
    places = [{path: has_url} for path in ("message", "changes.before", "changes.after")]
    quoting = {"subjectKind": RELEASES.name} | any_of(*places)
    for entry in await store.across_accounts(AUDIT, quoting, ("accountName", "message", "changes")):
        if changes := _masked_paths(entry, ("message", "changes")):
            await store.records(AUDIT, entry["accountName"]).set({"_id": entry["_id"]}, changes)


async def _migrate(tx: Store, keys: KeyRing, account: str, release_id: str) -> None:
    for release in await tx.across_accounts(RELEASES, {"_id": release_id}):
        if isinstance(spec := release.get("spec"), dict):
            changes = {f"spec.{name}": False for name in _NEW_SWITCHES if name not in spec}
            changes |= _masked_paths(release, _MESSAGES)
            # A damaged record must not keep the server from starting, nor lose its URL.
            with suppress(BrokenSeal, ValidationError, KeyError):
                changes |= _sealed_urls(keys, release)
            await tx.records(RELEASES, account).set({"_id": release_id}, changes)


def _sealed_urls(keys: KeyRing, release: Document) -> Document:
    url, ledger = release["spec"]["chartRepoURL"], release["status"]["ledger"]
    used = {url, *(each["url"] for each in ledger["repositories"].values())}
    used.update(each for each in ledger["resolvedFor"][:1] if "#" not in each)
    ids = {each: token_hex(8) for each in used if masked_url(each) != each}
    if not ids:
        return {}
    binding = record_binding(release["accountName"], release["id"])
    secrets = json.loads(keys.open_bytes(Sealed.model_validate(release["sealed"]), binding))
    secrets["repoUrls"] = {key: each for each, key in ids.items()}
    changes: Document = {
        "sealed": keys.seal_bytes(json.dumps(secrets).encode(), binding).document()
    }
    places = {("spec", "chartRepoURL"): url} | {
        (f"status.ledger.repositories.{key}", "url"): each["url"]
        for key, each in ledger["repositories"].items()
    }
    for (parent, key), each in places.items():
        if each in ids:
            changes |= {f"{parent}.{key}": masked_url(each), f"{parent}.sealedUrlId": ids[each]}
    # Otherwise the range would be resolved again, and the next change would upgrade the chart.
    for each in ids.keys() & ledger["resolvedFor"][:1]:
        changes["status.ledger.resolvedFor.0"] = f"{masked_url(each)}#{ids[each]}"
    return changes


def _masked_paths(document: Document, paths: tuple[str, ...]) -> Document:
    stored = {path: value_at(document, path) for path in paths}
    return {path: _masked(value) for path, value in stored.items() if _masked(value) != value}


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_masked(each) for each in value]
    if isinstance(value, str):
        return _URL_IN_TEXT.sub(lambda found: masked_url(found[0]), value)
    return value
