"""Cloud credentials. A record shows the mask; the values are in its sealed `CloudCredentials`."""

import re
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from entities.base import Model
from entities.clouds.credentials import parse_gcp_key
from entities.errors import BadInput, Unsupported
from entities.names import Line
from entities.records.kind import Kind
from entities.records.record import MASK, MetadataIn, NamedRecord
from entities.records.search import Matches, MatchFilterIn, NamedSearch


class CloudProvider(StrEnum):
    """A cloud. `azure` and `digitalocean` are refused with `UNSUPPORTED`. `byok` marks an attached
    cluster, and is never an input. `hosted` is a control plane that needs no cloud account."""

    AWS = "aws"
    AZURE = "azure"
    DIGITALOCEAN = "digitalocean"
    GCP = "gcp"
    HOSTED = "hosted"
    BYOK = "byok"


SUPPORTED_PROVIDERS = (CloudProvider.AWS, CloudProvider.GCP)


def require_supported(provider: CloudProvider, path: str) -> None:
    if provider is CloudProvider.BYOK:
        raise BadInput.at(
            path, "must be aws or gcp; infra_createBYOKCluster attaches a cluster that exists"
        )
    if provider is CloudProvider.HOSTED:
        raise BadInput.at(path, "must be aws or gcp; hosted clusters use no cloud account")
    if provider not in SUPPORTED_PROVIDERS:
        raise Unsupported(f"{provider} is not supported. Use aws or gcp.")


class AwsAuthMechanism(StrEnum):
    """How the server signs in to an AWS account."""

    ASSUME_ROLE = "assume_role"
    SECRET_KEYS = "secret_keys"


class AWSAuthSecretKeys(Model):
    """An IAM user's access key."""

    access_key: str = ""
    """The access key id; empty until keys are given."""
    secret_key: str = ""
    """`********`, or empty until keys are given."""
    cf_param_user_name: str
    """The user that the CloudFormation stack creates."""


class AWSAssumeRoleParams(Model):
    """A role that the server assumes."""

    aws_account_id: str
    """The AWS account that holds the role."""
    role_arn: str = Field(alias="roleARN")
    """The role, which the CloudFormation stack creates."""
    external_id: str = Field(alias="externalID")
    """The value that the role's trust policy must require."""
    cf_param_trusted_arn: str = Field(alias="cfParamTrustedARN")
    """The identity that the role must trust."""


class AWSSecretCredentials(Model):
    """Access to an AWS account."""

    auth_mechanism: AwsAuthMechanism
    """How the server signs in."""
    auth_secret_keys: AWSAuthSecretKeys | None = None
    """Set for `secret_keys`."""
    assume_role_params: AWSAssumeRoleParams | None = None
    """Set for `assume_role`."""
    cf_param_stack_name: str
    """The CloudFormation stack that sets the account up."""
    cf_param_role_name: str
    """The role that the stack creates for `assume_role`."""
    cf_param_instance_profile_name: str
    """The instance profile that the stack creates for nodes."""


class GCPSecretCredentials(Model):
    """Access to a Google Cloud project."""

    service_account_json: str = Field(default=MASK, alias="serviceAccountJSON")
    """Always `********`."""
    project_id: str
    """The key's project."""
    client_email: str
    """The key's service account."""


class CloudProviderSecret(NamedRecord):
    """Credentials for a cloud account, sealed at rest and never shown."""

    cloud_provider_name: CloudProvider
    """The cloud; it never changes."""
    aws: AWSSecretCredentials | None = None
    """Set for AWS."""
    gcp: GCPSecretCredentials | None = None
    """Set for Google Cloud."""


class CloudCredentials(Model):
    aws_secret_key: str = Field(default="", repr=False)
    gcp_key_json: str = Field(default="", repr=False)


def _key_text(text: str) -> str:
    if not re.fullmatch(r"[!-~]*", text) or re.search(r"[\"',]", text):
        raise ValueError("must be the key alone, with no spaces, quotes or commas")
    return text


def _account_id(text: str) -> str:
    # The AWS console shows it as 1234-5678-9012.
    if not re.fullmatch(r"[0-9]{12}", digits := text.strip().replace("-", "")):
        raise ValueError("must be the 12 digits of an AWS account id")
    return digits


def _service_account_key(text: str) -> str:
    if text != MASK:
        parse_gcp_key(text)
    return text


_KeyText = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=256), AfterValidator(_key_text)
]


class AWSAuthSecretKeysIn(Model):
    """An IAM user's access key. Leave both empty to give them later."""

    access_key: _KeyText
    """The access key id."""
    secret_key: _KeyText = Field(repr=False)
    """The secret access key, or `********` to keep the stored one."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.access_key) != bool(self.secret_key):
            missing = "secretKey" if self.access_key else "accessKey"
            raise BadInput.at(missing, "is required with the other half of the key")
        return self


class AWSAssumeRoleParamsIn(Model):
    """Where the role lives. The server chooses its name and external id."""

    aws_account_id: Annotated[str, AfterValidator(_account_id)]
    """The 12-digit id of the AWS account."""


class AWSSecretCredentialsIn(Model):
    """Access to an AWS account."""

    auth_mechanism: AwsAuthMechanism
    """How the server signs in."""
    auth_secret_keys: AWSAuthSecretKeysIn | None = None
    """For `secret_keys`."""
    assume_role_params: AWSAssumeRoleParamsIn | None = None
    """For `assume_role`."""


class GCPSecretCredentialsIn(Model):
    """Access to a Google Cloud project."""

    service_account_json: Annotated[
        str, StringConstraints(max_length=64 * 1024), AfterValidator(_service_account_key)
    ] = Field(alias="serviceAccountJSON", repr=False)
    """The text of a service account's key file, or `********` to keep the stored one."""


class CloudProviderSecretIn(Model):
    """Credentials for a cloud account. An update keeps whatever it leaves out."""

    display_name: Line
    """The name to show to people."""
    metadata: MetadataIn
    """The name and labels."""
    cloud_provider_name: CloudProvider
    """The cloud; it never changes."""
    aws: AWSSecretCredentialsIn | None = None
    """For AWS."""
    gcp: GCPSecretCredentialsIn | None = None
    """For Google Cloud."""


class SearchProviderSecret(NamedSearch):
    """Filters for provider secrets; all must match."""

    cloud_provider_name: Annotated[MatchFilterIn | None, Matches("cloudProviderName")] = None
    """Matches the cloud."""


class CheckGcpAccessOutput(Model):
    """What the cloud said to the credentials just now."""

    result: bool
    """True when they work."""
    identity: str | None = None
    """Whom the cloud takes them for."""
    reason: str | None = None
    """Why they do not work."""
    retryable: bool = False
    """True when the cloud did not answer, so the credentials may be fine."""


class CheckAwsAccessOutput(CheckGcpAccessOutput):
    """What AWS said to the credentials just now."""

    installation_url: str | None = None
    """After a failure, a CloudFormation link that creates the user or role."""
    stack_parameters: dict[str, str] | None = None
    """After a failure, the parameters for the template that `fleetgraph aws-template` prints."""


PROVIDER_SECRETS = Kind(CloudProviderSecret, "provider secret", "provider_secrets")
