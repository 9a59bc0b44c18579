"""Join secrets, as SSM parameters that the nodes' policy opens to one instance each."""

from adapters.aws.api import Api
from adapters.aws.refusals import Refusal
from adapters.aws.resources.tags import INSTANCE, tags_for
from entities.clouds.cloud import CloudError, CloudFailure, Instance, Owner

MOST_SECRET_BYTES = 8192


def parameter_name(cluster_id: str, machine_name: str) -> str:
    return f"/fleetgraph/{cluster_id}/{machine_name}"


async def give(api: Api, owner: Owner, instance: Instance, secret: str) -> None:
    if not 0 < len(secret.encode()) <= MOST_SECRET_BYTES:
        raise CloudError(
            CloudFailure.INVALID, f"a join secret must have 1 to {MOST_SECRET_BYTES} bytes"
        )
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
