import json
from datetime import timedelta

from adapters.versions import read_versions
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from tests.support.problems import Mirror


async def test_the_table_is_listed_and_its_json_can_replace_it(cli, tmp_path):
    listed = await cli("versions")
    assert ["1.36", "(default)", "2027-06-28", "1.36.5", "v1.36.5+k3s1"] in [
        row[:5] for row in listed.rows
    ]
    copy = tmp_path / "versions.yaml"
    copy.write_text(f'{{"versions": {(await cli("versions", "-o", "json")).out}}}')
    assert read_versions(copy) == read_versions()


async def test_get_and_status_show_what_runs_out_without_calling_it_a_problem(cli, api, backend):
    await Mirror.of(api, backend)
    soon = now() + timedelta(days=20, hours=1)
    fields = {"kubernetesVersion": "v1.19.16", "certificatesExpireAt": soon}
    await backend.store.records(CLUSTERS, api.account).set({}, fields)

    status = await cli("status")
    assert (status.code, status.out) == (0, "Nothing is wrong.\n")
    assert f"Its certificates end on {soon:%Y-%m-%d}." in status.err
    warnings = json.loads((await cli("status", "-o", "json")).out)["warnings"]
    assert [each["category"] for each in warnings["items"]] == ["END_OF_LIFE", "CERTIFICATES"]

    await backend.store.records(CLUSTERS, api.account).set({}, {"kubernetesVersion": "v1.33.4"})
    row = dict(zip(*(await cli("get", "clusters", "-o", "wide")).rows, strict=True))
    assert (row["END-OF-LIFE"], row["CERTIFICATES"], row["BACKUP"]) == ("2026-06-28", "20d", "-")
