"""The steps of `fleetgraph cluster attach`."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

import typer

from adapters.kubernetes import Failure, KubeError
from adapters.kubernetes.local_enrolment import NAMESPACE, Route, account_name, enrol
from adapters.kubernetes.local_kubeconfig import load_local_access
from app.cli.client.api import ApiClient
from entities import kubeconfig_fields as fields
from entities.base import Document
from entities.errors import BadInput, Conflict, Forbidden, NotFound, Unavailable
from entities.kubeconfig import ClusterAccess

READY_TIMEOUT = 180
# Longer than the server's longest pause between two attempts.
RETRY_TIMEOUT = 45

_CALLER_AND_NAME = """query($name: String!) {
  infra_me { role }
  infra_checkNameAvailability(resType: byok_cluster, name: $name) { result suggestedNames }
}"""
_STATUS = """query($name: String!) {
  infra_getBYOKCluster(name: $name) {
    recordVersion
    syncStatus { state error }
    status { isReady checks }
  }
}"""
_CREATE = """mutation($cluster: BYOKClusterIn!) {
  infra_createBYOKCluster(cluster: $cluster) { recordVersion }
}"""
_UPDATE = """mutation(
  $name: String!, $displayName: String, $kubeconfig: String!, $confirm: Boolean!
) {
  infra_updateBYOKCluster(
    clusterName: $name
    displayName: $displayName
    kubeconfig: $kubeconfig
    confirmDifferentCluster: $confirm
  ) { recordVersion }
}"""
_ADVICE = {
    Failure.AUTHENTICATION: "Sign in again until `kubectl get namespaces` works.",
    Failure.PERMISSION: "Attaching grants a cluster role, so use a context of a cluster admin.",
}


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


def check_caller_and_name(api: ApiClient, name: str) -> int | None:
    """The version of `name`, if it is attached. Raises what would otherwise surface too late."""
    answer = api.call(_CALLER_AND_NAME, name=name)
    if answer["infra_me"]["role"] == "viewer":
        raise Forbidden("a viewer cannot attach clusters; use a member's or an admin's token")
    availability = answer["infra_checkNameAvailability"]
    if availability["result"]:
        return None
    try:
        return int(api.call(_STATUS, name=name)["infra_getBYOKCluster"]["recordVersion"])
    except (NotFound, BadInput):
        raise BadInput.at(
            "NAME",
            "is taken by a managed cluster, or is not up to 63 lowercase letters, digits and "
            f"hyphens; try {', '.join(availability['suggestedNames'])}",
        ) from None


def create_account(
    kubeconfig: Path | None, context: str | None, route: Route, read_only: bool
) -> ClusterAccess:
    context, user = load_local_access(kubeconfig, context)
    typer.echo(f"Using the context {context} at {user.server}")
    try:
        access = asyncio.run(enrol(user, route, read_only=read_only))
    except KubeError as error:
        raise Unavailable(f"{error}. {_ADVICE.get(error.failure, '')}".strip()) from None
    rights = "read-only access" if read_only else "the role cluster-admin"
    typer.echo(f"The ServiceAccount {NAMESPACE}/{account_name(read_only)} has {rights}")
    return access


def register(api: ApiClient, name: str, display_name: str, access: ClusterAccess) -> None:
    cluster = {
        "displayName": display_name,
        "metadata": {"name": name},
        "visibility": {"mode": "private"},
        "kubeconfig": access.to_kubeconfig(),
    }
    api.call(_CREATE, cluster=cluster)
    typer.echo(f"Attached {name}")


def refresh(
    api: ApiClient, name: str, display_name: str | None, access: ClusterAccess, confirm: bool
) -> None:
    renaming = {"displayName": display_name} if display_name else {}
    try:
        api.call(_UPDATE, name=name, kubeconfig=access.to_kubeconfig(), confirm=confirm, **renaming)
    except Conflict as error:
        if confirm:
            raise
        raise Conflict(
            f"{error}\nIf {name} is meant to become this cluster, add --confirm-different-cluster. "
            f"If the context was wrong, delete the ServiceAccount in its namespace {NAMESPACE}."
        ) from None
    typer.echo(f"Refreshed the credentials of {name}")


def wait_until_ready(api: ApiClient, name: str, version_before: int | None) -> None:
    started = time.monotonic()
    while True:
        cluster = api.call(_STATUS, name=name)["infra_getBYOKCluster"]
        sync, status = cluster["syncStatus"], cluster["status"] or {}
        if sync["state"] == "UPDATED_AT_AGENT" and status.get("isReady"):
            typer.echo(f"{name} is ready")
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
