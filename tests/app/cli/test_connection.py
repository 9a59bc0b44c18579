import json
import os
import ssl
import stat
import subprocess

import httpx
import pytest

from app.cli.client import api as transport
from app.cli.client.servers import connect_locally
from app.cli.vpns.gateway_credential import CredentialSource
from tests.support.components.canned_http import Answer, canned, serving
from tests.support.components.server import COMMAND
from tests.support.pki import Authority

pytestmark = pytest.mark.slow

ME = ("query", "{ infra_me { userName accountName } }")
ANSWER = {"data": {"infra_me": {"userName": "me", "accountName": "shop", "role": "member"}}}
UNAVAILABLE = {"message": "No database.", "extensions": {"code": "UNAVAILABLE", "retryable": True}}


def me_in(ending):
    return json.loads(ending.out)["data"]["infra_me"]


async def test_a_login_is_saved_privately_with_its_account_until_logout(
    run, api, operator, server_url, tmp_path
):
    pasted = f"{operator.token}\r\n".encode("utf-16")
    done = await run("login", f"{server_url}/graphql/", "--account", api.account, stdin=pasted)
    saved = tmp_path / "data/logins.json"

    assert (
        done.out == f"Logged in to {server_url} as operator, admin in the account {api.account}.\n"
    )
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert me_in(await run(*ME))["accountName"] == api.account
    assert me_in(await run(*ME, "--account", "default"))["accountName"] == "default"
    assert (
        CredentialSource(None, None, tmp_path / "data", None, None, None).server_url() == server_url
    )

    assert (await run("logout")).out == f"Logged out of {server_url}.\n"
    assert operator.token not in saved.read_text()
    assert "No token for" in (await run(*ME, "--url", server_url)).err


async def test_a_saved_token_goes_to_its_own_server_and_yields_to_the_environment(
    run, api, operator, server_url, tmp_path, monkeypatch
):
    await run("login", server_url, "--account", "default", stdin=operator.token)
    with canned(Answer(200, ANSWER)) as (other, requests):
        assert "No token for" in (await run(*ME, "--url", other)).err
        assert requests == []
        (tmp_path / "data/server-url").write_text(other)
        (tmp_path / "data/operator-token").write_text("local")
        await run(*ME, "--url", other.replace("127.0.0.1", "localhost"))
        monkeypatch.setenv("FLEETGRAPH_TOKEN", api.token)
        connect_locally(tmp_path / "data").call(ME[1])

    sent = [(each.headers["Host"], each.headers["Authorization"]) for each in requests]
    assert sent == [(other.removeprefix("http://"), "Bearer local")] * 2
    assert me_in(await run(*ME)) == {"userName": "a-admin", "accountName": api.account}


async def test_a_token_that_is_wrong_or_an_argument_is_neither_saved_nor_repeated(
    run, server_url, tmp_path
):
    endings = [
        await run("login", server_url, stdin="fg_marker"),
        await run("login", server_url, stdin="fg_marker and more"),
        await run("login", "fg_marker"),
        await run("login", "https://me:fg_marker@127.0.0.1:1"),
        await run("login", "https://:fg_marker@127.0.0.1:1", stdin="token"),
        await run("login", server_url, "fg_marker"),
    ]
    assert [each.code for each in endings] == [1, 1, 1, 1, 1, 2]
    assert "marker" not in "".join(each.out + each.err for each in endings)
    assert not (tmp_path / "data/logins.json").exists()


async def test_a_login_keeps_its_ca_file(run, tmp_path, pauses):
    authority, context = Authority("private"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.server("127.0.0.1").write(tmp_path, "serving"))
    (tmp_path / "ca.pem").write_text(authority.pem)
    with serving(lambda _: Answer(200, ANSWER), context) as url:
        doubting = await run("login", url, stdin="token")
        await run("login", url, "--ca-file", "ca.pem", stdin="token")
        os.chdir("/")

        assert ("--ca-file" in doubting.err, pauses) == (True, [])
        assert me_in(await run(*ME))["userName"] == "me"


async def test_a_mutation_whose_answer_is_lost_happens_once(api, cli, server_url, pauses):
    keys = []
    faults = [
        Answer(502, "Bad gateway"),
        Answer(429, "Slow down", {"Retry-After": "7"}),
        Answer(200, {"data": None, "errors": [UNAVAILABLE]}),
    ]

    def proxy(request):
        keys.append(request.headers["Idempotency-Key"])
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        with httpx.Client(trust_env=False, verify=False) as http:
            answer = http.post(f"{server_url}/graphql", content=request.body, headers=headers)
        return faults.pop(0) if faults else Answer(answer.status_code, answer.json())

    with serving(proxy) as url:
        manifest = "kind: BYOKCluster\nmetadata: {name: once}"
        applied = await cli("apply", "-f", "-", "--url", url, stdin=manifest)

    assert (applied.out, len(keys), len(set(keys))) == ("byokcluster/once created\n", 4, 1)
    assert pauses[0] < pauses[2] < pauses[1] == 7


async def test_retries_end_and_are_only_for_faults_that_may_pass(cli, pauses, monkeypatch):
    with canned(Answer(404, "<html>")) as (url, requests):
        assert "not as fleetgraph does" in (await cli("get", "vpns", "--url", url)).err
        assert len(requests) == 1

    unreachable = await cli("get", "vpns", "--url", "http://127.0.0.1:1")
    assert (unreachable.code, len(pauses), sorted(pauses)) == (1, 5, pauses)
    monkeypatch.setenv("FLEETGRAPH_RETRIES", "0")
    assert "Trying again" not in (await cli("get", "vpns", "--url", "http://127.0.0.1:1")).err


async def test_a_redirect_is_not_followed(cli):
    with (
        canned(Answer(200, ANSWER)) as (other, requests),
        canned(Answer(307, "", {"Location": f"{other}/graphql"})) as (url, _),
    ):
        assert ((await cli(*ME, "--url", url)).code, requests) == (1, [])


@pytest.mark.parametrize("scheme", ["socks5", "ftp"])
async def test_a_proxy_of_another_kind_is_refused_and_not_repeated(cli, monkeypatch, scheme):
    monkeypatch.setenv("all_proxy", f"{scheme}://marker:marker@127.0.0.1:1")
    with canned(Answer(200, ANSWER)) as (url, _):
        monkeypatch.setattr(transport, "is_loopback", lambda _: False)
        refused = await cli(*ME, "--url", url)
    assert (refused.code, "ALL_PROXY" in refused.err, "marker" in refused.err) == (1, True, False)


def test_a_reader_that_has_gone_ends_the_command_quietly(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with canned(Answer(200, ANSWER)) as (url, _), os.fdopen(writer, "wb") as pipe:
        env = {"FLEETGRAPH_URL": url, "FLEETGRAPH_TOKEN": "t", "FLEETGRAPH_DATA_DIR": str(tmp_path)}
        ended = subprocess.run([COMMAND, *ME], env=env, stdout=pipe, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr) == (141, b"")
