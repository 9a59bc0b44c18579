"""A CA without `keyUsage`, as `openssl req -x509` makes them, is trusted on every Python."""

import ssl
from datetime import UTC, datetime, timedelta
from functools import partial
from ipaddress import ip_address

import pytest
import urllib3.connection
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from adapters.oidc import Issuers
from adapters.telemetry.served import Served
from adapters.telemetry.traces import Tracing
from adapters.wireguard.server import GatewayServer
from app.cli.client.api import ApiClient
from entities.base import Model
from entities.errors import StartupError, Unavailable
from tests.support.components.canned_http import Answer, serving
from tests.support.components.oidc import bare_issuer
from tests.support.pki import Authority, Identity


@pytest.fixture(autouse=True)
def _strict_as_python_3_13(monkeypatch):
    def strict(usual, *arguments, **options):
        context = usual(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    makers = {ssl: "create_default_context", urllib3.connection: "create_urllib3_context"}
    for module, name in makers.items():
        monkeypatch.setattr(module, name, partial(strict, getattr(module, name)))


@pytest.fixture
def ca_file(tmp_path):
    return tmp_path / "ca.pem"


@pytest.fixture
def server_tls(tmp_path, ca_file):
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def signed(name, its_key, extension):
        start = datetime.now(UTC) - timedelta(hours=1)
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string("CN=ca"),
            x509.Name.from_rfc4514_string(f"CN={name}"),
            its_key.public_key(),
            x509.random_serial_number(),
            start,
            start + timedelta(days=1),
        )
        certificate = builder.add_extension(extension, critical=False).sign(ca_key, hashes.SHA256())
        return certificate.public_bytes(serialization.Encoding.PEM).decode()

    ca_file.write_text(signed("ca", ca_key, x509.BasicConstraints(ca=True, path_length=None)))
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    key_pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(
        *Identity(signed("s", key, names), key_pem.decode()).write(tmp_path, "s")
    )
    return context


@pytest.mark.parametrize("is_the_systems", [False, True])
async def test_an_issuer(server_tls, ca_file, monkeypatch, is_the_systems):
    if is_the_systems:
        monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    with bare_issuer(server_tls) as issuer:

        async def identify():
            trusted = issuer.trusted(caFile=None if is_the_systems else ca_file)
            return await Issuers([trusted]).by_url[issuer.url].identify(issuer.token())

        assert (await identify()).is_admitted
        ca_file.write_text(Authority().pem)
        with pytest.raises(Unavailable, match="TLS"):
            await identify()


def test_the_command_line(server_tls, ca_file, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    with serving(lambda _: Answer(200, {"data": {"a": 1}}), server_tls) as url:
        assert ApiClient(url, "token", None).one("{ a }") == 1
        ca_file.write_text(Authority().pem)
        with pytest.raises(StartupError, match="CERTIFICATE_VERIFY_FAILED"):
            ApiClient(url, "token", None).one("{ a }")


async def test_a_gateway(server_tls, ca_file, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    # It ignores the environment for a server on this machine.
    monkeypatch.setattr("adapters.wireguard.server.LOCAL_HOSTS", ())
    monkeypatch.setenv("no_proxy", "*")
    with serving(lambda _: Answer(200, {}), server_tls) as url:
        server = GatewayServer(url, "credential", lambda: None, Model)
        try:
            assert await server.new_plan() == Model()
        finally:
            await server.aclose()


@pytest.mark.parametrize("is_trusted", [True, False])
def test_a_trace_collector(server_tls, ca_file, monkeypatch, is_trusted):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(ca_file))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "10" if is_trusted else "0.2")
    monkeypatch.setenv("no_proxy", "*")
    if not is_trusted:
        ca_file.write_text(Authority().pem)
    received = []
    with serving(lambda request: received.append(request) or Answer(200), server_tls) as url:
        tracing = Tracing(f"{url}/v1/traces")
        tracing.watch(Served())()
        tracing.close()
    assert bool(received) is is_trusted
