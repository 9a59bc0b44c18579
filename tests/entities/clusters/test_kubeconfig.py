import json
from base64 import b64encode

import pytest
from cryptography.hazmat.primitives import serialization
from hypothesis import given
from hypothesis import strategies as st

from entities.clusters.kubeconfig import ClusterAccess, parse_kubeconfig
from entities.errors import BadInput
from tests.support.pki import Authority

AUTHORITY = Authority()
ME, SOMEBODY_ELSE = AUTHORITY.client("me"), AUTHORITY.client("somebody-else")
SEVERAL = """\
clusters:
- {name: a, cluster: {server: "https://a.test"}}
- {name: b, cluster: {server: "https://b.test"}}
users:
- {name: plain, user: {token: 0123, exec: null}}
- {name: cloud, user: {exec: {command: aws}}}
contexts:
- {name: 2024, context: {cluster: a, user: plain}}
- {name: eks, context: {cluster: b, user: cloud}}
- {name: dangling, context: {cluster: c, user: nobody}}
"""


def encoded(text):
    return b64encode(text.encode()).decode()


CERTIFICATE = {
    "client-certificate-data": encoded(ME.certificate_pem),
    "client-key-data": encoded(ME.key_pem),
}


def kubeconfig(cluster=None, user=None):
    return json.dumps(
        {
            "clusters": [{"name": "c", "cluster": {"server": "https://k.test", **(cluster or {})}}],
            "users": [{"name": "u", "user": {"token": "hunter2"} if user is None else user}],
            "contexts": [{"name": "only", "context": {"cluster": "c", "user": "u"}}],
        }
    )


def refusal(text, context=None):
    with pytest.raises(BadInput) as raised:
        parse_kubeconfig(text, context)
    assert "hunter2" not in str(raised.value)
    return raised.value


def test_everything_needed_to_dial_survives_storage_and_export_but_stays_out_of_repr():
    cluster = {
        "certificate-authority-data": encoded(AUTHORITY.pem),
        "tls-server-name": "kubernetes",
        "proxy-url": "http://me:hunter2@proxy.test:3128",
    }
    user = {**CERTIFICATE, "token": "hunter2\n", "as": "zoë", "as-user-extra": {"scope": ["a"]}}
    access = parse_kubeconfig(kubeconfig(cluster, user), None)

    assert (access.token, access.impersonate) == ("hunter2", "zoë")
    assert (access.certificate_authority, access.proxy_url) == (AUTHORITY.pem, cluster["proxy-url"])
    assert ClusterAccess.model_validate_json(access.model_dump_json()) == access
    assert parse_kubeconfig(access.to_kubeconfig(), None) == access
    assert "hunter2" not in repr(access)
    assert "BEGIN" not in repr(access)


def test_only_the_chosen_context_is_judged():
    windows = "\ufeff" + (SEVERAL + "current-context: 2024\n").replace("\n", "\r\n")
    assert parse_kubeconfig(windows, None) == ClusterAccess(server="https://a.test", token="0123")
    assert "fleetgraph cluster attach" in str(refusal(windows, "eks"))
    assert len(refusal(windows, "dangling").violations) == 2


@pytest.mark.parametrize(
    ("text", "context"), [(SEVERAL, None), (SEVERAL, "x"), (SEVERAL + "current-context: x", None)]
)
def test_an_unclear_context_lists_the_choices(text, context):
    [violation] = refusal(text, context).violations
    assert violation.path == "kubeconfigContext"
    assert "'2024', 'eks', 'dangling'" in violation.message


def test_plugins_and_files_are_all_refused_at_once():
    user = dict.fromkeys(("client-certificate", "client-key", "tokenFile"), "hunter2")
    user |= {"exec": {"command": "hunter2"}, "auth-provider": {"name": "oidc"}}
    violations = refusal(kubeconfig({"certificate-authority": "ca.crt"}, user)).violations
    assert len(violations) == 6
    assert all(v.path == "kubeconfig" and "cluster attach" in v.message for v in violations)


