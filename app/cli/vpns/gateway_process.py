"""Checks a gateway's options, and runs it until a signal ends it."""

import asyncio
import re
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Any

import httpx
import structlog

from adapters.wireguard.programs import require_system
from adapters.wireguard.server import LOCAL_HOSTS, GatewayServer
from app.cli.vpns.gateway_credential import CredentialSource
from app.server.event_loop import StopSignals
from app.server.logs import configure_logs
from entities.errors import StartupError, Unauthenticated
from entities.names import is_name
from entities.vpns.gateway import gateway_id_in
from entities.vpns.wireguard import checked_endpoint, checked_interface_name
from services.vpns.gateway_program.roles import (
    ClusterRole,
    HubOptions,
    HubRole,
    Role,
    State,
    exclusive_state,
)
from services.vpns.gateway_program.runner import Gateway

log = structlog.get_logger()

_DEFAULT_PORT = 51820


def checked_options(
    cluster: str | None,
    vpn: str | None,
    endpoint: str | None,
    listen_port: int | None,
    interface: str | None,
    dns: bool,
) -> HubOptions:
    if cluster is not None and (vpn or endpoint or listen_port or interface or not dns):
        raise StartupError(
            "--vpn, --endpoint, --listen-port, --interface and --no-dns are for a hub. Leave them "
            "out with --cluster."
        )
    _checked("--cluster", cluster, _name)
    return HubOptions(
        _checked("--vpn", vpn, _name),
        _checked("--endpoint", endpoint, lambda text: _endpoint(text, listen_port)),
        listen_port,
        _checked("--interface", interface, checked_interface_name),
        dns,
    )


def run(source: CredentialSource, options: HubOptions, *, rotate: bool) -> None:
    hub_programs = ["dnsmasq"] if options.dns else []
    require_system(*(["nsenter", "unshare", "cat"] if source.cluster else hub_programs))
    configure_logs("info")
    try:
        _run(source, options, rotate)
    except OSError as error:
        raise StartupError(f"The gateway cannot go on: {error}.") from None
    log.info("the gateway has stopped")


def _run(source: CredentialSource, options: HubOptions, rotate: bool) -> None:
    cluster = source.cluster
    url = _checked_url(source.server_url())
    credential = source.credential(rotate=rotate)
    gateway_id = str(gateway_id_in(credential))
    label = f"fleetgraph_{gateway_id}"

    async def serve(state: State) -> None:
        role: Role[Any] = (
            ClusterRole(cluster, label, state) if cluster else HubRole(options, label, state)
        )
        server = GatewayServer(url + role.path, credential, source.trusted, role.plan)
        async with aclosing(server):
            StopSignals()  # Only the first signal cancels, so a second cannot stop the clean-up.
            with suppress(asyncio.CancelledError):
                await Gateway(role, server, state).run()

    try:
        with exclusive_state(source.directory() / gateway_id) as state:
            asyncio.run(serve(state))
    except Unauthenticated:
        if source.forget(credential):
            raise StartupError(
                "The saved credential was rotated, or deleted with its VPN or cluster. Run this "
                "again to issue another."
            ) from None
        raise


def _checked(option: str, text: str | None, check: Callable[[str], str]) -> str | None:
    try:
        return None if text is None else check(text)
    except ValueError as error:
        raise StartupError(f"{option} {error}.") from None


def _name(text: str) -> str:
    if not is_name(text):
        raise ValueError("must be a name of lowercase letters, digits and hyphens")
    return text


def _endpoint(text: str, listen_port: int | None) -> str:
    if re.fullmatch(r"[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,}", text):
        text = f"[{text}]"
    has_port = ":" in text.rpartition("]")[2]
    return checked_endpoint(text if has_port else f"{text}:{listen_port or _DEFAULT_PORT}")


def _checked_url(text: str) -> str:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise StartupError("--url must be the server's address, such as https://fleet.example.com.")
    if url.scheme == "http" and url.host not in LOCAL_HOSTS:
        log.warning("the credential and the VPN's keys travel unencrypted; use an https URL")
    return text
