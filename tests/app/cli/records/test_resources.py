"""`get` prints what a mirror rule keeps as kubectl prints it."""

from datetime import timedelta

import pytest
import yaml

from entities.base import now
from tests.support.api import manifests
from tests.support.api.mirror_rules import COLUMNS, CustomKind, mirror_when
from tests.support.api.operations import attach
from tests.support.components.sockets import listening

pytestmark = pytest.mark.slow

PATHS = {
    "Hosts": ("string", ".spec.dnsNames"),
    "Last": ("string", ".spec.dnsNames[-1]"),
    "Each": ("string", ".spec.dnsNames[*]"),
    "Team": ("string", r".metadata.labels.example\.com/team"),
    "Quoted": ("string", r".metadata.labels['example\.com/team']"),
    "Other": ("string", ".status.conditions[?(@.type != 'Issuing')].type"),
    "Size": ("integer", ".spec.size"),
    "Renews": ("boolean", ".spec.renews"),
    "Since": ("date", ".spec.since"),
    "Cluster": ("string", ".spec.size"),
}


@pytest.fixture
async def fleetgraph(run, live_api, live_backend, monkeypatch):
    async with listening(live_backend) as url:
        monkeypatch.setenv("FLEETGRAPH_URL", url.replace("ws:", "http:").removesuffix("/graphql"))
        monkeypatch.setenv("FLEETGRAPH_TOKEN", live_api.token)
        yield run


async def test_a_crds_columns_are_those_of_kubectl(fleetgraph, live_api, control_plane):
    more = [{"name": name, "type": it[0], "jsonPath": it[1]} for name, it in PATHS.items()]
    kind = await CustomKind(control_plane, columns=COLUMNS + more).install()
    since = (now() - timedelta(days=20, hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    spec = {"secretName": "tls", "issuerRef": {"name": "ca"}, "size": 3, "renews": False}
    spec |= {"dnsNames": ["a.test", "b.test"], "since": since}
    await control_plane.apply(
        kind.object("shop", spec, ready=True, labels={"example.com/team": "a"}),
        kind.object("blog", ready=False, namespace="kube-public"),
    )
    await attach(live_api, "c", control_plane.kubeconfig)
    rule = {"resources": [kind.name, "priorityclasses.scheduling.k8s.io"]}
    text = yaml.safe_dump(manifests.manifest("MirrorRule", "r", spec=rule))
    assert (await fleetgraph("apply", "-f", "-", "--wait", stdin=text)).code == 0

    for flags in ([], ["-o", "wide"]):
        theirs = (await control_plane.kubectl("get", kind.name, *flags)).splitlines()
        ours = await fleetgraph("get", kind.name, "-n", "default", *flags)
        assert ours.err == ""
        assert ours.rows[0][:3] == ["NAME", "CLUSTER", "NAMESPACE"]
        expected = [line.replace("CLUSTER", "CRD-CLUSTER").split() for line in theirs]
        assert [[row[0], *row[3:]] for row in ours.rows] == expected

    for flags, names in (
        (["-A"], ["shop", "blog"]),
        (["-l", "example.com/team=a"], ["shop"]),
        (["--field", "spec.dnsNames=b.test"], ["shop"]),
        (["--field", "spec.dnsNames!=b.test"], ["blog"]),
        (["--condition", "Ready=false"], ["blog"]),
    ):
        found = await fleetgraph("get", kind.name, "-o", "name", *flags)
        assert found.lines == [f"{kind.name}/{name}" for name in names]
    classes = await fleetgraph("get", "priorityclasses.scheduling.k8s.io")
    assert classes.rows[0] == ["NAME", "CLUSTER", "AGE"]
    assert ["blog", "c", kind.name, "kube-public", "False"] in [
        row[:5] for row in (await fleetgraph("get", "resources")).rows
    ]
    for name, lines in ((kind.name, [f"{kind.name}/shop"]), ("configmaps", [])):
        assert (await fleetgraph("search", "shop", "--kind", name, "-o", "name")).lines == lines
    assert (await fleetgraph("wait", f"{kind.name}/shop", "--cluster", "c")).code == 0
    assert (await fleetgraph("get", "mirrorrules")).rows[1][:2] == ["r", "Ready"]
    assert "Mirrored in c." in (await fleetgraph("describe", "mirrorrule/r")).out

    await control_plane.apply(kind.object("long", {"secretName": "a " * 600}))
    await mirror_when(live_api, "r", kind.name, "CAPPED")
    assert "cluster/c has more than is kept" in (await fleetgraph("get", kind.name)).err
    await kind.remove()


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["issuers.cert-manager.io"], "No mirror rule names issuers.cert-manager.io"),
        (["configmaps"], "No mirror rule names configmaps"),
        (["secrets.v1"], "names Secrets"),
        (["pods", "--field", "a=b"], "mirror rules"),
        (["resources", "--condition", "Ready=maybe"], "Ready=False"),
    ],
)
async def test_what_is_not_mirrored_is_an_error(cli, words, error):
    ended = await cli("get", *words)

    assert ended.code != 0
    assert error in " ".join(ended.err.split())
