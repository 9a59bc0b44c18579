from datetime import timedelta
from ipaddress import IPv4Address

from cryptography import x509

from adapters.versions import read_versions
from entities.base import now
from entities.built_clusters.inputs import ClusterSpecIn
from entities.built_clusters.pki import ClusterPki
from entities.hosted_clusters import pki, rules
from entities.hosted_clusters.pki import LIFETIME, RENEW_BEFORE, Leaf, Leaves, current_leaves
from tests.support.wrong_clock import NINE_HOURS, clock_off_by, is_valid

AUTHORITIES = ClusterPki.generate()
WANTED = ClusterSpecIn(cloud_provider="hosted", service_cidr="10.9.0.0/24", dns_domain="ci.test")
SPEC = rules.plan(read_versions(), "team", rules.with_defaults(read_versions(), WANTED))


def leaves(known=None, api_names=("api.test",)):
    stored = known and Leaves.model_validate_json(known.model_dump_json())
    return current_leaves(AUTHORITIES, stored, SPEC, api_names, ["*.etcd.test"])


def replaced(before, after):
    return {leaf for leaf in Leaf if before.issued[leaf] != after.issued[leaf]}


def certificate(pair):
    return x509.load_pem_x509_certificate(pair.certificate.encode())


def test_the_api_server_is_named_as_clients_and_its_own_pods_call_it():
    extensions = certificate(leaves().issued[Leaf.API_SERVER]).extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value

    assert {"api.test", "kubernetes.default.svc.ci.test"} <= {
        *names.get_values_for_type(x509.DNSName)
    }
    assert IPv4Address("10.9.0.1") in names.get_values_for_type(x509.IPAddress)


def test_only_the_api_server_and_etcd_have_certificates_that_etcd_trusts():
    etcd_ca = certificate(AUTHORITIES.etcd_ca).subject
    issued = leaves().issued
    trusted = {leaf for leaf in Leaf if certificate(issued[leaf]).issuer == etcd_ca}
    assert trusted == {Leaf.ETCD, Leaf.ETCD_CLIENT}


def test_a_new_address_replaces_only_the_certificate_that_names_it():
    first = leaves()
    assert replaced(first, leaves(first, ["other.test"])) == {Leaf.API_SERVER}


def test_certificates_are_kept_until_they_are_due_and_renewed_before_they_expire(monkeypatch):
    first, due = leaves(), now() + LIFETIME - RENEW_BEFORE
    assert due < certificate(first.issued[Leaf.ETCD]).not_valid_after_utc

    monkeypatch.setattr(pki, "now", lambda: due - timedelta(hours=1))
    assert replaced(first, leaves(first)) == set()
    monkeypatch.setattr(pki, "now", lambda: due + timedelta(hours=1))
    assert replaced(first, leaves(first)) == set(Leaf)


def test_certificates_that_are_not_yet_valid_are_replaced_once():
    with clock_off_by(NINE_HOURS):
        early = leaves()
    valid = leaves(early)
    assert all(is_valid(each.certificate) for each in valid.issued.values())
    assert replaced(valid, leaves(valid)) == set()


def test_a_clock_that_is_years_behind_issues_none_that_has_expired():
    first = leaves()
    with clock_off_by(timedelta(days=-800)):
        second = leaves(first)
    assert all(is_valid(each.certificate) for each in second.issued.values())
