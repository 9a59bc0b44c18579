"""The certificates in TLS Secrets, and their links with Ingresses."""

import asyncio

from entities.base import Document, value_at
from entities.mirror.certificates import CERTIFICATES, SearchTlsCertificates, TlsCertificate
from entities.mirror.descriptor import NAMESPACE
from entities.mirror.ingresses import INGRESSES, TLS_SECRET, Ingress, SearchIngresses
from entities.records.kind import NAME
from resolvers.mirror.serving import serve
from resolvers.request.context import Call
from resolvers.request.links import nested_list
from schema.fields import Fields

fields = Fields()

serve(fields, CERTIFICATES, SearchTlsCertificates, "TlsCertificate", "tlsCertificates")


def _beside(record: Document) -> Document:
    return {"clusterName": record["clusterName"], NAMESPACE: value_at(record, NAMESPACE)}


def _using(certificate: Document) -> Document:
    return _beside(certificate) | {TLS_SECRET: value_at(certificate, NAME)}


nested_list(fields, TlsCertificate, "ingresses", INGRESSES, SearchIngresses, _using)


@fields.on(Ingress, "tlsCertificates", list[TlsCertificate])
async def certificates_of(call: Call) -> list[Document]:
    """Those that `spec.tls` names, as far as they exist and are mirrored."""
    named = (each.get("secretName") for each in value_at(call.parent, "spec.tls") or ())
    keys = [_beside(call.parent) | {NAME: name} for name in dict.fromkeys(named) if name]
    found = await asyncio.gather(*(call.context.record(CERTIFICATES, key) for key in keys))
    return [each for each in found if each]
