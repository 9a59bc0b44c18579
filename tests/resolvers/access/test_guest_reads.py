"""A guest with one namespace of one cluster finds nothing else. Derived from the schema and the
list of kinds, so a new field is covered the moment it exists."""

import asyncio
import base64
import json
import re
from contextlib import AsyncExitStack
from functools import partial
from unittest.mock import patch

import graphql
import pytest
from cachetools import cached

from adapters.system.tasks import stop
from app.http.sockets.operations import MAX_OPERATIONS
from entities.clusters.cluster import CLUSTERS
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.mirror.kinds import PODS
from schema.execution import Executor
from tests.support.api import grants, releases
from tests.support.api.every_read import OWN, SCHEMA, calls_of, searches_for, unselected_fields
from tests.support.api.hidden_records import MARKER, account_with_a_guest
from tests.support.api.sample_records import MANAGED, NAME
from tests.support.components.sockets import connected, listening
from tests.support.seeding import pod, seed
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

_BY_CHANCE = re.compile(
    r'"requestId":"[^"]*"|"suggestedNames":\[[^]]*\]|"EncodedValue","value":"[^"]*"'
)
_OTHER = {NAME: MANAGED, MANAGED: NAME}


@pytest.fixture(scope="module", autouse=True)
def each_query_is_validated_once():
    """They are too long for the server's cache, and validating them again is most of the work."""
    once = cached({}, key=lambda _, *query, anonymous: (*query, anonymous))(Executor._checked)
    with patch.object(Executor, "_checked", once):
        yield


@pytest.fixture(params=[NAME, MANAGED], ids=["attached", "managed"])
async def account(request, api, backend, gcp):
    return await account_with_a_guest(api, backend, gcp, request.param)


def calls(root, account):
    return calls_of(root, account.cluster, _OTHER[account.cluster], account.known)


def comparable(answer):
    return _BY_CHANCE.sub("", json.dumps(json.loads(answer), separators=(",", ":"))).split(",")


def found_in(text, account):
    encoded = re.findall(r'"EncodedValue","value":"([^"]*)"', text)
    text += "".join(base64.b64decode(each).decode() for each in encoded)
    return [each for each in account.markers if each in text]


def entities_by_id(account):
    ids = [each["_id"] for found in account.hidden.values() for each in found]
    wanted = [
        {"__typename": type_.name, "id": each}
        for type_ in SCHEMA.type_map["_Entity"].types
        for each in ids
    ]
    return "query ($all: [_Any!]!) { _entities(representations: $all) { __typename } }", {
        "all": wanted
    }


async def test_no_answer_total_or_error_depends_on_what_is_hidden(account):
    guest = account.guest
    asked = [*calls(SCHEMA.query_type, account), *searches_for(MARKER, account.known)]
    asked.append(entities_by_id(account))
    # The first read of its values is an event, which it sees.
    await guest.call(releases.GET, cluster=account.cluster, name=OWN)

    async def answer_to(query, variables):
        answer = (await guest.post(query, **variables)).text
        if "EncodedValue" in answer:
            # It was given a kubeconfig, which its list of them would show.
            await account.records(KUBECONFIGS).delete({"createdBy.userId": guest.name})
        return answer

    among_others = [await answer_to(*each) for each in asked]
    await account.remove_hidden()
    alone = [await answer_to(*each) for each in asked]

    types_found = set()
    for (query, variables), answer, expected in zip(asked, among_others, alone, strict=True):
        case = query[:150], variables
        assert "data" in json.loads(answer), (case, answer)
        assert '"INTERNAL"' not in answer, case
        assert found_in(answer, account) == [], case
        assert comparable(answer) == comparable(expected), case
        types_found |= set(re.findall(r'"__typename":"(\w+)"', answer))
    held = {"Cluster", "Namespace", "Pod", "PersistentVolumeClaim", "Service", "HelmRelease"}
    assert held | {"Event"} <= types_found
    assert unselected_fields(types_found, [query for query, _ in asked]) == set()


async def test_a_whole_cluster_shows_no_other_and_nothing_of_the_account(api, backend, gcp):
    account = await account_with_a_guest(api, backend, gcp, NAME)
    guest = await grants.guest_with(api, clusterNames=[NAME])
    beyond = [
        each["_id"]
        for kind, found in account.hidden.items()
        for each in found
        # The cluster's own events quote the ids of kubeconfigs.
        if kind is not KUBECONFIGS
        if each.get("clusterName") != NAME or "Plugin" in each.get("subjectKind", kind.name)
    ]
    for query, variables in calls(SCHEMA.query_type, account):
        answer = (await guest.post(query, **variables)).text
        name = [] if MANAGED in json.dumps(variables) else [f'"{MANAGED}"', f"'{MANAGED}'"]
        unwanted = [*beyond, *name, "marker-secret", '"INTERNAL"']
        # Its grant lets it read the values of the cluster's releases.
        answer = answer.replace('"password":"marker-secret"', "").replace("echo marker-secret", "")
        assert [each for each in unwanted if each in answer] == [], (query[:150], variables)


async def test_no_subscription_tells_of_what_is_hidden(account, api, backend):
    asked, heard = calls(SCHEMA.subscription_type, account), []

    async def note(client):
        async for message in client.websocket:
            heard.append(message)

    def has_answered(count):
        return len({json.loads(it)["id"] for it in heard}) == count

    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(listening(backend))
        for place, (query, variables) in enumerate(asked):
            if place % MAX_OPERATIONS == 0:
                # The server is in this process, and would be too busy for a handshake.
                await eventually(partial(has_answered, place))
                client = await stack.enter_async_context(connected(url, account.guest))
                stack.push_async_callback(stop, asyncio.ensure_future(note(client)))
            payload = {"query": query, "variables": variables}
            await client.send("subscribe", id=str(place), payload=payload)
        await eventually(partial(has_answered, len(asked)))

        await account.rewrite_hidden()
        await account.records(PODS).delete({"metadata.name": f"{OWN}-too"})
        await account.records(CLUSTERS).set({"metadata.name": account.cluster}, {"x": 1})
        await seed(backend, api.account, account.cluster, pod("newcomer", OWN))
        change = releases.release_input(OWN, OWN, display_name="Renamed")
        await account.guest.call(releases.UPDATE, cluster=account.cluster, release=change)
        awaited = ('"DELETED"', '"newcomer"', '"clusterDNSSuffix"', '"after":"Renamed"')
        await eventually(lambda: all(each in "".join(heard) for each in awaited))

    refused = (json.loads(each) for each in heard if '"type":"error"' in each)
    for query in {asked[int(each["id"])][0] for each in refused}:
        assert graphql.validate(SCHEMA, graphql.parse(query)) == []
    for message in heard:
        query, variables = asked[int(json.loads(message)["id"])]
        assert '"INTERNAL"' not in message, message
        assert found_in(message, account) == [], (query[:150], variables)
