"""Plugins as records. No reconciler runs here."""

import pytest

from entities.events.event import AUDIT
from entities.plugins.plugin import PLUGINS, PluginPods
from entities.records.record import MASK
from tests.support.api.plugins import (
    CREATE,
    DELETE,
    FORGET,
    GET,
    LIST,
    RETRY,
    UPDATE,
    change,
    plugin_input,
    pod,
)


def env(plugin, action="install"):
    return {each["name"]: each["value"] for each in plugin["spec"][action]["containers"][0]["env"]}


@pytest.fixture
async def plugin(api):
    pods = {"install": pod(TOKEN="s3cret-in", MODE="fast"), "uninstall": pod(TOKEN="s3cret-out")}
    return await api.one(CREATE, p=plugin_input(**pods))


async def test_a_plugin_gets_its_defaults(api):
    created = await api.one(CREATE, p=plugin_input(backoffLimit=None))

    assert created == await api.one(GET)
    assert created["metadata"]["namespace"] == "default"
    assert (created["spec"]["backoffLimit"], created["spec"]["timeoutSeconds"]) == (2, 600)
    assert created["syncStatus"]["state"] == "IN_QUEUE"
    assert (await api.refusal(CREATE, p=plugin_input()))["code"] == "ALREADY_EXISTS"


async def test_members_read_env_values_and_viewers_read_masks(api, plugin):
    member, viewer = await api.with_role("member"), await api.with_role("viewer")
    changed = await member.one(UPDATE, p=change(timeoutSeconds=5))

    for seen in (plugin, changed, await member.one(RETRY), await member.one(GET)):
        assert env(seen) == {"TOKEN": "s3cret-in", "MODE": "fast"}
    assert await member.nodes(LIST) == [changed]
    for seen in (await viewer.one(GET), *await viewer.nodes(LIST)):
        assert env(seen) == {"TOKEN": MASK, "MODE": MASK}
        assert env(seen, "uninstall") == {"TOKEN": MASK}


async def test_env_values_are_sealed_at_rest(api, backend, plugin):
    await api.call(UPDATE, p=change(install=pod(TOKEN="s3cret-new")))
    for kind in (PLUGINS, AUDIT):
        stored = await backend.store.across_accounts(kind, {"accountName": api.account})
        assert "addon" in repr(stored)
        assert "s3cret" not in repr(stored)


async def test_what_a_viewer_read_can_be_sent_back_and_changes_nothing(api, plugin):
    spec = (await (await api.with_role("viewer")).one(GET))["spec"]
    assert await api.one(UPDATE, p=change(**spec)) == plugin


async def test_a_mask_keeps_its_own_value_next_to_a_changed_one(api, plugin):
    changed = await api.one(UPDATE, p=change(install=pod(MODE="slow", TOKEN=MASK)))

    assert env(changed) == {"MODE": "slow", "TOKEN": "s3cret-in"}
    assert env(changed, "uninstall") == {"TOKEN": "s3cret-out"}
    assert (changed["installRevision"], changed["uninstallRevision"]) == (2, 1)


async def test_a_mask_with_nothing_behind_it_is_refused(api, plugin):
    on_update = await api.refusal(UPDATE, p=change(uninstall=pod(MODE=MASK)))
    await api.call(DELETE, force=True)
    on_create = await api.refusal(CREATE, p=plugin_input(install=pod(TOKEN=MASK)))

    assert on_update["paths"] == ["plugin.spec.uninstall.containers.0.env.0.value"]
    assert on_create["paths"] == ["plugin.spec.install.containers.0.env.0.value"]


