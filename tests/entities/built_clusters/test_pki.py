from datetime import timedelta

import pytest
from cryptography import x509

from entities.base import now
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import ClusterPki, issue_leaf
from entities.clusters.kubeconfig import parse_kubeconfig
from tests.support.wrong_clock import NINE_HOURS, clock_off_by, is_valid

PKI = ClusterPki.generate()
URL = "https://127.0.0.1:6443"
HOUR = timedelta(hours=1)


def read(pem):
    return x509.load_pem_x509_certificate(pem.encode())


@pytest.mark.parametrize(
    ("distribution", "signer"),
    [(Distribution.K3S, PKI.client_ca), (Distribution.KUBEADM, PKI.server_ca)],
)
def test_access_is_a_short_lived_administrator_of_the_distributions_client_ca(distribution, signer):
    access = PKI.access(distribution, URL, "ci", HOUR)
    client, authority = read(access.client_certificate), read(signer.certificate)
    client.verify_directly_issued_by(authority)
    assert client.subject.rfc4514_string() == "CN=ci,O=system:masters"
    assert client.not_valid_before_utc < now() < client.not_valid_after_utc <= now() + HOUR
    assert (
        client.extensions.get_extension_for_class(x509.AuthorityKeyIdentifier).value.key_identifier
        == authority.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value.digest
    )
    assert access.certificate_authority == PKI.server_ca.certificate
    assert parse_kubeconfig(access.to_kubeconfig(), None).server == URL


def test_a_long_user_name_is_cut_to_what_a_certificate_holds():
    access = PKI.access(Distribution.K3S, URL, "a" + "é" * 100, HOUR)
    assert read(access.client_certificate).subject.rfc4514_string().startswith(f"CN=a{'é' * 31},")


def test_it_survives_storage_and_shows_no_secret():
    assert ClusterPki.model_validate_json(PKI.model_dump_json()) == PKI
    assert not any(each in repr(PKI) for each in ("PRIVATE", PKI.server_token, PKI.agent_token))


def test_authorities_are_valid_whatever_the_clock_said_when_they_were_made(monkeypatch):
    monkeypatch.setattr("entities.built_clusters.pki.now", lambda: now() + timedelta(days=400))
    assert is_valid(ClusterPki.generate().server_ca.certificate)


def test_an_authority_that_is_not_yet_valid_is_backdated_and_keeps_its_trust():
    with clock_off_by(NINE_HOURS):
        early = ClusterPki.generate()
    valid = early.valid_now()
    for name in ("server_ca", "client_ca", "front_proxy_ca", "etcd_ca", "etcd_peer_ca"):
        old, new = getattr(early, name), getattr(valid, name)
        assert (is_valid(old.certificate), is_valid(new.certificate)) == (False, True)
        assert (
            read(new.certificate).not_valid_after_utc >= read(old.certificate).not_valid_after_utc
        )
        for signer, verifier in ((old, new), (new, old)):
            leaf = read(issue_leaf(signer, "someone", HOUR).certificate)
            leaf.verify_directly_issued_by(read(verifier.certificate))
    assert valid.valid_now() == valid


def test_a_clock_that_is_decades_behind_replaces_no_authority():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("entities.built_clusters.pki.now", lambda: now().replace(year=1972))
        assert PKI.valid_now() == PKI
