"""A read is repeated when, and as long after, the server's `Retry-After` asks."""

import asyncio

import pytest

from adapters.kubernetes import KubeClient, KubeError
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy
from tests.support.components.canned_http import Answer, canned, serving


def connect(url):
    return KubeClient(ClusterAccess(server=url), EgressPolicy(allow_loopback=True))


@pytest.fixture
def pauses(monkeypatch):
    asked, sleep = [], asyncio.sleep

    async def skipped_in_this_task(seconds, *more):
        if asyncio.current_task().get_name() != "reader":
            return await sleep(seconds, *more)
        return asked.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", skipped_in_this_task)
    return asked


async def read(url):
    async with connect(url) as kube:
        return await asyncio.create_task(kube.get("/x"), name="reader")


async def test_a_read_waits_and_is_repeated(pauses):
    in_status = {"kind": "Status", "details": {"retryAfterSeconds": 3}}
    answers = [Answer(429, "", {"Retry-After": "7"}), Answer(503, in_status), Answer(200, {"a": 1})]
    with serving(lambda _: answers.pop(0)) as url:
        assert await read(url) == {"a": 1}
    assert pauses == [7, 3]


@pytest.mark.parametrize(
    ("header", "requests", "left_to_caller"),
    [("1", 11, 1), ("40", 2, 40), ("9" * 400, 1, 300), ("-1", 1, 0), ("soon", 1, 0)],
    ids=["short", "long", "huge", "negative", "no number"],
)
async def test_the_waiting_is_limited(pauses, header, requests, left_to_caller):
    with (
        canned(Answer(429, "", {"Retry-After": header})) as (url, got),
        pytest.raises(KubeError) as raised,
    ):
        await read(url)
    assert (len(got), raised.value.retry_after) == (requests, left_to_caller)


async def test_a_write_is_not_repeated():
    with canned(Answer(429, "", {"Retry-After": "1"})) as (url, got):
        async with connect(url) as kube:
            with pytest.raises(KubeError):
                await kube.create("/x", {})
    assert len(got) == 1
