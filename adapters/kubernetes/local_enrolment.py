"""Gives fleetgraph a ServiceAccount of its own in a cluster, using the user's credentials."""

import asyncio
import base64
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from adapters.kubernetes.client import KubeClient
from adapters.kubernetes.failures import Failure, KubeError, tolerating
from entities.base import Document, value_at
from entities.bindings.objects import MANAGED_BY
from entities.clusters import kubeconfig_fields as fields
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy
from entities.errors import BadInput, Unavailable
from entities.mirror.rights import read_only_rules

NAMESPACE = "fleetgraph-system"
IN_NAMESPACE = f"/api/v1/namespaces/{NAMESPACE}"
TOKEN_TIMEOUT = 60
GRANT_TIMEOUT = 10

_OWN_MACHINE = EgressPolicy(allow_loopback=True)
_RBAC = "rbac.authorization.k8s.io"
_AUTHENTICATION = "authentication.k8s.io/v1"


@dataclass(frozen=True)
class Route:
    """How the fleetgraph server reaches the cluster, if not at the user's address."""

    server: str | None = None
    tls_server_name: str | None = None


class Level(StrEnum):
    """Each names an account of its own, so that no token already handed out rises a level."""

    ADMIN = "fleetgraph"
    READ_ONLY = "fleetgraph-read-only"
    READ_SECRETS = "fleetgraph-read-secrets"


async def identify(user: ClusterAccess) -> str:
    """The cluster's UID. This changes nothing."""
    async with connected(user) as cluster:
        return await cluster.cluster_uid()


async def enrol(user: ClusterAccess, route: Route, level: Level) -> ClusterAccess:
    """Access as the ServiceAccount, holding nothing of the user's own. Safe to repeat."""
    user = _without_wildcard_address(user)
    has_tls = user.server.startswith("https://")
    if not has_tls and not route.server:
        raise BadInput.at(
            "--server", "a token cannot be sent over plain HTTP; give the cluster's https address"
        )
    async with connected(user) as cluster:
        await cluster.cluster_uid()
        account_uid = await _grant(cluster, level)
        token, authority = await _working_token(cluster, level.value, account_uid)
    account = ClusterAccess(
        server=user.server,
        certificate_authority=user.certificate_authority,
        insecure_skip_tls_verify=user.insecure_skip_tls_verify,
        tls_server_name=route.tls_server_name or user.tls_server_name,
        proxy_url=user.proxy_url,
        token=token,
    )
    as_dialled_here = account.model_copy(update={"tls_server_name": user.tls_server_name})
    if has_tls and await _is_accepted(_through_own_proxy(as_dialled_here)):
        if not route.server:
            return account
        # The same API server at another address: its certificate may list only the name used here.
        name = account.tls_server_name or user.host
        return account.model_copy(
            update={"server": route.server, "proxy_url": None, "tls_server_name": name}
        )
    if not route.server:
        raise BadInput.at(
            "--server",
            f"{user.server} does not accept the new ServiceAccount's token, as is usual for a "
            "gateway such as Rancher or Teleport; give the API server's own address",
        )
    return ClusterAccess(
        server=route.server,
        certificate_authority=authority,
        tls_server_name=route.tls_server_name,
        token=token,
    )


def connected(user: ClusterAccess) -> KubeClient:
    return KubeClient(_through_own_proxy(_without_wildcard_address(user)), _OWN_MACHINE)


def _object(api_version: str, kind: str, name: str, **content: object) -> Document:
    metadata = {"name": name, "labels": MANAGED_BY}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


