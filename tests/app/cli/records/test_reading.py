import asyncio
import json

import pytest
import yaml

from app.cli.client import api as transport
from app.cli.client.terminal import printable
from app.cli.kinds.registry import KINDS
from app.cli.records import lookup
from tests.support.api.operations import create_cluster
from tests.support.api.sample_records import populate
from tests.support.api.vpns import create_device
from tests.support.seeding import pod, seed, workload

pytestmark = pytest.mark.slow


async def test_every_kind_is_listed_and_described_without_its_secrets(api, cli, backend, gcp):
    await populate(api, backend, gcp)
    await create_device(api, "laptop")
    others = (workload(kind, "other") for kind in ("StatefulSet", "DaemonSet", "Job", "CronJob"))
    await seed(backend, api.account, "sample", *others)
    kinds = ",".join(kind.plural for kind in KINDS)

    listed, described = await cli("get", kinds), await cli("describe", kinds)
    reads = await cli("events", "--action", "read_credential", "-o", "json")

    assert (listed.code, described.code) == (0, 0), listed.err + described.err
    shown = {row[0].partition("/")[0] for row in listed.rows if row and row[0] != "NAME"}
    assert shown == {kind.name for kind in KINDS}
    assert ["service/sample", "sample", "sample", "-", "-", "80/TCP"] in [
        r[:6] for r in listed.rows
    ]
    in_kubernetes = {"Workload": "Deployment", "Resource": "Widget"}
    named = {kind.only or in_kubernetes.get(kind.type, kind.type) for kind in KINDS}
    assert {f"kind: {each}" for each in named} <= set(described.lines)
    assert "marker-secret" not in listed.out + described.out
    assert not [each for each in json.loads(reads.out) if each["kind"] != "GlobalVPNDevice"]


async def test_lists_follow_every_page_and_take_kubectls_spellings(api, cli, backend, monkeypatch):
    monkeypatch.setattr(lookup, "PAGE_SIZE", 2)
    for cluster in ("west", "east"):
        await create_cluster(api, cluster, ownedBy="somebody-else")
    odd = [pod(f"p{n}", "apps", labels={"odd": "yes"} if n % 2 else {}) for n in range(5)]
    await seed(backend, api.account, "west", *odd)
    await seed(backend, api.account, "east", pod("p0"))

    async def found(*words):
        return [" ".join(row[:2]) for row in (await cli("get", *words)).rows[1:]]

    assert await found("pods") == ["p0 east", *(f"p{n} west" for n in range(5))]
    assert (
        await found("po", "-l", "odd") == await found("Pod", "p1", "p3") == ["p1 west", "p3 west"]
    )
    assert (
        await found("pod/p0", "-c", "east") == await found("pods", "-n", "default") == ["p0 east"]
    )
    assert await found("clusters") == ["east Pending", "west Pending"]
    document = yaml.safe_load((await cli("get", "pod/p1", "-o", "yaml")).out)
    assert document["spec"]["containers"][0]["image"] == "none:1"


async def test_a_missing_record_fails_and_an_empty_list_does_not(cli):
    missing, empty = await cli("get", "cluster/none"), await cli("get", "pools", "-o", "json")
    assert (missing.code, "There is no cluster/none" in missing.err) == (1, True)
    assert (empty.code, empty.out, empty.err) == (0, "[]\n", "No nodepools found.\n")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("get", "name a kind"),
        ("get clustr", "Did you mean 'cluster'?"),
        ("get cluster pod/a", "either KIND NAME"),
        ("get vpns --cluster a", "--cluster does not apply to vpns"),
        ("delete clusters", "name the clusters"),
        ("delete cluster/", "a name is empty"),
        ("delete clusters --selector=", "-l is empty"),
        ("delete clusters -l a --selector=", "-l is empty"),
        ("delete cluster/a --url=", "'--url'"),
        ("delete cluster/a --account=", "'--account'"),
        ("delete clusters,releases -l a -c b", "--cluster does not narrow clusters"),
        ("delete vpns,devices -l a --vpn b", "--vpn does not narrow vpns"),
        ("delete release shop", "Add --cluster"),
        ("delete cluster a -f a.yaml", "the manifests alone"),
        ("wait cluster/a --timeout soon", "90s, 10m"),
        ("wait cluster/a --for ever", "`ready` or `deleted`"),
        ("apply -f - --wait --dry-run", "nothing to --wait for"),
        ("query {a} --json-var n=NaN", "is not JSON"),
    ],
)
async def test_wrong_usage_exits_with_2_before_any_server_is_needed(run, words, complaint):
    refused = await run(*words.split())
    assert (refused.code, complaint in refused.err) == (2, True), refused.err


