"""Everything that the API shows to one caller."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager, suppress

from graphql import get_named_type
from websockets.exceptions import ConnectionClosed

from adapters.system.tasks import stop
from entities.records.type_names import graphql_name
from entities.registry import RecordKind
from resolvers.registry import build_schema
from tests.support.api.root_fields import entities_call, everything_of
from tests.support.api.sample_records import call_of
from tests.support.components.sockets import connected

_REFUSALS = {"FORBIDDEN", "NOT_FOUND", "BAD_INPUT"}
_FURTHER_ARGUMENTS = {
    "infra_checkGcpAccess": [{"cloudproviderName": name} for name in ("gcp", "echoed")],
    "infra_checkAwsAccess": [{"cloudproviderName": "wrong"}],
    "infra_getBYOKClusterSetupInstructions": [{"name": "agent"}],
}


async def every_query(api):
    """By root field: every page of the lists, and the gets of all that they list."""
    fields, answers, listed = build_schema()._schema.query_type.fields, {}, {}
    for name in (name for name in fields if "pagination" in fields[name].args):
        answers[name] = await pages_of(api, name)
        for page in answers[name]:
            found = (page["data"] or {}).get(name) or {"edges": ()}
            for edge in found["edges"]:
                listed.setdefault(edge["node"]["__typename"], []).append(edge["node"])
    answers["_entities"] = [await _ask(api, *entities_call())]
    for name in fields.keys() - answers.keys():
        records = listed.get(get_named_type(fields[name].type).name, ())
        aims = [*map(_arguments_for, records), *_FURTHER_ARGUMENTS.get(name, ())] or [{}]
        if name == "infra_wait":
            waited = ((k, it) for k in RecordKind for it in listed.get(graphql_name(k), ()))
            aims = [_arguments_for(each) | {"kind": kind.value} for kind, each in waited]
        answers[name] = [await _ask(api, *call_of(name, aim)) for aim in aims]
    return answers


async def pages_of(api, name):
    pages, after = [], None
    while True:
        pages.append(await _ask(api, *call_of(name, {"pagination": {"first": 10, "after": after}})))
        found = (pages[-1].get("data") or {}).get(name)
        if not (found and found["pageInfo"]["hasNextPage"]):
            return pages
        after = found["pageInfo"]["endCursor"]


def _arguments_for(record):
    metadata = record.get("metadata") or {}
    name, vpn = metadata.get("name"), record.get("globalVPNName")
    arguments = dict.fromkeys(("name", "poolName", "deviceName"), name or record.get("domainName"))
    arguments |= {"gvpn": vpn, "globalVPNName": vpn, "namespace": metadata.get("namespace")}
    arguments |= {key: record.get(key) for key in ("clusterName", "domainName")}
    return {key: value for key, value in arguments.items() if value}


async def _ask(api, query, variables):
    answer = (await api.post(query, **variables)).json()
    # Anything else would mean that the field had no chance to tell.
    assert {each["extensions"]["code"] for each in answer.get("errors", ())} <= _REFUSALS, answer
    assert "data" in answer, answer
    return answer


@asynccontextmanager
async def every_subscription(url, api, **options):
    """Yields the list of the messages so far."""
    events = f"infra_newEvents {{ type event {{ {everything_of('Event')} }} }}"
    changes = (
        f"infra_recordChanges(kind: {kind}) {{ type record {{ {everything_of(kind, links=0)} }} }}"
        for kind in RecordKind
    )
    messages = []

    async def listen(client):
        with suppress(ConnectionClosed):
            async for message in client.websocket:
                messages.append(json.loads(message))

    async with connected(url, api, max_size=None, ping_interval=None, **options) as client:
        for field in itertools.chain([events], changes):
            await client.subscribe(f"subscription {{ {field} }}")
        listening = asyncio.ensure_future(listen(client))
        try:
            yield messages
        finally:
            await stop(listening)
