import pytest
from cryptography.hazmat.primitives import serialization

from app.server import tls
from app.settings.settings import Settings
from entities import base
from entities.errors import StartupError
from tests.support.pki import Authority


@pytest.fixture
def files(tmp_path):
    authority = Authority()
    certificate, key = authority.server("fleet.test").write(tmp_path, "serving")
    authority.server("other.test").write(tmp_path, "other")
    locked = serialization.load_pem_private_key(key.read_bytes(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"a passphrase"),
    )
    (tmp_path / "locked.key").write_bytes(locked)
    (tmp_path / "both.pem").write_text(key.read_text() + certificate.read_text())
    return tmp_path


@pytest.mark.parametrize(
    ("certificate", "key", "complaint"),
    [
        ("missing", "serving.key", "CERT_FILE: cannot read"),
        ("serving.crt", "missing", "KEY_FILE: cannot read"),
        ("serving.key", "serving.crt", "CERT_FILE: .* does not hold a PEM certificate"),
        ("serving.crt", "serving.crt", "KEY_FILE: .* does not hold a PEM private key"),
        ("serving.crt", "other.key", "must be the key of the first certificate"),
        ("serving.crt", "locked.key", "has a passphrase"),
    ],
)
def test_a_wrong_file_is_named_with_its_setting(files, certificate, key, complaint):
    with pytest.raises(StartupError, match=complaint):
        tls.server_context(files / certificate, files / key)


def test_an_expired_certificate_is_refused(files, monkeypatch):
    later = base.now().replace(year=2200, day=1)
    monkeypatch.setattr(base, "now", lambda: later)
    with pytest.raises(StartupError, match="expired on"):
        tls.server_context(files / "serving.crt", files / "serving.key")


def test_a_key_in_the_file_of_the_ca_is_not_handed_on(files):
    kept = tls.read_certificates(tls.AUTHORITY, files / "both.pem")
    assert kept == (files / "serving.crt").read_text()


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ({"tls_cert_file": "a.crt"}, "both or neither of FLEETGRAPH_TLS_CERT_FILE"),
        ({"public_url": "https://me:secret@fleet.test"}, "PUBLIC_URL: must not have a user"),
        ({"agent_image": "python 3"}, "AGENT_IMAGE: must name an image"),
        ({"peer_host": "replica:9000"}, "PEER_HOST: .* without a port"),
    ],
)
def test_a_wrong_setting_is_named(setting, complaint):
    with pytest.raises(StartupError, match=complaint):
        Settings.load(**setting)
