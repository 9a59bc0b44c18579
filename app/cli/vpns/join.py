"""The steps of `fleetgraph vpn join`. Every check runs before a key is registered."""

import base64
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import segno
import typer

from app.cli.client.api import ApiClient
from app.cli.vpns.config_file import ConfigFile, refuse_hooks
from entities.base import Document
from entities.errors import Forbidden, NotFound, StartupError
from entities.vpns.wireguard import KEY_PLACEHOLDER, checked_interface_name, new_key_pair

_WG_QUICK_FILE = re.compile(r"[A-Za-z0-9_=+.-]{1,15}\.conf")
_DEVICE = "displayName ipAddr publicKey bringsOwnKey expired createdBy { userId userName }"
_NAMED = "gvpn: $vpn, deviceName: $name"
_NO_GATEWAY = "Start its gateway with `fleetgraph gateway`, then run this again."


@dataclass(frozen=True)
class JoinOptions:
    output: Path | None
    qr: bool
    dns: bool
    server_key: bool
    rotate: bool
    force: bool
    lifetime: int | None

    @property
    def to_stdout(self) -> bool:
        return self.output == Path("-")


@dataclass(frozen=True)
class Enrolment:
    """The API calls for one device."""

    api: ApiClient
    vpn: str
    name: str

    def interface_name(self) -> str:
        """Refuses a VPN that cannot give out configurations yet."""
        try:
            vpn = self._one(
                """query ($vpn: String!) {
                  infra_getGlobalVPN(name: $vpn) { wgInterface endpoint reportedEndpoint }
                }"""
            )
        except NotFound as error:
            remedy = _NO_GATEWAY if self.vpn == "default" else "Check --vpn, or create it first."
            raise NotFound(f"{error} {remedy}") from None
        if not (vpn["endpoint"] or vpn["reportedEndpoint"]):
            raise StartupError(f"The VPN {self.vpn!r} has no endpoint yet. {_NO_GATEWAY}")
        return checked_interface_name(vpn["wgInterface"])

    def existing(self) -> Document | None:
        """Refuses somebody else's device."""
        try:
            device = self._one(
                f"""query ($vpn: String!, $name: String!) {{
                  infra_getGlobalVPNDevice({_NAMED}) {{ {_DEVICE} }}
                }}"""
            )
        except NotFound:
            return None
        owner = device["createdBy"]
        if owner["userId"] != self._one("{ infra_me { userId } }")["userId"]:
            raise Forbidden(
                f"The device {self.name!r} belongs to {owner['userName']!r}. Choose another name."
            )
        return device

    def create(self, public_key: str | None, lifetime: int | None) -> Document:
        return self._save(
            "infra_createGlobalVPNDevice",
            displayName=self.name,
            creationMethod="cli",
            publicKey=public_key,
            expiresInSeconds=lifetime,
        )

    def set_lifetime(self, device: Document, lifetime: int) -> Document:
        return self._save(
            "infra_updateGlobalVPNDevice",
            displayName=device["displayName"],
            expiresInSeconds=lifetime,
        )

    def rotate(self, public_key: str | None) -> Document:
        return self._one(
            f"""mutation ($vpn: String!, $name: String!, $key: String) {{
              infra_rotateGlobalVPNDeviceKey({_NAMED}, publicKey: $key) {{ {_DEVICE} }}
            }}""",
            key=public_key,
        )

    def config(self, private_key: str | None, *, dns: bool) -> str:
        device = self._one(
            f"""query ($vpn: String!, $name: String!, $dns: Boolean) {{
              infra_getGlobalVPNDevice({_NAMED}) {{
                wireguardConfig(dns: $dns) {{ value }} wireguardConfigUnavailableReason
              }}
            }}""",
            dns=dns,
        )
        if device["wireguardConfig"] is None:
            raise StartupError(device["wireguardConfigUnavailableReason"])
        config = base64.b64decode(device["wireguardConfig"]["value"]).decode()
        refuse_hooks(config)
        return config.replace(KEY_PLACEHOLDER, private_key) if private_key else config

    def _save(self, mutation: str, **fields: Any) -> Document:
        return self._one(
            f"mutation ($d: GlobalVPNDeviceIn!) {{ {mutation}(gvpnDevice: $d) {{ {_DEVICE} }} }}",
            d={"globalVPNName": self.vpn, "metadata": {"name": self.name}, **fields},
        )

    def _one(self, query: str, **variables: Any) -> Document:
        (answer,) = self.api.call(query, vpn=self.vpn, name=self.name, **variables).values()
        return dict(answer)


