"""Where a registered plugin listens, and how to trust it."""

import os
import re
import ssl
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, field_validator, model_validator

from entities.admission.plugin import AdmissionPlugin
from entities.names import Line

_ADDRESS = re.compile(r"([A-Za-z0-9][\w.-]*|\[[0-9A-Fa-f:.]+\]):([1-9]\d{0,4})", re.ASCII)
_MAX_SOCKET_BYTES = 103


class Endpoint(AdmissionPlugin):
    # A misspelt `mandatory` would otherwise disable a policy silently.
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=False)

    socket: Path | None = None
    address: str | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    server_name: Line | None = None

    @field_validator("socket")
    @classmethod
    def _can_be_a_socket(cls, path: Path | None) -> Path | None:
        if path and not (path.is_absolute() and len(os.fsencode(path)) <= _MAX_SOCKET_BYTES):
            raise ValueError(f"must be an absolute path of at most {_MAX_SOCKET_BYTES} bytes")
        return path

    @field_validator("address")
    @classmethod
    def _is_host_and_port(cls, address: str | None) -> str | None:
        found = _ADDRESS.fullmatch(address or "")
        if address is not None and not (found and int(found[2]) < 2**16):
            raise ValueError("must be HOST:PORT, such as policy.example.com:9443")
        return address

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.socket is None) == (self.address is None):
            raise ValueError("needs either socket or address")
        if self.socket and any((self.ca_file, self.cert_file, self.key_file, self.server_name)):
            raise ValueError("a socket takes no caFile, certFile, keyFile or serverName")
        if self.address:
            self._check_tls()
        return self

    def _check_tls(self) -> None:
        if self.ca_file is None:
            raise ValueError("an address is reached over TLS, so it needs caFile")
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("needs both certFile and keyFile, or neither")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_verify_locations(self.ca_file)
        except OSError:
            raise ValueError(f"caFile {self.ca_file} is no readable PEM certificate") from None
        try:
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError:
            raise ValueError(
                f"certFile {self.cert_file} and keyFile {self.key_file} are not a readable PEM "
                "certificate and its unencrypted key"
            ) from None
