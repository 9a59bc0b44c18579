"""Arguments with which each root field does its work in a `SampleAccount`."""

from itertools import count

from tests.support.api import (
    fleet_upgrades,
    grants,
    managed_clusters,
    manifests,
    mirror_rules,
    node_pools,
    plugins,
    releases,
    vpns,
    webhooks,
)
from tests.support.api.operations import cluster_input, domain_input, kubeconfig_for, secret_input
from tests.support.api.sample_records import DOMAIN, MANAGED, NAME, NOWHERE, sample_arguments
from tests.system.chaos.generated.sample_account import SERVICE, root_fields

_GCP_POOL = {"availabilityZone": "", "machineType": "e2-medium", "poolType": "STANDARD"}
_SPOT_POOL = {
    "availabilityZone": "",
    "poolType": "spot",
    "nvidiaGpuEnabled": False,
    "spotPool": {"cpuNode": {"vcpu": {"min": "2", "max": "4"}}},
}
_SUBSCRIPTIONS = {
    "infra_recordChanges": {"kind": "BYOKCluster"},
    "infra_podLogs": {"clusterName": NAME, "namespace": "default", "name": NAME},
}
_numbers = count()


def valid_arguments(chance, sample, field):
    if field in root_fields("subscription"):
        return dict(_SUBSCRIPTIONS.get(field, {}))
    name = f"new-{next(_numbers)}"
    if choices := (_creations(sample, name) | _others(sample)).get(field):
        return chance.choice(choices)
    return sample_arguments(field, {"id": sample.spare_token_id})


def _creations(sample, name):
    hosted = {"hosted": {"hostCluster": NAME}}
    clusters = [
        managed_clusters.managed_input(name),
        managed_clusters.change(name, "hosted", hosted),
    ]
    pools = [node_pools.pool_input(name, gcp=_GCP_POOL)]
    if sample.has_aws:
        clusters.append(managed_clusters.managed_input(name, "aws"))
        place = {"secretName": "aws", "region": "eu-west-1"}
        blocks = node_pools.on_demand(gpu=False), _SPOT_POOL
        pools += [node_pools.pool_input(name, aws=each, **place) for each in blocks]
    keys = {
        "authMechanism": "secret_keys",
        "authSecretKeys": {"accessKey": "AKIA", "secretKey": "s"},
    }
    secrets = (
        secret_input(name, aws=keys),
        secret_input(name, "gcp", gcp={"serviceAccountJSON": sample.gcp_key}),
    )
    release = releases.release_input(name, chartRepoURL=NOWHERE, chartName="app")
    service = {"category": "databases", "template": "postgresql", "metadata": {"name": name}}
    service["fields"] = {"cpu": 0.5, "memory": 512, "username": "app"}
    return {
        "infra_createAccount": [{"name": name}],
        "infra_createToken": [{"token": {"name": name, "role": "viewer"}}],
        "infra_createBYOKCluster": [
            {"cluster": cluster_input(name, kubeconfig=kubeconfig_for(NOWHERE))}
        ],
        "infra_createCluster": [{"cluster": each} for each in clusters],
        "infra_createNodePool": [{"clusterName": MANAGED, "pool": each} for each in pools],
        "infra_createHelmRelease": [{"clusterName": NAME, "release": release}],
        "infra_diffHelmRelease": [{"clusterName": NAME, "release": release}],
        "infra_installManagedService": [{"clusterName": NAME, "service": service}],
        "infra_createClusterPlugin": [
            {"plugin": plugins.plugin_input() | {"metadata": {"name": name}}}
        ],
        "infra_createFleetRelease": [
            {"release": release | {"spec": release["spec"] | {"clusterSelector": "a=b"}}}
        ],
        "infra_createFleetUpgrade": [
            {"upgrade": fleet_upgrades.upgrade_input(name, clusterSelector="a=b")}
        ],
        "infra_createDomainEntry": [{"domainEntry": domain_input(f"{name}.{DOMAIN}", NAME)}],
        "infra_createGrant": [
            # It is a host, so a member's grant for the whole of it alone would be refused.
            {"grant": grants.grant_input(name, clusterNames=[NAME], **each)}
            for each in ({"role": "viewer"}, {"namespaces": ["shop"]})
        ],
        "infra_createMirrorRule": [
            {"mirrorRule": mirror_rules.rule_input(name, "configmaps", fields=["data"])}
        ],
        "infra_createProviderSecret": [{"secret": each} for each in secrets],
        "infra_createGlobalVPN": [{"gvpn": vpns.small_vpn_input(name)}],
        "infra_createGlobalVPNDevice": [{"gvpnDevice": vpns.device_input(name, NAME)}],
        "infra_createWebhook": [{"webhook": webhooks.webhook_input(NOWHERE, name)}],
        "infra_apply": [{"records": [manifests.attached(name)]}],
        "infra_compareManifests": [{"records": [manifests.attached(name)]}],
    }


def _others(sample):
    clouds = [{"secretName": "gcp", "region": "europe-west1"}]
    clouds += [{"secretName": "aws", "region": "eu-west-1"}] * sample.has_aws
    pool = node_pools.pool_input(NAME, gcp=_GCP_POOL)
    key = {"__typename": "BYOKCluster", "metadata": {"name": NAME}}
    return {
        "infra_pauseClusterUpgrade": [{"name": MANAGED}],
        "infra_resumeClusterUpgrade": [{"name": MANAGED}],
        "infra_updateCluster": [{"cluster": managed_clusters.change(MANAGED)}],
        "infra_updateNodePool": [{"clusterName": MANAGED, "pool": pool}],
        "infra_updateHelmRelease": [{"clusterName": NAME, "release": releases.release_input(NAME)}],
        "infra_updateManagedService": [
            {"clusterName": NAME, "name": SERVICE, "fields": {"cpu": 1}}
        ],
        "infra_getManagedServiceTemplate": [{"category": "databases", "name": "postgresql"}],
        "infra_listOrphans": clouds,
        "infra_listInstanceTypes": clouds,
        "infra_listRegions": [{"secretName": each["secretName"]} for each in clouds],
        "infra_checkGcpAccess": [{"cloudproviderName": "gcp"}],
        "infra_getJoinCommand": [{"clusterName": MANAGED}],
        "infra_issueVPNGatewayCredential": [{"gvpn": NAME, "rotate": True}],
        "infra_wait": [{"kind": "BYOKCluster", "name": NAME, "timeoutSeconds": 0}],
        "_entities": [{"representations": [key]}],
    }
