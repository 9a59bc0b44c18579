"""Every kind that is mirrored by default."""

from typing import Any, cast

from entities.mirror.certificates import TLS_CERTIFICATE
from entities.mirror.descriptor import MirroredKind
from entities.mirror.ingresses import INGRESS
from entities.mirror.installed_releases import INSTALLED_RELEASE
from entities.mirror.kinds import CORE_OBJECTS
from entities.mirror.storage_classes import STORAGE_CLASS
from entities.mirror.warnings import WARNING_EVENT
from entities.workloads.kinds import WORKLOAD

MIRRORED = (
    *CORE_OBJECTS,
    WORKLOAD,
    INGRESS,
    STORAGE_CLASS,
    WARNING_EVENT,
    INSTALLED_RELEASE,
    TLS_CERTIFICATE,
)
MIRRORED_KINDS = tuple(cast("MirroredKind[Any]", each.stored) for each in MIRRORED)
SOURCES = tuple((kind, source) for kind in MIRRORED_KINDS for source in kind.sources)
