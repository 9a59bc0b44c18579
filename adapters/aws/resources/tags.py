"""The tags and the keys of `Network.details` by which everything is found again."""

import hashlib
from typing import Any, TypeAlias

from entities.clouds.cloud import Owner

Json: TypeAlias = dict[str, Any]

INSTALLATION = "fleetgraph-installation"
ACCOUNT = "fleetgraph-account"
CLUSTER_ID = "fleetgraph-cluster-id"
CLUSTER = "fleetgraph-cluster"
NAME = "fleetgraph-name"
"""Tells a cluster's resources of one type apart. `Name` is for people, who may edit it."""
INSTANCE = "fleetgraph-instance"
"""On a join secret: the ARN of the one instance that may read it."""

# Each of these details holds an id or an ARN.
NODE_GROUP, API_GROUP, ADDRESS, TARGET_GROUP = "nodeGroup", "apiGroup", "address", "targetGroup"


def tags_for(owner: Owner, name: str, *extra: Json) -> list[Json]:
    tags = {
        INSTALLATION: owner.installation_id,
        ACCOUNT: owner.account_name,
        CLUSTER_ID: owner.cluster_id,
        CLUSTER: owner.cluster_name,
        NAME: name,
        "Name": name if name.startswith(owner.cluster_name) else f"{owner.cluster_name}-{name}",
    }
    return [*({"Key": key, "Value": value} for key, value in tags.items()), *extra]


def tag_specifications(tags: list[Json], *resource_types: str) -> list[Json]:
    return [{"ResourceType": resource_type, "Tags": tags} for resource_type in resource_types]


def tags_of(resource: Json) -> dict[str, str]:
    tags = resource.get("Tags") or resource.get("TagSet") or []
    return {tag["Key"]: tag.get("Value", "") for tag in tags}


def where(name: str, *values: str) -> Json:
    return {"Name": name, "Values": list(values)}


def tagged(installation_id: str, cluster_id: str | None) -> list[Json]:
    filters = [where(f"tag:{INSTALLATION}", installation_id)]
    return [*filters, where(f"tag:{CLUSTER_ID}", cluster_id)] if cluster_id else filters


def owned_by(owner: Owner) -> list[Json]:
    return tagged(owner.installation_id, owner.cluster_id)


def digest(*parts: str) -> str:
    """64 characters, which is the most that a client token may have."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()
