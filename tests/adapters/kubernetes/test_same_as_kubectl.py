"""An untidy kubeconfig leads to the same server with the same login as it does in kubectl."""

import ssl
from base64 import b64encode

import pytest

from adapters.kubernetes.credentials import request_headers
from adapters.kubernetes.local_kubeconfig import load_local_access
from adapters.toolchain import locate
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.errors import BadInput
from tests.support.components.canned_http import Answer, serving
from tests.support.components.programs import KUBECTL
from tests.support.lab.processes import CommandFailed, run
from tests.support.pki import Authority

pytestmark = pytest.mark.slow

AUTHORITY = Authority()
ME = AUTHORITY.client("me")
KEY = f"client-key-data: {b64encode(ME.key_pem.encode()).decode()}"
CERTIFICATE = f"client-certificate-data: {b64encode(ME.certificate_pem.encode()).decode()}"
PLUGIN = "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./login}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It answers with the login that it got."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*AUTHORITY.server("127.0.0.1").write(tmp_path_factory.mktemp("tls"), "a"))
    with serving(lambda request: Answer(200, request.headers["Authorization"]), tls) as url:
        yield url


@pytest.fixture
def write(server, tmp_path):
    def write(user="token: first", tail="", insecure="true"):
        path = tmp_path / "kubeconfig"
        path.write_text(
            "kind: Config\ncurrent-context: c\n"
            "contexts: [{name: c, context: {cluster: c, user: u}}]\n"
            f"clusters:\n- name: c\n  cluster:\n    server: {server}\n"
            f"    insecure-skip-tls-verify: {insecure}\n"
            f"users:\n- name: u\n  user: {{{user}}}\n{tail}\n"
        )
        return path

    return write


async def login_of_kubectl(path):
    kubectl = await locate(KUBECTL)
    return await run(kubectl, f"--kubeconfig={path}", "get", "--raw=/", env={"HOME": path.parent})


def login_of(access):
    return dict(request_headers(access))["Authorization"]


@pytest.mark.parametrize(
    "parts",
    [
        {"tail": "kind: Config"},
        {"tail": "users: [{name: u, user: {username: me, password: last}}]"},
        {"tail": "---\ncurrent-context: another"},
        {"user": "token: first, token: last"},
        {"user": "token: first, <<: {token: last}"},
        {"user": "<<: {token: first}, token: last"},
        {"user": f"token: first, {KEY}"},
        {"user": f"username: me, password: first, {KEY}"},
        {"user": "token: first, client-key-data: YWJj"},
        {"user": "token: first, client-key: gone.key"},
        {"insecure": "y"},
    ],
    ids=lambda parts: str(*parts.values())[:45],
)
async def test_the_server_and_the_command_line_agree_with_kubectl(write, server, parts):
    path = write(**parts)
    expected = await login_of_kubectl(path)

    for access in (parse_kubeconfig(path.read_text(), None), load_local_access(path, None)[1]):
        assert (access.server, login_of(access)) == (server, expected)
        assert access.client_key is None


@pytest.mark.parametrize(
    "user", [f"{PLUGIN}, {KEY}", "token: first, tokenFile: gone"], ids=["plugin", "token file"]
)
async def test_the_command_line_agrees_about_plugins_and_files(write, tmp_path, user):
    (tmp_path / "login").write_text(
        '#!/bin/sh\necho \'{"apiVersion": "client.authentication.k8s.io/v1beta1", '
        '"kind": "ExecCredential", "status": {"token": "issued"}}\''
    )
    (tmp_path / "login").chmod(0o700)
    path = write(user)

    assert login_of(load_local_access(path, None)[1]) == await login_of_kubectl(path)


async def test_both_refuse_a_certificate_without_its_key(write):
    path = write(f"token: first, {CERTIFICATE}")

    with pytest.raises(CommandFailed, match="client-key"):
        await login_of_kubectl(path)
    with pytest.raises(BadInput, match="go together"):
        parse_kubeconfig(path.read_text(), None)
