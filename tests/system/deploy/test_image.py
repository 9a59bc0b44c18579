"""Builds the Dockerfile with buildah, and serves from the image.

No registry is asked. `python:3.13-slim` is replaced by a minimal Debian 13, which that image is
also based on, with Debian's own Python 3.13.
"""

import asyncio
import json
import os
import re
import shutil
import ssl
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from adapters.toolchain import HELM
from tests.support.api import operations as ops
from tests.support.api.in_process import Api
from tests.support.components.server import assert_pages_are_served
from tests.support.lab.network import Network
from tests.support.lab.processes import SYSTEM_PATH, CommandFailed, Daemon, run
from tests.support.requirements import require

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(3600)]

ROOT = Path(__file__).parents[3]
BASE, IMAGE = "docker.io/library/python:3.13-slim", "fleetgraph"
USER = 10001
_BUILD_SECONDS = 3000
_CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_PROXY = re.compile(r"(?i)(https?|no)_proxy")


class Buildah:
    """Keeps its images and containers in one directory."""

    def __init__(self, directory):
        self.command = "buildah", "--root", directory / "images", "--runroot", directory / "run"

    async def __call__(self, *arguments):
        proxies = {name: value for name, value in os.environ.items() if _PROXY.fullmatch(name)}
        output = await run(*self.command, *arguments, env=proxies, timeout=_BUILD_SECONDS)
        return output.strip()


async def make_base_image(buildah, directory):
    archive = directory / "debian.tar"
    packages = "--variant=minbase", "--include=ca-certificates,python3-venv"
    await run(
        "mmdebstrap", *packages, "trixie", archive, env=dict(os.environ), timeout=_BUILD_SECONDS
    )
    base = await buildah("from", "scratch")
    await buildah("add", base, archive, "/")
    archive.unlink()
    # As in the real image, `python`, `pip` and what pip installs are under /usr/local.
    await buildah("run", "--network=none", base, "/usr/bin/python3", "-m", "venv", "/usr/local")
    # The build trusts what this machine trusts, as it must behind a proxy that inspects TLS.
    await buildah("copy", base, ssl.get_default_verify_paths().cafile or _CA_BUNDLE, _CA_BUNDLE)
    trust = (f"--env={name}={_CA_BUNDLE}" for name in ("PIP_CERT", "NODE_EXTRA_CA_CERTS"))
    await buildah("config", f"--env=PATH={SYSTEM_PATH}", *trust, base)
    await buildah("commit", "--rm", "--format=docker", base, BASE)


@pytest.fixture
async def buildah(tmp_path):
    programs = all(
        shutil.which(name, path=SYSTEM_PATH) for name in ("buildah", "mmdebstrap", "runc")
    )
    require(programs, "Install buildah: apt-get install buildah mmdebstrap runc")
    require(os.geteuid() == 0, "Run as root: the containers need namespaces.")
    it = Buildah(tmp_path)
    yield it
    await it("rm", "--all")
    await it("rmi", "--all", "--force")


@pytest.fixture
async def image(buildah, tmp_path):
    """The configuration of the built image."""
    await make_base_image(buildah, tmp_path)
    # The OCI format has no place for a health check.
    options = "--format=docker", "--pull-never", "--network=host", f"--tag={IMAGE}"
    await buildah("build", *options, ROOT)
    return json.loads(await buildah("inspect", "--type=image", IMAGE))["Docker"]["config"]


@pytest.fixture
async def network():
    async with Network() as it:
        await it.ip("link set lo up")
        yield it


@pytest.fixture
async def in_container(buildah, image, network, mongod_path):
    """Put before a command. It runs with no capabilities, and with no network but loopback."""
    name = await buildah("from", "--pull-never", IMAGE)
    mongodb = mongod_path.resolve().parents[1]
    return (
        *network.command_prefix,
        *buildah.command,
        *("run", "--network=host", "--cap-drop=ALL", f"--volume={mongodb}:/opt/mongodb:ro"),
        *("--env=FLEETGRAPH_MONGOD_PATH=/opt/mongodb/bin/mongod", name, "--"),
    )


async def test_the_image_serves_as_its_user(image, in_container, network, tmp_path):
    kind, health_check = image["Healthcheck"]["Test"]
    assert kind == "CMD-SHELL"

    async def is_healthy(*variables):
        await run(*in_container, "env", *variables, "sh", "-c", health_check)
        return True

    with pytest.raises(CommandFailed, match="Connection refused"):
        await is_healthy()
    assert re.search(HELM.suitable, await run(*in_container, "helm", "version", "--short"))
    assert await run(*in_container, "sh", "-c", "command -v node npm || true") == ""

    container = Daemon(tmp_path / "log", *in_container, *image["Entrypoint"], *image["Cmd"])
    family = psutil.Process(container.process.pid)
    try:
        await container.wait_until(is_healthy)
        with pytest.raises(CommandFailed, match="Connection refused"):
            await is_healthy("FLEETGRAPH_PORT=8001")
        (server,) = (each for each in family.children(True) if each.name() == "fleetgraph")
        assert set(server.uids()) == {USER}
        token = Path(f"/proc/{server.pid}/root/data/operator-token").read_text().strip()
        # Not the container's loopback: a published port arrives at another address.
        (port,) = (each.removesuffix("/tcp") for each in image["ExposedPorts"])
        url = f"http://127.0.0.1:{await network.forward(await network.gateway(), port)}"
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as http:
            api = Api(http, token)
            await ops.create_cluster(api, "c")
            await ops.cluster_when(api, "c", lambda cluster: cluster["status"]["checks"])
            await assert_pages_are_served(http)
        server.terminate()
        assert await asyncio.to_thread(container.process.wait, 60) == 0, container.log_tail()
        # Besides /data and /tmp, its user could write only to its home.
        assert await run(*in_container, "find", "/home", "-newer", "/usr/local/bin/helm") == ""
    finally:
        with suppress(psutil.Error):
            for process in family.children(recursive=True):
                process.kill()
        await container.kill()
