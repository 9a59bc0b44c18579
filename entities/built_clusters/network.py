"""Rules for a managed cluster's address ranges, DNS domain and registry mirrors."""

import re
from functools import partial
from ipaddress import IPv4Network
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from entities.base import Model
from entities.egress import UNROUTABLE
from entities.errors import Violation
from entities.names import HostName, Line

POD_CIDR, SERVICE_CIDR, DNS_DOMAIN = "10.42.0.0/16", "10.43.0.0/16", "cluster.local"
MAX_API_CIDRS = 40
# Mirrors travel in user data, which has a limit of 16 KB.
MAX_MIRRORS, _MAX_MIRROR_ENDPOINTS, _MAX_MIRROR_TEXT = 8, 3, 200

_HOME_NETWORK = IPv4Network("10.0.0.0/16")
_HOST = r"[A-Za-z0-9][\w.-]*(:\d{1,5})?"


def _cidr(text: str) -> str:
    try:
        return str(IPv4Network(text.strip()))
    except ValueError:
        raise ValueError(
            "must be an IPv4 range such as 192.168.0.0/16, written with its first address"
        ) from None


def _inner_range(prefixes: range, text: str) -> str:
    network = IPv4Network(_cidr(text))
    if network.prefixlen not in prefixes:
        raise ValueError(f"must have a size from /{prefixes[0]} to /{prefixes[-1]}")
    if any(map(network.overlaps, UNROUTABLE)):
        raise ValueError("overlaps reserved addresses; choose a private range")
    return str(network)


def require_apart_from_machines(cidr: str) -> None:
    if IPv4Network(cidr).overlaps(_HOME_NETWORK):
        raise ValueError(f"overlaps {_HOME_NETWORK}, where the machines are; choose another range")


def _matching(pattern: str, advice: str, text: str) -> str:
    if not re.fullmatch(pattern, text, re.ASCII):
        raise ValueError(advice)
    return text


def _like(pattern: str, advice: str) -> AfterValidator:
    return AfterValidator(partial(_matching, pattern, advice))


def overlap(pod_cidr: str, service_cidr: str) -> list[Violation]:
    if IPv4Network(pod_cidr).overlaps(IPv4Network(service_cidr)):
        message = f"{service_cidr} overlaps the pods' {pod_cidr}; give separate ranges"
        return [Violation("serviceCIDR", message)]
    return []


_Short = Annotated[str, StringConstraints(max_length=_MAX_MIRROR_TEXT)]
Cidr = Annotated[Line, AfterValidator(_cidr)]
# Each node takes a /24, and Kubernetes hands out no more than 2^16 of them.
PodCidr = Annotated[Line, AfterValidator(partial(_inner_range, range(8, 22)))]
ServiceCidr = Annotated[Line, AfterValidator(partial(_inner_range, range(12, 28)))]
DnsDomain = Annotated[HostName, _like(r"[^*]+", "must not be a wildcard")]
_Registry = Annotated[_Short, _like(rf"\*|{_HOST}", "must be a host with an optional port, or *")]
_MirrorUrl = Annotated[
    _Short,
    _like(
        rf"https?://{_HOST}(/[\w./~-]*)?",
        "must be an http or https URL with no password or query: pods can read it",
    ),
]


class RegistryMirror(Model):
    """Stand-ins for an image registry."""

    registry: _Registry
    """The registry's host, or `*` for all."""
    endpoints: list[_MirrorUrl] = Field(min_length=1, max_length=_MAX_MIRROR_ENDPOINTS)
    """Up to three URLs, tried in order."""
