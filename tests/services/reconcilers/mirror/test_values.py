"""What the mirror stores of a real API server's objects: kubectl's columns, and no credential."""

import random
from collections import Counter

import pytest

from adapters.mongo.installation.identity import INSTALLATION
from entities.mirror.kinds import CLAIMS, NAMESPACES, NODES, PODS, VOLUMES
from entities.mirror.mirrored import MIRRORED_KINDS
from entities.records.record import MASK
from services.installation.backups import checked_backup, take_backup
from services.installation.start import prepare
from tests.support.api import operations as ops
from tests.support.api.in_process import Api, client_of, reconciling, recycled_backend
from tests.support.components.control_plane import ControlPlane
from tests.support.object_states import generated, state_client
from tests.support.seeding import dump, pod, volume
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

KEPT = "k8s.v1.cni.cncf.io/network-status"
ANNOTATIONS = {
    "team": "payments",
    "ad.datadoghq.com/db.checks": '{"postgres":{"instances":[{"password":"MARK-1"}]}}',
    "workflows.argoproj.io/template": '{"container":{"env":[{"name":"DB","value":"MARK-2"}]}}',
    KEPT: '[{"name":"bridge"}]',
}
SHARE = {
    "mountOptions": ["vers=3.0", "password=MARK-3"],
    "csi": {
        "driver": "smb.csi.k8s.io",
        "volumeHandle": "share",
        "volumeAttributes": {"fsType": "ext4", "s3-secret-access-key": "MARK-4"},
    },
}
FLEX = {"flexVolume": {"driver": "test/cifs", "options": {"share": "a", "passwd": "MARK-5"}}}
LISTS = {PODS: "Pods", NODES: "Nodes", VOLUMES: "PVs", CLAIMS: "PVCs", NAMESPACES: "Namespaces"}
COUNTS = "readyContainers totalContainers displayRestarts"


@pytest.fixture(scope="module")
async def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("states")
    async with ControlPlane(directory, controllers=False) as plane, state_client(plane) as client:
        secretive = [
            pod("annotated", annotations=ANNOTATIONS),
            volume("share", source=SHARE),
            volume("flex", source=FLEX),
        ]
        await client.put([*generated(random.Random(1), pods=600, others=40), *secretive])
        yield plane.kubeconfig, {kind: await client.table(kind) for kind in LISTS}


@pytest.fixture(scope="module")
def tables(cluster):
    return cluster[1]


