"""Agents: their setup commands in a real shell, and their program as a process."""

import base64
import json
import sys
import zipfile
from urllib.parse import urlsplit

from adapters.agent_program.tunnel import UPGRADES_HEADER
from adapters.toolchain import locate
from tests.support.components.programs import KUBECTL
from tests.support.lab.processes import SYSTEM_PATH, Daemon, run
from tests.support.waiting import eventually

IN_NAMESPACE = "--namespace=fleetgraph-system"
DEPLOYMENT = "deployment/fleetgraph-agent"
INSTRUCTIONS = """query ($name: String!, $values: Boolean) {
  infra_getBYOKClusterSetupInstructions(name: $name, onlyHelmValues: $values) { title command }
}"""
TOKEN = "query ($name: String!) { infra_getBYOKCluster(name: $name) { clusterToken } }"
ROTATE = """mutation ($name: String!, $version: Int) {
  infra_rotateClusterToken(clusterName: $name, expectedVersion: $version) {
    clusterToken recordVersion
  }
}"""
UPGRADE = "mutation ($name: String!) { infra_upgradeHelmKloudliteAgent(clusterName: $name) }"
_STATE = """query ($name: String!) { infra_getBYOKCluster(name: $name) {
  stale lastOnlineAt clusterUID syncStatus { state error } status { isReady checks }
  agent { connected connectedAt version availableVersion needsUpgrade }
} }"""


async def setup_commands(api, name):
    return [step["command"] for step in await api.one(INSTRUCTIONS, name=name)]


async def token_of(api, name):
    return (await api.one(TOKEN, name=name))["clusterToken"]


async def state_when(api, name, condition, timeout=120):
    async def probe():
        cluster = await api.one(_STATE, name=name)
        assert condition(cluster), json.dumps(cluster, indent=1)
        return cluster

    return await eventually(probe, timeout)


async def paste(cluster, *commands):
    """Into a shell on this machine in which kubectl reaches `cluster`."""
    environment = {
        "PATH": f"{(await locate(KUBECTL)).parent}:{SYSTEM_PATH}",
        "HOME": str(cluster.directory),
        "KUBECONFIG": str(cluster.kubeconfig_path),
    }
    for command in commands:
        await run("sh", stdin=command, env=environment)


class AgentProcess:
    """Does kubelet's part for the agent's Deployment, on a control plane without nodes."""

    def __init__(self, directory, cluster):
        directory.mkdir()
        self.directory, self._cluster = directory, cluster
        self._daemon = None

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.kill()

    @property
    def log(self):
        return self._daemon.log_path.read_text()

    async def start(self, *, as_old=False, **changed_settings):
        """`as_old` has it sign in as the agent of 0.1.0 does."""
        pod = (await self._cluster.get_json(DEPLOYMENT, IN_NAMESPACE))["spec"]["template"]["spec"]
        name = pod["volumes"][0]["configMap"]["name"]
        files = await self._cluster.get_json("configmap", name, IN_NAMESPACE)
        program, settings = self.directory / "agent.pyz", self.directory / "settings.json"
        program.write_bytes(base64.b64decode(files["binaryData"]["agent.pyz"]))
        if as_old:
            _stop_announcing_upgrades(program)
        mounts = {
            "clusterTokenFile": str(self.directory / "cluster-token"),
            "serviceAccountDirectory": str(self.directory),
            "readyPort": None,
        }
        given = json.loads(files["data"]["settings.json"])
        settings.write_text(json.dumps(given | mounts | changed_settings))
        await self.refresh_mounts()
        self._daemon = Daemon(
            self.directory / "agent.log",
            "env",
            "KUBERNETES_SERVICE_HOST=127.0.0.1",
            f"KUBERNETES_SERVICE_PORT={urlsplit(self._cluster.url).port}",
            # Without site-packages, as in a stock image.
            *(sys.executable, "-I", "-S", program, settings),
        )

    async def refresh_mounts(self):
        secret = await self._cluster.get_json("secret", "fleetgraph-agent", IN_NAMESPACE)
        (self.directory / "cluster-token").write_bytes(base64.b64decode(secret["data"]["token"]))
        (self.directory / "ca.crt").write_text(self._cluster.ca_pem)
        self.project(
            await self._cluster.kubectl("create", "token", "fleetgraph-agent", IN_NAMESPACE)
        )

    def project(self, service_account_token):
        (self.directory / "next").write_text(service_account_token)
        (self.directory / "next").replace(self.directory / "token")

    async def kill(self):
        await self._daemon.kill()


def _stop_announcing_upgrades(program):
    with zipfile.ZipFile(program) as archive:
        sources = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(program, "w") as archive:
        for name, source in sources.items():
            archive.writestr(name, source.replace(UPGRADES_HEADER, "x-unknown"))
