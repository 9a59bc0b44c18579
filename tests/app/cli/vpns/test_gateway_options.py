"""What `fleetgraph gateway` checks before it touches the network."""

import asyncio
import ssl
from contextlib import aclosing

import pytest

from adapters.wireguard import programs
from adapters.wireguard.server import GatewayServer
from app.cli.vpns.gateway_credential import VARIABLE, CredentialSource
from app.cli.vpns.gateway_process import checked_options
from entities.errors import StartupError, Unavailable
from entities.records.record import new_id
from entities.vpns.gateway import new_credential
from entities.vpns.gateway_protocol import HubPlan
from tests.support.pki import Authority


def options(**given):
    usual = dict.fromkeys(("cluster", "vpn", "endpoint", "listen_port", "interface"))
    return checked_options(**usual | given, dns=True)


def source(directory, url=None, file=None):
    return CredentialSource(url, None, directory, file, None, None)


@pytest.mark.parametrize(
    ("given", "endpoint"),
    [
        ("VPN.example.com", "vpn.example.com:51820"),
        ("192.0.2.1:443", "192.0.2.1:443"),
        ("2001:db8::1", "[2001:db8::1]:51820"),
        ("[2001:db8::1]:7", "[2001:db8::1]:7"),
    ],
)
def test_an_endpoint_needs_no_port(given, endpoint):
    assert options(endpoint=given).endpoint == endpoint


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"endpoint": "https://vpn.example.com"}, "--endpoint must be HOST:PORT"),
        ({"interface": "a b"}, "--interface must be"),
        ({"cluster": "../x"}, "--cluster must be"),
        ({"cluster": "prod", "endpoint": "vpn.example.com"}, "are for a hub"),
    ],
)
def test_a_bad_option_is_named(given, words):
    with pytest.raises(StartupError, match=words):
        options(**given)


def test_everything_that_is_missing_is_named_at_once(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    monkeypatch.setattr(programs, "find", lambda name: name not in ("wg", "dnsmasq"))

    with pytest.raises(StartupError, match=r"(?s)needs root.*install dnsmasq-base wireguard-tools"):
        programs.require_system("dnsmasq")


def test_a_credential_comes_from_a_file_or_the_environment(tmp_path, monkeypatch):
    in_file, in_variable = new_credential(new_id()), new_credential(new_id())
    (file := tmp_path / "credential").write_text(f"{in_file}\r\n")
    monkeypatch.setenv(VARIABLE, in_variable)

    assert source(tmp_path, file=file).credential(rotate=False) == in_file
    assert source(tmp_path).credential(rotate=False) == in_variable

    monkeypatch.setenv(VARIABLE, "fg_an-api-token")
    with pytest.raises(StartupError, match="does not hold a gateway's credential") as refusal:
        source(tmp_path).credential(rotate=False)
    assert "an-api-token" not in str(refusal.value)


def test_a_saved_credential_goes_to_no_other_server(tmp_path, monkeypatch):
    secret = new_credential(new_id())
    (tmp_path / "server-url").write_text("http://127.0.0.1:1")
    (tmp_path / "operator-token").write_text("a-token")
    with monkeypatch.context() as patch:
        answer = {"issued": {"secret": secret}}
        patch.setattr("app.cli.client.api.ApiClient.call", lambda *_, **__: answer)
        source(tmp_path).credential(rotate=False)
    (tmp_path / "operator-token").unlink()

    assert source(tmp_path).credential(rotate=False) == secret
    with pytest.raises(StartupError, match="has no credential"):
        source(tmp_path, url="http://127.0.0.1:2").credential(rotate=False)


async def test_a_private_ca_is_honoured_and_a_proxys_401_is_only_an_outage(tmp_path, monkeypatch):
    async def proxy(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    authority, context = Authority("private"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.server("127.0.0.1").write(tmp_path, "server"))
    (ca_file := tmp_path / "ca.pem").write_text(Authority("outdated").pem)
    monkeypatch.setenv("FLEETGRAPH_CA_FILE", str(ca_file))

    async with await asyncio.start_server(proxy, "127.0.0.1", 0, ssl=context) as listener:
        url = f"https://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        server = GatewayServer(url, "secret", source(tmp_path, url).trusted, HubPlan)
        async with aclosing(server):
            ca_file.write_text(authority.pem)
            with pytest.raises(Unavailable, match="FLEETGRAPH_CA_FILE"):
                await server.new_plan()
            with pytest.raises(Unavailable, match="answered 401"):
                await server.new_plan()
