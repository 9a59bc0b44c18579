"""Storing cloud credentials."""

import secrets

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.clouds.credentials import parse_gcp_key
from entities.clouds.provider_secret import (
    PROVIDER_SECRETS,
    AWSAssumeRoleParams,
    AwsAuthMechanism,
    AWSAuthSecretKeys,
    AWSSecretCredentials,
    AWSSecretCredentialsIn,
    CloudCredentials,
    CloudProvider,
    CloudProviderSecret,
    CloudProviderSecretIn,
    GCPSecretCredentials,
    require_supported,
)
from entities.clouds.site import SITES
from entities.errors import BadInput, InUse, Unsupported
from entities.node_pools.pool import NODE_POOLS
from entities.records.kind import NAME
from entities.records.record import MASK
from entities.releases.release import RELEASES
from services.backend import Backend
from services.clouds.checks import credentials_of, require_no_loss_of_access
from services.records import records

_NOTHING_TO_KEEP = "is the mask, but no value is stored yet; send the real one"


async def create_secret(
    backend: Backend, caller: Caller, wanted: CloudProviderSecretIn
) -> Document:
    caller.require(Action.CHANGE_PROVIDER_SECRET)
    require_supported(wanted.cloud_provider_name, "secret.cloudProviderName")
    secret = CloudProviderSecret(
        account_name=caller.account,
        display_name=wanted.display_name,
        created_by=caller.author,
        metadata=wanted.metadata.metadata(),
        cloud_provider_name=wanted.cloud_provider_name,
    )
    _take_credentials(backend, secret, wanted)
    return await backend.store.transaction(
        lambda tx: records.create(tx, caller, PROVIDER_SECRETS, secret)
    )


async def update_secret(
    backend: Backend, caller: Caller, wanted: CloudProviderSecretIn, expected_version: int | None
) -> Document:
    caller.require(Action.CHANGE_PROVIDER_SECRET)

    async def update(tx: Store) -> Document:
        key = {NAME: wanted.metadata.name}
        before = await records.load_for_update(tx, caller, PROVIDER_SECRETS, key, expected_version)
        if wanted.cloud_provider_name != before.cloud_provider_name:
            raise BadInput.at(
                "secret.cloudProviderName",
                f"cannot change from {before.cloud_provider_name}; create another secret",
            )
        after = before.model_copy(update={"display_name": wanted.display_name}, deep=True)
        after.metadata = after.metadata.relabelled(
            wanted.metadata.labels, wanted.metadata.annotations
        )
        _take_credentials(backend, after, wanted)
        await require_no_loss_of_access(backend, tx, before, after)
        return await records.update(tx, caller, PROVIDER_SECRETS, before, after)

    return await backend.store.transaction(update)


async def delete_secret(store: Store, caller: Caller, name: str) -> bool:
    caller.require(Action.CHANGE_PROVIDER_SECRET)

    async def delete(tx: Store) -> None:
        if secret := await tx.records(PROVIDER_SECRETS, caller.scope).get({NAME: name}):
            if users := await _users_of(tx, caller.account, name):
                raise InUse(
                    f"The provider secret {name!r} is in use by {', '.join(users)}. "
                    "Delete those first."
                )
            await records.remove(tx, caller, PROVIDER_SECRETS, secret)

    await store.transaction(delete)
    return True


async def hold_secret(tx: Store, caller: Caller, name: str) -> CloudProviderSecret:
    """The secret that a record is about to use. Its deletion cannot slip past `tx`."""
    secret = await records.load(tx, caller, PROVIDER_SECRETS, {NAME: name})
    await tx.records(PROVIDER_SECRETS, caller.scope).set({"_id": secret.id}, {})
    return secret


async def _users_of(tx: Store, account: str, name: str) -> list[str]:
    clusters = await tx.records(MANAGED_CLUSTERS, account).documents(
        {"spec.controlPlane.place.secretName": name}, [NAME]
    )
    placed = {"place.secretName": name}
    sites = await tx.records(SITES, account).documents(placed, ["clusterName"])
    pools = await tx.records(NODE_POOLS, account).documents(placed, ["clusterName", NAME])
    releases = await tx.records(RELEASES, account).documents(
        {"spec.providerSecretName": name}, ["clusterName", NAME]
    )
    names = {value_at(each, NAME) for each in clusters} | {each["clusterName"] for each in sites}
    return [
        *(MANAGED_CLUSTERS.describe({NAME: each}) for each in sorted(names)),
        *(NODE_POOLS.describe(NODE_POOLS.key_of(each)) for each in pools),
        *(RELEASES.describe(RELEASES.key_of(each)) for each in releases),
    ]


