"""The part of a release's spec that says which chart it has, and how that is fetched."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from entities.base import Internal, Model
from entities.charts.chart import ChartName, RepoUrl, VersionRange
from entities.charts.plain_manifests import MANIFESTS_URL
from entities.charts.uploads import UPLOAD_SCHEME, LocalChartIn, is_upload
from entities.clusters import kubeconfig_fields
from entities.errors import BadInput
from entities.names import Line, is_name
from entities.records.record import MASK

BUILTIN_CHARTS = "builtin://charts"
"""The `chartRepoURL` of the charts that ship with the server."""


def is_remote(url: str) -> bool:
    """Whether the chart is fetched from another host."""
    return url not in (BUILTIN_CHARTS, MANIFESTS_URL) and not is_upload(url)


class ChartRepoCredentials(Model):
    """A login to a chart repository or registry."""

    username: str
    """The user."""
    password: str = MASK
    """Always `********`."""


class ChartSpec(Model):
    chart_repo_url: str = Field(alias="chartRepoURL")
    """An HTTP repository, an `oci://` registry path, or `builtin://charts`. Its query and any
    token in its path are `********`. An uploaded chart has `upload://` and its digest, and
    plain manifests have `builtin://manifests`."""
    chart_name: str
    """The chart's name there."""
    chart_version: str = ""
    """A version or a range. `status.resolvedVersion` tells what it came to."""
    repo_credentials: ChartRepoCredentials | None = None
    """The login to the repository."""
    repo_ca_pem: str | None = None
    """The certificate authority that the repository's certificate is checked against."""
    plain_http: bool = False
    """Whether an OCI registry is reached without TLS."""
    pass_credentials: bool = False
    """Whether the login also goes to other hosts that the repository's index names."""
    insecure_skip_tls_verify: bool = Field(default=False, alias="insecureSkipTLSVerify")
    """Whether the repository's certificate is taken unchecked."""
    repo_cert_pem: str | None = None
    """The client certificate for the repository."""
    repo_key_pem: str | None = None
    """`********` if there is a client certificate."""
    provider_secret_name: str | None = None
    """The provider secret from which logins to ECR or Artifact Registry are made."""
    chart_digest: str | None = None
    """The digest that the chart must have."""
    skip_schema_validation: bool = False
    """Whether the values are not checked against the chart's `values.schema.json`."""
    sealed_url_id: Annotated[str | None, Internal] = None
    """The key in `ChartSecrets.repo_urls`, if `chartRepoURL` holds a mask."""

    @property
    def repository(self) -> str:
        """Differs for two URLs that are masked alike."""
        return "#".join(filter(None, (self.chart_repo_url, self.sealed_url_id)))

    @property
    def chart(self) -> list[str]:
        return [self.repository, self.chart_name, self.chart_version]


class ChartSecrets(Model):
    repo_password: str = Field(default="", repr=False)
    repo_key_pem: str = Field(default="", repr=False)
    repo_urls: dict[str, str] = Field(default_factory=dict, repr=False)
    """The whole URLs of the spec and of the revisions that a rollback can reach."""
    archive: bytes | None = Field(default=None, exclude=True, repr=False)
    """The `localChart` of the request at hand. It is stored apart."""


def _or_own(url: object, check: ValidatorFunctionWrapHandler) -> Any:
    is_uploaded = isinstance(url, str) and re.fullmatch(f"{UPLOAD_SCHEME}[0-9a-f]{{64}}", url)
    return url if is_uploaded or url in (BUILTIN_CHARTS, MANIFESTS_URL) else check(url)


def _checked_pem(text: str) -> str:
    if "PRIVATE KEY" in text or (text and "-----BEGIN CERTIFICATE-----" not in text):
        raise ValueError("must hold PEM certificates and no private key")
    return text


def _pem(check: Callable[[str], str], *, may_be_mask: bool = False) -> AfterValidator:
    def checked(text: str) -> str:
        try:
            return check(text) if text and not (may_be_mask and text == MASK) else text
        except kubeconfig_fields.FieldError as error:
            raise ValueError(str(error)) from None

    return AfterValidator(checked)


def _checked_digest(text: str) -> str:
    digits = text.strip().lower().removeprefix("sha256:")
    if text and not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ValueError("must be sha256: and 64 hexadecimal digits, as in status.chartDigest")
    return text and f"sha256:{digits}"


def _checked_name(text: str) -> str:
    if text and not is_name(text):
        raise ValueError("must be the name of a provider secret")
    return text


_Pem = Annotated[str, StringConstraints(max_length=512 * 1024), AfterValidator(_checked_pem)]
_Text = Annotated[str, StringConstraints(max_length=64 * 1024)]


class ChartRepoCredentialsIn(Model):
    """A login to a chart repository or registry. Leave both empty to remove it."""

    username: Line
    """The user."""
    password: Annotated[str, StringConstraints(max_length=16 * 1024)] = Field(repr=False)
    """The password or token, or `********` to keep the stored one."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.username) != bool(self.password):
            missing = "password" if self.username else "username"
            raise BadInput.at(missing, "is required with the other half of the login")
        return self


class ChartSpecIn(Model):
    chart_repo_url: Annotated[RepoUrl, WrapValidator(_or_own)] | None = Field(
        default=None, alias="chartRepoURL"
    )
    """An HTTP repository, an `oci://` registry path, or `builtin://charts`. Required at first.
    A query and a token in the path are sealed; braces mark a segment as one: `/{TOKEN}/`."""
    chart_name: ChartName | None = None
    """The chart's name there. Required at first."""
    chart_version: VersionRange | None = None
    """A version, a range such as `^1.2`, or empty for the latest. It is resolved once."""
    local_chart: LocalChartIn | None = Field(default=None, repr=False)
    """A chart to upload, in place of `chartRepoURL`, `chartName` and `chartVersion`."""
    repo_credentials: ChartRepoCredentialsIn | None = None
    """The login to the repository."""
    repo_ca_pem: _Pem | None = None
    """A certificate authority for the repository, in PEM form; empty for the public ones."""
    plain_http: bool | None = None
    """Reach an OCI registry without TLS."""
    pass_credentials: bool | None = None
    """Also send the login to other hosts that the repository's index names for its archives."""
    insecure_skip_tls_verify: bool | None = Field(default=None, alias="insecureSkipTLSVerify")
    """Take the repository's certificate unchecked, so that anybody on the way can pose as it."""
    repo_cert_pem: Annotated[_Text, _pem(kubeconfig_fields.certificates)] | None = None
    """A client certificate for the repository, in PEM form; empty removes it and its key."""
    repo_key_pem: Annotated[_Text, _pem(kubeconfig_fields.private_key, may_be_mask=True)] | None = (
        Field(default=None, repr=False)
    )
    """That certificate's private key, in PEM form."""
    provider_secret_name: Annotated[str, AfterValidator(_checked_name)] | None = None
    """A provider secret from which to make logins to ECR or Artifact Registry; empty for none."""
    chart_digest: Annotated[str, AfterValidator(_checked_digest)] | None = None
    """The SHA-256 digest that the chart's archive or OCI manifest must have; empty for any."""
    skip_schema_validation: bool | None = None
    """Do not check the values against the `values.schema.json` of the chart and its subcharts."""

    @model_validator(mode="after")
    def _one_chart(self) -> Self:
        if self.local_chart and (self.chart_repo_url or self.chart_name or self.chart_version):
            raise BadInput.at(
                "localChart", "cannot be combined with chartRepoURL, chartName or chartVersion"
            )
        return self
