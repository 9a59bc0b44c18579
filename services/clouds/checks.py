"""Trying a provider secret against its cloud."""

from adapters.aws import installation_url, stack_parameters
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.clouds.credentials import AccessCheck, AwsKeys, AwsRole, GcpKey, parse_gcp_key
from entities.clouds.provider_secret import (
    PROVIDER_SECRETS,
    AWSSecretCredentials,
    CheckAwsAccessOutput,
    CheckGcpAccessOutput,
    CloudCredentials,
    CloudProviderSecret,
)
from entities.errors import BadInput
from entities.records.kind import NAME
from services.backend import Backend
from services.records import records

_Credentials = AwsKeys | AwsRole | GcpKey
_NO_KEYS = AccessCheck(
    ok=False,
    identity=None,
    reason="The secret has no keys yet. Create a user, and add its keys with "
    "infra_updateProviderSecret.",
    retryable=False,
)


async def check_aws(backend: Backend, caller: Caller, name: str) -> Document:
    secret = await records.load(backend.store, caller, PROVIDER_SECRETS, {NAME: name})
    if (aws := secret.aws) is None:
        raise BadInput.at("cloudproviderName", "is a secret for gcp; use infra_checkGcpAccess")
    credentials = aws_credentials(backend, secret)
    check = await backend.aws.check_access(credentials) if credentials else _NO_KEYS
    answer = CheckAwsAccessOutput(**_outcome(check))
    if not check.ok:
        names = _stack_names(aws)
        answer.stack_parameters = stack_parameters(**names)
        answer.installation_url = installation_url(
            backend.aws_template_url, aws.cf_param_stack_name, **names
        )
    return answer.document()


async def check_gcp(backend: Backend, caller: Caller, name: str) -> Document:
    secret = await records.load(backend.store, caller, PROVIDER_SECRETS, {NAME: name})
    if secret.gcp is None:
        raise BadInput.at("cloudproviderName", "is a secret for aws; use infra_checkAwsAccess")
    key = gcp_key(backend, secret)
    return CheckGcpAccessOutput(**_outcome(await backend.gcp.check_access(key))).document()


async def require_no_loss_of_access(
    backend: Backend, tx: Store, before: CloudProviderSecret, after: CloudProviderSecret
) -> None:
    """Refuse credentials that the cloud rejects, if they would replace ones that it accepts."""
    old, new = _credentials(backend, before), _credentials(backend, after)
    # A role can be made only once its secret has been given an external id.
    is_new_role = isinstance(new, AwsRole) and not isinstance(old, AwsRole)
    if old is None or new is None or old == new or is_new_role:
        return
    check = await _checked(backend, tx, new)
    if not (check.ok or check.retryable) and (await _checked(backend, tx, old)).ok:
        raise BadInput.at(
            "secret.gcp.serviceAccountJSON" if after.gcp else "secret.aws",
            f"does not work: {(check.reason or '').rstrip('.')}. The stored credentials do, and "
            "were kept",
        )


def _credentials(backend: Backend, secret: CloudProviderSecret) -> _Credentials | None:
    return gcp_key(backend, secret) if secret.gcp else aws_credentials(backend, secret)


async def _checked(backend: Backend, tx: Store, credentials: _Credentials) -> AccessCheck:
    async def check() -> AccessCheck:
        if isinstance(credentials, GcpKey):
            return await backend.gcp.check_access(credentials)
        return await backend.aws.check_access(credentials)

    return await tx.outside(("cloud credentials", credentials), check)


def credentials_of(backend: Backend, secret: CloudProviderSecret) -> CloudCredentials:
    return backend.keys.open(secret, CloudCredentials) or CloudCredentials()


def aws_credentials(backend: Backend, secret: CloudProviderSecret) -> AwsKeys | AwsRole | None:
    if secret.aws and (role := secret.aws.assume_role_params):
        return AwsRole(role.role_arn, role.external_id)
    if secret.aws and (keys := secret.aws.auth_secret_keys) and keys.access_key:
        return AwsKeys(keys.access_key, credentials_of(backend, secret).aws_secret_key)
    return None


def gcp_key(backend: Backend, secret: CloudProviderSecret) -> GcpKey:
    return parse_gcp_key(credentials_of(backend, secret).gcp_key_json)


def _outcome(check: AccessCheck) -> Document:
    return {
        "result": check.ok,
        "identity": check.identity,
        "reason": check.reason,
        "retryable": check.retryable,
    }


def _stack_names(aws: AWSSecretCredentials) -> dict[str, str]:
    names = {
        "role_name": aws.cf_param_role_name,
        "instance_profile_name": aws.cf_param_instance_profile_name,
    }
    if role := aws.assume_role_params:
        names |= {"trusted_arn": role.cf_param_trusted_arn, "external_id": role.external_id}
    if keys := aws.auth_secret_keys:
        names["user_name"] = keys.cf_param_user_name
    return names
