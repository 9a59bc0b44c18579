"""The certificates in Secrets of the type `kubernetes.io/tls`."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from ipaddress import ip_address
from typing import Annotated

import idna
from pydantic import Field

from entities.base import Document, Internal, Model, now
from entities.mirror.certificate_chain import read_chain
from entities.mirror.descriptor import (
    IN_NAMESPACE,
    ByNamespace,
    MirroredRecord,
    Source,
    mirrored_kind,
    public_kind,
)
from entities.mirror.secret_metadata import kept_metadata
from entities.names import Line
from entities.records.kind import NAME
from entities.records.moment import Moment
from entities.records.paging import EXPIRY
from entities.records.search import (
    Condition,
    Matches,
    MatchFilterIn,
    MatchType,
    OneOf,
    Period,
)

NAMES = "names"
_NEVER = datetime(9999, 12, 31, 23, 59, 59, 999000, UTC)
"""Later than any certificate can end."""


class CertificateState(StrEnum):
    """What `tls.crt` holds. `EMPTY` is a placeholder that nothing has filled in yet."""

    READABLE = "READABLE"
    EMPTY = "EMPTY"
    UNREADABLE = "UNREADABLE"


class IssuerCertificate(Model):
    """A certificate in `tls.crt` that the first one depends on."""

    subject: str
    """Its subject, as RFC 4514 writes it."""
    not_after: datetime
    """When it ends."""


class CertificateFacts(Model):
    state: CertificateState
    """Unless it is `READABLE`, the certificate's fields are null or empty."""
    subject: str | None = None
    """The subject of the first certificate, as RFC 4514 writes it."""
    issuer: str | None = None
    """Its issuer."""
    names: list[str] = Field(default_factory=list)
    """The DNS names, in lower case, and the IP addresses that it is for: the first 1,000."""
    name_count: int = 0
    """How many it has."""
    not_before: datetime | None = None
    """When it begins."""
    not_after: datetime | None = None
    """When it ends."""
    chain: list[IssuerCertificate] = Field(default_factory=list)
    """Its issuer, that one's issuer and so on, as far as `tls.crt` has them."""
    expires_at: datetime | None = None
    """The earliest end of the certificate and its `chain`."""
    expiry: Annotated[datetime, Internal] = _NEVER
    """`expires_at` for sorting, which needs a value in every record."""


class TlsCertificate(CertificateFacts, MirroredRecord):
    """The certificate in a TLS Secret, named as the Secret is. The Secret's key, other data and
    annotations are never mirrored."""


class SearchTlsCertificates(ByNamespace):
    """Filters for certificates; all must match."""

    covers: Line | None = None
    """A host name or address that one of `names` is valid for, also as a wildcard."""
    names: Annotated[MatchFilterIn | None, Matches(NAMES)] = None
    """Matches any of `names`, as it is written."""
    issuer: Annotated[MatchFilterIn | None, Matches("issuer")] = None
    """Matches `issuer`."""
    state: Annotated[MatchFilterIn | None, Matches("state", OneOf(CertificateState))] = None
    """Matches `state`."""
    expires_after: Moment | None = None
    """`expiresAt` is this time or later."""
    expires_before: Moment | None = None
    """`expiresAt` is before this time. It is quickest with `orderBy: "expiresAt"`."""

    def conditions(self) -> Iterator[Condition]:
        yield from super().conditions()
        if self.covers is not None:
            match = MatchFilterIn(match_type=MatchType.ARRAY, array=names_covering(self.covers))
            yield Condition("covers", NAMES, match)

    def periods(self) -> Iterator[Period]:
        if self.expires_after or self.expires_before:
            yield Period(EXPIRY, self.expires_after, self.expires_before or _NEVER)


def names_covering(host: str) -> list[str]:
    """A wildcard stands for exactly one label, and never for a part of an address."""
    host = host.lower().removesuffix(".")
    with suppress(ValueError):
        return [str(ip_address(host))]
    with suppress(UnicodeError):
        host = host if host.isascii() else idna.encode(host, uts46=True).decode()
    label, _, parent = host.partition(".")
    return [host, f"*.{parent}"] if parent and label not in ("", "*") else [host]


def _reshape(_source: Source, secret: Document) -> Document:
    data = secret.get("data")
    facts = read_chain(str(data.get("tls.crt") or "") if isinstance(data, dict) else "")
    if facts:
        facts |= {"state": CertificateState.READABLE, EXPIRY: facts["expiresAt"]}
    else:
        facts = {"state": CertificateState.UNREADABLE if facts is None else CertificateState.EMPTY}
    return {"metadata": kept_metadata(secret), **facts}


def _is_valid(certificate: Document) -> bool:
    ends = certificate.get("expiresAt")
    return bool(ends and certificate["notBefore"] <= now() < ends)


_SOURCE = Source(
    "v1",
    "secrets",
    "TlsCertificate",
    "tlscertificates",
    "Mirror TLS certificates",
    {"fieldSelector": "type=kubernetes.io/tls"},
    # So many of the largest Secrets fit into one answer.
    page_size=64,
)
CERTIFICATES = mirrored_kind(
    TlsCertificate,
    "certificate",
    sources=(_SOURCE,),
    namespaced=True,
    top_level=CertificateFacts,
    reshape=_reshape,
    # Each order costs an index entry for each of a certificate's names.
    orders={"_id": "_id", "expiresAt": EXPIRY, NAME: NAME, "displayName": NAME},
    index_prefixes=((), ("clusterName",), IN_NAMESPACE, (NAMES,)),
)
TLS_CERTIFICATE = public_kind(CERTIFICATES, "Be valid", _is_valid)
