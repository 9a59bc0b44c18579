"""Settings for TLS, and for agents that connect from behind NAT."""

import re
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, field_validator, model_validator


class AgentSettings(BaseModel):
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_ca_file: Path | None = None

    agent_image: str = "python:3.13-slim"
    peer_host: str | None = None
    peer_port: int = Field(default=0, ge=0, le=65535)

    @field_validator("agent_image")
    @classmethod
    def _names_an_image(cls, image: str) -> str:
        if not re.fullmatch(r"[\w][\w.:/@\[\]-]*", image, re.ASCII):
            raise ValueError("must name an image, such as python:3.13-slim")
        return image

    @field_validator("peer_host")
    @classmethod
    def _names_a_host(cls, host: str | None) -> str | None:
        from entities.clusters import kubeconfig_fields as fields

        try:
            return host and fields.host_name(host)
        except fields.FieldError:
            raise ValueError("must be a host name or an IP address, without a port") from None

    @model_validator(mode="after")
    def _certificate_with_its_key(self) -> Self:
        if bool(self.tls_cert_file) != bool(self.tls_key_file):
            raise ValueError(
                "Set both or neither of FLEETGRAPH_TLS_CERT_FILE and FLEETGRAPH_TLS_KEY_FILE."
            )
        return self
