"""A claim as plain Strawberry types, with the names and nullability of fleetgraph's schema."""

from datetime import datetime
from typing import NewType

import strawberry

from entities.kubernetes import claim, conditions, selectors
from entities.records.status import SyncAction, SyncState

Long = NewType("Long", int)
Map = NewType("Map", object)

for _enum in (
    SyncAction,
    SyncState,
    conditions.ConditionStatus,
    selectors.LabelSelectorOperator,
    claim.PersistentVolumeClaimPhase,
    claim.PersistentVolumeClaimConditionType,
    claim.PersistentVolumeClaimModifyVolumeStatus,
):
    strawberry.enum(_enum, graphql_name_from="value")


@strawberry.type
class CreatedOrUpdatedBy:
    user_id: str
    user_name: str
    user_email: str


@strawberry.type
class Metadata:
    name: str
    namespace: str | None
    uid: str | None
    labels: Map | None
    annotations: Map | None
    generation: int
    creation_timestamp: datetime
    deletion_timestamp: datetime | None


@strawberry.type
class SyncStatus:
    action: SyncAction
    state: SyncState
    error: str | None
    record_version: int
    last_synced_at: datetime | None
    sync_scheduled_at: datetime | None


@strawberry.type
class TypedLocalObjectReference:
    api_group: str | None
    kind: str
    name: str


@strawberry.type
class TypedObjectReference(TypedLocalObjectReference):
    namespace: str | None


@strawberry.type
class VolumeResourceRequirements:
    limits: Map | None
    requests: Map | None


@strawberry.type
class LabelSelectorRequirement:
    key: str
    operator: selectors.LabelSelectorOperator
    values: list[str] | None


@strawberry.type
class LabelSelector:
    match_expressions: list[LabelSelectorRequirement] | None
    match_labels: Map | None


@strawberry.type
class PersistentVolumeClaimSpec:
    access_modes: list[str] | None
    data_source: TypedLocalObjectReference | None
    data_source_ref: TypedObjectReference | None
    requested_bytes: Long | None
    resources: VolumeResourceRequirements | None
    selector: LabelSelector | None
    storage_class_name: str | None
    volume_attributes_class_name: str | None
    volume_mode: str | None
    volume_name: str | None


@strawberry.type
class PersistentVolumeClaimCondition:
    type: claim.PersistentVolumeClaimConditionType
    status: conditions.ConditionStatus
    reason: str | None
    message: str | None
    last_probe_time: datetime | None
    last_transition_time: datetime | None


@strawberry.type
class ModifyVolumeStatus:
    status: claim.PersistentVolumeClaimModifyVolumeStatus
    target_volume_attributes_class_name: str | None


@strawberry.type
class PersistentVolumeClaimStatus:
    access_modes: list[str] | None
    allocated_resources: Map | None
    allocated_resource_statuses: Map | None
    capacity: Map | None
    capacity_bytes: Long | None
    conditions: list[PersistentVolumeClaimCondition] | None
    current_volume_attributes_class_name: str | None
    display_status: str | None
    modify_volume_status: ModifyVolumeStatus | None
    phase: claim.PersistentVolumeClaimPhase | None


@strawberry.type
class PersistentVolumeClaim:
    id: strawberry.ID
    account_name: str
    display_name: str
    created_by: CreatedOrUpdatedBy
    last_updated_by: CreatedOrUpdatedBy
    creation_time: datetime
    update_time: datetime
    record_version: int
    marked_for_deletion: bool
    cluster_name: str
    api_version: str
    kind: str
    metadata: Metadata
    sync_status: SyncStatus
    spec: PersistentVolumeClaimSpec | None
    status: PersistentVolumeClaimStatus | None


@strawberry.type
class Edge:
    cursor: str
    node: PersistentVolumeClaim


@strawberry.type
class PageInfo:
    start_cursor: str | None
    end_cursor: str | None
    has_next_page: bool
    has_previous_page: bool


@strawberry.type
class Connection:
    edges: list[Edge]
    page_info: PageInfo


@strawberry.input
class CursorPaginationIn:
    first: int
    after: str | None = None
