"""A mistake in FLEETGRAPH_MONGO_URL is explained, and no part of the password gets out."""

import itertools
import socket
from urllib.parse import quote

import dns.asyncresolver
import pytest

from adapters.mongo.connection import client
from adapters.mongo.connection.client import open_database
from entities.errors import StartupError
from tests.support.pki import Authority

CLOSED = "127.0.0.1:1"
SIGNS = "@/:?#%,&=;"


@pytest.fixture
def looked_up(monkeypatch):
    """The names that the driver asks for. None of them reaches a resolver."""
    names = set()

    def refuse(name, *_, **__):
        names.add(str(name))
        raise socket.gaierror(socket.EAI_NONAME, "not looked up")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(dns.asyncresolver, "resolve", refuse)
    monkeypatch.setitem(client._OPTIONS, "serverSelectionTimeoutMS", 20)
    return names


async def refusal(url):
    with pytest.raises(StartupError) as refused:
        async with open_database(url, "pymongo"):
            pass
    return str(refused.value)


@pytest.mark.parametrize("scheme", ["mongodb", "mongodb+srv"])
@pytest.mark.parametrize("rest", ["", "/fleet?replicaSet=rs0"])
async def test_no_part_of_an_unescaped_password_is_looked_up_or_shown(
    scheme, rest, looked_up, recwarn, caplog
):
    signs = [each for each in itertools.product(SIGNS, repeat=2) if set(each) & set("@/?:%")]
    passwords = [f"marker{first}marker.a.test{second}marker" for first, second in signs]
    passwords += ["27017/marker", "marker@marker?marker=marker", "marker@marker/?w=marker"]
    for password in passwords:
        told = await refusal(f"{scheme}://me:{password}@db.example.test{rest}")
        assert "marker" not in f"{told} {looked_up} {[str(each) for each in recwarn]}", password
        assert "URL-encoded" in told, password
    assert (looked_up, caplog.text) == (set(), "")


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        ("?tlsCAFile={folder}/missing", "tlsCAFile names cannot be read: No such file"),
        ("?tlsCAFile={folder}", "tlsCAFile names cannot be read: Is a directory"),
        ("?tlsCAFile={folder}/text", "tlsCAFile must name a PEM file"),
        ("?tlsCRLFile={folder}/text", "tlsCRLFile must name a PEM file"),
        ("?tlsCertificateKeyFile={folder}/ca.pem", "a certificate and its key"),
        ("?tls=marker", "option tls has a value"),
        ("?maxPoolSize=-1", "option maxPoolSize has a value"),
        ("?tls", "option tls has a value"),
        ("?w=1&replicaSat=rs0", "option number 2. Did you mean replicaset?"),
        ("?tlsCertificateKeyFilePassword=a&marker=b", "option number 2. Correct it"),
        ("?tls=true&ssl=false", "conflicting values"),
        ("?loadBalanced=true&replicaSet=rs0", "replicaSet with loadBalanced"),
        ("a%5Cb", "database's name"),
    ],
)
async def test_a_bad_option_is_named(tmp_path, looked_up, ending, told):
    (tmp_path / "text").write_text("no certificate")
    (tmp_path / "ca.pem").write_text(Authority().pem)

    message = await refusal(f"mongodb://me:marker@{CLOSED}/{ending.format(folder=tmp_path)}")

    assert told in message
    assert "marker" not in message


async def test_what_the_driver_reads_rightly_is_accepted(tmp_path, looked_up):
    (authority := tmp_path / "me@home.pem").write_text(Authority().pem)
    for url in (
        f"mongodb://me:{quote(SIGNS, safe='')}@{CLOSED}/fleet?authSource=admin",
        f"mongodb://me:a#b,c&d=e@{CLOSED},[::1]:1?replicaSet=rs0;ssl=false",
        f"mongodb://{CLOSED}/?appName=me@home&tlsCAFile={authority}",
        f"mongodb://{CLOSED}/?retryWrites=true&w=majority&appName=Cluster0\n",
    ):
        assert (await refusal(url)).startswith("Cannot reach")
