"""Ingresses, and their links with services."""

from entities.base import Document, value_at
from entities.mirror.descriptor import NAMESPACE
from entities.mirror.ingresses import INGRESSES, Ingress, SearchIngresses
from entities.mirror.kinds import SERVICES, SearchServices, Service
from entities.records.conditions import Not, NotIn, none_of
from entities.records.kind import NAME
from resolvers.mirror.serving import serve
from resolvers.request.links import nested_list
from schema.fields import Fields

fields = Fields()

serve(fields, INGRESSES, SearchIngresses, "Ingress", "ingresses", plural="Ingresses")


def _in_its_namespace(record: Document) -> Document:
    return {"clusterName": record["clusterName"], NAMESPACE: value_at(record, NAMESPACE)}


# The further conditions are negative, so that a page walks the namespace's index in any order.
def _behind(ingress: Document) -> Document:
    names = value_at(ingress, "spec.serviceNames") or []
    return _in_its_namespace(ingress) | none_of({NAME: NotIn(names)})


def _in_front_of(service: Document) -> Document:
    return _in_its_namespace(service) | none_of({"spec.serviceNames": Not(value_at(service, NAME))})


nested_list(fields, Ingress, "services", SERVICES, SearchServices, _behind)
nested_list(fields, Service, "ingresses", INGRESSES, SearchIngresses, _in_front_of)
