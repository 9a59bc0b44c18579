"""Node pools as callers send them, and as the autoscaler's pure functions take them."""

from datetime import UTC, datetime, timedelta

from entities.clouds.cloud import InstanceType
from entities.clouds.site import Place
from entities.machines.machine import Machine, MachinePhase, MachineSpec
from entities.node_pools.pool import NodePool, NodePoolSpec
from entities.records.record import SYSTEM, Metadata
from entities.records.status import Check

FIELDS = """
  recordVersion displayName markedForDeletion metadata { labels }
  status { isReady checks } syncStatus { state }
  lastFailure { machineName message consoleTail }
  spec {
    secretName region minCount maxCount scaleDownAfterSeconds nodeLabels
    nodeTaints { key value effect }
    aws {
      region availabilityZone rootVolumeSize rootVolumeType vpcId vpcSubnetId nvidiaGpuEnabled
      ec2Pool { instanceType nodes }
      spotPool { spotFleetTaggingRoleName cpuNode { vcpu { min max } } }
    }
    gcp {
      region availabilityZone bootVolumeSize bootVolumeType gcpProjectID
      credentials { name } vpc { name }
    }
  }
  machines(pagination: {}) {
    edges { node { metadata { name } phase instanceId markedForDeletion spec { instanceType } } }
  }
"""
CREATE = f"""mutation ($cluster: String!, $pool: NodePoolIn!) {{
  infra_createNodePool(clusterName: $cluster, pool: $pool) {{ {FIELDS} }}
}}"""
UPDATE = f"""mutation ($cluster: String!, $pool: NodePoolIn!, $version: Int) {{
  infra_updateNodePool(clusterName: $cluster, pool: $pool, expectedVersion: $version) {{ {FIELDS} }}
}}"""
GET = f"""query ($cluster: String!, $name: String!) {{
  infra_getNodePool(clusterName: $cluster, poolName: $name) {{ {FIELDS} }}
}}"""
DELETE = """mutation ($cluster: String!, $name: String!) {
  infra_deleteNodePool(clusterName: $cluster, poolName: $name)
}"""
ADD_NODE = """mutation ($cluster: String!, $name: String!) {
  infra_addNode(clusterName: $cluster, poolName: $name) { metadata { name } }
}"""
REMOVE_NODE = """mutation ($cluster: String!, $name: String!) {
  infra_removeNode(clusterName: $cluster, nodeName: $name)
}"""


def pool_input(name, least=0, most=2, **spec):
    provider = "gcp" if "gcp" in spec else "aws"
    counts = {"cloudProvider": provider, "minCount": least, "maxCount": most}
    return {"displayName": name, "metadata": {"name": name}, "spec": counts | spec}


def on_demand(instance_type="t3.medium", zone="", gpu=True):
    machines = {"instanceType": instance_type, "nodes": {}}
    return {
        "availabilityZone": zone,
        "nvidiaGpuEnabled": gpu,
        "poolType": "ec2",
        "ec2Pool": machines,
    }


def spot(**pool):
    return {"availabilityZone": "", "nvidiaGpuEnabled": False, "poolType": "spot", "spotPool": pool}


def by_range(vcpu, memory=None):
    ranges = {"vcpu": vcpu, "memoryPerVcpu": memory}
    return spot(cpuNode={k: {"min": v[0], "max": v[1]} for k, v in ranges.items() if v})


def on_gcp(machine_type="e2-medium", zone="", pool_type="STANDARD"):
    return {"availabilityZone": zone, "machineType": machine_type, "poolType": pool_type}


NOW = datetime(2030, 1, 1, tzinfo=UTC)
_PLACE = Place(provider="aws", region="eu-west-1", secret_name="aws")


def at(seconds):
    return NOW + timedelta(seconds=seconds)


def size(name="medium", vcpus=2, gib=4, **more):
    usual = {"architecture": "amd64", "zones": ["eu-west-1a"]}
    return InstanceType(name=name, vcpus=vcpus, memory_mib=gib * 1024, **usual | more)


def _envelope(name):
    return {
        "account_name": "team",
        "display_name": name,
        "created_by": SYSTEM,
        "metadata": Metadata(name=name),
        "cluster_name": "prod",
        "cluster_id": "1",
    }


def pool_record(name="pool", least=0, most=10, sizes=None, **spec):
    sizes = sizes or [size()]
    return NodePool(
        **_envelope(name),
        place=_PLACE,
        sizes=sizes,
        spec=NodePoolSpec(
            cloud_provider="aws",
            secret_name="aws",
            region=_PLACE.region,
            min_count=least,
            max_count=most,
            **spec,
        ),
        template=MachineSpec(
            role="worker",
            place=_PLACE,
            zone="eu-west-1a",
            instance_type=sizes[0].name,
            architecture="amd64",
            gpu=sizes[0].gpus > 0,
            disk_gib=50,
            disk_type="gp3",
        ),
    )


def machine_record(pool, name, phase="Running", *, error=None, of_size=None, **fields):
    """`error` is the reason of a failing check."""
    has_joined = phase in ("Running", "Lost")
    usual = {
        "creation_time": at(-120),
        "joined_at": at(-60) if has_joined else None,
        "instance_id": None if phase == "Launching" else f"i-{name}",
    }
    machine = Machine(
        **_envelope(name) | usual | fields,
        pool_name=pool.metadata.name,
        spec=pool.machine_spec(of_size or pool.sizes[0]),
        phase=MachinePhase(phase),
    )
    if error:
        machine.status.checks["instance"] = Check(error=f"It met {error}.", reason=error)
    return machine


def pod_spec(cpu="1", memory="1Gi", more=None, **spec):
    requests = {"cpu": cpu, "memory": memory} | (more or {})
    return {"containers": [{"name": "a", "image": "a", "resources": {"requests": requests}}]} | spec


def pending_pod(*requests, message="0/1 nodes are available", reason="Unschedulable", **spec):
    verdict = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    status = {"phase": "Pending", "conditions": [verdict]}
    return {"metadata": {}, "spec": pod_spec(*requests, **spec), "status": status}


def bound_pod(node, *requests, phase="Running", **metadata):
    spec = pod_spec(*requests, nodeName=node)
    return {"metadata": metadata, "spec": spec, "status": {"phase": phase}}