def _take_credentials(
    backend: Backend, secret: CloudProviderSecret, wanted: CloudProviderSecretIn
) -> None:
    is_aws = secret.cloud_provider_name is CloudProvider.AWS
    if wanted.gcp if is_aws else wanted.aws:
        raise BadInput.at(
            "secret.gcp" if is_aws else "secret.aws",
            f"does not belong in a secret for {secret.cloud_provider_name}",
        )
    stored = credentials_of(backend, secret)
    credentials = stored.model_copy()
    if not is_aws:
        _take_gcp(secret, credentials, wanted.gcp.service_account_json if wanted.gcp else None)
    elif wanted.aws or not secret.aws:
        block = wanted.aws or AWSSecretCredentialsIn(auth_mechanism=AwsAuthMechanism.SECRET_KEYS)
        aws = secret.aws = secret.aws or _new_aws(secret.id, block.auth_mechanism)
        aws.auth_mechanism = block.auth_mechanism
        if block.auth_mechanism is AwsAuthMechanism.SECRET_KEYS:
            _take_aws_keys(aws, credentials, block)
        else:
            _take_aws_role(aws, credentials, block, backend.aws_broker_arn)
    if credentials != stored:
        secret.sealed = backend.keys.seal(secret, credentials)


def _take_gcp(secret: CloudProviderSecret, credentials: CloudCredentials, text: str | None) -> None:
    if text and text != MASK:
        key = parse_gcp_key(text)
        secret.gcp = GCPSecretCredentials(project_id=key.project_id, client_email=key.client_email)
        credentials.gcp_key_json = text
    elif not secret.gcp:
        fault = (
            _NOTHING_TO_KEEP if text else "is required: the text of a service account's key file"
        )
        raise BadInput.at("secret.gcp.serviceAccountJSON", fault)


def _new_aws(secret_id: str, mechanism: AwsAuthMechanism) -> AWSSecretCredentials:
    stack = f"fleetgraph-{secret_id[-12:]}"
    return AWSSecretCredentials(
        auth_mechanism=mechanism,
        cf_param_stack_name=stack,
        cf_param_role_name=f"{stack}-role",
        cf_param_instance_profile_name=f"{stack}-nodes",
    )


def _take_aws_keys(
    aws: AWSSecretCredentials, credentials: CloudCredentials, block: AWSSecretCredentialsIn
) -> None:
    aws.assume_role_params = None
    keys = aws.auth_secret_keys = aws.auth_secret_keys or AWSAuthSecretKeys(
        cf_param_user_name=f"{aws.cf_param_stack_name}-user"
    )
    given = block.auth_secret_keys
    if given is None or not given.access_key:
        return
    if given.secret_key != MASK:
        credentials.aws_secret_key = given.secret_key
    elif not credentials.aws_secret_key:
        raise BadInput.at("secret.aws.authSecretKeys.secretKey", _NOTHING_TO_KEEP)
    if given.access_key != MASK:
        keys.access_key = given.access_key
    elif not keys.access_key:
        raise BadInput.at("secret.aws.authSecretKeys.accessKey", _NOTHING_TO_KEEP)
    keys.secret_key = MASK


def _take_aws_role(
    aws: AWSSecretCredentials,
    credentials: CloudCredentials,
    block: AWSSecretCredentialsIn,
    broker_arn: str | None,
) -> None:
    if broker_arn is None:
        raise Unsupported(
            "This server has no identity to assume roles with. Use secret_keys, or ask its "
            "operator to set FLEETGRAPH_AWS_BROKER_ACCESS_KEY, _SECRET_KEY and _ARN."
        )
    known, given = aws.assume_role_params, block.assume_role_params or aws.assume_role_params
    if given is None:
        raise BadInput.at("secret.aws.assumeRoleParams", "is required for assume_role")
    aws.assume_role_params = AWSAssumeRoleParams(
        aws_account_id=given.aws_account_id,
        role_arn=f"arn:aws:iam::{given.aws_account_id}:role/{aws.cf_param_role_name}",
        external_id=known.external_id if known else secrets.token_hex(20),
        cf_param_trusted_arn=broker_arn,
    )
    aws.auth_secret_keys, credentials.aws_secret_key = None, ""
