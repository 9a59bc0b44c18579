import json
import os
import stat
import subprocess

import pytest

from adapters.toolchain import locate
from app.cli.kubeconfigs import user_files
from tests.support.api import grants
from tests.support.api.kubeconfigs import LIST, attach
from tests.support.api.operations import create_cluster
from tests.support.components.programs import KUBECTL

OWN = """apiVersion: v1
kind: Config
current-context: prod
preferences: {colors: yes}
clusters:
- name: prod
  cluster:
    server: https://127.0.0.1:1
    insecure-skip-tls-verify: yes
    extensions: [{name: tool, extension: {tries: 3, seen: 2026-01-02T03:04:05Z, answer: "n"}}]
users:
- name: "0123"
  user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./tool, args: ["1e3"]}}
contexts:
- {name: prod, context: {cluster: prod, user: "0123"}}
"""


@pytest.fixture(autouse=True)
async def clusters(api, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    await attach(api, "dev", "prod")


@pytest.fixture(scope="module")
async def kubectl():
    """Found before a test changes HOME, which holds the cache of programs."""
    program = await locate(KUBECTL)

    def config(path, *arguments):
        command = [program, f"--kubeconfig={path}", "config", *arguments]
        return subprocess.run(command, check=True, capture_output=True).stdout

    return config


@pytest.fixture
def view(kubectl):
    def as_kubectl_reads(path):
        read = json.loads(kubectl(path, "view", "--raw", "-o=json"))
        for kind in ("cluster", "user", "context"):
            read[f"{kind}s"] = {each["name"]: each[kind] for each in read[f"{kind}s"] or ()}
        return read

    return as_kubectl_reads


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


async def test_it_is_printed_written_listed_and_revoked(api, cli, server_url, tmp_path):
    await create_cluster(api, "waiting")
    one = await cli("kubeconfig", "cluster/prod", "--ttl", "2h")
    every = await cli("kubeconfig", "--all", "-o", "all")

    (entry,) = json.loads(one.out)["clusters"]
    secure = server_url.replace("http:", "https:")
    assert entry["cluster"]["server"] == f"{secure}/k8s/{api.account}/prod"
    assert (every.out, "Left out waiting" in every.err) == ("", True)
    contexts = json.loads((tmp_path / "all").read_text())["contexts"]
    assert ([each["name"] for each in contexts], mode_of(tmp_path / "all")) == (
        ["dev", "prod"],
        0o600,
    )
    _, first, second = (await cli("kubeconfig", "--list")).rows
    assert (first[1], first[3], first[5:], second[5:]) == (
        "a-admin",
        "no",
        ["prod"],
        ["dev,", "prod"],
    )
    assert first[0] in one.err
    assert (await cli("kubeconfig", "--revoke", first[0])).code == 0
    assert [each["id"] for each in await api.nodes(LIST)] == [second[0]]
    assert (await cli("kubeconfig", "--revoke", first[0])).code == 1


@pytest.mark.parametrize(
    "words",
    [
        "",
        "prod --all",
        "prod --merge -o f",
        "prod --direct --ttl 1h",
        "--direct",
        "prod --list",
        "prod --ttl 31d",
    ],
)
async def test_flags_that_contradict_are_refused(cli, words):
    assert (await cli("kubeconfig", *words.split())).code == 2


@pytest.mark.slow
async def test_a_merge_keeps_what_is_there_and_can_be_repeated(
    api, cli, kubectl, view, tmp_path, monkeypatch
):
    real, link, absent = tmp_path / "dotfiles", tmp_path / "link", tmp_path / "absent"
    real.write_text(OWN)
    link.symlink_to(real)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, (absent, link))))
    before = view(real)

    assert (await cli("kubeconfig", "--all", "--merge")).lines == [
        f"context dev is in {link}",
        f"context prod@fleetgraph is in {link}",
    ]
    first = view(real)
    assert (link.is_symlink(), absent.exists(), mode_of(real)) == (True, False, 0o600)
    for key, old in before.items():
        assert first[key] == (first[key] | old if isinstance(old, dict) else old)

    kubectl(real, "rename-context", "prod@fleetgraph", "live")
    kubectl(real, "set-context", "live", "--namespace=mine")
    assert "use-context live" in (await cli("kubeconfig", "prod", "--merge")).err
    second = view(real)
    assert sorted(second["contexts"]) == ["dev", "live", "prod"]
    assert second["contexts"]["live"]["namespace"] == "mine"
    renewed = [name for name, user in second["users"].items() if user != first["users"][name]]
    assert renewed == ["prod@fleetgraph"]

    guest = await grants.guest_with(api, clusterNames=["dev"], namespaces=["shop"])
    monkeypatch.setenv("FLEETGRAPH_TOKEN", guest.token)
    await cli("kubeconfig", "--all", "--merge")
    third = view(real)
    assert third["users"]["dev"] == first["users"]["dev"]
    assert third["contexts"]["dev@fleetgraph"]["namespace"] == "shop"


@pytest.mark.slow
async def test_a_merge_writes_where_kubectl_would(cli, view, tmp_path, monkeypatch):
    home, front = tmp_path / ".kube/config", tmp_path / "front"
    await cli("kubeconfig", "prod", "--merge")
    first = view(home)
    assert (first["current-context"], mode_of(home.parent)) == ("prod", 0o700)

    front.write_text("{}")
    monkeypatch.setenv("KUBECONFIG", f"{front}{os.pathsep}{home}")
    await cli("kubeconfig", "--all", "--merge")
    assert [each["name"] for each in json.loads(front.read_text())["contexts"]] == ["dev"]
    assert view(home)["users"]["prod"] != first["users"]["prod"]


async def test_a_damaged_or_locked_file_is_left_alone(api, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(path := tmp_path / "config"))
    joined = (f"{OWN}{between}{OWN.replace('prod', 'dev')}" for between in ("---\n", "...\n", ""))
    for text in ("clusters: [", "kind: Pod", "users: 3", *joined, '{"users": []}{"users": []}'):
        path.write_text(text)
        refused = await cli("kubeconfig", "prod", "--merge")
        assert (refused.code, "Nothing was merged" in refused.err) == (1, True)
        assert path.read_text() == text
    assert await api.nodes(LIST) == []

    path.write_text(OWN)
    (tmp_path / "config.lock").touch()
    monkeypatch.setattr(user_files, "_LOCK_SECONDS", 0)
    assert "config.lock exists" in (await cli("kubeconfig", "prod", "--merge")).err
    assert path.read_text() == OWN
