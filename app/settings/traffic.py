"""Settings for trusted proxies, CORS, rate limits and quotas."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated

from pydantic import BaseModel, Field, PositiveInt, field_validator
from pydantic_settings import NoDecode

_ORIGIN = re.compile(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?/?", re.ASCII)
_USUAL_PORTS = {"http": "80", "https": "443"}
_Quota = Annotated[int | None, Field(ge=0, le=2**31 - 1)]


class TrafficSettings(BaseModel):
    trusted_proxies: Annotated[tuple[IPv4Network | IPv6Network, ...], NoDecode] = ()
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()

    max_requests_per_minute: PositiveInt = 300_000
    max_failed_sign_ins_per_minute: PositiveInt = 300
    max_requests_in_progress: PositiveInt = 2_000
    max_websockets: PositiveInt = 20_000
    max_subscriptions: PositiveInt = 20_000
    max_account_subscriptions: PositiveInt = 10_000
    max_proxy_requests_per_minute: PositiveInt = 30_000
    max_proxy_requests: PositiveInt = 4_000
    max_proxy_streams: PositiveInt = 2_000

    quota_clusters: _Quota = None
    quota_nodes: _Quota = None
    quota_devices: _Quota = None

    @field_validator("trusted_proxies", mode="before")
    @classmethod
    def _from_cidrs(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        try:
            networks = [ip_network(each, strict=False) for each in _listed(given)]
        except ValueError:
            raise ValueError("must list addresses or CIDRs, such as 10.0.0.0/8,::1") from None
        if any(each.prefixlen == 0 for each in networks):
            raise ValueError("would let any client choose its address; list only the proxies")
        return networks

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _from_origins(cls, given: object) -> object:
        return [_origin(each) for each in _listed(given)] if isinstance(given, str) else given


def _listed(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _origin(text: str) -> str:
    """Spelled as browsers send it."""
    if not (parts := _ORIGIN.fullmatch(text.lower())):
        raise ValueError("must list origins such as https://app.example.com, with no path or *")
    scheme, host, port = parts.groups()
    return f"{scheme}://{host}" + ("" if port in (None, _USUAL_PORTS[scheme]) else f":{port}")
