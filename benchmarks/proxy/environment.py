"""A server with two clusters, one behind a real agent, and kubeconfigs for three callers."""

import json
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path

import aiohttp

from adapters.agent.archive import program_archive
from benchmarks.database import BenchDatabase, throwaway_database
from benchmarks.fleet.environment import graphql
from benchmarks.proxy import api_server
from benchmarks.proxy.issuer import GROUP, signed_in_guest
from benchmarks.served import ROOT, Served, free_port, served, served_fleetgraph
from entities.access.accounts import DEFAULT_ACCOUNT, Role
from entities.built_clusters.pki import issue_leaf, new_authority
from entities.clusters.cluster import CLUSTERS
from entities.clusters.kubeconfig import ClusterAccess
from entities.records.kind import NAME

CLUSTER_NAMES = {"direct": "directly", "agent": "through an agent"}
_CLUSTER = """mutation ($name: String!, $kubeconfig: String) { infra_createBYOKCluster(cluster: {
  displayName: $name, metadata: {name: $name}, visibility: {mode: private}, kubeconfig: $kubeconfig
}) { id } }"""
_AGENT_TOKEN = '{ infra_getBYOKCluster(name: "agent") { clusterToken } }'
_GRANT = """mutation ($group: String!) { infra_createGrant(grant: {
  displayName: "shop", metadata: {name: "shop"}, spec: {
    subjects: ["guest"], groups: [$group], role: member, clusterSelector: "*", namespaces: ["shop"]
  }
}) { id } }"""
_TOKEN = "mutation ($token: TokenIn!) { infra_createToken(token: $token) { secret } }"
_KUBECONFIG = "mutation { infra_issueKubeconfig(kubeconfig: {}) { text } }"


@dataclass(frozen=True)
class Environment:
    server: Served
    agent: Served
    database: BenchDatabase
    http: aiohttp.ClientSession
    cluster_url: str
    secrets: dict[str, str]
    """Kubeconfigs' credentials, by caller."""

    def proxy_url(self, cluster: str) -> str:
        return f"https://127.0.0.1:{self.server.port}/k8s/{DEFAULT_ACCOUNT}/{cluster}"


@asynccontextmanager
async def open_environment(driver: str | None) -> AsyncIterator[Environment]:
    """Every hop has TLS. No reconciler runs, since the stand-in has nothing to mirror."""
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        database = await enter(throwaway_database())
        folder, port = database.directory, free_port()
        authority = _write_certificates(folder)
        serving = [str(folder / "tls.crt"), str(folder / "tls.key")]
        command = [sys.executable, "-m", api_server.__name__, str(port), *serving]
        importable = {"PYTHONPATH": str(ROOT)}
        await enter(served("API server", command, port, importable, ready=api_server.READY))
        signed_in = await enter(signed_in_guest(folder / "issuers.json"))
        settings = {
            "FLEETGRAPH_ROLE": "api",
            "FLEETGRAPH_OIDC_ISSUERS": str(folder / "issuers.json"),
            "FLEETGRAPH_EGRESS_ALLOW": "127.0.0.1/32",
            "FLEETGRAPH_TLS_CERT_FILE": serving[0],
            "FLEETGRAPH_TLS_KEY_FILE": serving[1],
            "FLEETGRAPH_PUBLIC_URL": "https://127.0.0.1",
        }
        server = await enter(
            served_fleetgraph(database, driver=driver, role=Role.ADMIN, env=settings)
        )
        trusting = aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=authority))
        http = await enter(aiohttp.ClientSession(connector=trusting))
        url = f"https://127.0.0.1:{server.port}"
        ask = partial(graphql, http, url)

        access = ClusterAccess(
            server=f"https://127.0.0.1:{port}", certificate_authority=authority, token="stored"
        )
        await ask(server.token, _CLUSTER, name="direct", kubeconfig=access.to_kubeconfig())
        clusters = database.store.records(CLUSTERS, DEFAULT_ACCOUNT)
        await ask(server.token, _CLUSTER, name="agent")
        for name in CLUSTER_NAMES:
            found = {"clusterUID": api_server.UID, "throughAgent": name == "agent"}
            await clusters.set({NAME: name}, found)
        token = (await ask(server.token, _AGENT_TOKEN))["clusterToken"]
        agent = await enter(_agent(folder, url, token, port))

        await ask(server.token, _GRANT, group=GROUP)
        bearers, secrets = {}, {}
        for role in ("member", "guest"):
            created = await ask(server.token, _TOKEN, token={"name": role, "role": role})
            bearers[role] = created["secret"]
        for caller, bearer in (bearers | {"signed-in guest": signed_in}).items():
            issued = await ask(bearer, _KUBECONFIG)
            secrets[caller] = json.loads(issued["text"])["users"][0]["user"]["token"]
        yield Environment(server, agent, database, http, access.server, secrets)


def _write_certificates(folder: Path) -> str:
    authority = new_authority("bench")
    leaf = issue_leaf(authority, "server", timedelta(days=1), names=["127.0.0.1"])
    files = {"ca.crt": authority.certificate, "tls.crt": leaf.certificate, "tls.key": leaf.key}
    for name, text in files.items():
        (folder / name).write_text(text)
    return authority.certificate


@asynccontextmanager
async def _agent(folder: Path, url: str, token: str, cluster_port: int) -> AsyncIterator[Served]:
    port = free_port()
    settings = {
        "url": url,
        "certificateAuthority": (folder / "ca.crt").read_text(),
        "version": "bench",
        "clusterTokenFile": str(folder / "cluster-token"),
        "serviceAccountDirectory": str(folder),
        "readyPort": port,
    }
    files = {"settings.json": json.dumps(settings), "cluster-token": token, "token": "agent"}
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / "agent.pyz").write_bytes(program_archive())
    command = [sys.executable, "-I", str(folder / "agent.pyz"), str(folder / "settings.json")]
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(cluster_port)}
    async with served("agent", command, port, env) as agent:
        yield agent
