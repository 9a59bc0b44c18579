"""A dry run says whether a repository password would change, so its guesses are counted."""

import asyncio
from datetime import timedelta

from entities.base import now
from entities.events.event import AUDIT
from tests.support.api import operations as ops

APPLY = """mutation ($r: [Map!], $dry: Boolean) {
  infra_apply(records: $r, dryRun: $dry) { records { outcome } violations { code } }
}"""
EVENTS = (
    "{ infra_listEvents(pagination: {}) { edges { node { action name actor { userName } } } } }"
)


async def outcome(api, password, *, dry=True, key=None):
    login = {"username": "ci", "password": password}
    chart = {"chartRepoURL": "http://127.0.0.1:9", "chartName": "web", "chartVersion": "1.0.0"}
    release = {"kind": "HelmRelease", "metadata": {"name": "shop"}, "clusterName": "edge"}
    variables = {"r": [release | {"spec": chart | {"repoCredentials": login}}], "dry": dry}
    headers = api.headers | ({"Idempotency-Key": key} if key else {})
    body = {"query": APPLY, "variables": variables}
    answer = (await api.http.post("/graphql", json=body, headers=headers)).json()
    result = answer["data"]["infra_apply"]
    (only,) = result["records"] + result["violations"]
    return only.get("outcome") or only["code"]


async def test_dry_runs_cannot_search_for_a_password_unseen(api, backend):
    await ops.create_cluster(api, "edge")
    await outcome(api, "right", dry=False)
    member, before = await api.with_role("member"), len(await api.nodes(EVENTS))

    assert {await outcome(member, "right") for _ in range(11)} == {"unchanged"}
    assert len(await api.nodes(EVENTS)) == before

    guesses = await asyncio.gather(*(outcome(member, f"no-{n}", key=f"k{n}") for n in range(12)))
    assert sorted(guesses) == ["LIMIT_EXCEEDED"] * 2 + ["changed"] * 10
    assert await outcome(member, "right") == "LIMIT_EXCEEDED"
    assert await outcome(member, "********") == "unchanged"
    event = {"action": "compare_credential", "name": "shop", "actor": {"userName": "a-member"}}
    assert (await api.nodes(EVENTS)).count(event) == 10
    assert await outcome(member, "right", dry=False) == "unchanged"

    earlier = {"creationTime": now() - timedelta(minutes=61)}
    await backend.store.collection(AUDIT).update_many(
        {"accountName": api.account}, {"$set": earlier}
    )
    assert await outcome(member, "right") == "unchanged"
