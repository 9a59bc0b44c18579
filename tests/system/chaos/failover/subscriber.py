"""A subscriber that stays with one replica, and connects again whenever that is back."""

import asyncio
import json

from websockets.exceptions import ConnectionClosed, InvalidHandshake

from tests.support.components.sockets import opened
from tests.system.chaos.failover.ledger import Stretch, as_expected, event_key
from tests.system.chaos.failover.load import DEVICES, FIELDS, SORTS

EVENT_FIELDS = "recordId action recordVersion changes { path after }"
OF_THE_LOAD = {
    "kind": {"matchType": "array", "array": list(SORTS)},
    "actor": {"matchType": "not_in_array", "notInArray": ["system"]},
}
_EVENTS = f"""subscription ($search: SearchEvents) {{
  infra_newEvents(search: $search) {{ type event {{ {EVENT_FIELDS} }} }}
}}"""
_DEVICES = f"""subscription {{
  infra_recordChanges(kind: {DEVICES.kind}) {{
    type id record {{ ... on {DEVICES.kind} {{ {FIELDS} }} }}
  }}
}}"""


class Subscriber:
    def __init__(self, client, server):
        self._client, self._url = client, f"ws://127.0.0.1:{server.port}/graphql"
        self.stretches = []
        self.devices = {}
        """Its copy of them, which it lists only when it is told to."""
        self.connections = self.resyncs_in_place = 0

    async def listen(self):
        while True:
            try:
                async with opened(self._url, ping_interval=None, open_timeout=None) as socket:
                    await self._follow(socket)
            except (ConnectionClosed, InvalidHandshake, OSError):
                await asyncio.sleep(0.5)

    async def _follow(self, socket):
        await socket.send("connection_init", payload=self._client.headers)
        assert json.loads(await socket.websocket.recv()) == {"type": "connection_ack"}
        events = await socket.start(_EVENTS, search=OF_THE_LOAD)
        await socket.start(_DEVICES)
        self.connections += 1
        earlier = len(self.stretches)
        async for text in socket.websocket:
            message = json.loads(text)
            if errors := _errors_in(message):
                # Only the start of a subscription may find the database away.
                assert all(each["extensions"]["retryable"] for each in errors), errors
                assert message["type"] == "error", errors
                return
            (news,) = message["payload"]["data"].values()
            if message["id"] != events:
                await self._note_device(news)
            elif news["type"] == "RESYNC":
                self.resyncs_in_place += len(self.stretches) > earlier
                self.stretches.append(Stretch())
            else:
                self.stretches[-1].heard.append(event_key(news["event"]))

    async def _note_device(self, news):
        if news["type"] == "RESYNC":
            self.devices = as_expected(await self._client.nodes(DEVICES.list))
        elif news["record"]:
            self.devices |= as_expected([news["record"]])
        else:
            self.devices.pop(news["id"], None)


def _errors_in(message):
    return message["payload"] if message["type"] == "error" else message["payload"].get("errors")
