from base64 import b64encode

import pytest

from entities.releases.hidden_credentials import HiddenCredentials


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ({"name": "DB_PASSWORD", "value": "pw"}, {"name": "DB_PASSWORD", "value": "(hidden 1)"}),
        ({"apiToken": "abc"}, {"apiToken": "(hidden 1)"}),
        (["--password", "pw", "--port", "1"], ["--password", "(hidden 1)", "--port", "1"]),
        (["--db-password=some-live-password"], ["--db-password=(hidden 1)"]),
        ("port: 1\nurl: postgres://app:pw@db\n", "port: 1\nurl: (hidden 1)\n"),
        ("port: 1\npassword: pw\n", "port: 1\npassword: (hidden 1)\n"),
        ("port: 1\npassword: sesame\n", "port: 1\npassword: (hidden 1)\n"),
        ("-----BEGIN PRIVATE KEY-----\nabc\n", "(hidden 1)"),
        (["say sesame", "sesame again"], ["say (hidden 1)", "(hidden 1) again"]),
        (b64encode(b"sesame").decode(), "(hidden 1)"),
    ],
)
def test_a_credential_is_found_by_its_text_its_key_or_its_looks(given, shown):
    assert HiddenCredentials(["sesame"]).in_object(given) == shown


def test_what_only_points_to_a_credential_stays():
    container = {
        "image": "registry.test/app:1.2",
        "env": [
            {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "app", "key": "token"}}},
            {"name": "AUTH", "value": "true"},
        ],
        "data": {"password": "(hidden, changed)"},
    }
    assert HiddenCredentials(["app"]).in_object(container) == container
