"""Which rights a release runs with after a caller's change, and what a caller may see of it.

No change adds to a release's rights unless it says `runAs: CALLER`, because others may have chosen
its chart. A change by somebody with fewer rights takes the release over: it loses the rest.
"""

from collections.abc import Collection, Iterator

from entities.access.accounts import Role
from entities.access.held_groups import acts_somewhere_in, held_groups
from entities.access.impersonation import group_name, user_name
from entities.access.rules import Action, Caller
from entities.charts.change import whole_url
from entities.errors import Forbidden
from entities.names import some_of
from entities.records.record import SYSTEM
from entities.releases.identity import ReleaseIdentity, ReleaseRunAs
from entities.releases.release import HelmRelease
from entities.releases.spec import HelmChartSpecIn, ReleaseSecrets

_MAX_NAMES = 5


def require_some_namespace(caller: Caller, cluster: str) -> None:
    """Before a release is looked up. Its own namespace is checked once it is found."""
    if not acts_somewhere_in(caller.scope, cluster):
        caller.require(Action.CHANGE_RELEASE, cluster)


def require_namespace(caller: Caller, release: HelmRelease) -> None:
    caller.require(Action.CHANGE_RELEASE, release.cluster_name, release.namespace)


def identity_of(caller: Caller, cluster: str) -> ReleaseIdentity | None:
    """None for a member of the whole cluster, whose releases use the server's own credentials."""
    if caller.may(Action.CHANGE_RELEASE, cluster):
        return None
    return ReleaseIdentity(**vars(caller.impersonation_in(cluster)))


def shared_identity(caller: Caller, release: HelmRelease) -> ReleaseIdentity | None:
    """The rights that both the caller and the release have."""
    own, its = identity_of(caller, release.cluster_name), release.runs_as
    if own is None or its is None:
        return own or its
    groups = held_groups(caller.scope, release.cluster_name, its.groups)
    return ReleaseIdentity(user=own.user, groups=groups)


def namespace_group(namespace: str) -> str:
    return group_name(Role.MEMBER, namespace)


def has_rights_of(caller: Caller, release: HelmRelease) -> bool:
    return holds_groups(caller, release.cluster_name, release.groups)


def holds_groups(caller: Caller, cluster: str, groups: Collection[str] | None) -> bool:
    """None stands for the server's own rights."""
    if groups is None:
        return caller.may(Action.CHANGE_RELEASE, cluster)
    return len(held_groups(caller.scope, cluster, groups)) == len(groups)


def may_read_values(caller: Caller, release: HelmRelease) -> bool:
    """Once they are deployed, Helm's Secret shows them to every member of the namespace."""
    is_member = caller.may(Action.READ_RELEASE_SECRETS, release.cluster_name, release.namespace)
    return is_member and (release.is_rolled_out or has_rights_of(caller, release))


def identity_after(
    caller: Caller, release: HelmRelease, run_as: ReleaseRunAs | None
) -> ReleaseIdentity | None:
    if run_as is ReleaseRunAs.CALLER:
        return identity_of(caller, release.cluster_name)
    if run_as is ReleaseRunAs.NAMESPACE and release.runs_as is None:
        # Not the caller's user, to which the cluster may have bound roles of its own.
        own = identity_of(caller, release.cluster_name)
        user = own.user if own else user_name(SYSTEM.user_id)
        return ReleaseIdentity(user=user, groups=[namespace_group(release.namespace)])
    return shared_identity(caller, release)


def asks_for_other_rights(
    caller: Caller, release: HelmRelease, run_as: ReleaseRunAs | None
) -> bool:
    if run_as is ReleaseRunAs.CALLER:
        return identity_of(caller, release.cluster_name) != release.runs_as
    return run_as is ReleaseRunAs.NAMESPACE and release.runs_as is None


def require_may_take_over(
    caller: Caller,
    before: HelmRelease,
    secrets: ReleaseSecrets,
    given: HelmChartSpecIn,
) -> None:
    """`secrets` are those that the caller could read afterwards."""
    if not has_rights_of(caller, before):
        for obstacle in _obstacles(caller, before, secrets, given):
            raise runs_with_more(before, obstacle)


def runs_with_more(release: HelmRelease, obstacle: str) -> Forbidden:
    return Forbidden(
        f"The release {release.metadata.name!r} runs with more rights than you have in cluster "
        f"{release.cluster_name!r}, and {obstacle}. Ask somebody who has those rights to make the "
        "change, or to hand the release over with runAs: NAMESPACE."
    )


def end_hand_over(before: HelmRelease, after: HelmRelease, secrets: ReleaseSecrets) -> None:
    """Drops what belongs to a release's former rights, if they have changed."""
    if before.groups == after.groups:
        return
    after.status.report, secrets.earlier_files = None, []
    if before.groups is not None and not (after.groups and after.groups < before.groups):
        after.status.ledger.trusted = []


def require_own_logins(
    caller: Caller,
    before: HelmRelease,
    after: HelmRelease,
    secrets: ReleaseSecrets,
    given: HelmChartSpecIn,
) -> None:
    """By a grant, a stored login fetches only the chart that it was given for."""
    old, new = before.spec, after.spec
    is_same_chart = (old.repository, old.chart_name) == (new.repository, new.chart_name)
    if new.provider_secret_name and not (
        is_same_chart and old.provider_secret_name == new.provider_secret_name
    ):
        caller.require(Action.USE_PROVIDER_SECRET)
    if is_same_chart or caller.may(Action.USE_PROVIDER_SECRET):
        return
    password = given.repo_credentials.password if given.repo_credentials else None
    kept = {
        "repoCredentials": secrets.repo_password not in ("", password),
        "repoKeyPem": secrets.repo_key_pem not in ("", given.repo_key_pem),
        "chartRepoURL": new.sealed_url_id and whole_url(new, secrets) != given.chart_repo_url,
    }
    if names := [name for name, is_kept in kept.items() if is_kept]:
        raise Forbidden(
            "The release's stored login is for its present chart. To get another, update the "
            f"release with {' and '.join(names)} in full, or without a login."
        )


def _obstacles(
    caller: Caller,
    before: HelmRelease,
    secrets: ReleaseSecrets,
    given: HelmChartSpecIn,
) -> Iterator[str]:
    crds = [each.ref for each in before.status.ledger.crds or ()]
    if outside := [
        f"{each.kind} {each.name}"
        for each in (before.status.resources or []) + crds
        if not caller.may(Action.CHANGE_RELEASE, before.cluster_name, each.namespace or None)
    ]:
        yield f"has objects outside your namespaces: {some_of(outside, _MAX_NAMES)}"
    sent = given.document()
    texts = {"valuesYaml": secrets.values_yaml, "manifests": secrets.manifests}
    texts |= {str(k): v for k, v in secrets.scripts.items()}
    if hidden := [name for name, text in texts.items() if text not in ("", sent.get(name))]:
        yield f"your change would keep its {' and '.join(hidden)}, which you may not read"
    if secrets.values not in ({}, given.values) and not before.is_rolled_out:
        yield "your change would keep values that are not deployed, which you may not read"
