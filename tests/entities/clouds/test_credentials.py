import base64
import json
from contextlib import suppress

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from hypothesis import given
from hypothesis import strategies as st

from entities.clouds.aws.secret import AwsBroker, AwsKeys
from entities.clouds.gcp_key import GOOGLE_TOKEN_URI, parse_gcp_key
from entities.errors import BadInput


def pem(key, encryption=None):
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        encryption or serialization.NoEncryption(),
    ).decode()


RSA_KEY = rsa.generate_private_key(65537, 2048)
FIELDS = {
    "type": "service_account",
    "project_id": "shop-123",
    "private_key_id": "0a1b2c",
    "private_key": pem(RSA_KEY),
    "client_email": "deploy@shop-123.iam.gserviceaccount.com",
    "token_uri": GOOGLE_TOKEN_URI,
}


def key_file(**changes):
    return json.dumps(FIELDS | changes, indent=2)


def refusal(text):
    with pytest.raises(BadInput) as raised:
        parse_gcp_key(text)
    (violation,) = raised.value.violations
    assert violation.path == ""
    assert "hunter2" not in violation.message.lower()
    assert FIELDS["private_key"].splitlines()[2] not in violation.message
    return violation.message


def inconsistent_key(**changes):
    real = RSA_KEY.private_numbers()
    numbers = {name: getattr(real, name) for name in ("p", "q", "d", "dmp1", "dmq1", "iqmp")}
    numbers |= changes
    public = rsa.RSAPublicNumbers(65537, numbers["p"] * numbers["q"])
    private = rsa.RSAPrivateNumbers(**numbers, public_numbers=public)
    return pem(private.private_key(unsafe_skip_rsa_key_validation=True))


@pytest.mark.parametrize(
    "text",
    [
        key_file(),
        "\ufeff" + key_file().replace("\n", "\r\n") + "\r\n  ",
        key_file().replace("\\n", "\n"),
        key_file().replace("\\n", "\\\\n"),
        key_file(token_uri=None),
        key_file(universe_domain="googleapis.com", trust_boundary={}, quota_project_id="other"),
    ],
    ids=["plain", "windows", "unescaped", "escaped twice", "no token_uri", "other fields"],
)
def test_a_key_file_is_read_however_it_was_copied(text):
    key = parse_gcp_key(text)
    assert vars(key) == {name: value for name, value in FIELDS.items() if name != "type"}


def test_a_project_may_be_scoped_to_a_domain():
    assert parse_gcp_key(key_file(project_id="example.com:shop")).project_id == "example.com:shop"


MISTAKES = {
    "is empty": " \n",
    "is not JSON": "hunter2 ü",
    "not valid JSON at line": key_file()[:-20],
    "not a JSON object": '["hunter2"]',
    "encoded twice": json.dumps(key_file()),
    "is base64": base64.encodebytes(key_file().encode()).decode(),
    "file path": "/home/hunter2/key.json",
    "PEM block": FIELDS["private_key"],
    "gcloud login": key_file(type="authorized_user", refresh_token="hunter2"),
    "federation": key_file(type="external_account"),
    "OAuth client": '{"installed": {"client_secret": "hunter2"}}',
    '"type": "service_account"': key_file(type="hunter2"),
    "universe_domain": key_file(universe_domain="hunter2.example"),
    "has no client_email": key_file(client_email=""),
    "malformed project_id": key_file(project_id="hunter2/../other"),
    "malformed token_uri": key_file(token_uri="https://hunter2.example\\@example.com/"),
    "not an http or https address": key_file(token_uri="file:///hunter2"),
    "without a user name": key_file(token_uri="https://me:hunter2@example.com/"),
    "damaged": key_file(private_key=FIELDS["private_key"][:900]),
    "damaged or": key_file(private_key=inconsistent_key(dmp1=3)),
    "encrypted": key_file(private_key=pem(RSA_KEY, serialization.BestAvailableEncryption(b"x"))),
    "not RSA": key_file(private_key=pem(ec.generate_private_key(ec.SECP256R1()))),
    "to 4096 bits": key_file(private_key=inconsistent_key(p=2**9689 - 1)),
}


@pytest.mark.parametrize("explanation", MISTAKES)
def test_a_mistake_is_named_without_quoting_the_file(explanation):
    assert explanation in refusal(MISTAKES[explanation])


def test_endless_nesting_is_bad_input():
    assert "not JSON" in refusal("[" * 60_000)


@given(
    name=st.sampled_from([*FIELDS, "universe_domain"]),
    value=st.text() | st.integers() | st.lists(st.none()) | st.dictionaries(st.text(), st.none()),
)
def test_any_value_in_any_field_gives_a_key_of_plain_text_or_bad_input(name, value):
    with suppress(BadInput):
        key = parse_gcp_key(key_file(**{name: value}))
        assert all(part is None or part.isascii() for part in vars(key).values())


def test_secrets_stay_out_of_reprs():
    assert "hunter2" not in repr(AwsBroker(AwsKeys("AKIA", "hunter2"), "arn"))
    assert "PRIVATE KEY" not in repr(parse_gcp_key(key_file()))
