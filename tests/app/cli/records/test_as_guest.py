"""The reading commands, for a guest with one namespace of one cluster."""

import pytest

from app.cli.kinds.registry import every_kind
from entities.access.reach import CAUSE_WITHHELD
from tests.support.api.every_read import OWN
from tests.support.api.hidden_records import MARKER, account_with_a_guest
from tests.support.api.sample_records import MANAGED

pytestmark = pytest.mark.slow


async def test_a_guest_reads_what_it_holds(cli, api, backend, gcp, monkeypatch):
    account = await account_with_a_guest(api, backend, gcp, MANAGED)
    monkeypatch.setenv("FLEETGRAPH_TOKEN", account.guest.token)

    listed = {}
    for kind in (each for each in every_kind() if each.type != "Grant"):
        if rows := (result := await cli("get", kind.names[0])).rows[1:]:
            listed[kind.type] = [row[0] for row in rows]
        assert result.code == 0, result.err
    in_namespace = ("Namespace", "PersistentVolumeClaim", "Service", "HelmRelease")
    in_namespace += ("Workload", "Ingress", "WarningEvent", "Resource")
    in_namespace += ("InstalledRelease", "TlsCertificate")
    expected = {"Cluster": [MANAGED], "Pod": [OWN, f"{OWN}-too"]}
    assert listed == expected | {each: [OWN] for each in in_namespace}

    for command, words in {
        ("get", "clusters", "-o", "yaml"): "cloudProvider: gcp",
        ("describe", f"cluster/{MANAGED}"): CAUSE_WITHHELD,
        ("describe", f"pod/{OWN}"): "image: none:1",
        ("describe", f"release/{OWN}"): "create",
        ("events",): f"helmrelease/{OWN}",
    }.items():
        result = await cli(*command)
        assert (result.code, words in result.out, MARKER in result.out) == (0, True, False), command
