"""The steps of `fleetgraph cluster attach`."""

import asyncio
import socket
import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

import typer

from adapters.kubernetes import Failure, KubeError
from adapters.kubernetes.local_enrolment import NAMESPACE, Level, Route, enrol, identify
from adapters.kubernetes.local_kubeconfig import load_local_access
from adapters.kubernetes.local_withdrawal import Attachment, mark_as_used
from app.cli.client.api import ApiClient, is_loopback
from app.cli.client.terminal import note
from app.cli.records.lookup import exactly
from entities.base import Document, Model, value_at
from entities.clusters import kubeconfig_fields as fields
from entities.clusters.kubeconfig import ClusterAccess
from entities.clusters.service_account import service_account_of
from entities.errors import AlreadyExists, BadInput, Conflict, Forbidden, NotFound, Unavailable
from entities.kubeconfigs.credential import KUBECONFIG_PREFIX
from entities.labels import Labels
from entities.validation import validated

T = TypeVar("T")

READY_TIMEOUT = 180
# Longer than the server's longest back-off between two attempts.
RETRY_TIMEOUT = 45

_CALLER_AND_NAME = """query($name: String!) {
  infra_me { role }
  infra_checkNameAvailability(resType: byok_cluster, name: $name) { result suggestedNames }
}"""
_STATUS = """query($name: String!) {
  infra_getBYOKCluster(name: $name) {
    recordVersion
    clusterUID
    metadata { labels }
    bindings { problems }
    syncStatus { state error }
    status { isReady checks }
  }
}"""
_ON_RECORD = """query($search: SearchCluster) {
  infra_listBYOKClusters(search: $search) { edges { node { metadata { name } } } }
  infra_listClusters(search: $search) { edges { node { metadata { name } } } }
}"""
_CREATE = """mutation($cluster: BYOKClusterIn!) {
  infra_createBYOKCluster(cluster: $cluster) { id }
}"""
_UPDATE = """mutation(
  $name: String!, $displayName: String, $kubeconfig: String!, $protect: Boolean, $confirm: Boolean!
  $labels: Map
) {
  infra_updateBYOKCluster(
    clusterName: $name
    displayName: $displayName
    labels: $labels
    kubeconfig: $kubeconfig
    deletionProtection: $protect
    confirmDifferentCluster: $confirm
  ) { id }
}"""
_RIGHTS = {
    Level.ADMIN: "the role cluster-admin",
    Level.READ_ONLY: "read-only access",
    Level.READ_SECRETS: "read-only access, also to every Secret",
}
_ADVICE = {
    Failure.AUTHENTICATION: "Sign in again until `kubectl get namespaces` works.",
    Failure.PERMISSION: "Attaching grants a cluster role, so use a context of a cluster admin.",
}


class _Labelled(Model):
    label: Labels


