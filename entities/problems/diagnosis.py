"""The mirrored kinds that can be in trouble, and the rule for each."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from entities.base import Document, now
from entities.mirror.certificates import CERTIFICATES
from entities.mirror.descriptor import MirroredKind, MirroredRecord
from entities.mirror.installed_releases import INSTALLED_RELEASES
from entities.mirror.kinds import CLAIMS, NODES, PODS, VOLUMES
from entities.problems.nodes_and_storage import claim_trouble, node_trouble, volume_trouble
from entities.problems.pods import pod_trouble
from entities.problems.releases_and_certificates import certificate_trouble, release_trouble
from entities.problems.trouble import Trouble
from entities.problems.workloads import workload_trouble
from entities.workloads.kinds import WORKLOADS

DIAGNOSES: Mapping[MirroredKind[Any], Callable[[Any, datetime], Trouble | None]] = {
    NODES: node_trouble,
    VOLUMES: volume_trouble,
    CLAIMS: claim_trouble,
    PODS: pod_trouble,
    WORKLOADS: workload_trouble,
    INSTALLED_RELEASES: release_trouble,
    CERTIFICATES: certificate_trouble,
}
"""A rule also gets the time at which the object took its state, for a state that names none."""


def trouble_of(
    kind: MirroredKind[Any], record: MirroredRecord, stored: Document | None
) -> Trouble | None:
    """`stored` is the same object as it was last seen. Without it, the object is taken to have
    been in its state since its creation."""
    rule = DIAGNOSES.get(kind)
    found = rule and rule(record, now() if stored else record.creation_time)
    if not found:
        return None
    before = stored and stored.get("trouble")
    return found.continuing(Trouble.model_validate(before) if before else None)
