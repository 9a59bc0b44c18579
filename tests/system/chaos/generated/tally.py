"""Judges each answer, and counts how far the requests got."""

import asyncio
import json
from collections import Counter, defaultdict
from contextlib import asynccontextmanager

import httpx

HANG_SECONDS = 60
_AT_ONCE = 4
_TURNED_AWAY = {"BAD_INPUT", "LIMIT_EXCEEDED"}


class Tally:
    def __init__(self):
        self.sent, self.deep = 0, 0
        """`deep` are those that got past validation."""
        self.codes, self.reached = Counter(), set()
        self.faults = defaultdict(list)

    def note(self, outcome, *, is_deep):
        self.sent += 1
        self.deep += is_deep
        self.codes[outcome] += 1

    def fault(self, what, request):
        self.faults[what].append(ascii(request)[:1500])

    @asynccontextmanager
    async def patience(self, request, seconds=HANG_SECONDS):
        try:
            async with asyncio.timeout(seconds):
                yield
        except (TimeoutError, httpx.TimeoutException):
            self.fault("a hang", request)
        except httpx.TransportError:
            self.fault("no answer", request)

    async def post(self, api, field, query, variables):
        """Returns the field's value. `api` has a valid token, and must keep it."""
        request = field, variables or query
        # This writes NaN and halves of characters too, as careless clients do.
        body = json.dumps({"query": query, "variables": variables})
        headers = api.headers | {"Content-Type": "application/json"}
        async with self.patience(request):
            response = await api.http.post("/graphql", content=body, headers=headers)
            if response.status_code >= 500 or response.status_code in (401, 429):
                self.fault(f"{field}: HTTP {response.status_code}", request)
            if "json" in response.headers.get("content-type", ""):
                return self.judge(field, response.json(), request)
        return None

    def judge(self, field, answer, request):
        codes = [error.get("extensions", {}).get("code") for error in answer.get("errors", ())]
        if {"INTERNAL", None} & set(codes):
            self.fault(f"{field}: INTERNAL", request)
        is_deep = "data" in answer and _TURNED_AWAY.isdisjoint(codes)
        self.note(codes[0] if codes else "OK", is_deep=is_deep)
        if is_deep:
            self.reached.add(field)
        return (answer.get("data") or {}).get(field)

    def report(self):
        return "\n".join(
            f"{what}, {len(requests)} times:\n  " + "\n  ".join(sorted(requests, key=len)[:3])
            for what, requests in self.faults.items()
        )


async def a_few_at_once(calls):
    """Runs an iterable of coroutines."""
    remaining = iter(calls)

    async def work():
        for call in remaining:
            await call

    async with asyncio.TaskGroup() as group:
        for _ in range(_AT_ONCE):
            group.create_task(work())
