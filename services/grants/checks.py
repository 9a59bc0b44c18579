"""Checks that the issuers and clusters that a grant names can give what it says."""

from collections.abc import Iterator

from adapters.mongo.store import Store
from adapters.oidc import Issuers
from entities.access.coverage import Coverage
from entities.access.grant_inputs import issuer_of
from entities.access.grants import Grant, GrantSpec
from entities.access.hosts import COVERAGE_PATHS
from entities.access.issuers import is_email
from entities.base import value_at
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput, Violation
from entities.hosted_clusters.cluster import HOST_CLUSTER
from entities.names import some_of
from entities.records.conditions import In, Not, any_of
from entities.records.kind import NAME


def admitting(issuers: Issuers, account: str) -> list[str]:
    """The URLs of the issuers whose rules give a role in the account."""
    return [url for url, each in issuers.by_url.items() if each.trusted.admits_to(account)]


def issuer_choices(urls: list[str]) -> str:
    if not urls:
        return "no sign-in rule admits anybody to this account"
    return f"sign-in rules admit to this account from {some_of(urls)}"


async def check_grant(tx: Store, urls: list[str], grant: Grant, before: GrantSpec | None) -> None:
    """Only new names must exist, so a manifest still applies once a cluster or issuer has gone."""
    before = before or GrantSpec(role=grant.spec.role)
    faults = [*_issuer_faults(grant.spec, before, urls), *await _cluster_faults(tx, grant, before)]
    if faults:
        raise BadInput(faults).under("grant.spec")


def _issuer_faults(spec: GrantSpec, before: GrantSpec, urls: list[str]) -> Iterator[Violation]:
    choices, known = issuer_choices(urls), {*urls, before.issuer} - {None}
    if (spec.groups or any(map(is_email, spec.subjects))) and spec.issuer not in known:
        yield Violation("issuer", f"must say whose groups and addresses are meant; {choices}")
    new = set(spec.subjects).difference(before.subjects)
    if foreign := sorted(repr(each) for each in new if issuer_of(each) not in (None, *urls)):
        yield Violation("subjects", f"{some_of(foreign)} cannot sign in; {choices}")


async def _cluster_faults(tx: Store, grant: Grant, before: GrantSpec) -> list[Violation]:
    spec, clusters = grant.spec, tx.records(CLUSTERS, grant.account_name)
    concerned = any_of({NAME: In(spec.cluster_names)}, {HOST_CLUSTER: Not(None)})
    found = await clusters.documents(concerned, COVERAGE_PATHS)
    if spec.cluster_selector and (hosts := {value_at(each, HOST_CLUSTER) for each in found}):
        found += await clusters.documents({NAME: In(hosts)}, COVERAGE_PATHS)
    coverage, faults = Coverage(found), []
    new = sorted(set(spec.cluster_names).difference(before.cluster_names))
    if unknown := [repr(name) for name in new if name not in coverage]:
        faults.append(f"there is no cluster {some_of(unknown)}; create it, or apply it too")
    for host, hosted in coverage.withheld_hosts(grant).items():
        faults.append(
            f"covers {host!r}, which holds the keys of the hosted cluster {some_of(hosted)}; "
            "cover that too, or name namespaces"
        )
    path = "clusterSelector" if spec.cluster_selector else "clusterNames"
    return [Violation(path, each) for each in faults]
