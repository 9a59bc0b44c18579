"""Every kind that is mirrored by default."""

from typing import Any, cast

from entities.mirror.descriptor import MirroredKind
from entities.mirror.kinds import CORE_OBJECTS

MIRRORED = (*CORE_OBJECTS,)
MIRRORED_KINDS = tuple(cast("MirroredKind[Any]", each.stored) for each in MIRRORED)
SOURCES = tuple((kind, source) for kind in MIRRORED_KINDS for source in kind.sources)
