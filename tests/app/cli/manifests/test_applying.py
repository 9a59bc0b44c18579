import codecs
import json

import pytest

from tests.support.api import managed_clusters
from tests.support.api.operations import create_cluster

pytestmark = pytest.mark.slow

SHOP = """\
kind: BYOKCluster
metadata:
  name: shop
  labels: {team: web}
displayName: Café Zürich
---
kind: HelmRelease
clusterName: shop
metadata: {name: cache}
spec:
  chartRepoURL: https://127.0.0.1:1
  chartName: redis
  chartVersion: 1.30
  values: {password: marker-secret}
  preInstall: |
    echo one
    echo two
"""
UNCHANGED = ["byokcluster/shop unchanged", "helmrelease/cache in shop unchanged"]


async def test_apply_creates_and_diff_shows_what_a_change_would_do(cli):
    rehearsed = await cli("apply", "-f", "-", "--dry-run", stdin=SHOP)
    created = await cli("apply", "-f", "-", stdin=SHOP)
    same = await cli("diff", "-f", "-", stdin=SHOP)
    edited = SHOP.replace("1.30", "1.40").replace("team", "tier").replace("marker", "other")
    different = await cli("diff", "-f", "-", stdin=edited)

    assert rehearsed.lines[0] == "byokcluster/shop created (dry run)"
    assert created.lines == ["byokcluster/shop created", "helmrelease/cache in shop created"]
    assert (same.code, same.out, different.code) == (0, "", 4)
    assert {
        "~ byokcluster/shop",
        '    - metadata.labels.team: "web"',
        '    + metadata.labels.tier: "web"',
        '    ~ spec.chartVersion: "1.30" -> "1.40"',
    } <= set(different.lines)
    assert "(hidden)" in different.out
    assert "-secret" not in different.out


async def test_every_encoding_gives_the_same_records(cli):
    await cli("apply", "-f", "-", stdin=SHOP)
    windows = SHOP.replace("\n", "\r\n")
    for saved in (
        windows.encode("utf-8-sig"),
        windows.encode("utf-16"),
        codecs.BOM_UTF16_BE + SHOP.encode("utf-16-be"),
        SHOP.encode("utf-16-le"),
        SHOP.encode("utf-32"),
    ):
        assert (await cli("apply", "-f", "-", stdin=saved)).lines == UNCHANGED
    refused = await cli("apply", "-f", "-", stdin=SHOP.encode("cp1252"))
    assert refused.err == "Error: <stdin>:5: is not valid Unicode. Save it as UTF-8.\n"


async def test_a_folder_gives_its_manifests_and_with_r_those_of_its_folders(cli, tmp_path):
    cluster, release = SHOP.split("---\n")
    (tmp_path / "fleet/apps").mkdir(parents=True)
    for name, text in {
        "cluster.YML": cluster,
        "apps/cache.yaml": release,
        "README.md": "[",
        "._cluster.yaml": "[",
    }.items():
        (tmp_path / "fleet" / name).write_text(text)

    flat = await cli("apply", "-f", "fleet", "-f", "fleet/cluster.YML", "-o", "name")
    deep = await cli("apply", "-Rf", "fleet", "-o", "json")

    assert flat.lines == ["byokcluster/shop"]
    assert [each["outcome"] for each in json.loads(deep.out)] == ["unchanged", "created"]


@pytest.mark.parametrize("command", ["apply", "diff"])
async def test_every_mistake_names_its_file_line_and_field(cli, tmp_path, command):
    wrong = SHOP.replace("labels", "lables").replace("chartVersion", "chartVersoin")
    (tmp_path / "shop.yaml").write_text(wrong)

    refused = await cli(command, "-f", "shop.yaml")

    first, second, total = refused.err.splitlines()
    assert (refused.code, refused.out) == (1, "")
    assert first.startswith("shop.yaml:4: metadata.lables: ")
    assert second.startswith("shop.yaml:13: spec.chartVersoin: ")
    assert "chartVersion" in second
    assert total == "Error: 2 mistakes. Nothing was changed."


@pytest.mark.parametrize(
    ("arguments", "text", "complaint"),
    [
        (("apply", "-f", "-"), "# nothing\n---\n", "<stdin>: holds no manifest"),
        (("delete", "-f", "-"), "", "<stdin>: holds no manifest"),
        (("apply", "-f", "none.yaml"), "", "Cannot read none.yaml: No such file"),
        (("apply", "-f", "."), "", "holds no .yaml, .yml or .json file"),
        (("delete", "-f", "-"), "a: b\n\tc: d", "<stdin>:2: "),
        (("delete", "-f", "-"), "\nkind: Pod", "<stdin>:2: kind: must be one of Cluster, "),
        (("delete", "-f", "-"), SHOP.replace("clusterName", "x"), "<stdin>:7: clusterName: is req"),
    ],
)
async def test_input_that_names_no_record_is_a_failure(cli, arguments, text, complaint):
    refused = await cli(*arguments, stdin=text)
    assert (refused.code, complaint in refused.err) == (1, True), refused.err


async def test_what_get_prints_can_be_applied_again_unchanged(api, cli, gcp):
    awkward = [
        "1.30",
        "1e3",
        "0o7",
        "on",
        "n",
        "~",
        "",
        " a\n",
        "\n",
        "a \nb",
        "é\x1b[2J\u202e\x85",
    ]
    values = {"list": awkward, "1.10": 1.5e30, "2026-01-01": None, "<<": "=", "a": "\n\n"}
    others = [
        {"kind": "DomainEntry", "clusterName": "shop", "metadata": {"name": "shop.example.com"}},
        {"kind": "GlobalVPNDevice", "metadata": {"name": "laptop"}},
    ]
    text = SHOP.replace("{password: marker-secret}", json.dumps(values))
    assert (await cli("apply", "-f", "-", stdin=f"{text}---\n{json.dumps(others)}")).code == 0
    await managed_clusters.add_gcp_secret(api, gcp)
    await api.call(managed_clusters.CREATE, c=managed_clusters.managed_input("built"))
    await managed_clusters.add_pool(api, "built", "web")
    kinds = "secrets,vpns,clusters,pools,releases,domains,devices"

    for output in ("yaml", "json"):
        printed = await cli("get", kinds, "-o", output)
        again = await cli("apply", "-f", "-", stdin=printed.out)

        assert [row[-1] for row in again.rows] == ["unchanged"] * 8, again
        assert not {"\x1b", "\u202e", "\x85"} & set(printed.out)


async def test_delete_by_manifest_leaves_a_cluster_until_its_releases_are_gone(api, cli):
    await cli("apply", "-f", "-", stdin=SHOP)

    stuck = await cli("delete", "-f", "-", "--timeout", "0", stdin=SHOP)
    assert (stuck.code, stuck.lines) == (3, ["helmrelease/cache in shop deleting"])
    assert (await cli("get", "clusters", "-o", "name")).lines == ["byokcluster/shop"]

    forced = await cli("delete", "-f", "-", "--force", "--wait", stdin=SHOP)
    again = await cli("delete", "-f", "-", stdin=SHOP)
    assert forced.lines == ["helmrelease/cache in shop deleted", "byokcluster/shop deleted"]
    assert (again.code, [row[-2:] for row in again.rows]) == (0, [["not", "found"]] * 2)


async def test_a_manifest_of_a_built_cluster_never_detaches_its_namesake(api, cli):
    await create_cluster(api, "shop")
    gone = await cli("delete", "-f", "-", stdin="kind: Cluster\nmetadata: {name: shop}")
    assert gone.lines == ["cluster/shop not found"]
