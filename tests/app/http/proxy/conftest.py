import asyncio
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

import pytest

from app.http.application import create_application
from app.http.server import HttpServer
from app.settings.settings import Settings
from entities.clusters.cluster import CLUSTERS
from tests.support.api.in_process import Api
from tests.support.api.kubeconfigs import issue, secret_of
from tests.support.api.operations import create_cluster
from tests.support.components.scripted_cluster import RawClient, ScriptedCluster


@dataclass
class Proxy:
    url: str
    server: HttpServer
    serving: asyncio.Future

    async def client(self, api: Api, cluster="prod"):
        issued = await issue(api, cluster)
        client = RawClient(f"{self.url}/k8s/{api.account}/{cluster}", secret_of(issued))
        client.id = issued["id"]
        return client

    async def stop(self):
        self.server.stop(hurry=False)
        await self.serving


@pytest.fixture
async def start_proxy(backend, timing, monkeypatch):
    """Each call serves the API with other settings, as another replica would."""
    timing(proxy_recheck=0.02, write_batch=0.02)
    monkeypatch.setattr(backend.feed, "stopping", asyncio.Event())

    @asynccontextmanager
    async def serving(backend=backend, egress=backend.connector.egress, **settings):
        chosen = replace(backend, connector=replace(backend.connector, egress=egress))
        application = create_application(chosen, Settings(**settings))
        server = HttpServer(application, None, 1024, backend.feed.stopping)
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with application.router.lifespan_context(application):
            proxy = Proxy(url, server, asyncio.ensure_future(server.serve([listener])))
            try:
                yield proxy
            finally:
                await proxy.stop()

    async with AsyncExitStack() as stack:
        yield lambda **settings: stack.enter_async_context(serving(**settings))


@pytest.fixture
async def proxy(start_proxy, caplog):
    yield await start_proxy()
    assert not [each for each in caplog.get_records("call") if each.levelname == "ERROR"]


@pytest.fixture
async def cluster(api, backend, tmp_path):
    """Attached as `prod`, with its identity pinned."""
    async with ScriptedCluster(tmp_path) as scripted:
        created = await create_cluster(api, "prod", kubeconfig=scripted.kubeconfig())
        stored = backend.store.records(CLUSTERS, api.account)
        await stored.set({"_id": created["id"]}, {"clusterUID": scripted.uid})
        yield scripted


@pytest.fixture
async def client(proxy, api, cluster):
    return await proxy.client(api)
