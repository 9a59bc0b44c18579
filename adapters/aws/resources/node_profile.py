"""The instance profile through which a machine reads its join secret."""

import json

from adapters.aws.api import Api
from adapters.aws.refusals import Refusal
from adapters.aws.resources.join_secrets import parameter_name
from adapters.aws.resources.tags import INSTANCE, Json, digest, tags_for
from entities.clouds.cloud import CloudError, CloudFailure, Owner

POLICY_NAME = "read-own-join-secret"


def missing_profile(name: str) -> CloudError:
    return CloudError(
        CloudFailure.PERMISSION,
        f"the account has no instance profile {name} and the credentials may not create one; "
        "install the provider secret's CloudFormation stack, which does",
    )


async def ensure_profile(api: Api, owner: Owner, stack_profile: str) -> str:
    """The name of the stack's profile, or else of one that is made for this cluster."""
    try:
        if await api.unless_missing(
            "iam", "get_instance_profile", InstanceProfileName=stack_profile
        ):
            return stack_profile
    except Refusal as refused:
        if not refused.is_denied:
            raise
        # Credentials that may not look may still use it. The launch will tell.
        return stack_profile
    try:
        return await _ensure_own_profile(api, owner)
    except Refusal as refused:
        if refused.is_denied:
            raise missing_profile(stack_profile) from None
        raise


def iam_path(region: str, installation_id: str, cluster_id: str | None) -> str:
    """IAM cannot list by tag. It has no regions either, but each site sweeps only its own."""
    return f"/fleetgraph/{region}/{installation_id}/" + (f"{cluster_id}/" if cluster_id else "")


async def list_under(api: Api, plural: str, path: str) -> list[Json]:
    answer = await api.call("iam", f"list_{plural}", PathPrefix=path)
    return list(answer.get(plural.title().replace("_", ""), []))


async def _ensure_own_profile(api: Api, owner: Owner) -> str:
    path = iam_path(api.region, owner.installation_id, owner.cluster_id)
    name = f"fleetgraph-nodes-{digest(path)[:24]}"
    common = {"Path": path, "Tags": tags_for(owner, "nodes")}
    trust = _policy(Action="sts:AssumeRole", Principal={"Service": "ec2.amazonaws.com"})
    # Listing both first proves that a sweep will be allowed to find them.
    await list_under(api, "instance_profiles", path)
    roles = await api.ensure(
        owner,
        "role",
        "nodes",
        lambda: list_under(api, "roles", path),
        lambda: api.call(
            "iam", "create_role", RoleName=name, AssumeRolePolicyDocument=trust, **common
        ),
    )
    profiles = await api.ensure(
        owner,
        "instance-profile",
        "nodes",
        lambda: list_under(api, "instance_profiles", path),
        lambda: api.call("iam", "create_instance_profile", InstanceProfileName=name, **common),
    )
    if not profiles[0].get("Roles"):
        await _grant(api, owner, name, roles[0]["Arn"])
    return name


async def _grant(api: Api, owner: Owner, name: str, role_arn: str) -> None:
    _, partition, _, _, account, _ = role_arn.split(":", 5)
    secrets = parameter_name(owner.cluster_id, "*")
    policy = _policy(
        Action="ssm:GetParameter",
        Resource=f"arn:{partition}:ssm:{api.region}:{account}:parameter{secrets}",
        Condition={"StringEquals": {f"aws:ResourceTag/{INSTANCE}": "${ec2:SourceInstanceARN}"}},
    )
    await api.call(
        "iam", "put_role_policy", RoleName=name, PolicyName=POLICY_NAME, PolicyDocument=policy
    )
    await api.call("iam", "add_role_to_instance_profile", InstanceProfileName=name, RoleName=name)


def _policy(**statement: object) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})
