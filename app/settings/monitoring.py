"""Settings for logs, metrics and traces."""

from typing import Literal

from pydantic import AnyHttpUrl, BaseModel, Field, field_validator

_TRACES_PATH = "/v1/traces"


class MonitoringSettings(BaseModel):
    log_format: Literal["text", "json"] = "text"
    log_requests: bool = False
    metrics_host: str | None = None
    metrics_port: int | None = Field(default=None, ge=1, le=65535)
    otlp_endpoint: AnyHttpUrl | None = None

    @field_validator("log_format", mode="before")
    @classmethod
    def _format_in_any_case(cls, name: str) -> str:
        return name.lower()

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
