"""Domain entries."""

from typing import Annotated

from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.domains.domain import DOMAINS, DomainEntry, DomainEntryIn, SearchDomainEntry
from entities.names import HostName
from resolvers.clusters import link_to_cluster
from resolvers.request.arguments import ExpectedVersion, Filters, Pagination, list_request
from resolvers.request.context import Call
from resolvers.request.links import nested_list
from schema.connections import connection
from schema.fields import Fields, about
from services.domains import entries
from services.records import listing, records

fields = Fields()

_DomainName = Annotated[HostName, about("The host name, in any spelling.")]
_Entry = Annotated[DomainEntryIn, about("The entry.")]

link_to_cluster(fields, DomainEntry)
nested_list(fields, ClusterRecord, "domainEntries", DOMAINS, SearchDomainEntry)


@fields.query("infra_listDomainEntries", connection(DomainEntry) | None)
async def list_domains(
    call: Call, search: Filters[SearchDomainEntry] = None, pagination: Pagination = None
) -> Document:
    """The domains that callers entered, and the hosts of the clusters' Ingresses."""
    request = list_request(call, search, pagination, as_stored=True)
    return await listing.page(call.store, call.caller, DOMAINS, request)


@fields.query("infra_getDomainEntry", DomainEntry | None)
async def get_domain(call: Call, domain_name: _DomainName) -> Document:
    """One domain entry."""
    key = {"domainName": domain_name}
    return await records.get(call.store, call.caller, DOMAINS, key)


@fields.mutation("infra_createDomainEntry", DomainEntry | None)
async def create_domain(call: Call, domain_entry: _Entry) -> Document:
    """Record that a cluster serves a host name."""
    return await entries.create_domain(call.store, call.caller, domain_entry)


@fields.mutation("infra_updateDomainEntry", DomainEntry | None)
async def update_domain(
    call: Call, domain_entry: _Entry, expected_version: ExpectedVersion = None
) -> Document:
    """Rename an entry, or move it to another cluster."""
    return await entries.update_domain(call.store, call.caller, domain_entry, expected_version)


@fields.mutation("infra_deleteDomainEntry", bool)
async def delete_domain(call: Call, domain_name: _DomainName) -> bool:
    """Delete an entry. One that comes from an Ingress is `IN_USE`."""
    return await entries.delete_domain(call.store, call.caller, domain_name)
