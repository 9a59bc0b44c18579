"""`get` and `describe` show what kubectl would, and say when that is only the last known state."""

import json
from datetime import timedelta

import pytest
import yaml

from app.cli.kinds.mirrored import MIRRORED
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.mirror.mirrored import SOURCES
from tests.support.api.operations import create_cluster
from tests.support.object_states import waiting_pod
from tests.support.seeding import claim, manifest, one_of_each_kind, seed, workload

pytestmark = pytest.mark.slow


@pytest.fixture
async def fleet(api, backend):
    """`live` is being mirrored. `dead` has objects too, and `empty` never answered."""
    for name in ("live", "dead", "empty"):
        await create_cluster(api, name)
    others = [workload(kind, "a") for kind in ("StatefulSet", "DaemonSet", "Job", "CronJob")]
    for name in ("live", "dead"):
        await seed(backend, api.account, name, *one_of_each_kind("a"), *others)
    passed = {"status": True, "state": "finished-reconcilation"}
    checks = {f"status.checks.{source.check}": passed for _, source in SOURCES}
    clusters = backend.store.records(CLUSTERS, api.account)
    await clusters.set({"metadata.name": "live"}, checks | {"lastOnlineAt": now()})


async def test_tables_show_what_kubectl_prints(api, backend, cli):
    await create_cluster(api, "c")
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    await seed(
        backend,
        api.account,
        "c",
        waiting_pod("looping", "Running", "CrashLoopBackOff", restarts=9),
        waiting_pod("noimage", "Pending", "ImagePullBackOff"),
        claim("going", deletionTimestamp="2026-01-01T00:00:00Z") | {"status": {"phase": "Bound"}},
        manifest("Node", "cordoned", {"unschedulable": True}) | {"status": ready},
    )

    assert [row[3:6] for row in (await cli("get", "pods")).rows] == [
        ["STATUS", "READY", "RESTARTS"],
        ["CrashLoopBackOff", "0/1", "9"],
        ["ImagePullBackOff", "0/1", "0"],
    ]
    assert (await cli("get", "pvc")).rows[1][3] == "Terminating"
    assert (await cli("get", "nodes")).rows[1][2] == "Ready,SchedulingDisabled"
    assert "  displayStatus: CrashLoopBackOff" in (await cli("describe", "pod/looping")).lines
    chosen = await cli("get", "pods", "--status", "ImagePullBackOff", "-o", "name")
    assert chosen.lines == ["pod/noimage"]


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize("kind", [kind.plural for kind in MIRRORED])
async def test_stale_rows_are_marked_and_their_clusters_named(cli, kind):
    table = await cli("get", kind)
    each_has = 5 if kind == "workloads" else 1
    assert [(row[1], row[-1]) for row in table.rows] == [
        ("CLUSTER", "MIRROR"),
        *[("dead", "stale")] * each_has,
        *[("live", "current")] * each_has,
    ]
    assert (table.code, "of cluster/dead, cluster/empty are stale" in table.err) == (0, True)
    for command in ("get", "describe"):
        shown = await cli(command, kind, "-o", "json")
        marks = {each["clusterName"]: each["stale"] for each in json.loads(shown.out)}
        assert (marks, shown.err) == ({"dead": True, "live": False}, table.err)


@pytest.mark.usefixtures("fleet")
async def test_the_warning_covers_just_the_clusters_that_were_asked(cli):
    live, dead = (
        await cli("get", "po", "-c", "live"),
        await cli("get", "po", "-c", "dead", "-oyaml"),
    )
    assert (live.err, live.rows[0][-1]) == ("", "AGE")
    assert yaml.safe_load(dead.out)["stale"] is True
    assert "of cluster/dead are stale" in dead.err
    assert "stale: yes" in (await cli("describe", "pod/a", "-c", "dead")).lines
    for words in (["pods"], ["pod/none"], ["pods", "-o", "name"]):
        assert "of cluster/empty are stale" in (await cli("get", *words, "-c", "empty")).err


async def test_a_cluster_that_nobody_has_heard_from_is_not_listed_as_ready(api, backend, cli):
    ready = {"status.isReady": True, "status.lastReadyGeneration": 1}
    ready["status.checks"] = {"connection": {"status": True}}
    clusters = backend.store.records(CLUSTERS, api.account)
    for name, hours in (("heard", 0), ("silent", 1)):
        await create_cluster(api, name)
        last_heard = {"lastOnlineAt": now() - timedelta(hours=hours)}
        await clusters.set({"metadata.name": name}, ready | last_heard)
    assert [row[1] for row in (await cli("get", "clusters")).rows] == ["STATUS", "Ready", "Stale"]


@pytest.mark.parametrize(
    ("words", "code", "complaint"),
    [
        ("events --action deleted", 1, "'delete'"),
        ("get pvc --status bound", 1, "'Bound', 'Lost', 'Pending', 'Terminating'"),
        ("get pods --status oomkilled", 1, "must be spelled OOMKilled"),
        ("get pods,services --status Running", 2, "--status goes with"),
        ("get pods --status=", 2, "--status is empty"),
        ("events --cluster=", 2, "--cluster is empty"),
    ],
)
async def test_a_filter_that_could_never_match_is_an_error(cli, words, code, complaint):
    refused = await cli(*words.split())
    assert (refused.code, refused.out, complaint in refused.err) == (code, "", True), refused.err
