"""A client of several replicas, which repeats a request elsewhere until it has a final answer."""

import asyncio
import json
import random
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field

import aiohttp

_ATTEMPT_SECONDS = 10
_SHUNNED_SECONDS = 5
_GIVE_UP_SECONDS = 300


@dataclass
class Request:
    query: str
    variables: dict
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    first_sent: float = field(default_factory=time.monotonic)
    was_abandoned: bool = False
    """An attempt went unanswered, so a replica may yet come to it."""


class Refused(Exception):
    """For good, which is also what `INTERNAL` says."""

    def __init__(self, errors):
        super().__init__(errors)
        self.code = errors[0]["extensions"]["code"]


class Client:
    def __init__(self, http, servers, headers):
        self._http, self._servers, self.headers = http, servers, headers
        self._shunned_until = dict.fromkeys(servers, 0)
        self._random = random.Random(1)
        self.setbacks = Counter()
        self.replays = 0

    async def ask(self, query, /, **variables):
        return await self.send(Request(query, variables))

    async def nodes(self, query, /, **variables):
        """Of all pages. The query takes `$page`."""
        found, page = [], {"first": 1000}
        while True:
            answer = await self.ask(query, page=page, **variables)
            found += [edge["node"] for edge in answer["edges"]]
            if not answer["pageInfo"]["hasNextPage"]:
                return found
            page = page | {"after": answer["pageInfo"]["endCursor"]}

    async def send(self, request, *, first_to=None, patience=_ATTEMPT_SECONDS):
        """The value of the only root field."""
        async with asyncio.timeout(_GIVE_UP_SECONDS):
            while True:
                server, first_to = first_to or self._choose(), None
                try:
                    body = await self._attempt(server, request, patience)
                except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, TimeoutError):
                    request.was_abandoned = True
                    self._shunned_until[server] = time.monotonic() + _SHUNNED_SECONDS
                    self.setbacks["no answer"] += 1
                else:
                    if not (errors := body.get("errors")):
                        (value,) = body["data"].values()
                        return value
                    if not all(each["extensions"]["retryable"] for each in errors):
                        raise Refused(errors)
                    self.setbacks[errors[0]["message"].partition(".")[0]] += 1
                await asyncio.sleep(0.2)

    async def send_around(self, request, server, interlude):
        """One attempt, whose body follows `interlude`. That begins once the server asks for it."""

        async def body():
            await interlude()
            yield json.dumps({"query": request.query, "variables": request.variables}).encode()

        headers = self.headers | {"Content-Type": "application/json"}
        url = f"{server.url}/graphql"
        async with self._http.post(url, data=body(), headers=headers, expect100=True) as response:
            answer = await response.json()
        assert "errors" not in answer, answer
        (value,) = answer["data"].values()
        return value

    def _choose(self):
        now = time.monotonic()
        liked = [each for each in self._servers if self._shunned_until[each] < now]
        return self._random.choice(liked or self._servers)

    async def _attempt(self, server, request, patience):
        async with (
            asyncio.timeout(patience),
            self._http.post(
                f"{server.url}/graphql",
                json={"query": request.query, "variables": request.variables},
                headers=self.headers | {"Idempotency-Key": request.key},
            ) as response,
        ):
            self.replays += response.headers.get("Idempotency-Replayed") == "true"
            return await response.json()
