"""An AWS provider secret: its keys or role, and the CloudFormation stack that creates them."""

import secrets
from importlib.resources import files
from urllib.parse import quote, urlencode

from entities.clouds.aws.secret import (
    AWSAssumeRoleParams,
    AwsAuthMechanism,
    AWSAuthSecretKeys,
    AWSAuthSecretKeysIn,
    AwsBroker,
    AWSSecretCredentials,
    AWSSecretCredentialsIn,
)
from entities.clouds.blocks import NOTHING_TO_KEEP
from entities.errors import BadInput, Unsupported
from entities.records.record import MASK

_CREATE_STACK = "https://console.aws.amazon.com/cloudformation/home#/stacks/create"


def new_secret(secret_id: str) -> AWSSecretCredentials:
    stack = f"fleetgraph-{secret_id[-12:]}"
    return AWSSecretCredentials(
        auth_mechanism=AwsAuthMechanism.SECRET_KEYS,
        auth_secret_keys=AWSAuthSecretKeys(cf_param_user_name=f"{stack}-user"),
        cf_param_stack_name=stack,
        cf_param_role_name=f"{stack}-role",
        cf_param_instance_profile_name=f"{stack}-nodes",
    )


def take_keys(aws: AWSSecretCredentials, given: AWSAuthSecretKeysIn | None, sealed: str) -> str:
    """Returns the secret key to seal."""
    aws.assume_role_params = None
    keys = aws.auth_secret_keys = aws.auth_secret_keys or AWSAuthSecretKeys(
        cf_param_user_name=f"{aws.cf_param_stack_name}-user"
    )
    if given and given.access_key:
        sealed = _unless_masked(given.secret_key, sealed, "secretKey")
        keys.access_key = _unless_masked(given.access_key, keys.access_key, "accessKey")
        keys.secret_key = MASK
    return sealed


def _unless_masked(given: str, stored: str, field: str) -> str:
    if given == MASK and not stored:
        raise BadInput.at(f"authSecretKeys.{field}", NOTHING_TO_KEEP)
    return stored if given == MASK else given


def take_role(
    aws: AWSSecretCredentials, sent: AWSSecretCredentialsIn, broker: AwsBroker | None
) -> None:
    if broker is None:
        raise Unsupported(
            "This server has no identity to assume roles with. Use secret_keys, or ask its "
            "operator to set FLEETGRAPH_AWS_BROKER_ACCESS_KEY, _SECRET_KEY and _ARN."
        )
    known, given = aws.assume_role_params, sent.assume_role_params or aws.assume_role_params
    if given is None:
        raise BadInput.at("assumeRoleParams", "is required for assume_role")
    aws.auth_secret_keys = None
    aws.assume_role_params = AWSAssumeRoleParams(
        aws_account_id=given.aws_account_id,
        role_arn=f"arn:aws:iam::{given.aws_account_id}:role/{aws.cf_param_role_name}",
        external_id=known.external_id if known else secrets.token_hex(20),
        cf_param_trusted_arn=broker.arn,
    )


def stack_template() -> str:
    return files("adapters.aws").joinpath("stack.yaml").read_text(encoding="utf-8")


def stack_parameters(aws: AWSSecretCredentials) -> dict[str, str]:
    """The template's parameters, for a user or for a role."""
    profile = {"InstanceProfileName": aws.cf_param_instance_profile_name}
    if keys := aws.auth_secret_keys:
        return {"UserName": keys.cf_param_user_name} | profile
    if not ((role := aws.assume_role_params) and role.external_id):
        raise ValueError("a stack needs either a user, or a role with an external_id")
    trust = {"TrustedArn": role.cf_param_trusted_arn, "ExternalId": role.external_id}
    return {"RoleName": aws.cf_param_role_name} | trust | profile


def installation_url(template_url: str | None, aws: AWSSecretCredentials) -> str:
    """A quick-create link, which needs the template in S3, or else the page to upload it on."""
    if not template_url:
        return _CREATE_STACK
    query = {"templateURL": template_url, "stackName": aws.cf_param_stack_name}
    query |= {f"param_{name}": value for name, value in stack_parameters(aws).items()}
    return f"{_CREATE_STACK}/review?{urlencode(query, quote_via=quote)}"
