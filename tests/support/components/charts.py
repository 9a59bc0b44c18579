"""Charts made on the spot, a repository that serves them, and a real OCI registry."""

import base64
import hashlib
import io
import json
import shutil
import ssl
import tarfile
import tempfile
from pathlib import Path
from urllib.parse import unquote

import httpx
import pytest
import yaml

from adapters.charts import fetch_chart
from adapters.toolchain import HELM, locate
from entities.charts.chart import ChartSource
from entities.egress import EgressPolicy
from tests.support.components.canned_http import Answer, serving
from tests.support.lab.processes import SYSTEM_PATH, Daemon, run
from tests.support.pki import Authority
from tests.support.requirements import require
from tests.support.waiting import free_port

LOOPBACK = EgressPolicy(allow_loopback=True)


def build_chart(name, version, templates, values="", files=None):
    """A chart's archive. `files` are paths in its folder, and may replace Chart.yaml."""
    metadata = {"apiVersion": "v2", "name": name, "version": version, "appVersion": version}
    contents = {
        "Chart.yaml": yaml.safe_dump(metadata),
        "values.yaml": values,
        **{f"templates/{path}": text for path, text in templates.items()},
        **(files or {}),
    }
    return tarball((f"{name}/{path}", content) for path, content in contents.items())


def tarball(entries, tar_format=tarfile.PAX_FORMAT):
    """A `.tgz` of (name, text or bytes) pairs, with the names exactly as given."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", format=tar_format, compresslevel=1) as tar:
        for name, content in entries:
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def files_of(archive):
    """The files of an archive by their path below the chart's folder."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {
            entry.name.partition("/")[2]: tar.extractfile(entry).read()
            for entry in tar
            if entry.isfile()
        }


def basic_header(username, password):
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


async def offline_helm(home, *arguments, env=None):
    """Run Helm with no cluster and none of the user's settings, and return its output."""
    return await run(await locate(HELM), *arguments, env={"HOME": str(home), **(env or {})})


async def fetched(archive, policy=LOOPBACK, **options):
    """What the server makes of an archive that a repository serves."""
    index = {"entries": {"any": [{"version": "1.0.0", "urls": ["any.tgz"]}]}}
    with serving(lambda got: Answer(200, index if "index" in got.target else archive)) as url:
        return await fetch_chart(ChartSource(url, "any", "", **options), policy)


class ChartRepository:
    """Serves the same charts at `url` and, behind basic auth, at `private_url`."""

    username = "reader"
    password = "repository-secret"

    def __init__(self):
        self.url = self.private_url = None
        self.requests = []
        """Every `canned_http.Request` so far."""
        self._charts = {}

    def publish(self, archive):
        """Add a chart, or replace the one with its name and version."""
        metadata = yaml.load(files_of(archive)["Chart.yaml"], yaml.BaseLoader)
        path = f"archives/{metadata['name']}-{metadata['version']}.tgz"
        entry = {key: metadata[key] for key in ("name", "version")}
        entry |= {"apiVersion": "v2", "urls": [path], "digest": hashlib.sha256(archive).hexdigest()}
        self._charts = {**self._charts, path: (entry, archive)}

    def respond(self, request):
        self.requests.append(request)
        area, _, path = unquote(request.target).lstrip("/").partition("/")
        if area not in ("public", "private"):
            return Answer(404)
        is_known = request.headers.get("Authorization") == basic_header(
            self.username, self.password
        )
        if area == "private" and not is_known:
            return Answer(401, headers={"WWW-Authenticate": 'Basic realm="charts"'})
        if path == "index.yaml":
            return self._index(request)
        return Answer(200, self._charts[path][1]) if path in self._charts else Answer(404)

    def _index(self, request):
        entries = {}
        for entry, _ in self._charts.values():
            entries.setdefault(entry["name"], []).append(entry)
        text = yaml.safe_dump({"apiVersion": "v1", "entries": entries})
        etag = f'"{hashlib.sha256(text.encode()).hexdigest()}"'
        if request.headers.get("If-None-Match") == etag:
            return Answer(304, headers={"ETag": etag})
        return Answer(200, text, {"ETag": etag})


class OciRegistry:
    """The `docker-registry` program, with TLS and basic auth."""

    username = "pusher"
    password = "registry-secret"
    # The registry reads only bcrypt, which the standard library cannot write.
    _PASSWORD_HASH = "$2b$04$0i.F.Pu/iCrusr2qkq3Kb.oHTH9j5nGzKJwFJP.NMIm25.gY8RxP."

    def __init__(self, directory):
        self.host = f"127.0.0.1:{free_port()}"
        self.url = f"oci://{self.host}/charts"
        self._directory = directory
        self._authority = Authority("registry")
        self.ca_pem = self._authority.pem
        self._ca_file, _ = self._authority.identity.write(directory, "ca")

    async def publish(self, archive, url=None):
        """Push a chart with Helm, to `url` if that is another path on this registry."""
        with tempfile.TemporaryDirectory(dir=self._directory) as home:
            path = Path(home, "chart.tgz")
            path.write_bytes(archive)
            login = (f"--username={self.username}", f"--password={self.password}")
            await offline_helm(
                home, "push", path, url or self.url, f"--ca-file={self._ca_file}", *login
            )

    def spawn(self, program):
        certificate, key = self._authority.server("127.0.0.1").write(self._directory, "serving")
        users = self._directory / "htpasswd"
        users.write_text(f"{self.username}:{self._PASSWORD_HASH}\n")
        settings = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self._directory / "storage")}},
            "http": {"addr": self.host, "tls": {"certificate": str(certificate), "key": str(key)}},
            "auth": {"htpasswd": {"realm": "charts", "path": str(users)}},
        }
        config = self._directory / "config.yml"
        config.write_text(json.dumps(settings))
        return Daemon(self._directory / "docker-registry.log", program, "serve", config)

    async def answers(self):
        tls = ssl.create_default_context(cadata=self.ca_pem)
        async with httpx.AsyncClient(verify=tls, trust_env=False) as client:
            try:
                return (await client.get(f"https://{self.host}/v2/")).status_code == 401
            except httpx.TransportError:
                return False


@pytest.fixture(scope="session")
def chart_repo():
    """Shared by all tests, so each gives its charts names of their own."""
    repository = ChartRepository()
    with serving(repository.respond) as origin:
        repository.url, repository.private_url = f"{origin}/public", f"{origin}/private"
        yield repository


@pytest.fixture(scope="session")
async def oci_registry(tmp_path_factory):
    program = shutil.which("docker-registry", path=SYSTEM_PATH)
    require(program, "needs an OCI registry: apt-get install docker-registry")
    registry = OciRegistry(tmp_path_factory.mktemp("registry"))
    daemon = registry.spawn(program)
    try:
        await daemon.wait_until(registry.answers)
        yield registry
    finally:
        await daemon.kill()
