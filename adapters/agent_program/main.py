"""Keeps a tunnel open to the server. The only argument is the file of settings."""

import asyncio
import json
import logging
import os
import random
import signal
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from .api_server import ApiServer
from .credentials import read_token, trusting
from .pipes import first_of
from .tunnel import CLUSTER_HEADER, PATH, UPGRADES_HEADER, VERSION_HEADER, Stream, Tunnel
from .websocket import Refused, WebSocket

log = logging.getLogger("agent")

_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_CONNECT_SECONDS = 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 20.0
_LONGEST_ASKED_PAUSE = 300
_STABLE_SECONDS = 10


@dataclass(frozen=True)
class Settings:
    url: str
    authority: str | None
    version: str
    token_file: Path
    ready_port: int | None
    api_server: ApiServer


class Agent:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._requests: set[asyncio.Task[None]] = set()
        self._ready: asyncio.Server | None = None

    async def run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            connected_at, asked = None, 0
            try:
                with closing(await self._connect()) as socket:
                    connected_at = time.monotonic()
                    log.info("connected to %s", self._settings.url)
                    await self._become_ready()
                    await Tunnel(socket, self._accept).run()
            except OSError as error:
                log.warning("not connected: %s", str(error) or "no answer in time")
                if isinstance(error, Refused):
                    asked = min(error.retry_after, _LONGEST_ASKED_PAUSE)
            if connected_at and time.monotonic() - connected_at > _STABLE_SECONDS:
                pause = _FIRST_PAUSE
            # Spread, so that a restarted server is not met by its whole fleet at once.
            await asyncio.sleep(asked + pause * random.uniform(0.5, 1))
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def _connect(self) -> WebSocket:
        settings = self._settings
        headers = {
            "authorization": f"Bearer {read_token(settings.token_file)}",
            VERSION_HEADER: settings.version,
            UPGRADES_HEADER: "true",
            CLUSTER_HEADER: await asyncio.to_thread(settings.api_server.cluster_uid),
        }
        async with asyncio.timeout(_CONNECT_SECONDS):
            tls = trusting(settings.authority)
            return await WebSocket.connect(settings.url + PATH, tls, headers)

    async def _become_ready(self) -> None:
        """Kubernetes stops the previous agent only once this port is open."""
        if self._settings.ready_port and not self._ready:
            self._ready = await asyncio.start_server(
                lambda _, writer: writer.close(), port=self._settings.ready_port
            )

    def _accept(self, stream: Stream, head: bytes) -> None:
        request = asyncio.create_task(self._settings.api_server.serve(stream, head))
        self._requests.add(request)
        request.add_done_callback(self._requests.discard)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    if len(sys.argv) != 2:
        sys.exit(f"Usage: python3 {sys.argv[0]} SETTINGS.json")
    try:
        settings = _read_settings(Path(sys.argv[1]))
    except KeyError as missing:
        sys.exit(f"{missing} is not set. The agent runs in a pod, with the server's settings.")
    except (OSError, ValueError, TypeError, AttributeError) as error:
        sys.exit(f"Cannot use the settings in {sys.argv[1]}: {error}")
    log.info("fleetgraph agent %s", settings.version)
    asyncio.run(_until_signalled(Agent(settings)))


def _read_settings(path: Path) -> Settings:
    given = json.loads(path.read_text())
    if not given["url"].startswith("https://"):
        raise ValueError("`url` must start with https://")
    return Settings(
        url=given["url"].rstrip("/"),
        authority=given.get("certificateAuthority"),
        version=given["version"],
        token_file=Path(given["clusterTokenFile"]),
        ready_port=given.get("readyPort"),
        api_server=ApiServer(
            os.environ["KUBERNETES_SERVICE_HOST"],
            int(os.environ["KUBERNETES_SERVICE_PORT"]),
            Path(given.get("serviceAccountDirectory", _SERVICE_ACCOUNT)),
        ),
    )


async def _until_signalled(agent: Agent) -> None:
    # A container's first process gets no default action for a signal.
    signalled = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    await first_of(agent.run(), signalled.wait())
