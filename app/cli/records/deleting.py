"""Deleting records, dependants first."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from app.cli.client.api import ApiClient
from app.cli.client.terminal import note, say
from app.cli.kinds.descriptor import Deletion
from app.cli.kinds.own import BYOK_CLUSTER, CLUSTER, NODE_POOL
from app.cli.records.lookup import Found, find, scope_arguments
from app.cli.records.targets import Target, covered
from app.cli.records.waiting import Deadline, look, wait_for
from entities.errors import Conflict, Forbidden, InUse, NotFound, Unsupported

_PROTECTION = "deletionProtection"
_ROLE = "{ infra_me { role } }"
_VOLUME_FIELDS = [f"localVolumes.{each}" for each in ("name", "claim", "machineName")]


@dataclass(frozen=True)
class DeleteOptions:
    wait: bool
    cascade: bool
    force: bool
    deadline: Deadline
    destroy_volumes: bool
    skip_hooks: bool


def delete(api: ApiClient, targets: Sequence[Target], options: DeleteOptions) -> None:
    for target in targets:
        _deletion_of(target)
    found = [each for target in targets for each in _present(api, target)]
    # Check first: the server would only refuse after the releases and pools are deleted.
    if protected := [each.target for each in found if each.record.get(_PROTECTION)]:
        raise Conflict(
            f"Nothing was deleted, because {protected[0]} is protected. "
            f"First apply it with `{_PROTECTION}: false`."
        )
    present = list(dict.fromkeys(each.target for each in found))
    going = {each.name for each in present if each.kind is CLUSTER}
    if options.cascade:
        present = [each for each in present if each.cluster not in going]
    _require_role_for_clusters(api, present)
    pending: list[Target] = []
    for _, stage in groupby(sorted(present, key=_stage), _stage):
        # Releases cannot be uninstalled once their cluster is deleted.
        wait_for(api, pending, "DELETED", options.deadline, quiet=False)
        pending = _delete_stage(api, list(stage), options)
        pools = [each for each in pending if each.kind is NODE_POOL and not options.destroy_volumes]
        for pool in pools:
            if (volumes := _kept_volumes(api, pool)) and pool.cluster in going:
                pending.remove(pool)  # The cluster's deletion removes its remaining machines.
            elif volumes:
                _explain_kept(pool, volumes)
    if options.wait:
        wait_for(api, pending, "DELETED", options.deadline, quiet=False)


def _require_role_for_clusters(api: ApiClient, targets: list[Target]) -> None:
    """A grant would let a cluster's releases and pools go, and then not the cluster."""
    clusters = [each for each in targets if each.kind in covered(CLUSTER)]
    if 0 < len(clusters) < len(targets) and api.one(_ROLE)["role"] in ("guest", "viewer"):
        raise Forbidden(
            f"Nothing was deleted, because {clusters[0]} needs the role member in the account, "
            "which no grant replaces. Leave it out, or ask an admin."
        )


def _present(api: ApiClient, target: Target) -> list[Found]:
    try:
        found = find(api, target, lambda kind: [_PROTECTION] if kind in covered(CLUSTER) else [])
    except NotFound:  # It was deleted with its cluster or VPN.
        found = []
    if not found and target.name:
        say(f"{target} not found")
    elif not found:
        note(f"No {target} found.")
    return found


def _delete_stage(api: ApiClient, targets: list[Target], options: DeleteOptions) -> list[Target]:
    """Returns those that are not gone yet. A cluster may have to outlast those that it hosts."""
    pending, in_use = [], []
    for target in targets:
        try:
            pending += _delete_one(api, target, options)
        except InUse as refusal:
            in_use.append(target)
            if len(in_use) == len(targets):
                raise refusal
    if not in_use:
        return pending
    wait_for(api, pending, "DELETED", options.deadline, quiet=False)
    return _delete_stage(api, in_use, options)


def _delete_one(api: ApiClient, target: Target, options: DeleteOptions) -> list[Target]:
    deletion = _deletion_of(target)
    texts = scope_arguments(target) | {deletion.name_argument: str(target.name)}
    declared = ", ".join(f"${name}: String!" for name in texts)
    passed = [f"{name}: ${name}" for name in texts]
    given = vars(options) | {
        "destroyVolumes": options.destroy_volumes,
        "skipHooks": options.skip_hooks,
    }
    passed += [f"{flag}: true" for flag in deletion.flags if given[flag]]
    api.call(f"mutation ({declared}) {{ {deletion.field}({', '.join(passed)}) }}", **texts)
    is_gone = look(api, target, "DELETED", 0)["outcome"] == "REACHED"
    say(f"{target} {'deleted' if is_gone else 'deleting'}")
    if target.kind is BYOK_CLUSTER and sys.stderr.isatty():
        note("The access that attaching created stays. `fleetgraph cluster detach` withdraws it.")
    return [] if is_gone else [target]


def _deletion_of(target: Target) -> Deletion:
    if target.kind.deletion is None:
        raise Unsupported(
            f"fleetgraph only mirrors {target.kind.plural}. Delete them with kubectl."
        )
    return target.kind.deletion


def _stage(target: Target) -> int:
    return _deletion_of(target).stage


def _kept_volumes(api: ApiClient, pool: Target) -> list[str]:
    return [
        f"{each['name']} (claim {each['claim'] or 'none'}) on {each['machineName']}"
        for found in find(api, pool, lambda _: _VOLUME_FIELDS)
        for each in found.record["localVolumes"]
    ]


def _explain_kept(pool: Target, volumes: list[str]) -> None:
    note(f"{pool} keeps the machines that hold these local volumes:")
    for volume in volumes:
        note(f"  {volume}")
    note("Move the data and delete the volumes, or delete it again with --destroy-volumes.")
