"""Helm through a relay whose tunnel breaks at the worst moment."""

import asyncio

import pytest

from adapters.agent import Relay, Unreachable
from adapters.agent_program.pipes import SocketPipe
from adapters.kubernetes.credentials import tls_context
from tests.adapters.helm.samples import SETTINGS, chart, deploy, failure_of

pytestmark = pytest.mark.slow


async def test_an_outage_as_helm_begins_to_wait_is_worth_another_attempt(
    helm, access, control_plane, namespace
):
    applied, is_over = False, False

    async def route(routed):
        nonlocal applied, is_over
        request = routed.head
        # The tunnel is back by the time Helm records how the wait ended.
        is_over |= applied and "/secrets" in request.line
        if applied and not is_over:
            raise Unreachable("no agent is connected")
        applied |= request.line.startswith("PATCH") and "/configmaps" in request.line
        ends = await asyncio.open_connection(
            "127.0.0.1", control_plane.port, ssl=tls_context(access)
        )
        ends[1].write(request.onward("127.0.0.1"))
        return SocketPipe(*ends)

    relay = Relay(route)
    await relay.listen("127.0.0.1", 0)
    try:
        async with helm.release(relay.access("127.0.0.1", "a", "b"), namespace, "demo") as release:
            error = await failure_of(deploy(release, chart(SETTINGS), wait=True, timeout=60))
            assert "status: Unknown" in str(error)
            assert not error.permanent
            assert (await deploy(release, chart(SETTINGS), wait=True)).status == "deployed"
    finally:
        await relay.close()
