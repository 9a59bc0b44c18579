"""The installation's CA, with which a server that has no certificate answers kubectl."""

from datetime import datetime

from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden


class ProxyAuthority(Record):
    """There is one, in no account. Its sealed part is a `KeyPair`."""

    expires_at: datetime


PROXY_AUTHORITIES = Kind(
    ProxyAuthority,
    "proxy CA",
    "proxyAuthorities",
    name_path="displayName",
    key=("displayName",),
    orders={},
    visibility=Hidden.FROM_GUESTS,
)
