"""Keeps the machine's network in step with the server's plan.

Fetching, applying and reporting run side by side, so a server that hangs delays neither an expiry
nor a repair.
"""

import asyncio
import time
from contextlib import suppress
from typing import Generic

import structlog

from adapters.system.tasks import race, wait_for_event
from adapters.wireguard.programs import ProgramFailed
from adapters.wireguard.server import GatewayServer
from entities.errors import ApiError, Conflict, Unauthenticated, Unavailable
from services.vpns.gateway_program.roles import Network, P, Role, State

log = structlog.get_logger()

_TICK_SECONDS = 1
_HEARTBEAT_SECONDS = 15
_SHUTDOWN_SECONDS = 2


class Gateway(Generic[P]):
    def __init__(self, role: Role[P], server: GatewayServer[P], state: State) -> None:
        self._role, self._server, self._state = role, server, state
        self._plan = state.read("plan", role.plan)
        self._changed = asyncio.Event()
        self._trouble: str | None = None
        self._has_reported = False

    async def run(self) -> None:
        """Until it is cancelled, or the server refuses its credential."""
        try:
            # The saved plan may still admit a device that was deleted since.
            await self._fetch()
            await race(self._keep_fetching(), self._keep_network())
        except Unauthenticated:
            # It would miss later deletions, so it must not restart from the saved plan either.
            self._state.erase()
            raise
        except asyncio.CancelledError:
            await self._report_stopping()
            raise

    async def _keep_fetching(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            await self._fetch()

    async def _fetch(self) -> None:
        try:
            plan = await self._server.new_plan()
        except Unavailable as error:
            if self._trouble != str(error):
                outlook = "carrying on with the last plan" if self._plan else "waiting for a plan"
                log.warning(outlook, cause=str(error))
            self._trouble = str(error)
            return
        if self._trouble:
            log.info("the server answers again")
            self._trouble = None
        if plan:
            self._role.layout(plan)
            self._plan = plan
            self._changed.set()
            self._state.write("plan", plan)

    async def _keep_network(self) -> None:
        while self._plan is None:
            await self._changed.wait()
        while True:
            layout = self._role.layout(self._plan)
            async with self._role.network(self._plan) as network:
                try:
                    await race(self._keep_applying(network, layout), self._keep_reporting(network))
                except ProgramFailed as error:
                    log.warning("building the network anew", cause=str(error))
            await asyncio.sleep(_TICK_SECONDS)

    async def _keep_applying(self, network: Network[P], layout: object) -> None:
        secured = time.monotonic()
        while (plan := self._plan) and self._role.layout(plan) == layout:
            self._changed.clear()
            if not network.tunnel.is_running:
                raise ProgramFailed("wireguard-go ended.")
            await network.apply(plan)
            if time.monotonic() - secured > _HEARTBEAT_SECONDS:
                await network.secure(plan)
                secured = time.monotonic()
            await wait_for_event(self._changed, _TICK_SECONDS)

    async def _keep_reporting(self, network: Network[P]) -> None:
        due = 0.0
        while True:
            report, has_news = self._role.report(await network.tunnel.sightings())
            if has_news or time.monotonic() >= due:
                try:
                    await self._server.report(report)
                except (Unavailable, Conflict) as error:
                    if not self._trouble:
                        log.warning("a report was not taken", cause=str(error))
                else:
                    self._role.delivered(report)
                    self._has_reported, due = True, time.monotonic() + _HEARTBEAT_SECONDS
            await asyncio.sleep(2 * _TICK_SECONDS)

    async def _report_stopping(self) -> None:
        if self._has_reported:
            report = self._role.report([])[0].model_copy(update={"stopping": True})
            with suppress(ApiError, TimeoutError):
                await asyncio.wait_for(self._server.report(report), _SHUTDOWN_SECONDS)
