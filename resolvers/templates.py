"""Service templates, and the releases that are made from them."""

from typing import Annotated

from pydantic import Field

from entities.base import Document
from entities.names import Line
from entities.releases.release import HelmRelease
from entities.templates.inputs import ManagedServiceIn
from entities.templates.template import MsvcTemplate, MsvcTemplateEntry, ServiceOutput
from resolvers.releases import revealed
from resolvers.request.arguments import ClusterName, ExpectedVersion
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.templates import installing

fields = Fields()


@fields.query("infra_listManagedServiceTemplates", list[MsvcTemplate] | None)
def list_templates(call: Call) -> list[Document]:
    """The catalogue of service templates, by category."""
    return installing.list_templates(call.backend.charts.catalogue, call.caller)


@fields.query("infra_getManagedServiceTemplate", MsvcTemplateEntry | None)
def get_template(
    call: Call,
    category: Annotated[Line, about("The template's category.")],
    name: Annotated[Line, about("The template's name.")],
) -> Document | None:
    """One template, or null, without an error, if there is none."""
    catalogue, caller = call.backend.charts.catalogue, call.caller
    return installing.get_template(catalogue, caller, category, name)


@fields.mutation("infra_installManagedService", HelmRelease | None)
async def install_service(
    call: Call,
    cluster_name: ClusterName,
    service: Annotated[ManagedServiceIn, about("The template and its answers.")],
) -> Document:
    """Create a Helm release from a template. `infra_deleteHelmRelease` removes it."""
    stored = await installing.install_service(call.backend, call.caller, cluster_name, service)
    return await revealed(call, stored)


@fields.mutation("infra_updateManagedService", HelmRelease | None)
async def update_service(
    call: Call,
    cluster_name: ClusterName,
    name: Annotated[Line, about("The release's name.")],
    fields: Annotated[Document, Field(max_length=1000), about("The answers to change, by name.")],
    expected_version: ExpectedVersion = None,
) -> Document:
    """Change fields of a template's release. Its other fields, values and passwords stay."""
    stored = await installing.update_service(
        call.backend, call.caller, cluster_name, name, fields, expected_version
    )
    return await revealed(call, stored)


@fields.on(HelmRelease, "outputs", list[ServiceOutput] | None)
async def outputs(call: Call) -> list[Document] | None:
    """How to connect to a template's release, once it is deployed. Null for viewers and for
    other releases."""
    return await installing.service_outputs(call.backend, call.caller, call.parent)