async def test_an_update_keeps_what_it_leaves_out(api, plugin):
    renaming = {"metadata": {"name": "addon", "labels": {"a": "b"}}, "displayName": "New"}
    renamed = await api.one(UPDATE, p=renaming, version=1)
    assert renamed["spec"] == plugin["spec"]
    assert (renamed["displayName"], renamed["installRevision"]) == ("New", 1)

    moved = await api.one(UPDATE, p=change(targets={"clusterNames": ["a"]}, removeUninstall=True))
    targets = {"clusterNames": ["a"], "selector": None}
    assert moved["spec"] == plugin["spec"] | {"targets": targets, "uninstall": None}
    assert (moved["displayName"], moved["metadata"]["labels"]) == ("New", {"a": "b"})
    assert (await api.refusal(UPDATE, p=renaming, version=1))["code"] == "CONFLICT"


async def test_the_namespace_is_fixed(api, plugin):
    def moving_to(namespace):
        return {"metadata": {"name": "addon", "namespace": namespace}}

    assert await api.one(UPDATE, p=moving_to("default")) == plugin
    refusal = await api.refusal(UPDATE, p=moving_to("other"))
    assert refusal["paths"] == ["plugin.metadata.namespace"]


async def test_every_fault_is_listed_at_once_and_no_value_is_echoed(api):
    container = pod()["containers"][0]
    twice = [{"name": "A", "value": "s3cret"}] * 2
    mounts = [{"name": "absent", "mountPath": "/data"}]
    both = {"name": "A", "value": "s3cret", "valueFrom": {"fieldRef": {"fieldPath": "spec"}}}
    wanted = plugin_input(
        "Not.Valid",
        install={"containers": [container, container | {"env": twice, "volumeMounts": mounts}]},
        uninstall={
            "containers": [container | {"image": " ", "env": [both]}],
            "volumes": [{"name": "no-source"}],
        },
        targets={"selector": "env in prod"},
        timeoutSeconds=0,
    )
    refusal = await api.refusal(CREATE, p=wanted)

    assert "s3cret" not in repr(refusal)
    assert refusal["paths"] == [
        "plugin.metadata.namespace",
        "plugin.spec.install.containers.1.name",
        "plugin.spec.install.containers.1.env.1.name",
        "plugin.spec.install.containers.1.volumeMounts.0.name",
        "plugin.spec.uninstall.containers.0.image",
        "plugin.spec.uninstall.containers.0.env.0.valueFrom",
        "plugin.spec.uninstall.volumes.0",
        "plugin.spec.targets.selector",
        "plugin.spec.timeoutSeconds",
    ]
    assert await api.nodes(LIST) == []


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"targets": {}}, "targets"),
        ({"targets": {"selector": "", "clusterNames": ["a"]}}, "targets"),
        ({"install": {"containers": []}}, "install.containers"),
        ({"install": pod("x" * 300_000, BIG="x" * 300_000)}, "install"),
        ({"uninstall": pod(), "removeUninstall": True}, "removeUninstall"),
    ],
)
async def test_a_senseless_change_is_refused(api, plugin, spec, path):
    assert (await api.refusal(UPDATE, p=change(**spec)))["paths"] == [f"plugin.spec.{path}"]


async def test_a_deleted_plugin_waits_and_refuses_updates_until_it_is_forced(api, backend, plugin):
    assert await api.one(DELETE) is await api.one(DELETE) is True
    marked = await api.one(GET)
    assert (marked["markedForDeletion"], marked["recordVersion"]) == (True, 2)
    assert (await api.refusal(UPDATE, p=change(backoffLimit=1)))["code"] == "CONFLICT"
    stored = await backend.store.records(PLUGINS, api.account).get({})
    assert backend.keys.open(stored, PluginPods).uninstall

    assert await api.one(DELETE, force=True) is await api.one(DELETE) is True
    assert (await api.refusal(GET))["code"] == "NOT_FOUND"


async def test_retrying_and_forgetting_with_nothing_to_do(api, plugin):
    assert await api.one(RETRY) == plugin
    assert (await api.refusal(RETRY, cluster="absent"))["code"] == "NOT_FOUND"
    assert await api.one(FORGET, cluster="absent") is True
