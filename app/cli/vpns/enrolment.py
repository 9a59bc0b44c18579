"""The API calls of `fleetgraph vpn join`."""

import base64
from dataclasses import dataclass
from typing import Any

from app.cli.client.api import ApiClient
from app.cli.vpns.config_file import refuse_hooks
from entities.base import Document
from entities.errors import Forbidden, NotFound, StartupError
from entities.vpns.wireguard import KEY_PLACEHOLDER, checked_interface_name

_DEVICE = "displayName ipAddr publicKey bringsOwnKey expired createdBy { userId userName }"
_NAMED = "gvpn: $vpn, deviceName: $name"
_NO_GATEWAY = "Start its gateway with `fleetgraph gateway`, then run this again."


@dataclass(frozen=True)
class Enrolment:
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
