"""The terms by which a workload is found from its owner, its release and its claims, and a claim
from its workloads. All lie in one array, so that one index serves every such list.

A StatefulSet's claims are named `TEMPLATE-NAME-ORDINAL`. They outlive its pods and have no owner by
default, so only their names tell whose they are.
"""

import re

from entities.base import Document, text_at, value_at
from entities.mirror.descriptor import NAMESPACE, Source
from entities.records.conditions import In
from entities.records.kind import CLUSTER_NAME, NAME
from entities.workloads.owners import OWNER_GROUP, OWNER_KIND, OWNER_NAME, object_at

LINKS = "status.links"
BY_LINK = (CLUSTER_NAME, LINKS)
_CLAIM, _ANY_ORDINAL = "claim/", "#"
_ORDINAL = re.compile(r"(?<=-)[0-9]+\Z")


def links_of_workload(workload: Document) -> list[str]:
    name, namespace = text_at(workload, NAME), text_at(workload, NAMESPACE)
    templates = value_at(workload, "spec.claimTemplates") or ()
    claims = [*(value_at(workload, "spec.claimNames") or ())]
    claims += [f"{each}-{name}-{_ANY_ORDINAL}" for each in templates]
    links = [f"{_CLAIM}{namespace}/{each}" for each in claims]
    if owner := value_at(workload, "status.owner"):
        links.append(_owner(namespace, owner.get("apiGroup"), owner["kind"], owner["name"]))
    if release := value_at(workload, "status.installedBy"):
        links.append(_release(release["namespace"], release["name"]))
    return links


def claim_with_links(_source: Source, claim: Document) -> Document:
    return claim | {"status": object_at(claim, "status") | {"links": links_of_claim(claim)}}


def pods_of(workload: Document) -> Document:
    return {
        CLUSTER_NAME: workload[CLUSTER_NAME],
        NAMESPACE: value_at(workload, NAMESPACE),
        OWNER_NAME: value_at(workload, NAME),
        OWNER_KIND: workload["kind"],
        OWNER_GROUP: group_of(workload),
    }


def workloads_owned_by(owner: Document) -> Document:
    link = _owner(text_at(owner, NAMESPACE), group_of(owner), owner["kind"], text_at(owner, NAME))
    return {CLUSTER_NAME: owner[CLUSTER_NAME], LINKS: link}


def workloads_of_release(cluster: str, namespace: str, name: str) -> Document:
    return {CLUSTER_NAME: cluster, LINKS: _release(namespace, name)}


def workloads_of_claim(claim: Document) -> Document:
    return {CLUSTER_NAME: claim[CLUSTER_NAME], LINKS: In(links_of_claim(claim))}


def claims_of(workload: Document) -> Document:
    links = [each for each in links_of_workload(workload) if each.startswith(_CLAIM)]
    return {CLUSTER_NAME: workload[CLUSTER_NAME], LINKS: In(links)}


def group_of(workload: Document) -> str:
    return text_at(workload, "apiVersion").rpartition("/")[0]


def links_of_claim(claim: Document) -> list[str]:
    link = f"{_CLAIM}{text_at(claim, NAMESPACE)}/{text_at(claim, NAME)}"
    return sorted({link, _ORDINAL.sub(_ANY_ORDINAL, link)})


def _owner(namespace: str, group: str | None, kind: str, name: str) -> str:
    return f"owner/{namespace}/{group or ''}/{kind}/{name}"


def _release(namespace: str, name: str) -> str:
    return f"release/{namespace}/{name}"