async def test_other_peoples_text_is_shown_and_not_obeyed(api, cli):
    note = "[red]x[/red] \x1b]0;title\x07\x9b2J\n::stop-commands::x"
    cluster = {"kind": "BYOKCluster", "metadata": {"name": "a", "annotations": {"note": note}}}
    planned = await cli("diff", "-f", "-", stdin=json.dumps(cluster))
    await cli("apply", "-f", "-", stdin=json.dumps(cluster))

    described = await cli("describe", "cluster/a")

    assert r"note: [red]x[/red] \x1b]0;title\x07\x9b2J\n::stop-commands::x" in described.out
    assert not {"\x1b", "\x07", "\x9b"} & set(planned.out + described.out)
    assert printable(" ::error::a\nb ##[group]") == " : :error::a\nb ## [group]"


async def test_events_are_filtered_and_oldest_first(api, cli, monkeypatch):
    monkeypatch.setattr(lookup, "PAGE_SIZE", 1)
    for name in "abc":
        await create_cluster(api, name)
    await cli("delete", "cluster/a")

    everything = await cli("events", "clusters", "--action", "create", "--since", "1h30m")
    latest = await cli("events", "clusters", "--action", "create", "--tail", "2", "-o", "name")
    of_one = await cli("events", "byok/a", "--actor", "a-admin", "-o", "json")

    assert [row[3] for row in everything.rows] == ["RECORD", "cluster/a", "cluster/b", "cluster/c"]
    assert latest.lines == ["cluster/b", "cluster/c"]
    assert [each["action"] for each in json.loads(of_one.out)] == ["create", "delete"]


async def test_following_prints_each_event_once_until_ctrl_c(api, cli, monkeypatch):
    for name in "ab":
        await create_cluster(api, name)
    loop, later = asyncio.get_running_loop(), ["c", None, "d"]

    def pause(_):
        if not later:
            raise KeyboardInterrupt
        if name := later.pop(0):
            asyncio.run_coroutine_threadsafe(create_cluster(api, name), loop).result()

    monkeypatch.setattr(transport, "pause", pause)
    followed = await cli("events", "clusters", "--follow", "--tail", "1", "-o", "json")

    assert [json.loads(line)["name"] for line in followed.lines] == ["b", "c", "d"]
    assert (followed.code, followed.err) == (130, "")


async def test_query_takes_variables_and_fails_on_errors(api, cli, tmp_path):
    (tmp_path / "variables.yaml").write_text("role: viewer\nname: overridden")
    create = """mutation ($name: String!, $role: Role!, $life: Int) {
      infra_createToken(token: {name: $name, role: $role, expiresInSeconds: $life}) { id name role }
    }"""
    arguments = ("query", "-f", "-", "--variables", "variables.yaml", "--var", "name=007")
    arguments += ("--json-var", "life=60", "--idempotency-key", "run-1")

    first, second = await cli(*arguments, stdin=create), await cli(*arguments, stdin=create)
    refused = await cli("query", '{ infra_getCluster(name: "none") { id } }')

    token = json.loads(first.out)["data"]["infra_createToken"]
    assert (token["name"], token["role"], second.out) == ("007", "viewer", first.out)
    assert (refused.code, json.loads(refused.out)["data"]) == (1, {"infra_getCluster": None})


async def test_the_shell_completes_kinds_and_names(api, cli, monkeypatch):
    for name in ("prod", "preview", "other"):
        await create_cluster(api, name)
    assert "_FLEETGRAPH_COMPLETE=complete_bash" in (await cli("completion", "bash")).out
    monkeypatch.setenv("_FLEETGRAPH_COMPLETE", "complete_bash")

    async def offered(line):
        monkeypatch.setenv("COMP_WORDS", f"fleetgraph {line}")
        monkeypatch.setenv("COMP_CWORD", str(len(line.split(" "))))
        answer = await cli()
        assert answer.err == ""
        return answer.out.split()

    assert await offered("get rel") == ["release"]
    assert await offered("get cluster pr") == ["preview", "prod"]
    assert await offered("delete cluster prod ") == ["other", "preview"]
    assert await offered("wait cl/o") == ["cl/other"]
    assert await offered("get pods --cluster o") == ["other"]
    assert await offered("get --url http://127.0.0.1:1 cluster ") == []
