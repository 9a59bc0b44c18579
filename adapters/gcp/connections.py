"""Connections that obey the egress policy."""

import socket

from aiohttp import AddrInfoType, TCPConnector

from entities.egress import EgressPolicy, EgressRefused


class GuardedConnector(TCPConnector):
    """Checks each address as its socket is made, so a name cannot change after the check."""

    def __init__(self, policy: EgressPolicy | None) -> None:
        super().__init__(socket_factory=self._open_socket)
        self._policy = policy
        self._allowed_any = False
        self._refusal: EgressRefused | None = None

    @property
    def refusal(self) -> EgressRefused | None:
        """Set when the policy refused every address. aiohttp merges their errors into one."""
        return None if self._allowed_any else self._refusal

    def _open_socket(self, address_info: AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = address_info
        if self._policy is not None:
            try:
                self._policy.check(str(address[0]))
            except EgressRefused as refusal:
                self._refusal = refusal
                raise
        self._allowed_any = True
        return socket.socket(family, kind, protocol)
