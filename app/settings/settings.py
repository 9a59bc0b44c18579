"""The server's settings. Each is a `FLEETGRAPH_*` variable.

They are read before the embedded database can start, so adapters are imported only where used.
"""

import re
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AnyHttpUrl,
    Field,
    NonNegativeInt,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from adapters.mongo.connection.client import Driver
from app.server.data_directory import DataDirectory
from app.settings.admission import AdmissionSettings
from app.settings.identity import IdentitySettings
from app.settings.traffic import TrafficSettings
from entities.clouds.aws.secret import AwsBroker, AwsKeys
from entities.egress import EgressPolicy
from entities.errors import StartupError
from entities.kubernetes.masking import Masking
from schema.query_limits import QueryLimits

if TYPE_CHECKING:
    from adapters.hosted_processes import ProcessHost

_PROCESS_CLUSTERS_IF_EMBEDDED = 5
_TRACES_PATH = "/v1/traces"
_PREFIX = "FLEETGRAPH_"
_LAST_PORT = 65535


class Settings(BaseSettings, AdmissionSettings, IdentitySettings, TrafficSettings):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=_LAST_PORT)
    workers: int = Field(default=1, ge=1, le=64)
    role: Literal["api", "worker", "all"] = "all"
    public_url: AnyHttpUrl | None = None
    data_dir: Path | None = None
    cache_dir: Path | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    mongo_url: SecretStr | None = None
    mongo_driver: Driver = "motor"
    mongod_path: Path | None = None
    key_ring: Path | None = None
    bootstrap_token: SecretStr | None = None
    egress_allow: Annotated[tuple[IPv4Network | IPv6Network, ...] | None, NoDecode] = None

    event_retention_days: PositiveInt = 90

    helm_path: Path | None = None
    hook_image: str = "alpine/k8s:1.34.1"
    catalogue: Path | None = None
    versions: Path | None = None

    aws_endpoint_url: AnyHttpUrl | None = Field(default=None, validation_alias="AWS_ENDPOINT_URL")
    aws_broker_access_key: str | None = None
    aws_broker_secret_key: SecretStr | None = None
    aws_broker_arn: str | None = None
    aws_template_url: AnyHttpUrl | None = None
    gcp_endpoint: AnyHttpUrl | None = None

    max_body_bytes: PositiveInt = 4 * 1024 * 1024
    max_query_tokens: PositiveInt = QueryLimits.tokens
    max_query_depth: PositiveInt = QueryLimits.depth
    max_query_aliases: PositiveInt = QueryLimits.aliases
    max_query_cost: PositiveInt = QueryLimits.cost

    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_ca_file: Path | None = None

    agent_image: str = "python:3.13-slim"
    peer_host: str | None = None
    peer_port: int = Field(default=0, ge=0, le=_LAST_PORT)

    max_process_clusters: NonNegativeInt | None = None
    max_cluster_backup_bytes: NonNegativeInt = 4 * 2**30

    mirror_keep_keys: Annotated[tuple[str, ...], NoDecode] = ()

    log_format: Literal["text", "json"] = "text"
    log_requests: bool = False
    metrics_host: str | None = None
    metrics_port: int | None = Field(default=None, ge=1, le=_LAST_PORT)
    otlp_endpoint: AnyHttpUrl | None = None

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """From the environment; flags that were given win."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            faults = [
                ": ".join([*(_variable(str(name)) for name in each["loc"][:1]), each["msg"]])
                for each in error.errors()
            ]
        raise StartupError("\n".join(faults).replace("Value error, ", ""))

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _in_any_case(cls, name: str) -> str:
        return name.lower()

    @field_validator("public_url")
    @classmethod
    def _takes_a_path(cls, url: AnyHttpUrl | None) -> AnyHttpUrl | None:
        if url and (url.username or url.password or "?" in str(url) or "#" in str(url)):
            raise ValueError("must not have a user, a query or a fragment")
        return url

    @field_validator("egress_allow", mode="before")
    @classmethod
    def _from_list(cls, blocks: object) -> object:
        if not isinstance(blocks, str):
            return blocks
        return [ip_network(each, strict=False) for each in blocks.replace(",", " ").split()]

    @field_validator("bootstrap_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is None:
            return None
        text = token.get_secret_value().strip()
        if not text or not all("!" <= character <= "~" for character in text):
            raise ValueError("must be printable ASCII without spaces")
        return SecretStr(text)

    @model_validator(mode="after")
    def _whole_broker_or_none(self) -> Self:
        parts = (self.aws_broker_access_key, self.aws_broker_secret_key, self.aws_broker_arn)
        if any(parts) and not all(parts):
            raise ValueError(
                "Set all or none of FLEETGRAPH_AWS_BROKER_ACCESS_KEY, "
                "FLEETGRAPH_AWS_BROKER_SECRET_KEY and FLEETGRAPH_AWS_BROKER_ARN."
            )
        return self

    @model_validator(mode="after")
    def _a_peer_port_for_each_process(self) -> Self:
        if self.peer_port + self.workers - 1 > _LAST_PORT:
            raise ValueError(
                f"FLEETGRAPH_PEER_PORT is the first of {self.workers} ports, one for each worker "
                "process. Choose a lower one."
            )
        return self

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

    def process_host(self) -> "ProcessHost":
        """Off by default with an outside database: replicas there do not share a machine."""
        from adapters.hosted_processes import ProcessHost

        capacity = self.max_process_clusters
        if capacity is None:
            capacity = _PROCESS_CLUSTERS_IF_EMBEDDED if self.mongo_url is None else 0
        folder, is_shared = self.directory().path / "hosted", self.workers > 1 or self.role != "all"
        return ProcessHost(folder, self.cache_dir, capacity, is_shared=is_shared)

    @field_validator("mirror_keep_keys", mode="before")
    @classmethod
    def _keys_from_list(cls, keys: object) -> object:
        return keys.replace(",", " ").split() if isinstance(keys, str) else keys

    @field_validator("mirror_keep_keys")
    @classmethod
    def _keys_or_prefixes(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        if any(key == "*" or not set('*"[').isdisjoint(key.removesuffix("*")) for key in keys):
            raise ValueError(
                "takes keys with commas between them, each whole or as a prefix that ends in *, "
                "as in k8s.v1.cni.cncf.io/network-status,example.com/*"
            )
        return keys

    def masking(self) -> Masking:
        return Masking(self.mirror_keep_keys)

    @field_validator("otlp_endpoint")
    @classmethod
    def _holds_no_secret(cls, url: AnyHttpUrl | None) -> AnyHttpUrl | None:
        """The exporter logs it when it fails."""
        if url and (url.username or url.password or url.query or url.fragment):
            raise ValueError(
                "must not have a user, a query or a fragment; put credentials in "
                "OTEL_EXPORTER_OTLP_HEADERS"
            )
        return url

    def traces_url(self) -> str | None:
        if self.otlp_endpoint is None:
            return None
        return str(self.otlp_endpoint).rstrip("/").removesuffix(_TRACES_PATH) + _TRACES_PATH

    def directory(self) -> DataDirectory:
        return DataDirectory.at(self.data_dir)

    def egress_policy(self) -> EgressPolicy:
        only_local = _is_loopback(self.host) and not (self.public_url or self.trusted_proxies)
        return EgressPolicy(allow_loopback=only_local, allow_only=self.egress_allow)

    def query_limits(self) -> QueryLimits:
        return QueryLimits(
            self.max_query_tokens, self.max_query_depth, self.max_query_aliases, self.max_query_cost
        )

    def aws_broker(self) -> AwsBroker | None:
        if not (self.aws_broker_access_key and self.aws_broker_secret_key and self.aws_broker_arn):
            return None
        keys = AwsKeys(self.aws_broker_access_key, self.aws_broker_secret_key.get_secret_value())
        return AwsBroker(keys, self.aws_broker_arn)


def _variable(field: str) -> str:
    return field if field.isupper() else _PREFIX + field.upper()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
