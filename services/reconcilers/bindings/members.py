"""Binds the members of namespaces, once they cannot reach beyond them."""

import asyncio
from collections.abc import Set

from adapters.kubernetes import Failure, KubeClient, segment, tolerating
from adapters.kubernetes.owned_objects import OwnedObjects
from entities.access.accounts import Role
from entities.access.impersonation import group_name
from entities.base import Document, value_at
from entities.bindings.namespaces import (
    ENFORCE_LABEL,
    account_namespaces,
    enforced_level,
    is_reserved,
    leads_to_whole_cluster,
    new_namespace,
)
from entities.bindings.objects import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, member_binding
from entities.bindings.pod_policy import SAME_AS_POLICY, pod_policy
from entities.timing import TIMING
from services.reconcilers.bindings.report import NotBound, Report

_NAMESPACES = "/api/v1/namespaces"
_WHOLE_CLUSTER = "so its members would gain the whole cluster"
_ENFORCE = f"To prevent that, label it {ENFORCE_LABEL}=baseline."


class NamespaceMembers:
    def __init__(self, kube: KubeClient, owned: OwnedObjects, owner: str, report: Report) -> None:
        self._kube, self._owned, self._owner, self._report = kube, owned, owner, report
        self._with_privileged_pods: set[str] = set()

    async def bind(self, names: Set[str]) -> None:
        if not names:
            return
        report = self._report
        report.seen_namespaces = set(names & set(report.previous.seen_namespaces))
        report.privileged_namespaces = set(names & set(report.previous.privileged_namespaces))
        with report.attempt("No namespace's members are bound"):
            levels, widening = {}, await self._widening_bindings(names)
            for name in sorted(names):
                with report.preparing(Role.MEMBER, name):
                    _require_contained(name, widening.get(name))
                    levels[name] = await self._prepare(name)
            if levels:
                await self._keep_off_nodes(levels)
            for name in levels:
                with report.binding(Role.MEMBER, name):
                    await self._owned.keep(member_binding(self._owner, name))

    async def _widening_bindings(self, names: Set[str]) -> dict[str, str]:
        """By namespace. A member can use the token of any ServiceAccount in theirs."""
        found: dict[str, str] = {}
        async for binding in self._kube.items(CLUSTER_ROLE_BINDINGS.path()):
            if held := {
                it for it in account_namespaces(binding) if it in names and not is_reserved(it)
            }:
                path = CLUSTER_ROLES.path(segment(binding["roleRef"]["name"]))
                if leads_to_whole_cluster(await self._kube.find(path) or {}):
                    found |= dict.fromkeys(held, binding["metadata"]["name"])
        return found

    async def _prepare(self, name: str) -> str | None:
        """Returns the Pod Security level that the namespace enforces."""
        path, report = f"{_NAMESPACES}/{segment(name)}", self._report
        namespace: Document | None = await self._kube.find(path)
        if namespace is None and name not in report.seen_namespaces:
            with tolerating(Failure.CONFLICT):
                await self._kube.create(_NAMESPACES, new_namespace(name))
            namespace = await self._kube.get(path)
        report.seen_namespaces.add(name)
        if namespace is None or value_at(namespace, "metadata.deletionTimestamp"):
            report.privileged_namespaces.discard(name)
            raise NotBound("the namespace was deleted. Create it again, or change the grant.")
        level = enforced_level(namespace)
        if level != "privileged" and level is not None:
            report.privileged_namespaces.discard(name)
        elif level is None and name not in report.privileged_namespaces:
            labelled = {"metadata": {"labels": SAME_AS_POLICY}}
            warnings = await self._kube.warnings_about(path, labelled)
            if any("violate the new PodSecurity" in each for each in warnings):
                self._with_privileged_pods.add(name)
                # Once members are bound the pod may be theirs, made privileged by a webhook.
                if group_name(Role.MEMBER, name) not in report.previous.groups:
                    report.privileged_namespaces.add(name)
        return level

    async def _keep_off_nodes(self, levels: dict[str, str | None]) -> None:
        report, has_policy = self._report, False
        with tolerating(Failure.NOT_FOUND):
            for each in pod_policy(self._owner, levels, report.privileged_namespaces):
                await self._owned.keep(each)
            has_policy = True
        for name, level in levels.items():
            if level == "privileged":
                risk = "allows privileged pods"
            elif level is None and not has_policy:
                risk = "enforces no Pod Security level, and the cluster has no admission policies"
            elif name in report.privileged_namespaces or name in self._with_privileged_pods:
                risk = "has run privileged pods"
            else:
                continue
            report.warnings.append(
                f"The namespace {name} {risk}, so its members can take over nodes. {_ENFORCE}"
            )
        unenforced = {group_name(Role.MEMBER, name) for name, it in levels.items() if it is None}
        if has_policy and not unenforced.issubset(report.previous.groups):
            await asyncio.sleep(TIMING.policy_activation)


def _require_contained(name: str, widening_binding: str | None) -> None:
    if is_reserved(name):
        raise NotBound(f"the namespace holds the cluster's credentials, {_WHOLE_CLUSTER}.")
    if widening_binding:
        raise NotBound(
            f"the ClusterRoleBinding {widening_binding} gives an admin's rights to a "
            f"ServiceAccount in the namespace, {_WHOLE_CLUSTER}. Move that workload to another "
            "namespace, or narrow its role."
        )