@pytest.fixture(scope="module")
async def backend(mongo_url, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLEETGRAPH_MIRROR_KEEP_KEYS", "example.com/a, k8s.v1.cni.cncf.io/*")
        async with recycled_backend(mongo_url, tmp_path_factory.mktemp("data"), "token") as it:
            patch.undo()
            yield it


@pytest.fixture(scope="module")
async def viewer(backend, cluster):
    async with client_of(backend) as http:
        admin = await Api(http, "token").new_account()
        async with reconciling(backend):
            await ops.attach(admin, "c", cluster[0])
        yield await admin.with_role("viewer")


async def statuses(api, kind, search=None):
    counts = COUNTS if kind is PODS else ""
    query = f"""query ($search: Search{kind.name}s) {{
      infra_list{LISTS[kind]}(search: $search, pagination: {{}}) {{
        edges {{ node {{ displayName status {{ displayStatus {counts} }} }} }}
      }}
    }}"""
    return {each["displayName"]: each["status"] for each in await api.nodes(query, search=search)}


def printed(row):
    if "Restarts" not in row:
        return {"displayStatus": row["Status"]}
    ready, total = map(int, row["Ready"].split("/"))
    counts = dict(zip(COUNTS.split(), (ready, total, int(row["Restarts"])), strict=True))
    return {"displayStatus": row["Status"], **counts}


def test_the_generated_states_reach_each_sort_of_status(tables):
    seen = {kind: {row["Status"] for row in rows.values()} for kind, rows in tables.items()}
    assert seen[PODS] >= {
        *("Running", "Pending", "Completed", "NotReady", "Terminating", "Unknown", "Evicted"),
        *("SchedulingGated", "CrashLoopBackOff", "OOMKilled", "Signal:15", "ExitCode:3"),
        *("Init:0/1", "Init:1/2", "Init:CrashLoopBackOff", "Init:Error", "Init:Signal:15"),
    }
    assert len(seen[NODES]) == len(seen[VOLUMES]) == 6
    assert seen[CLAIMS] == {"Pending", "Bound", "Lost", "Terminating"}
    assert seen[NAMESPACES] == {"Active", "Terminating"}


@pytest.mark.parametrize("kind", LISTS, ids=LISTS.values())
async def test_each_object_shows_and_is_found_by_what_the_api_servers_table_has(
    viewer, tables, kind
):
    expected = {name: printed(row) for name, row in tables[kind].items()}
    assert await statuses(viewer, kind) == expected

    for field, value in {each for row in expected.values() for each in row.items()}:
        found = await statuses(viewer, kind, {field: {"matchType": "exact", "exact": value}})
        assert found.keys() == {name for name, row in expected.items() if row[field] == value}


async def test_the_fleet_summary_agrees_with_the_tables(viewer, tables):
    summary = await viewer.one("""{ infra_fleetSummary {
      nodes { ready } nodesByStatus { value count } volumes { byStatus { value count } }
      unhealthy { items { category name } }
    } }""")
    nodes = tables[NODES]
    unready = {name for name, row in nodes.items() if not row["Status"].startswith("Ready")}

    by_status = {NODES: summary["nodesByStatus"], VOLUMES: summary["volumes"]["byStatus"]}
    for kind, counts in by_status.items():
        expected = Counter(row["Status"] for row in tables[kind].values())
        assert {each["value"]: each["count"] for each in counts} == expected
    assert summary["nodes"]["ready"] == len(nodes) - len(unready)
    unhealthy = summary["unhealthy"]["items"]
    assert {each["name"] for each in unhealthy if each["category"] == "NODE_NOT_READY"} == unready


async def test_no_credential_reaches_a_viewer_the_database_or_a_backup(viewer, backend, tmp_path):
    found = await viewer.call("""{
      pod: infra_getPod(clusterName: "c", name: "annotated") { metadata { annotations } }
      share: infra_getPV(clusterName: "c", name: "share") {
        spec { mountOptions csi { volumeAttributes } }
      }
      flex: infra_getPV(clusterName: "c", name: "flex") { spec { flexVolume { options } } }
    }""")
    await take_backup(backend.store, backend.keys.path, tmp_path / "backup", replace=False)
    with checked_backup(tmp_path / "backup", backend.keys.path) as backup:
        saved = b"".join(batch for _, batch in backup.reader.batches())

    assert "MARK-" not in repr(found)
    assert "MARK-" not in repr(await dump(backend))
    assert (b"MARK-" in saved, b"payments" in saved) == (False, True)
    readable = {key: ANNOTATIONS[key] for key in ("team", KEPT)}
    assert found["pod"]["metadata"]["annotations"] == dict.fromkeys(ANNOTATIONS, MASK) | readable
    assert found["share"]["spec"] == {
        "mountOptions": ["vers=3.0", f"password={MASK}"],
        "csi": {"volumeAttributes": {"fsType": "ext4", "s3-secret-access-key": MASK}},
    }
    assert found["flex"]["spec"]["flexVolume"]["options"] == {"share": "a", "passwd": MASK}


async def test_objects_of_format_2_get_the_right_status_or_none(viewer, backend, tables):
    database, before = backend.store.database, await dump(backend)
    for kind in MIRRORED_KINDS:
        added = {f"status.{name}": True for name in f"displayStatus {COUNTS}".split()}
        change = {"$unset": added, "$set": {"statusDigest": "of format 2"}}
        await database[kind.collection].update_many({}, change)
    for path in (
        "spec.initContainers.$[].restartPolicy",
        "status.initContainerStatuses.$[].started",
        "status.containerStatuses.$[].started",
    ):
        has_list = {path.partition(".$")[0]: {"$exists": True}}
        await database[PODS.collection].update_many(has_list, {"$unset": {path: True}})
    await database[INSTALLATION].update_one({}, {"$set": {"formatVersion": 2}})

    await prepare(backend.store, backend.keys.path, str, backend.connector.masking)

    unknown = {each["displayName"] for each in before["pods"] if "initContainers" in each["spec"]}
    for kind, rows in tables.items():
        assert await statuses(viewer, kind) == {
            name: dict.fromkeys(printed(row)) if name in unknown else printed(row)
            for name, row in rows.items()
        }

    async def all_are_known():
        return await statuses(viewer, PODS) == {
            name: printed(row) for name, row in tables[PODS].items()
        }

    async with reconciling(backend):
        await eventually(all_are_known)
    versions = {each["_id"]: each["recordVersion"] for each in (await dump(backend))["pods"]}
    assert {
        versions[each["_id"]] for each in before["pods"] if each["displayName"] not in unknown
    } == {1}
