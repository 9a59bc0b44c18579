"""A fleet release from its manifest on: `diff`, `apply` and `rollout`."""

import json

import pytest

from tests.support.api.fleet_releases import STAGES, Shop, attach_in_stages
from tests.support.api.operations import create_cluster
from tests.support.seeding import dump

pytestmark = pytest.mark.slow

DEV, PROD = STAGES
AS_A_SET = ("-f", "-", "--set", "apps")


@pytest.fixture
async def shop(live_api, control_plane, other_control_plane, chart_repo):
    await attach_in_stages(live_api, dev=control_plane, prod=other_control_plane)
    return Shop(live_api, chart_repo, control_plane, other_control_plane)


def manifest_of(shop, **spec):
    return json.dumps({"kind": "FleetRelease"} | shop.input(**spec))


async def test_diff_groups_the_clusters_that_get_the_same(shop, cli):
    await create_cluster(shop.api, "stray", labels={"env": "test"})
    stages = [{"name": "both", "clusterSelector": "env in (dev,prod)"}]
    same = {"values": {"greeting": "hi", "password": "marker-secret"}, "stages": stages}
    overrides = [{"clusterSelector": "env=prod", "values": {"greeting": "${cluster.name}"}}]

    together = await cli("diff", *AS_A_SET, stdin=manifest_of(shop, **same))
    apart = await cli("diff", *AS_A_SET, stdin=manifest_of(shop, **same, overrides=overrides))

    def groups(result):
        return [it.strip() for it in result.lines if it.startswith(("    stage", "    stray"))]

    left_out = "stray: in no stage, so left out"
    assert (together.code, groups(together)) == (
        4,
        ["stage both: dev, prod: installs 1.0.0", left_out],
    )
    assert groups(apart) == [
        *(f"stage both: {name}: installs 1.0.0" for name in ("dev", "prod")),
        left_out,
    ]
    assert "+  greeting: prod" in apart.out
    assert "marker-secret" not in together.out + apart.out + apart.err

    refused = await cli("diff", *AS_A_SET, stdin=manifest_of(shop, values={"refuse": True}))
    assert (refused.code, "in dev, prod:" in refused.err) == (1, True)
    assert await shop.dev.helm_releases() == []


async def test_a_rollout_is_followed_approved_and_undone(shop, cli):
    stages = [DEV, PROD | {"approval": True}]
    await cli("apply", *AS_A_SET, stdin=manifest_of(shop, stages=stages, values={"greeting": "a"}))

    waiting = await cli("rollout", "status", "fleetrelease/shop")
    assert (waiting.code, "Done" in waiting.out) == (8, True)
    advice = waiting.err.splitlines()[-1].partition("fleetgraph ")[2].split()
    assert advice == ["rollout", "approve", "shop", "--revision", "1", "--stage", "prod"]
    assert (await cli(*advice)).code == 0
    assert (await cli("rollout", "status", "shop")).code == 0
    assert (await cli("get", "fr")).rows[1][:2] == ["shop", "Completed"]
    exported = await cli("get", "fleetrelease/shop", "-o", "yaml")
    assert (await cli("diff", *AS_A_SET, stdin=exported.out)).code == 0

    # The set takes back the values that its manifest no longer has.
    await cli("apply", *AS_A_SET, stdin=manifest_of(shop, stages=stages))
    assert (await cli("rollout", "status", "shop")).code == 8
    assert await shop.greetings() == ["hello", "a"]
    await cli("rollout", "undo", "shop")
    undone = await cli("rollout", "status", "shop", "-o", "json")
    assert (undone.code, json.loads(undone.out)["phase"]) == (1, "RolledBack")
    assert await shop.greetings() == ["a", "a"]
    assert "fleetrelease/shop" in (await cli("status")).out
    assert (await cli("rollout", "pause", "deployment/web")).code == 2

    await cli("apply", *AS_A_SET, stdin=manifest_of(shop, values={"refuse": True}))
    failed = await cli("rollout", "status", "shop")
    advice = failed.err.partition("To see why: fleetgraph ")[2].splitlines()[0].split()
    assert "refused" in (await cli(*advice)).out


@pytest.mark.parametrize("source", ["localChart", "manifestFiles"])
async def test_local_sources_are_compared_rolled_out_and_undone(shop, cli, source, tmp_path):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    named = "chart" if source == "localChart" else ["chart/templates/one.yaml"]
    spec = {"chartRepoURL": None, "chartName": None, source: named}
    (tmp_path / "shop.yaml").write_text(manifest_of(shop, **spec))
    files = ("-f", str(tmp_path / "shop.yaml"), "--set", "apps")

    for greeting in ("old", "new"):
        (tmp_path / "chart/templates/one.yaml").write_text(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\n"
            f"data: {{greeting: {greeting}}}"
        )
        compared = await cli("diff", *files)
        assert f"+  greeting: {greeting}" in compared.out, compared.err
        applied = await cli("apply", *files, "--wait")
        assert applied.code == 0, applied.err
        assert await shop.greetings() == [greeting] * 2
    assert (await cli("diff", *files)).code == 0
    exported = await cli("get", "fleetrelease/shop", "-o", "yaml")
    assert (await cli("diff", "-f", "-", stdin=exported.out)).code == 0

    await cli("rollout", "undo", "shop")
    await shop.when("RolledBack")
    assert await shop.greetings() == ["old", "old"]


async def test_an_overrides_values_are_in_no_event_and_in_no_diff(shop, cli, backend):
    def with_password(password):
        overrides = [{"clusterSelector": "env=dev", "values": {"password": password}}]
        return manifest_of(shop, overrides=overrides)

    await cli("apply", *AS_A_SET, "--wait", stdin=with_password("marker-one"))
    compared = await cli("diff", *AS_A_SET, stdin=with_password("marker-two"))
    applied = await cli("apply", *AS_A_SET, stdin=with_password("marker-two"))

    assert (compared.code, applied.code) == (4, 0)
    assert "marker-" not in compared.out + applied.out + repr(await dump(backend, shop.api.account))
