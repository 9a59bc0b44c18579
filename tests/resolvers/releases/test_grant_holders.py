"""What the holder of a namespace may store and read of releases, and the audit of values."""

import asyncio

import pytest

from entities.records.idempotency import KEY_HEADER
from entities.records.record import MASK
from entities.releases.release import RELEASES
from services.releases import value_reads
from tests.support.api import releases, templates
from tests.support.api.events import timeline
from tests.support.api.grants import guest_with
from tests.support.api.limited_releases import record_as_bound
from tests.support.api.manifests import SECRET
from tests.support.api.operations import create_cluster
from tests.support.api.releases import (
    CLUSTER,
    CREATE,
    DELETE,
    DIFF,
    GET,
    RUNS_AS,
    UPDATE,
    release_input,
)
from tests.support.api.sample_records import NOWHERE
from tests.support.components.sockets import connected, listening

KEY = {"cluster": CLUSTER, "name": "web"}
VALUES = {"password": SECRET}
LOGIN = {"username": "reader", "password": "repository-secret"}
ECR = "oci://123456789012.dkr.ecr.eu-west-1.amazonaws.com/charts"
_ONE = 'infra_getHelmRelease(clusterName: "home", name: "web")'
_ENTITY = '{__typename: "HelmRelease", clusterName: "home", metadata: {name: "web"}}'


@pytest.fixture
async def holder(backend, api):
    await create_cluster(api, CLUSTER)
    await record_as_bound(backend, api, CLUSTER, "fleetgraph:member:shop")
    return await guest_with(api, clusterNames=[CLUSTER], namespaces=["shop"])


def new(name="web", namespace="shop", **spec):
    spec = {"chartRepoURL": NOWHERE, "chartName": "app"} | spec
    return {"cluster": CLUSTER, "release": release_input(name, namespace, **spec)}


def change(**spec):
    return {"cluster": CLUSTER, "release": release_input("web", **spec)}


async def as_deployed(backend, api):
    ledger = {"status.ledger.finished": 1, "status.ledger.revision": 1}
    await backend.store.records(RELEASES, api.account).set({}, ledger)


async def reads(api):
    events = await timeline(api, action="read_values")
    assert SECRET not in str(events)
    return [(each["actor"]["userId"], each["name"]) for each in events]


async def test_only_a_held_namespace_takes_a_release_or_shows_one(api, holder):
    whole = await guest_with(api, clusterNames=[CLUSTER])
    viewer = await guest_with(
        api, clusterNames=[CLUSTER], namespaces=["shop"], account_role="viewer"
    )
    await whole.call(CREATE, **new(namespace="billing", values=VALUES))
    assert (await api.one(RUNS_AS, **KEY))["runsAs"] is None

    for query in (CREATE, DIFF):
        for namespace in ("billing", None):
            assert (await holder.refusal(query, **new("own", namespace)))["code"] == "FORBIDDEN"
    wanted = templates.service(namespace="billing")
    refusal = await holder.refusal(templates.INSTALL, cluster=CLUSTER, service=wanted)
    assert refusal["code"] == "FORBIDDEN"
    taken = await holder.refusal(CREATE, **new())
    assert (taken["code"], "billing" in taken["message"]) == ("ALREADY_EXISTS", False)

    assert SECRET not in str(await viewer.one(GET, **KEY))
    for query, variables in ((UPDATE, change()), (DELETE, KEY), (releases.ROLLBACK, KEY)):
        assert (await holder.post(query, **variables)).text.count("billing") == 0
        assert (await viewer.refusal(query, **variables))["code"] == "FORBIDDEN"
    assert (await api.one(GET, **KEY))["recordVersion"] == 1


async def test_a_holder_gains_nothing_that_helms_secret_lacks(backend, api, holder):
    await api.call(CREATE, **new(values=VALUES))
    assert SECRET not in str(await holder.one(GET, **KEY))
    kept = {"values": {"password": MASK}}
    for query, spec in ((UPDATE, {"wait": True}), (DIFF, {}), (UPDATE, kept)):
        assert (await holder.refusal(query, **change(**spec)))["code"] == "FORBIDDEN"
    emptied = {"kind": "HelmRelease", "clusterName": CLUSTER} | change(values={})["release"]
    preview = """mutation ($records: [Map!]) { infra_apply(records: $records, dryRun: true) {
      records { outcome release { values { path } } }
    } }"""
    (record,) = (await holder.one(preview, records=[emptied]))["records"]
    assert record == {"outcome": "changed", "release": {"values": []}}
    assert (await api.one(RUNS_AS, **KEY))["runsAs"] is None

    await as_deployed(backend, api)
    assert (await holder.one(GET, **KEY))["spec"]["values"] == VALUES
    await api.call(UPDATE, **change(preUninstall=SECRET))
    assert await holder.one(f"{{ {_ONE} {{ spec {{ preUninstall }} }} }}") == {
        "spec": {"preUninstall": MASK}
    }
    for query, variables in ((UPDATE, change(wait=True)), (DELETE, KEY)):
        assert "preUninstall" in (await holder.refusal(query, **variables))["message"]

    await holder.call(UPDATE, cluster=CLUSTER, release=release_input("web", display_name="Web"))
    assert (await api.one(RUNS_AS, **KEY))["runsAs"] is None
    await holder.call(UPDATE, **change(preUninstall=""))
    identity = {"user": f"fleetgraph:{holder.name}", "groups": ["fleetgraph:member:shop"]}
    assert (await api.one(RUNS_AS, **KEY))["runsAs"] == identity