def join(enrolment: Enrolment, options: JoinOptions) -> None:
    file = _file_for(options, enrolment.interface_name())
    device = enrolment.existing()
    key = file.private_key_for(device["publicKey"]) if file and device else None
    if file and file.text is not None and not key and not options.force:
        raise StartupError(
            f"{file.path} exists and does not hold the key of {enrolment.name!r}. Name another "
            "file with --output, or replace it with --force."
        )
    if device is None:
        key, public_key = _new_key(options)
        device = enrolment.create(public_key, options.lifetime)
        _say(f"Added {enrolment.name!r} to the VPN {enrolment.vpn!r} as {device['ipAddr']}.")
    else:
        _check_usable(enrolment.name, device, options, has_key=key is not None)
        _say(f"{enrolment.name!r} is in the VPN {enrolment.vpn!r} already, as {device['ipAddr']}.")
        if options.lifetime is not None:
            enrolment.set_lifetime(device, options.lifetime)
            _say(f"It expires {f'in {options.lifetime} s' if options.lifetime else 'never'}.")
        if file and key and not options.force:
            _refuse_to_lose_edits(file, enrolment.config(key, dns=options.dns))
        if options.rotate:
            key, public_key = _new_key(options)
            enrolment.rotate(public_key)
            _say("Replaced its key. The old one no longer works.")
    _deliver(enrolment.config(key, dns=options.dns), file, options)


def _file_for(options: JoinOptions, interface: str) -> ConfigFile | None:
    if options.to_stdout or (options.qr and options.output is None):
        return None
    path = (options.output or Path()).absolute()
    try:
        return ConfigFile(path / f"{interface}.conf" if path.is_dir() else path)
    except OSError as error:
        raise StartupError(f"Cannot use {path}: {error.strerror}. Try another --output.") from None


def _new_key(options: JoinOptions) -> tuple[str | None, str | None]:
    if options.server_key:
        return None, None
    pair = new_key_pair()
    return pair.private_key, pair.public_key


def _check_usable(name: str, device: Document, options: JoinOptions, *, has_key: bool) -> None:
    if device["bringsOwnKey"] and not has_key and not options.rotate:
        raise StartupError(
            f"The device {name!r} exists, and only it has its private key. Point --output at its "
            "file, choose another name, or pass --rotate for a new key, which cuts off the old."
        )
    if device["expired"] and options.lifetime is None:
        raise StartupError(
            f"The device {name!r} has expired. Extend it with --expires-in-seconds; 0 means never."
        )


def _refuse_to_lose_edits(file: ConfigFile, config: str) -> None:
    if differences := file.differences(config):
        raise StartupError(
            f"{file.path} differs from the VPN's configuration in {', '.join(differences)}. Pass "
            "--force to replace it; that alone keeps its key."
        )


def _deliver(config: str, file: ConfigFile | None, options: JoinOptions) -> None:
    if file and not file.differences(config):
        _say(f"{file.path} is up to date.")
    elif file:
        file.write(config)
        _say(f"{'Wrote' if file.text is None else 'Replaced'} {file.path}. Only you can read it.")
    if file:
        _say(_how_to_connect(file.path))
    if options.to_stdout:
        typer.echo(config, nl=False)
    if options.qr:
        _say("Scan this in the WireGuard app. It holds the private key, so show it to nobody.")
        segno.make_qr(config, error="l").terminal(compact=True)


def _how_to_connect(path: Path) -> str:
    if _WG_QUICK_FILE.fullmatch(path.name):
        return f"Connect with: sudo wg-quick up {shlex.quote(str(path))}"
    return "For wg-quick, rename it to INTERFACE.conf, where INTERFACE has at most 15 characters."


def _say(text: str) -> None:
    typer.echo(text, err=True)