def checked_labels(options: list[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for option in options:
        key, sign, value = option.partition("=")
        if not sign:
            raise BadInput.at("--label", f"{option!r} is not KEY=VALUE")
        if labels.setdefault(key, value) != value:
            raise BadInput.at("--label", f"{key!r} is given two values")
        try:
            validated(_Labelled, {"label": labels})
        except BadInput as error:
            raise BadInput.at("--label", f"{option!r}: {error.violations[0].message}") from None
    return labels


def checked_route(server: str | None, tls_server_name: str | None) -> Route:
    server = _checked("--server", server, fields.server_url)
    if server and not server.startswith("https://"):
        raise BadInput.at("--server", "must be an https URL, since a token is sent to it")
    return Route(server, _checked("--tls-server-name", tls_server_name, fields.host_name))


def _checked(option: str, value: str | None, check: Callable[[str], str]) -> str | None:
    try:
        return check(value) if value else None
    except fields.FieldError as error:
        raise BadInput.at(option, str(error)) from None


def check_caller_and_name(api: ApiClient, name: str) -> Document | None:
    """The record `name`, if it is attached. Raises errors early, before any change is made."""
    answer = api.call(_CALLER_AND_NAME, name=name)
    if answer["infra_me"]["role"] in ("guest", "viewer"):
        raise Forbidden(
            "a guest or a viewer cannot attach clusters; use a member's or an admin's token"
        )
    availability = answer["infra_checkNameAvailability"]
    if availability["result"]:
        return None
    try:
        return dict(api.call(_STATUS, name=name)["infra_getBYOKCluster"])
    except (NotFound, BadInput):
        raise BadInput.at(
            "NAME",
            "is taken by a managed cluster, or is not up to 63 lowercase letters, digits and "
            f"hyphens; try {', '.join(availability['suggestedNames'])}",
        ) from None


def read_context(kubeconfig: Path | None, context: str | None) -> tuple[ClusterAccess, str]:
    """The user's own access, and the UID of the cluster that it leads to."""
    context, user = load_local_access(kubeconfig, context)
    if (user.token or "").startswith(KUBECONFIG_PREFIX):
        raise Conflict(
            f"The context {context} leads through fleetgraph's proxy, not to a cluster's own API "
            "server. Choose another with --context, or get one with `kubeconfig NAME --direct`."
        )
    typer.echo(f"Using the context {context} at {user.server}")
    return user, in_cluster(identify(user))


def other_cluster(name: str) -> Conflict:
    return Conflict(
        f"This context leads to another cluster than {name}, so nothing was changed. If {name} is "
        "meant to become this cluster, add --confirm-different-cluster."
    )


def require_not_on_record(api: ApiClient, uid: str) -> None:
    search = {"clusterUID": exactly(uid), "allClusters": exactly(True)}
    lists = api.call(_ON_RECORD, search=search).values()
    if names := [edge["node"]["metadata"]["name"] for each in lists for edge in each["edges"]]:
        raise AlreadyExists(
            f"This cluster is already on record as {', '.join(names)}, so nothing was changed. "
            "Use that name, or add --allow-duplicate for a second record, which the fleet's "
            "totals count again."
        )


def in_cluster(call: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(call)
    except KubeError as error:
        raise Unavailable(f"{error}. {_ADVICE.get(error.failure, '')}".strip()) from None


def checked_level(*, read_only: bool, read_secrets: bool) -> Level:
    if read_secrets and not read_only:
        raise BadInput.at("--read-secrets", "needs --read-only; a cluster admin reads them anyway")
    return Level.READ_SECRETS if read_secrets else Level.READ_ONLY if read_only else Level.ADMIN


def create_account(user: ClusterAccess, route: Route, level: Level) -> ClusterAccess:
    access = in_cluster(enrol(user, route, level))
    typer.echo(f"The ServiceAccount {NAMESPACE}/{level} has {_RIGHTS[level]}")
    return access


def attachment_of(api: ApiClient, name: str, record_id: str | None) -> Attachment:
    account = api.one("{ infra_me { accountName } }")["accountName"]
    machine = f" on {socket.gethostname()}" if is_loopback(api.url) else ""
    return Attachment(record_id, f"{name} in the account {account} of {api.url}{machine}")


def mark_account(
    api: ApiClient, name: str, record_id: str, user: ClusterAccess, access: ClusterAccess
) -> None:
    """So that detaching another record does not withdraw it."""
    in_cluster(mark_as_used(user, attachment_of(api, name, record_id), service_account_of(access)))


def register(
    api: ApiClient,
    name: str,
    display_name: str,
    labels: dict[str, str],
    access: ClusterAccess,
    protect: bool | None,
) -> str:
    cluster = {
        "displayName": display_name,
        "metadata": {"name": name, "labels": labels or None},
        "visibility": {"mode": "private"},
        "kubeconfig": access.to_kubeconfig(),
        "deletionProtection": protect,
    }
    record = api.one(_CREATE, cluster=cluster)
    typer.echo(f"Attached {name}")
    return str(record["id"])


def refresh(
    api: ApiClient,
    name: str,
    display_name: str | None,
    labels: dict[str, str],
    access: ClusterAccess,
    protect: bool | None,
    confirm: bool,
) -> str:
    """`labels` are added to those that the record has."""
    changes: Document = {"displayName": display_name or None, "protect": protect}
    if labels:
        changes["labels"] = (api.one(_STATUS, name=name)["metadata"]["labels"] or {}) | labels
    try:
        record = api.one(
            _UPDATE, name=name, kubeconfig=access.to_kubeconfig(), confirm=confirm, **changes
        )
    except Conflict as error:
        if confirm:
            raise
        raise Conflict(
            f"{error}\nIf {name} is meant to become this cluster, add --confirm-different-cluster. "
            "Otherwise check --server."
        ) from None
    typer.echo(f"Refreshed the credentials of {name}")
    return str(record["id"])


def wait_until_ready(api: ApiClient, name: str, version_before: int | None) -> None:
    started = time.monotonic()
    while True:
        cluster = api.call(_STATUS, name=name)["infra_getBYOKCluster"]
        sync, status = cluster["syncStatus"], cluster["status"] or {}
        if sync["state"] == "UPDATED_AT_AGENT" and status.get("isReady"):
            typer.echo(f"{name} is ready")
            for problem in value_at(cluster, "bindings.problems") or ():
                note(problem)
            return
        # If the record did not change, its error may be the one that this run has just repaired.
        patience = RETRY_TIMEOUT if cluster["recordVersion"] == version_before else 0
        waited = time.monotonic() - started
        if waited >= (patience if sync["state"] == "ERRORED_AT_AGENT" else READY_TIMEOUT):
            break
        time.sleep(0.25)
    fallback = sync["error"] or f"still being mirrored after {READY_TIMEOUT} s"
    reasons = _unmet_checks(status) or [f"  {fallback}"]
    advice = (
        "The server keeps trying. If it reaches the cluster at another address than you do, "
        "attach again with --server URL."
    )
    raise Unavailable("\n".join([f"{name} is attached but not ready:", *reasons, advice]))


def _unmet_checks(status: Document) -> list[str]:
    return [
        f"  {name}: {reason}"
        for name, check in (status.get("checks") or {}).items()
        if not check.get("status") and (reason := check.get("error") or check.get("message"))
    ]