async def test_a_namespace_that_is_not_bound_opens_no_wider_release(backend, api, holder):
    await api.call(CREATE, **new(values=VALUES))
    await as_deployed(backend, api)
    await record_as_bound(backend, api, CLUSTER)

    assert SECRET not in str(await holder.one(GET, **KEY))
    for query, variables in ((UPDATE, change(wait=True)), (DIFF, change()), (DELETE, KEY)):
        assert "does not bind" in (await holder.refusal(query, **variables))["message"]


async def test_deleting_an_admins_release_shows_none_of_its_values(api, holder):
    await api.call(CREATE, **new(valuesYaml=f"# {SECRET}\na: b"))
    assert "valuesYaml" in (await holder.refusal(UPDATE, **change(wait=True)))["message"]

    await holder.call(DELETE, **KEY)

    assert SECRET not in str(await holder.one(GET, **KEY))
    assert (await api.one(RUNS_AS, **KEY))["runsAs"]["groups"] == ["fleetgraph:member:shop"]


async def test_a_grant_uses_a_stored_login_only_for_its_own_chart(api, holder):
    whole = await guest_with(api, clusterNames=[CLUSTER])
    for guest in (holder, whole):
        for query in (CREATE, DIFF):
            refusal = await guest.refusal(query, **new(chartRepoURL=ECR, providerSecretName="aws"))
            assert refusal["code"] == "FORBIDDEN"

    await api.call(CREATE, **new(repoCredentials=LOGIN))
    await holder.call(UPDATE, **change(chartVersion="2.0.0"))
    for spec in ({}, {"repoCredentials": LOGIN | {"password": MASK}}):
        for query in (UPDATE, DIFF):
            refusal = await holder.refusal(query, **change(chartName="other", **spec))
            assert (refusal["code"], "repoCredentials" in refusal["message"]) == ("FORBIDDEN", True)
    await holder.call(UPDATE, **change(chartName="other", repoCredentials=LOGIN))


async def test_every_way_to_values_is_audited(backend, api, holder):
    wanted = templates.service(name="web", namespace="shop")
    install = templates.INSTALL.replace(templates.RELEASE, "{ id }")
    await api.call(install, cluster=CLUSTER, service=wanted)
    await as_deployed(backend, api)
    await api.call(f"{{ {_ONE} {{ spec {{ chartName }} status {{ checks }} }} }}")
    await (await api.with_role("viewer")).call(GET, **KEY)
    assert await reads(api) == []

    nodes = "{ edges { node { spec { values } } } }"
    unchanged = '{kind: "HelmRelease", clusterName: "home", metadata: {name: "web"}}'
    emptied = unchanged.replace("}}", "}, spec: {values: {}}}")
    named = 'clusterName: "home", release: {metadata: {name: "web"}}'
    entity, kinds = "... on HelmRelease { spec { values } }", "{ records { kind } }"
    await api.call(f"mutation {{ infra_apply(records: [{unchanged}], dryRun: true) {kinds} }}")
    ways = {
        "get": f"{{ {_ONE} {{ spec {{ values }} }} }}",
        "export": f"{{ {_ONE} {{ manifest }} }}",
        "outputs": f"{{ {_ONE} {{ outputs {{ value }} }} }}",
        "list": f"{{ infra_listHelmReleases {nodes} }}",
        "nested": f'{{ infra_getCluster(name: "home") {{ helmReleases {nodes} }} }}',
        "entity": f"{{ _entities(representations: [{_ENTITY}]) {{ {entity} }} }}",
        "diff": f"{{ infra_diffHelmRelease({named}) {{ deploys }} }}",
        "update": f"mutation {{ infra_updateHelmRelease({named}) {{ spec {{ values }} }} }}",
        "dry-run": f"mutation {{ infra_apply(records: [{emptied}], dryRun: true) {kinds} }}",
    }
    for name, query in ways.items():
        await (await api.with_role("member", name)).post(query)
    for name in ("update", "dry-run"):
        headers = (await api.with_role("member", f"keyed-{name}")).headers | {KEY_HEADER: "once"}
        for _ in range(2):
            await api.http.post("/graphql", json={"query": ways[name]}, headers=headers)
    follower = await api.with_role("member", "subscription")
    async with listening(backend) as url, connected(url, follower) as client:
        changes = f"infra_recordChanges(kind: HelmRelease) {{ type record {{ {entity} }} }}"
        subscription = await client.subscribe(f"subscription {{ {changes} }}")
        rename = UPDATE.replace(releases.FIELDS, "{ id }")
        await api.call(rename, cluster=CLUSTER, release=release_input("web", display_name="Web"))
        assert MASK not in str((await client.next(subscription))["record"]["spec"]["values"])
    readers = [*ways, "keyed-update", "keyed-dry-run", "subscription"]
    assert await reads(api) == [(name, "web") for name in readers]


async def test_polling_leaves_one_event_for_each_version_and_hour(api, holder, monkeypatch):
    create = CREATE.replace(releases.FIELDS, "{ id }")
    for name in ("web", "db"):
        await holder.call(create, **new(name, values=VALUES))
    everything = "{ infra_listHelmReleases { edges { node { spec { values } } } } }"

    await asyncio.gather(*(holder.call(everything) for _ in range(5)))
    assert sorted(await reads(api)) == [(holder.name, "db"), (holder.name, "web")]

    await holder.call(UPDATE, **change(values={"a": "b"}))
    await holder.call(everything)
    assert len(await reads(api)) == 3
    monkeypatch.setattr(value_reads, "REPEATED_AFTER", value_reads.REPEATED_AFTER * 0)
    await holder.call(everything)
    assert len(await reads(api)) == 5
