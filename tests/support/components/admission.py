"""Admission plugins for tests: the example as a process, and scripted ones in this process."""

import asyncio
import inspect
import json
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import grpc
import pytest

from adapters.toolchain import Program
from app.settings.settings import Settings
from tests.support.api.in_process import OPERATOR_TOKEN, Api, client_of, recycled_backend
from tests.support.api.managed_clusters import add_gcp_secret
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[3] / "examples/admission-plugin"
GRPCURL = Program(executable="grpcurl", package="grpcurl", version="1.9.3")
FIELDS = """
  id displayName recordVersion expiresAt globalVPN metadata { labels annotations }
  spec { version distribution plugins { name parameters } }
  status { isReady phase plugins pluginErrors }
"""
CREATE = f"mutation ($c: ClusterIn!) {{ infra_createCluster(cluster: $c) {{ {FIELDS} }} }}"
UPDATE = f"""mutation ($c: ClusterIn!, $version: Int) {{
  infra_updateCluster(cluster: $c, expectedVersion: $version) {{ {FIELDS} }}
}}"""
GET = f"query ($name: String!) {{ infra_getCluster(name: $name) {{ {FIELDS} }} }}"
_CAPABILITIES = {
    "ValidateClusterCreate": 1,
    "ValidateClusterChange": 2,
    "MutateCluster": 3,
    "SetStatusInCluster": 5,
    "Deregister": 6,
}


@cache
def _service():
    """From the published .proto, so that these tests also hold it against the server's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLE)
        return grpc.protos("operator.proto")


@contextmanager
def socket_folder():
    """pytest's own folders can be too long for a socket's path."""
    with tempfile.TemporaryDirectory(prefix="plugins") as folder:
        yield Path(folder)


class Scripted:
    """It advertises the calls that it has answers for.

    An answer is a value, or a function of the request's clusters that gives one: a patch, a status,
    a list of `(path, message)`, a gRPC status code, or `Raw` bytes for the whole message.
    """

    def __init__(self, socket, **answers):
        self.socket, self.answers, self.calls = socket, answers, []

    async def start(self):
        service = _service().DESCRIPTOR.services_by_name["Operator"]
        handlers = {
            each.name: grpc.unary_unary_rpc_method_handler(partial(self._handle, each))
            for each in service.methods
        }
        self._server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler(service.full_name, handlers)]
        )
        self._server.add_insecure_port(f"unix://{self.socket}")
        await self._server.start()

    async def stop(self):
        await self._server.stop(None)

    def seen(self, method):
        """The clusters of each such call."""
        return [clusters for name, clusters in self.calls if name == method]

    async def _handle(self, method, raw, context):
        answer_type = getattr(_service(), method.output_type.name)
        if method.name == "GetCapabilities":
            offered = [{"rpc": {"type": _CAPABILITIES[each]}} for each in self.answers]
            return answer_type(capabilities=offered).SerializeToString()
        request = getattr(_service(), method.input_type.name).FromString(raw)
        clusters = [json.loads(value) for _, value in request.ListFields()]
        self.calls.append((method.name, clusters))
        answer = self.answers[method.name]
        answer = answer(*clusters) if callable(answer) else answer
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, grpc.StatusCode):
            await context.abort(answer, "details-for-the-log")
        if isinstance(answer, Raw):
            return bytes(answer)
        if answer is None:
            return b""
        if method.name.startswith("Validate"):
            errors = [{"path_components": p.split("."), "message": m} for p, m in answer]
            return answer_type(errors=errors).SerializeToString()
        text = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        return answer_type(**{method.output_type.fields[0].name: text}).SerializeToString()


class Raw(bytes):
    pass


async def hang(*_):
    await asyncio.Event().wait()


class Bench:
    """An account on a server whose registered plugins a test chooses."""

    def __init__(self, backend, api, folder, stack):
        self.backend, self._api, self._folder, self._stack = backend, api, folder, stack
        self.entries = []

    async def plugin(self, name, settings=None, **answers):
        plugin = Scripted(self._folder / name, **answers)
        await plugin.start()
        self._stack.push_async_callback(plugin.stop)
        self.register(name, socket=str(plugin.socket), **settings or {})
        return plugin

    def register(self, name, **settings):
        self.entries.append({"name": name, "timeoutSeconds": 30} | settings)

    async def serve(self):
        """A client of a server that was started with the plugins registered so far."""
        admission = Settings(admission_plugins=json.dumps(self.entries)).admission()
        self.backend = replace(self.backend, admission=admission)
        http = await self._stack.enter_async_context(client_of(self.backend))
        return Api(http, self._api.token, self._api.account)


@asynccontextmanager
async def example_plugin(folder, *arguments):
    output = folder / "output"
    with output.open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-B", EXAMPLE / "server.py", *arguments],
            env={},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        await eventually(lambda: "Listening" in output.read_text() or process.poll() is not None)
        assert process.poll() is None, output.read_text()
        yield process
    finally:
        process.terminate()
        try:
            await asyncio.to_thread(process.wait, 30)
        finally:
            process.kill()


def using(*plugins):
    """A spec's `plugins`, from names or `(name, parameters)`."""
    entries = [(each, None) if isinstance(each, str) else each for each in plugins]
    return {"plugins": [{"name": name, "parameters": given} for name, given in entries]}


def add(path, value):
    return {"op": "add", "path": path, "value": value}


async def status_when(api, condition, name="shop"):
    async def probe():
        status = (await api.one(GET, name=name))["status"]
        assert condition(status), status
        return status

    return await eventually(probe, timeout=120)


@asynccontextmanager
async def bench_on(backend, api):
    with socket_folder() as folder:
        async with AsyncExitStack() as stack:
            yield Bench(backend, api, folder, stack)


@asynccontextmanager
async def own_installation(mongo_url, directory, gcp):
    """A bench whose reconcilers a test may run. Paused clusters leave the shared cloud empty."""
    async with (
        recycled_backend(mongo_url, directory, OPERATOR_TOKEN, gcp_endpoint=gcp.url) as backend,
        client_of(backend) as http,
    ):
        api = await Api(http, OPERATOR_TOKEN).new_account()
        await add_gcp_secret(api, gcp)
        async with bench_on(backend, api) as bench:
            yield bench
