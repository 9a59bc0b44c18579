"""The block of a provider secret for AWS, and the credentials that it stands for."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from entities.base import Model
from entities.clouds import blocks
from entities.clouds.cloud import CheckAccessOutput
from entities.errors import BadInput

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class AwsKeys:
    access_key: str
    secret_key: str = field(repr=False)


@dataclass(frozen=True)
class AwsRole:
    role_arn: str
    external_id: str = field(repr=False)


@dataclass(frozen=True)
class AwsBroker:
    """The identity that signs `AssumeRole`, configured by the operator and used for that alone."""

    keys: AwsKeys
    arn: str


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


class AWSSecretCredentials(blocks.SecretBlock):
    """Access to an AWS account."""

    MASKED = "*.secretKey"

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

    def needs_setup_after(self, before: Self) -> bool:
        # A role can be made only once its secret has been given an external id.
        return bool(self.assume_role_params and not before.assume_role_params)


def _key_text(text: str) -> str:
    if not re.fullmatch(r"[!-~]*", text) or re.search(r"[\"',]", text):
        raise ValueError("must be the key alone, with no spaces, quotes or commas")
    return text


def _account_id(text: str) -> str:
    # The AWS console shows it as 1234-5678-9012.
    if not re.fullmatch(r"[0-9]{12}", digits := text.strip().replace("-", "")):
        raise ValueError("must be the 12 digits of an AWS account id")
    return digits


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


class CheckAwsAccessOutput(CheckAccessOutput):
    """What AWS said to the credentials just now."""

    installation_url: str | None = None
    """After a failure, a CloudFormation link that creates the user or role."""
    stack_parameters: dict[str, str] | None = None
    """After a failure, the parameters for the template that `fleetgraph aws-template` prints."""
