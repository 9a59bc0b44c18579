"""The names and marks of what a cluster owns.

Every resource has its owner in its description, which all kinds have and which is written together
with the resource. Labels repeat it where they exist, for filters and billing reports.
"""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, fields

from entities.base import Document
from entities.clouds.cloud import Owner

NAME_PATTERN = r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?"
_KEY = "fleetgraph"


@dataclass(frozen=True)
class Mark:
    owner: Owner
    region: str
    """Tells apart the global resources of a cluster that has machines in several regions."""
    machine: str | None = None

    @property
    def description(self) -> str:
        machine = {"machine": self.machine} if self.machine else {}
        return json.dumps({_KEY: asdict(self.owner) | {"region": self.region} | machine})

    def belongs_to(self, installation_id: str, cluster_id: str | None) -> bool:
        owner = self.owner
        return owner.installation_id == installation_id and cluster_id in (None, owner.cluster_id)


def read_mark(resource: Document) -> Mark | None:
    try:
        written = json.loads(resource.get("description", ""))[_KEY]
        owner = Owner(*(str(written[field.name]) for field in fields(Owner)))
        return Mark(owner, str(written["region"]), written.get("machine"))
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def is_owned(resource: Document, owner: Owner) -> bool:
    mark = read_mark(resource)
    return mark is not None and mark.belongs_to(owner.installation_id, owner.cluster_id)


def labels(owner: Owner) -> dict[str, str]:
    return {
        "fleetgraph-installation": _label_value(owner.installation_id),
        "fleetgraph-account": _label_value(owner.account_name),
        "fleetgraph-cluster-id": _label_value(owner.cluster_id),
        "fleetgraph-cluster": _label_value(owner.cluster_name),
    }


def label_filter(installation_id: str) -> str:
    return f'labels.fleetgraph-installation = "{_label_value(installation_id)}"'


def resource_name(owner: Owner, region: str, part: str = "") -> str:
    """`part` may have 20 characters."""
    digest = _digest(f"{owner.installation_id}/{owner.cluster_id}/{region}")
    return "-".join(filter(None, ("fg", _stem(owner.cluster_name, 24), digest, part)))


def control_plane_tag(owner: Owner, region: str) -> str:
    return resource_name(owner, region, "control-plane")


def instance_name(machine_name: str) -> str:
    if re.fullmatch(NAME_PATTERN, machine_name):
        return machine_name
    return f"fg-{_stem(machine_name, 47)}-{_digest(machine_name)}"


def _label_value(text: str) -> str:
    return text if re.fullmatch(r"[a-z0-9_-]{0,63}", text) else f"{_stem(text, 50)}-{_digest(text)}"


def _stem(text: str, length: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:length].strip("-")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
