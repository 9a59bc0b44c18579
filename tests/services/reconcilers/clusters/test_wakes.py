"""Which writes of a cluster's own reconciler wake those that wait for the cluster."""

import asyncio
from contextlib import aclosing

import pytest

from entities.agents.agent import ClusterAgent
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.clusters.kubeconfig import ClusterAccess
from services.records.feed_topics import Topic
from tests.support.api.operations import create_cluster


def agent(**fields):
    return ClusterAgent(connected_at=now(), version="1", **fields).document()


@pytest.mark.parametrize("way_in", ["agent", "sealed"])
async def test_a_way_into_a_cluster_is_news_and_its_status_is_not(api, backend, way_in):
    quiet, opened = [(await create_cluster(api, name))["id"] for name in ("quiet", "opened")]
    clusters = backend.store.records(CLUSTERS, api.account)
    access = ClusterAccess(server="https://127.0.0.1:1")
    sealed = backend.keys.seal(await clusters.get({"_id": opened}), access).document()
    await clusters.set({"_id": opened}, {"agent": agent(connected=False)})
    heard = []

    async with aclosing(backend.feed.follow(Topic(CLUSTERS, scope=None))) as batches:
        await anext(batches)
        await clusters.set({"_id": quiet}, {"lastOnlineAt": now(), "agent": agent(connected=False)})
        await clusters.set({"_id": opened}, {way_in: agent() if way_in == "agent" else sealed})
        async with asyncio.timeout(60):
            while opened not in heard:
                heard += [change.id for change in await anext(batches)]

    assert quiet not in heard
