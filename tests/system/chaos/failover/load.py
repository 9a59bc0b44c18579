"""The mixed load: races for names, updates of shared records, deletions, reads and long polls."""

import asyncio
import itertools
import random
import zlib
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from tests.support.api.operations import domain_input
from tests.support.api.vpns import DELETE_DEVICE, device_input
from tests.support.api.waits import WAIT
from tests.system.chaos.failover.client import Refused, Request
from tests.system.chaos.failover.ledger import Ack

FIELDS = "id recordVersion displayName"
PAGE = "pageInfo { endCursor hasNextPage }"
_SHARED_RECORDS = 12
_CONTESTED_NAMES = 60
_KEPT_BY_A_WORKER = 3
_HOMES = 8
"""Changes of the domains of one cluster take turns, so they are spread over several."""


@dataclass(frozen=True)
class Sort:
    kind: str
    argument: str
    fields: str
    input: Callable[[str], dict]
    delete: str
    get: str
    listing: str

    def write(self, action):
        field = f"infra_{action}{self.kind}({self.argument}: $it)"
        return f"mutation ($it: {self.kind}In!) {{ {field} {{ {self.fields} }} }}"

    @property
    def list(self):
        page = f"{PAGE} edges {{ node {{ {FIELDS} }} }}"
        return f"query ($page: CursorPaginationIn) {{ {self.listing} {{ {page} }} }}"


DOMAINS = Sort(
    "DomainEntry",
    "domainEntry",
    FIELDS,
    lambda name: domain_input(f"{name}.load.test", f"cluster-{zlib.crc32(name.encode()) % _HOMES}"),
    "mutation ($name: String!) { infra_deleteDomainEntry(domainName: $name) }",
    "infra_getDomainEntry(domainName: $name)",
    """infra_listDomainEntries(
      search: {text: {matchType: regex, regex: "load.test$"}}, pagination: $page
    )""",
)
DEVICES = Sort(
    "GlobalVPNDevice",
    "gvpnDevice",
    f"{FIELDS} ipAddr",
    device_input,
    DELETE_DEVICE,
    'infra_getGlobalVPNDevice(gvpn: "default", deviceName: $name)',
    'infra_listGlobalVPNDevices(gvpn: "default", pagination: $page)',
)
SORTS = {each.kind: each for each in (DOMAINS, DEVICES)}


class Load:
    def __init__(self, client):
        self._client, self._numbers = client, itertools.count()
        self._shared = list(itertools.product(SORTS.values(), range(_SHARED_RECORDS)))
        self._newest, self._in_doubt = Counter(), []
        self.acks, self.counts = [], Counter()
        self.is_ending = False

    async def prepare(self):
        for sort, number in self._shared:
            await self._write(sort, self._request("create", sort, f"shared-{number}"))

    async def work(self, seed):
        chance, own = random.Random(seed), deque()
        while not self.is_ending:
            sort, number = chance.choice(self._shared)
            name, draw = f"shared-{number}", chance.random()
            if draw < 0.15:
                await self._read(sort, name)
            elif draw < 0.2:
                await self._update_twice_at_once(sort, name)
            elif draw < 0.75:
                await self._write(sort, self._request("update", sort, name))
            else:
                own += await self._race(sort, f"contested-{chance.randrange(_CONTESTED_NAMES)}")
            while len(own) > _KEPT_BY_A_WORKER:
                await self._delete(own.popleft())

    async def poll(self, server):
        """A wait of an hour, so that only the news of the deletion can end it."""
        while not self.is_ending:
            name = f"awaited-{next(self._numbers)}"
            created = await self._write(DEVICES, self._request("create", DEVICES, name))
            wait = {"kind": DEVICES.kind, "name": name, "until": "DELETED", "seconds": 3600}
            async with asyncio.TaskGroup() as tasks:
                waiting = tasks.create_task(
                    self._client.send(Request(WAIT, wait), first_to=server, patience=None)
                )
                await asyncio.sleep(2)
                self.counts["stale reads"] += waiting.done()
                await self._delete(created)
            assert waiting.result()["outcome"] == "REACHED"
            self.counts["long polls"] += 1

    async def create_around(self, server, interlude):
        request = self._request("create", DOMAINS, f"drained-{next(self._numbers)}")
        self._note(DOMAINS, request, await self._client.send_around(request, server, interlude))

    async def settle_doubts(self):
        """A refusal does not use up its key, so an attempt that lay in a frozen replica may have
        won the name later. The key tells."""
        for sort, request in self._in_doubt:
            with suppress(Refused):
                await self._write(sort, request)

    def _request(self, action, sort, name):
        wanted = sort.input(name) | {"displayName": f"text {next(self._numbers)}"}
        return Request(sort.write(action), {"it": wanted})

    async def _write(self, sort, request):
        return self._note(sort, request, await self._client.send(request))

    def _note(self, sort, request, record):
        wanted = request.variables["it"]
        assert record["displayName"] == wanted["displayName"]
        action = "create" if request.query == sort.write("create") else "update"
        name, version = _name_in(wanted), record["recordVersion"]
        told = record["id"], version, record["displayName"], record.get("ipAddr")
        self.acks.append(ack := Ack(action, sort.kind, name, *told, sent=request.first_sent))
        self._newest[ack.id] = max(self._newest[ack.id], version)
        return ack

    async def _delete(self, created):
        request = Request(SORTS[created.kind].delete, {"name": created.name})
        assert await self._client.send(request)
        record = created.kind, created.name, created.id
        self.acks.append(Ack("delete", *record, None, sent=request.first_sent))

    async def _race(self, sort, name):
        async def create():
            request = self._request("create", sort, name)
            try:
                return await self._write(sort, request)
            except Refused as refusal:
                if refusal.code != "ALREADY_EXISTS":
                    raise
                self.counts["names refused"] += 1
                if request.was_abandoned:
                    self._in_doubt.append((sort, request))

        return filter(None, await asyncio.gather(create(), create()))

    async def _update_twice_at_once(self, sort, name):
        request = self._request("update", sort, name)
        ack, twin = await asyncio.gather(self._write(sort, request), self._client.send(request))
        assert twin["recordVersion"] == ack.version, "one key made two versions"

    async def _read(self, sort, name):
        known = self._newest.copy()
        query = f"query ($name: String!) {{ {sort.get} {{ {FIELDS} }} }}"
        record = await self._client.ask(query, name=_name_in(sort.input(name)))
        self.counts["reads"] += 1
        self.counts["stale reads"] += record["recordVersion"] < known[record["id"]]


def _name_in(wanted):
    return wanted.get("domainName") or wanted["metadata"]["name"]
