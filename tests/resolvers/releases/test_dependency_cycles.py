"""Cycles in `dependsOn` are refused, however they come about."""

import asyncio

import pytest

from tests.support.api.grants import guest_with
from tests.support.api.manifests import apply, attached, release
from tests.support.api.releases import CREATE, UPDATE, release_input

CHART = {"chartRepoURL": "builtin://charts", "chartName": "redis"}


@pytest.fixture(autouse=True)
async def cluster(api):
    await apply(api, attached())


async def send(api, mutation, name, *depends_on, namespace=None, **fields):
    """The error's message, if there is one."""
    wanted = release_input(name, namespace, **CHART, dependsOn=list(depends_on)) | fields
    body = (await api.post(mutation, cluster="prod", release=wanted)).json()
    return body["errors"][0]["message"] if "errors" in body else None


async def test_a_cycle_is_refused_with_its_releases(api):
    assert "'a' would wait for itself;" in await send(api, CREATE, "a", "a")
    assert await send(api, CREATE, "a", "b") is None
    assert await send(api, CREATE, "b", "c") is None
    assert "itself through 'a', 'b'" in await send(api, CREATE, "c", "a")
    assert await send(api, CREATE, "c") is None
    assert "itself through 'b'" in await send(api, UPDATE, "c", "b")
    assert await send(api, UPDATE, "a", "b", "c") is None


async def test_of_two_concurrent_halves_of_a_cycle_one_is_refused(api):
    for turn in range(8):
        one, other = f"a{turn}", f"b{turn}"
        for name in (one, other):
            await send(api, CREATE, name)
        errors = await asyncio.gather(send(api, UPDATE, one, other), send(api, UPDATE, other, one))
        assert ["makes a cycle" in each for each in errors if each] == [True]


async def test_one_apply_may_turn_a_dependency_round_but_not_close_a_cycle(api):
    await apply(api, release("a", dependsOn=["b"]), release("b"))

    turned = await apply(api, release("b", dependsOn=["a"]), release("a", dependsOn=[]))
    assert [each["name"] for each in turned["records"]] == ["a", "b"]

    closed = release("x", dependsOn=["y"]), release("y", dependsOn=["x"])
    (violation,) = (await apply(api, *closed, dryRun=True))["violations"]
    assert violation["path"] == "records.1.spec.dependsOn"


async def test_a_guest_finds_no_hidden_release_by_a_cycle(api):
    guest = await guest_with(api, clusterNames=["prod"], namespaces=["shop"])
    assert await send(api, CREATE, "hidden", "mine", namespace="platform") is None
    assert await send(guest, CREATE, "mine", "hidden", namespace="shop") is None

    assert "through 'hidden'" in await send(api, UPDATE, "mine", "hidden", runAs="CALLER")

    assert await send(api, CREATE, "theirs", "hidden", namespace="shop") is None
    refusal = await send(guest, UPDATE, "mine", "theirs")
    assert "through 'theirs';" in refusal
    assert "hidden" not in refusal
