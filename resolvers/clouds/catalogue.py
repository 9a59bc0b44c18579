"""Regions and instance types."""

from typing import Annotated

from entities.base import Document
from entities.clouds.catalogue import InstanceTypeFiltersIn, fits_control_plane
from entities.clouds.cloud import InstanceType, Region
from entities.names import Line
from resolvers.request.arguments import Filters
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.clouds import catalogue

fields = Fields()

_SecretName = Annotated[Line, about("The provider secret whose cloud account is asked.")]


@fields.query("infra_listRegions", list[Region] | None)
async def list_regions(call: Call, secret_name: _SecretName) -> list[Document]:
    """The regions that a cloud account can use. The cloud's answer is kept for an hour."""
    return await catalogue.list_regions(call.backend.cloud_sites, call.caller, secret_name)


@fields.query("infra_listInstanceTypes", list[InstanceType] | None)
async def list_instance_types(
    call: Call,
    secret_name: _SecretName,
    region: Annotated[Line, about("From `infra_listRegions`.")],
    filters: Filters[InstanceTypeFiltersIn] = None,
) -> list[Document]:
    """A region's sizes of machine, the smallest first. The cloud's answer is kept for an hour."""
    backend, caller = call.backend, call.caller
    return await catalogue.list_instance_types(
        backend.cloud_sites, caller, secret_name, region, filters or InstanceTypeFiltersIn()
    )


@fields.on(InstanceType, "fitsControlPlane", bool)
def is_fit_for_control_plane(call: Call) -> bool:
    """Whether it has the 2 virtual CPUs and 2 GiB that a control plane needs."""
    return fits_control_plane(InstanceType.model_validate(call.parent))
