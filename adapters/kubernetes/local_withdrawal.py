"""Removes what attaching put into a cluster, using the user's credentials.

Records of several accounts or servers can share one ServiceAccount. Each that uses it has an
annotation on it, and it goes with the last of them.
"""

import base64
from collections.abc import Mapping
from dataclasses import dataclass

from adapters.kubernetes.client import KubeClient, segment
from adapters.kubernetes.failures import Failure, tolerating
from adapters.kubernetes.local_enrolment import IN_NAMESPACE, NAMESPACE, Level, connected
from adapters.kubernetes.owned_objects import OwnedObjects
from entities.agents import bundle as agent
from entities.agents.agent import cluster_id_in
from entities.base import Document, value_at
from entities.bindings.objects import (
    CLUSTER_ROLE_BINDINGS,
    CLUSTER_ROLES,
    MANAGED_BY,
    OWNER_LABEL,
    SERVICE_ACCOUNT_ANNOTATION,
)
from entities.clusters.kubeconfig import ClusterAccess

_MARK = "fleetgraph.io/used-by-"
_ACCOUNTS = (*(level.value for level in Level), agent.NAME)
_AGENT_SECRET = f"{IN_NAMESPACE}/secrets/{agent.NAME}"


@dataclass(frozen=True)
class Attachment:
    id: str | None
    """That of the record; None if it was deleted earlier."""
    description: str
    """Names the record, its account and its server."""


async def mark_as_used(user: ClusterAccess, record: Attachment, account: str | None) -> None:
    """Marks `account`, given as NAMESPACE/NAME, and the agent's if the agent is the record's."""
    async with connected(user) as cluster:
        names = [name for name in _ACCOUNTS if account == f"{NAMESPACE}/{name}"]
        if await _record_of_agent(cluster) == record.id:
            names.append(agent.NAME)
        for name in names:
            await _annotate(cluster, name, {f"{_MARK}{record.id}": record.description})


async def withdraw(
    user: ClusterAccess, record: Attachment, other_users: Mapping[str, str]
) -> list[str]:
    """Returns what it did. `other_users` names a record that is known to use a NAMESPACE/NAME."""
    async with connected(user) as cluster:
        if record.id:
            await (await OwnedObjects.read(cluster, record.id)).remove_others()
        bindings = cluster.items(CLUSTER_ROLE_BINDINGS.path(), {"labelSelector": OWNER_LABEL})
        bound = {
            each["metadata"]["labels"][OWNER_LABEL]: account
            async for each in bindings
            if (account := _annotations(each).get(SERVICE_ACCOUNT_ANNOTATION))
        }
        done = [await _withdraw(cluster, record, name, bound, other_users) for name in _ACCOUNTS]
    return [each for each in done if each]


async def _withdraw(
    cluster: KubeClient,
    record: Attachment,
    name: str,
    bound: Mapping[str, str],
    other_users: Mapping[str, str],
) -> str | None:
    account = f"{NAMESPACE}/{name}"
    annotations = _annotations(await cluster.find(_account_path(name)) or {})
    marks = {k.removeprefix(_MARK): it for k, it in annotations.items() if k.startswith(_MARK)}
    own = {key for key, it in marks.items() if key == record.id or it == record.description}
    if not own:
        return None
    others = {key: it for key, it in marks.items() if key not in own}
    for key in (key for key, it in bound.items() if it == account):
        others.setdefault(key, f"the record whose bindings have the label {OWNER_LABEL}={key}")
    if name == agent.NAME and (served := await _record_of_agent(cluster)) and served not in own:
        others.setdefault(served, f"the record {served}")
    what = "the agent" if name == agent.NAME else f"the ServiceAccount {account}"
    if user := next(iter(others.values()), other_users.get(account)):
        await _annotate(cluster, name, {f"{_MARK}{key}": None for key in own - others.keys()})
        return f"Kept {what}, because {user} uses it too"
    if not _is_ours(await cluster.find(_account_path(name))):
        return f"Kept {what}, because attaching did not create it"
    for path in await _paths_of(cluster, name):
        if _is_ours(await cluster.find(path)):
            await cluster.delete_if_present(path)
    return f"Removed {what}, with its token and its binding"


async def _paths_of(cluster: KubeClient, name: str) -> list[str]:
    """The account comes last, so that its marks let an interrupted withdrawal be repeated."""
    own = [f"{IN_NAMESPACE}/secrets/{name}-token", CLUSTER_ROLES.path(name)]
    if name == agent.NAME:
        files = cluster.items(agent.CONFIG_MAPS, {"labelSelector": f"{agent.NAME_LABEL}={name}"})
        own = [agent.DEPLOYMENT, _AGENT_SECRET]
        own += [f"{agent.CONFIG_MAPS}/{segment(it['metadata']['name'])}" async for it in files]
    return [*own, CLUSTER_ROLE_BINDINGS.path(name), _account_path(name)]


async def _record_of_agent(cluster: KubeClient) -> str | None:
    token = value_at(await cluster.find(_AGENT_SECRET) or {}, "data.token") or ""
    return cluster_id_in(base64.b64decode(token).decode(errors="replace").strip())


async def _annotate(cluster: KubeClient, name: str, annotations: Document) -> None:
    with tolerating(Failure.NOT_FOUND):
        await cluster.patch(_account_path(name), {"metadata": {"annotations": annotations}})


def _account_path(name: str) -> str:
    return f"{IN_NAMESPACE}/serviceaccounts/{name}"


def _annotations(found: Document) -> dict[str, str]:
    return value_at(found, "metadata.annotations") or {}


def _is_ours(found: Document | None) -> bool:
    labels = value_at(found or {}, "metadata.labels") or {}
    return MANAGED_BY.items() <= labels.items() or labels.get(agent.NAME_LABEL) == agent.NAME
