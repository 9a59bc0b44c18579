"""Join secrets as SSM parameters, and the instance profile that lets each machine read its own."""

import json
from functools import partial

from adapters.aws.api import Api
from adapters.aws.refusals import Refusal
from adapters.aws.resources.tags import INSTANCE, Json, digest, tags_for
from entities.clouds.cloud import CloudError, CloudFailure, Instance, Owner, invalid

MOST_SECRET_BYTES = 8192
POLICY_NAME = "read-own-join-secret"


def parameter_name(cluster_id: str, machine_name: str) -> str:
    return f"/fleetgraph/{cluster_id}/{machine_name}"


async def give(api: Api, owner: Owner, instance: Instance, secret: str) -> None:
    if not 0 < len(secret.encode()) <= MOST_SECRET_BYTES:
        raise invalid(f"a join secret must have 1 to {MOST_SECRET_BYTES} bytes")
    caller = await api.call("sts", "get_caller_identity")
    partition = caller["Arn"].split(":")[1]
    reader = f"arn:{partition}:ec2:{api.region}:{caller['Account']}:instance/{instance.id}"
    name = parameter_name(owner.cluster_id, instance.name)
    tags = tags_for(owner, instance.name, {"Key": INSTANCE, "Value": reader})
    # This tier is the free one up to 4 KB, and the advanced one only above that.
    value = {"Name": name, "Value": secret, "Type": "SecureString", "Tier": "Intelligent-Tiering"}
    try:
        with api.unseen.creating(owner, "parameter", instance.name):
            await api.call("ssm", "put_parameter", Tags=tags, **value)
    except Refusal as refused:
        if refused.code != "ParameterAlreadyExists":
            raise
        # SSM takes no tags together with Overwrite.
        await api.call("ssm", "put_parameter", Overwrite=True, **value)
        await api.call(
            "ssm", "add_tags_to_resource", ResourceType="Parameter", ResourceId=name, Tags=tags
        )


async def withdraw(api: Api, owner: Owner, instance: Instance) -> None:
    name = parameter_name(owner.cluster_id, instance.name)
    await api.unless_missing("ssm", "delete_parameter", Name=name)
    api.unseen.forget(owner, "parameter", instance.name)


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
        # Credentials that cannot read the profile may still use it. The launch will tell.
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
    trust = _policy(Action="sts:AssumeRole", Principal={"Service": "ec2.amazonaws.com"})

    async def ensure(kind: str, **fields: str) -> Json:
        noun, tags = kind.replace("-", "_"), tags_for(owner, "nodes")
        find = partial(list_under, api, f"{noun}s", path)
        create = partial(api.call, "iam", f"create_{noun}", Path=path, Tags=tags, **fields)
        return (await api.ensure(owner, kind, "nodes", find, create))[0]

    # Listing both first proves that a sweep will be allowed to find them.
    await list_under(api, "instance_profiles", path)
    role = await ensure("role", RoleName=name, AssumeRolePolicyDocument=trust)
    profile = await ensure("instance-profile", InstanceProfileName=name)
    if not profile.get("Roles"):
        await _grant(api, owner, name, role["Arn"])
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