@pytest.mark.parametrize(
    ("written", "server", "host"),
    [
        ("https://K.test:443/k8s/clusters/c-1/", "https://k.test:443/k8s/clusters/c-1", "k.test"),
        ("https://[::1]:6443", "https://[::1]:6443", "::1"),
        ("https://bücher.test", "https://xn--bcher-kva.test", "xn--bcher-kva.test"),
    ],
)
def test_server_urls_are_normalised(written, server, host):
    access = parse_kubeconfig(kubeconfig({"server": written}), None)
    assert (access.server, access.host) == (server, host)


def test_credentials_are_not_kept_for_plain_http():
    assert parse_kubeconfig(kubeconfig({"server": "http://k.test"}), None).token is None


@pytest.mark.parametrize(
    ("cluster", "user", "expected"),
    [
        ({"server": ""}, None, "no `server`"),
        ({"server": "k.test:6443"}, None, "http or https URL"),
        ({"server": "https://me:hunter2"}, None, "http or https URL"),
        ({"server": "https://me:hunter2@k.test"}, None, "user name or password"),
        ({"server": "https://k.test?token=hunter2"}, None, "query"),
        ({"server": "https://127.1"}, None, "valid host"),
        ({"proxy-url": "socks5://me:hunter2@p.test"}, None, "SOCKS"),
        ({"certificate-authority-data": "DATA+OMITTED"}, None, "--raw"),
        ({"certificate-authority-data": "hunter2"}, None, "base64"),
        ({"certificate-authority-data": encoded(AUTHORITY.pem[:200])}, None, "complete PEM"),
        (
            {
                "certificate-authority-data": encoded(AUTHORITY.pem),
                "insecure-skip-tls-verify": True,
            },
            None,
            "contradicts",
        ),
        ({}, {}, "no credentials"),
        ({}, {"token": "hunter2\r\nX-Other: 1"}, "one line"),
        ({}, {"token": "Bearer hunter2"}, "without the word Bearer"),
        ({}, {"token": "hunter2", "as": "me\nX-Other: 1"}, "one line"),
        ({}, {"token": "hunter2", "username": "me"}, "remove one"),
        ({}, {**CERTIFICATE, "client-key-data": ""}, "go together"),
        ({}, {**CERTIFICATE, "client-key-data": encoded(SOMEBODY_ELSE.key_pem)}, "not the key of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_values_are_named_but_not_echoed(cluster, user, expected):
    [violation] = refusal(kubeconfig(cluster, user)).violations
    assert expected in violation.message


def test_a_key_with_a_passphrase_is_explained():
    locked = serialization.load_pem_private_key(ME.key_pem.encode(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"hunter2"),
    )
    user = {**CERTIFICATE, "client-key-data": encoded(locked.decode())}
    assert "passphrase" in str(refusal(kubeconfig(user=user)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" \n", "is empty"),
        (encoded(SEVERAL), "is base64"),
        ("~/.kube/config", "file's path"),
        ("C:\\Users\\nora\\.kube\\config", "file's path"),
        (json.dumps(SEVERAL), "once too often"),
        ("kind: Secret", "another kind"),
        ("clusters: {a: b}", "must be a list"),
        ("hunter2", "not a kubeconfig"),
    ],
    ids=lambda value: value[:16],
)
def test_something_other_than_the_text_is_recognised(text, expected):
    assert expected in str(refusal(text))


KEYS = st.sampled_from(
    [
        *("server", "proxy-url", "tls-server-name", "insecure-skip-tls-verify"),
        *("certificate-authority-data", *CERTIFICATE, "token", "username", "password"),
        *("as", "as-groups", "as-user-extra"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.text().map("https://{}".format),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@given(KEYS, VALUES)
def test_any_value_is_either_refused_or_exported_with_the_same_meaning(key, value):
    try:
        access = parse_kubeconfig(kubeconfig({key: value}, {**CERTIFICATE, key: value}), None)
    except BadInput:
        return
    assert parse_kubeconfig(access.to_kubeconfig(), None) == access
