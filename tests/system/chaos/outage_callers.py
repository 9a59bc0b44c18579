"""Callers who go on while the database fails, and what they are told."""

import asyncio
import random
import time
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count

from adapters.system.tasks import stop
from tests.support.api import operations as ops
from tests.support.api.waits import WAIT
from tests.support.components.sockets import opened

LIST = """query ($after: String) {
  infra_listProviderSecrets(pagination: {first: 1000, after: $after}) {
    edges { node { displayName metadata { name } } } pageInfo { endCursor hasNextPage }
  }
}"""
UPDATE = """mutation ($secret: CloudProviderSecretIn!) {
  infra_updateProviderSecret(secret: $secret) { id }
}"""
OK, UNAVAILABLE = "OK", "UNAVAILABLE"
_WRITERS = 4
_BULK_BYTES = 100_000


def outcome(response):
    """`OK`, or the codes of its errors."""
    if response.status_code not in (200, 503):
        return f"{response.status_code} {response.text}"
    codes = {each["extensions"]["code"] for each in response.json().get("errors", ())}
    return " ".join(sorted(codes)) or OK


def socket_url(server):
    return f"{server.url.replace('http', 'ws')}/graphql"


async def one_of_each(server, session):
    """The outcome of each kind of request, all sent together. None can succeed without a read."""
    api, http = server.api, server.api.http
    cookie = {"Cookie": session}
    requests = {
        "query": api.post(LIST),
        "mutation": api.post(ops.CREATE_SECRET, secret=ops.secret_input("refused")),
        "long poll": api.post(WAIT, kind="BYOKCluster", name="idle"),
        "sign-in": http.post("/auth/session", json={"token": api.token}),
        "session": http.get("/auth/session", headers=cookie),
        "query in a session": http.post("/graphql", json={"query": LIST}, headers=cookie),
        "sign-out": http.delete("/auth/session", headers=cookie),
    }
    *responses, closed = await asyncio.gather(*requests.values(), _socket_sign_in(server))
    return dict(zip(requests, map(outcome, responses), strict=True)) | {"WebSocket": closed}


async def _socket_sign_in(server):
    async with opened(socket_url(server)) as client:
        await client.send("connection_init", payload=server.api.headers)
        code, reason = await client.closing()
    return reason.partition(":")[0] if code == 1013 else f"{code} {reason}"


class Writers:
    """Each creates records, and counts up in one of its own."""

    def __init__(self, api):
        self._api, self._random = api, random.Random(0)
        self.outcomes = Counter()
        self.longest = 0
        self.created, self.counted = set(), {}
        self.are_bulky = False

    @asynccontextmanager
    async def at_work(self):
        names = [f"writer-{number}" for number in range(_WRITERS)]
        for name in names:
            await self._api.call(ops.CREATE_SECRET, secret=ops.secret_input(name, displayName="0"))
            self.counted[name] = 0
        self._tasks = [asyncio.ensure_future(self._write(name)) for name in names]
        try:
            yield self
        finally:
            await stop(*self._tasks)

    def have_passed(self, counted):
        for task in self._tasks:
            if task.done():
                task.result()
        return all(self.counted[name] > number for name, number in counted.items())

    async def lost(self):
        """The acknowledged writes that are not there."""
        created, counted = set(self.created), dict(self.counted)
        stored, page = {}, {"endCursor": None, "hasNextPage": True}
        while page["hasNextPage"]:
            found = await self._api.one(LIST, after=page["endCursor"])
            nodes, page = [edge["node"] for edge in found["edges"]], found["pageInfo"]
            stored |= {each["metadata"]["name"]: each["displayName"] for each in nodes}
        behind = {name for name, number in counted.items() if int(stored.get(name, -1)) < number}
        return behind | (created - stored.keys())

    async def _write(self, name):
        for number in count(1):
            new = ops.secret_input(f"{name}-{number}")
            if self.are_bulky:
                new["metadata"]["annotations"] = {"a": self._random.randbytes(_BULK_BYTES).hex()}
            if await self._send(ops.CREATE_SECRET, new):
                self.created.add(new["metadata"]["name"])
            if await self._send(UPDATE, ops.secret_input(name, displayName=str(number))):
                self.counted[name] = number

    async def _send(self, mutation, secret):
        began = time.monotonic()
        result = outcome(await self._api.post(mutation, secret=secret))
        self.longest = max(self.longest, time.monotonic() - began)
        self.outcomes[result] += 1
        if result != OK:
            await asyncio.sleep(0.1)
        return result == OK
