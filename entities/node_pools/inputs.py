"""What callers send to create or change a node pool."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, model_validator

from entities.base import Model, value_at
from entities.clouds.blocks import PoolBlockIn
from entities.clouds.providers import (
    CloudProvider,
    block_paths,
    blocks_of,
    require_supported,
    with_blocks,
)
from entities.errors import BadInput, Violation
from entities.kubernetes.scheduling import Taint, TaintEffect
from entities.labels import Labels
from entities.machines import machine
from entities.names import Line
from entities.node_pools.pool import NodePool
from entities.records.record import MetadataIn
from entities.validation import violations_of

MAX_COUNT = 1000
MAX_TAINTS = 64
MAX_SURGE = 20
MAX_SCALE_DOWN_SECONDS = 365 * 24 * 3600

_LABELS: TypeAdapter[Labels] = TypeAdapter(Labels)
_SET_BY_THE_SYSTEM = {
    machine.CONTROL_PLANE_LABEL,
    machine.POOL_LABEL,
    machine.PROVIDER_LABEL,
    machine.INSTANCE_ID_LABEL,
    machine.REGION_LABEL,
    machine.ZONE_LABEL,
    machine.INSTANCE_TYPE_LABEL,
    *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
}
_FIXED = (
    *("cloudProvider", "secretName", "region"),
    *block_paths(lambda cloud: ("availabilityZone", *cloud.pool_in.FIXED)),
)
_FIXED_WITH_GPU = tuple(block_paths(lambda cloud: cloud.pool_in.FIXED_WITH_GPU))
_CANNOT_CHANGE = "cannot change once the pool exists; create another pool and delete this one"


def _as_label(key: str, value: str) -> None:
    try:
        _LABELS.validate_python({key: value})
    except ValidationError as error:
        raise ValueError(violations_of(error)[0].message) from None


def _checked_key(key: str) -> str:
    _as_label(key, "")
    return key


def _checked_value(value: str) -> str:
    _as_label("key", value)
    return value


def _without_system_labels(labels: dict[str, str]) -> dict[str, str]:
    if taken := sorted(labels.keys() & _SET_BY_THE_SYSTEM):
        raise BadInput(Violation(key, "is set by the system; use another key") for key in taken)
    return labels


class TaintIn(Model):
    """A mark on a node that repels pods without a matching toleration."""

    effect: TaintEffect
    """What happens to those pods."""
    key: Annotated[str, AfterValidator(_checked_key)]
    """It follows the rules of a label's key."""
    value: Annotated[str, AfterValidator(_checked_value)] | None = None
    """It follows the rules of a label's value."""
    time_added: datetime | None = None
    """Ignored."""


def _distinct(taints: list[TaintIn]) -> list[TaintIn]:
    if len({(each.key, each.effect) for each in taints}) < len(taints):
        raise ValueError("may have only one taint for each pair of key and effect")
    return taints


@with_blocks(lambda cloud: cloud.pool_in, "Required to create a pool on {}.", after="region")
class NodePoolSpecIn(Model):
    """What a pool is to be. Its cloud, region, zone and type cannot change later."""

    cloud_provider: CloudProvider
    """`aws` or `gcp`."""
    secret_name: Line | None = None
    """The provider secret; the cluster's by default. Required in another cloud. It can change to
    another of the same cloud account."""
    region: Line | None = None
    """The region; the cluster's by default. Required in another cloud."""
    min_count: int = Field(ge=0, le=MAX_COUNT)
    """The fewest machines."""
    max_count: int = Field(ge=0, le=MAX_COUNT)
    """The most machines."""
    scale_down_after_seconds: int | None = Field(default=None, ge=0, le=MAX_SCALE_DOWN_SECONDS)
    """How long a node sits idle before it is removed; 600 by default."""
    max_surge: int | None = Field(default=None, ge=1, le=MAX_SURGE)
    """How many machines are replaced at once, each by a new one that joins first; 1 by default."""
    image: Line | None = None
    """The machine image, or blank for the current Ubuntu LTS. By default the cluster's, where it
    can boot. A change replaces the machines."""
    node_labels: Annotated[Labels, AfterValidator(_without_system_labels)] | None = None
    """Replaces the labels that are kept on its nodes."""
    node_taints: Annotated[list[TaintIn], AfterValidator(_distinct)] | None = Field(
        default=None, max_length=MAX_TAINTS
    )
    """Replaces the taints that are kept on its nodes."""

    @model_validator(mode="after")
    def _counts_are_in_order(self) -> Self:
        if self.min_count > self.max_count:
            raise BadInput.at("maxCount", f"must be at least minCount, which is {self.min_count}")
        return self

    @property
    def blocks(self) -> dict[str, PoolBlockIn]:
        return blocks_of(self)

    def misplaced(self) -> Iterator[Violation]:
        """The blocks that do not go with the cloud or the pool's type."""
        sent = self.blocks
        if foreign := [name for name in sent if name != self.cloud_provider]:
            fault = f"does not belong in a pool on {self.cloud_provider}"
            yield from (Violation(name, fault) for name in foreign)
        elif block := sent.get(self.cloud_provider):
            yield from BadInput(block.misplaced()).under(self.cloud_provider).violations

    def lacking(self) -> Iterator[Violation]:
        """What a new pool needs and an update may leave out."""
        sent = self.blocks
        if self.cloud_provider not in sent:
            yield Violation(self.cloud_provider.value, "is required to create a pool there")
            return
        for name, block in sent.items():
            yield from BadInput(block.lacking()).under(name).violations

    def changes_to(self, pool: NodePool) -> Iterator[Violation]:
        """The fixed fields that were sent with another value than the pool has."""
        sent, stored = self.document(), pool.spec.document()
        has_choice = not pool.template.spot and pool.sizes[0].gpus
        for path in (*_FIXED, *(_FIXED_WITH_GPU if has_choice else ())):
            if value_at(sent, path) not in (None, "", value_at(stored, path)):
                yield Violation(path, _CANNOT_CHANGE)


class NodePoolIn(Model):
    """A node pool. An update keeps whatever it leaves out."""

    display_name: Line
    """The name to show to people."""
    sent_metadata: MetadataIn | None = Field(default=None, alias="metadata")
    """The name and labels of the pool itself. Required."""
    spec: NodePoolSpecIn
    """What the pool is to be."""
    api_version: Line | None = None
    """Ignored."""
    kind: Line | None = None
    """Ignored."""

    def check(self) -> None:
        """Refuse input that the schema only accepts for compatibility with existing clients."""
        if self.sent_metadata is None:
            raise BadInput.at("pool.metadata", "is required: it holds the pool's name")
        require_supported(self.spec.cloud_provider, "pool.spec.cloudProvider")

    @property
    def metadata(self) -> MetadataIn:
        assert self.sent_metadata
        return self.sent_metadata

    def apply_to(self, pool: NodePool) -> None:
        """Set the fields that can change, as far as they were sent."""
        sent, spec = self.spec, pool.spec
        pool.display_name = self.display_name
        pool.metadata = pool.metadata.relabelled(self.metadata.labels, self.metadata.annotations)
        spec.min_count, spec.max_count = sent.min_count, sent.max_count
        if sent.scale_down_after_seconds is not None:
            spec.scale_down_after_seconds = sent.scale_down_after_seconds
        spec.max_surge = sent.max_surge or spec.max_surge
        if sent.node_labels is not None:
            spec.node_labels = sent.node_labels
        if sent.node_taints is not None:
            spec.node_taints = [
                Taint(key=each.key, value=each.value or None, effect=each.effect)
                for each in sent.node_taints
            ]