async def _grant(cluster: KubeClient, level: Level) -> str:
    name, read_only = level.value, level is not Level.ADMIN
    await cluster.apply(IN_NAMESPACE, _object("v1", "Namespace", NAMESPACE))
    account = await cluster.apply(
        f"{IN_NAMESPACE}/serviceaccounts/{name}",
        _object("v1", "ServiceAccount", name, automountServiceAccountToken=False),
    )
    if read_only:
        rules = read_only_rules(with_secrets=level is Level.READ_SECRETS)
        await cluster.apply(
            f"/apis/{_RBAC}/v1/clusterroles/{name}",
            _object(f"{_RBAC}/v1", "ClusterRole", name, rules=rules),
        )
    role = name if read_only else "cluster-admin"
    await cluster.apply(
        f"/apis/{_RBAC}/v1/clusterrolebindings/{name}",
        _object(
            f"{_RBAC}/v1",
            "ClusterRoleBinding",
            name,
            roleRef={"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
            subjects=[{"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE}],
        ),
    )
    return str(account["metadata"]["uid"])


async def _working_token(cluster: KubeClient, account: str, uid: str) -> tuple[str, str | None]:
    """A Secret keeps its token after the cluster's signing key was rotated, so it is made anew."""
    name = f"{account}-token"
    token, authority = await _issue_token(cluster, name, account, uid)
    if not await _is_rejected(cluster, token):
        return token, authority
    await cluster.delete_if_present(f"{IN_NAMESPACE}/secrets/{name}")
    return await _issue_token(cluster, name, account, uid)


async def _is_rejected(cluster: KubeClient, token: str) -> bool:
    """The API server is asked for a review, because a gateway before it rejects good tokens too."""
    review = {"apiVersion": _AUTHENTICATION, "kind": "TokenReview", "spec": {"token": token}}
    with tolerating(Failure.PERMISSION, Failure.NOT_FOUND):
        # Twice, so that one failed lookup in the API server does not revoke a token in use.
        for pause in (0, 1):
            await asyncio.sleep(pause)
            answer = await cluster.create(f"/apis/{_AUTHENTICATION}/tokenreviews", review)
            if value_at(answer, "status.authenticated"):
                return False
        return True
    return False


async def _issue_token(
    cluster: KubeClient, name: str, account: str, uid: str
) -> tuple[str, str | None]:
    """The long-lived token in the Secret `name`, and the cluster's own CA."""
    secret = _object("v1", "Secret", name, type="kubernetes.io/service-account-token")
    secret["metadata"]["annotations"] = {"kubernetes.io/service-account.name": account}
    with suppress(TimeoutError):
        async with asyncio.timeout(TOKEN_TIMEOUT):
            while True:
                # Applied each time: the controller deletes a Secret left by an earlier account.
                stored = await cluster.apply(f"{IN_NAMESPACE}/secrets/{name}", secret)
                data = stored.get("data") or {}
                owner = stored["metadata"]["annotations"].get("kubernetes.io/service-account.uid")
                if data.get("token") and owner == uid:
                    authority = base64.b64decode(data.get("ca.crt") or "").decode()
                    return base64.b64decode(data["token"]).decode(), authority or None
                await asyncio.sleep(0.25)
    raise Unavailable(
        f"the cluster put no token into the Secret {NAMESPACE}/{name} in {TOKEN_TIMEOUT} s; "
        "check that its controller manager is running"
    )


async def _is_accepted(account: ClusterAccess) -> bool:
    """A new account and its rights take a moment to reach every API server."""
    with suppress(TimeoutError):
        async with KubeClient(account, _OWN_MACHINE) as cluster, asyncio.timeout(GRANT_TIMEOUT):
            while True:
                try:
                    return bool(await cluster.cluster_uid())
                except KubeError as error:
                    if error.failure not in (Failure.AUTHENTICATION, Failure.PERMISSION):
                        return False
                await asyncio.sleep(0.25)
    return False


def _without_wildcard_address(access: ClusterAccess) -> ClusterAccess:
    """k3d writes 0.0.0.0 for this machine, which no egress policy lets through."""
    if access.host != "0.0.0.0":
        return access
    return access.model_copy(
        update={
            "server": access.server.replace("0.0.0.0", "127.0.0.1", 1),
            "tls_server_name": access.tls_server_name or access.host,
        }
    )


def _through_own_proxy(access: ClusterAccess) -> ClusterAccess:
    """kubectl honours HTTPS_PROXY and NO_PROXY, so this machine's calls do too."""
    proxy = getproxies().get(urlsplit(access.server).scheme)
    if access.proxy_url or not proxy or _is_exempt_from_proxy(access):
        return access
    try:
        url = fields.proxy_url(proxy if "://" in proxy else f"http://{proxy}")
    except fields.FieldError as error:
        raise BadInput.at("HTTPS_PROXY", str(error)) from None
    return access.model_copy(update={"proxy_url": url})


def _is_exempt_from_proxy(access: ClusterAccess) -> bool:
    if access.host == "localhost" or proxy_bypass(urlsplit(access.server).netloc):
        return True
    for block in ("127.0.0.0/8", "::1", *getproxies().get("no", "").split(",")):
        with suppress(ValueError):
            if ip_address(access.host) in ip_network(block.strip(), strict=False):
                return True
    return False
