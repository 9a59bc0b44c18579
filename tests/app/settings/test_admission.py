import json
import subprocess
import sys

import pytest

from app.settings.settings import Settings
from entities.errors import StartupError
from tests.support.pki import Authority

SOCKET = {"name": "policy", "socket": "/run/policy.sock"}
TLS = {"name": "policy", "address": "127.0.0.1:9443", "caFile": "ca.crt"}


def registered(setting):
    text = setting if isinstance(setting, str) else json.dumps(setting)
    return Settings(admission_plugins=text).admission().registered


def test_plugins_are_listed_in_the_variable_or_in_a_file(tmp_path, monkeypatch):
    (tmp_path / "plugins.json").write_text(json.dumps([SOCKET | {"mandatory": True}]))
    assert registered(str(tmp_path / "plugins.json"))["policy"].mandatory
    monkeypatch.setenv("FLEETGRAPH_ADMISSION_PLUGINS", json.dumps([SOCKET]))
    assert list(Settings.load().admission().registered) == ["policy"]


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("missing.json", "neither a JSON list nor a file"),
        ("[{", "valid JSON"),
        (SOCKET, "must hold a list"),
        ([SOCKET, SOCKET], "plugin 2: the name 'policy' is taken"),
        ([SOCKET | {"mandatroy": True}], "mandatroy: is not one of name, mandatory"),
        ([SOCKET | {"name": "A.b"}], "name: must be 1 to 63"),
        ([SOCKET | {"socket": "policy.sock"}], "socket: must be an absolute path"),
        ([SOCKET | {"timeoutSeconds": 0}], "timeoutSeconds: .*greater than 0"),
        ([SOCKET | {"parameters": {"ttl": 60}}], "parameters.ttl: .*string"),
        ([SOCKET | {"caFile": "ca.crt"}], "a socket takes no caFile"),
        ([{"name": "policy"}], "either socket or address"),
        ([SOCKET | TLS], "either socket or address"),
        ([TLS | {"address": "https://127.0.0.1"}], "must be HOST:PORT"),
        ([TLS | {"caFile": None}], "needs caFile"),
        ([TLS | {"caFile": "ca.key"}], "caFile ca.key is no readable PEM certificate"),
        ([TLS | {"certFile": "client.crt"}], "both certFile and keyFile"),
        ([TLS | {"certFile": "client.crt", "keyFile": "ca.key"}], "its unencrypted key"),
    ],
)
def test_a_bad_registration_stops_the_start_and_says_why(setting, reason, tmp_path, monkeypatch):
    authority = Authority()
    authority.identity.write(tmp_path, "ca")
    authority.client("fleetgraph").write(tmp_path, "client")
    monkeypatch.chdir(tmp_path)

    with pytest.raises(StartupError, match=f"FLEETGRAPH_ADMISSION_PLUGINS.*{reason}"):
        registered(setting)


@pytest.mark.slow
def test_starting_the_server_does_not_import_grpc():
    script = "import sys, app.server.process, app.http.application; sys.exit('grpc' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
