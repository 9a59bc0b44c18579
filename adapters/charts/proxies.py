"""`HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, read as Helm reads them.

Python's own reading knows no address ranges, and would send loopback to the proxy too.
"""

import asyncio
import os
import socket
from contextlib import suppress
from ipaddress import ip_address, ip_network

import aiohttp
from yarl import URL

from adapters.charts import limits
from entities.charts.chart import ChartError
from entities.egress import EgressPolicy, EgressRefused


def proxy_for(url: URL) -> URL | None:
    name = f"{url.scheme.upper()}_PROXY"
    if not (setting := _variable(name)) or _is_direct(url):
        return None
    with suppress(ValueError):
        proxy = URL(setting if "://" in setting else f"http://{setting}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise ChartError(
        f"the server's {name} is not an http:// or https:// URL; its operator has to correct that",
        permanent=False,
    )


async def check_target(url: URL, policy: EgressPolicy) -> None:
    """The proxy may pick any address of the name. One that only the proxy can resolve passes."""
    host = url.raw_host or ""
    try:
        addresses = [str(ip_address(host))]
    except ValueError:
        addresses = await _addresses(host)
    try:
        for address in addresses:
            policy.check(address)
    except EgressRefused as refusal:
        raise ChartError(str(refusal)) from None


async def _addresses(host: str) -> list[str]:
    resolver = aiohttp.DefaultResolver()
    try:
        async with asyncio.timeout(limits.RESOLVE_SECONDS):
            return [each["host"] for each in await resolver.resolve(host, 0, socket.AF_UNSPEC)]
    except (OSError, ValueError):
        return []
    finally:
        await resolver.close()


def _variable(name: str) -> str:
    return (os.environ.get(name) or os.environ.get(name.lower(), "")).strip()


def _is_direct(url: URL) -> bool:
    host = (url.raw_host or "").lower().rstrip(".")
    entries = ["localhost", "127.0.0.0/8", "::1", *_variable("NO_PROXY").lower().split(",")]
    return any(_matches(entry.strip(), host, url.port) for entry in entries if entry.strip())


def _matches(entry: str, host: str, port: int | None) -> bool:
    name, _, wanted_port = entry.rpartition(":")
    if wanted_port.isdigit() and (name.endswith("]") or (name and ":" not in name)):
        return wanted_port == str(port) and _matches(name, host, port)
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    domain = entry.removeprefix("*").rstrip(".")
    return entry == "*" or host == domain or host.endswith(f".{domain.removeprefix('.')}")
