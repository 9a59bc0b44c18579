"""What etcd tells, and how a call to it fails. Importing this does not load gRPC."""

from dataclasses import dataclass

from entities.errors import OutsideError


class EtcdError(OutsideError):
    failure = "ETCD"


class EtcdTimeout(EtcdError):
    """By the caller's clock, or by etcd's own."""


@dataclass(frozen=True)
class EtcdStatus:
    """As one member sees it, with or without a quorum."""

    member_id: int
    leader_id: int
    """0 while there is none."""
    version: str
    revision: int
    size_bytes: int
    is_learner: bool
    errors: tuple[str, ...]
    """Its alarms, and a missing leader."""


@dataclass(frozen=True)
class EtcdMember:
    id: int
    name: str
    """Empty until it has started."""
    peer_urls: tuple[str, ...]
    is_learner: bool
