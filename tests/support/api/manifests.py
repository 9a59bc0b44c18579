"""Manifests, and calls of `infra_apply`."""

from tests.support.api import plugins, webhooks
from tests.support.api.managed_clusters import BLOCKS
from tests.support.api.operations import kubeconfig_for
from tests.support.api.sample_records import NOWHERE

APPLY = """mutation (
  $records: [Map!], $files: [ManifestFileIn!], $dryRun: Boolean, $set: String,
  $prune: Boolean, $pruneClusters: Boolean, $maxPrune: Int
) {
  infra_apply(
    records: $records, files: $files, dryRun: $dryRun, set: $set,
    prune: $prune, pruneClusters: $pruneClusters, maxPrune: $maxPrune
  ) {
    pruned { kind name outcome message }
    records {
      kind name clusterName globalVPNName outcome recordVersion
      changes { path before after redacted }
      kept { path message }
      cloudResources { provider region type count description }
    }
    violations { path message code file line }
  }
}"""
SECRET = "marker-secret"


def manifest(kind, name, **fields):
    return {"kind": kind, "metadata": {"name": name}} | fields


def attached(name="prod", **fields):
    return manifest("BYOKCluster", name, **fields)


def gcp_secret(gcp, name="gcp"):
    key = {"serviceAccountJSON": gcp.create_key()}
    return manifest("CloudProviderSecret", name, cloudProviderName="gcp", gcp=key)


def managed(name="shop", spec=None, **fields):
    spec = {"cloudProvider": "gcp", "gcp": BLOCKS["gcp"]} | (spec or {})
    return manifest("Cluster", name, spec=spec, **fields)


def hosted(name, host, **fields):
    spec = {"cloudProvider": "hosted", "hosted": {"hostCluster": host}}
    return manifest("Cluster", name, spec=spec, **fields)


def pool(cluster="shop", count=2):
    block = {"availabilityZone": "", "machineType": "e2-medium", "poolType": "STANDARD"}
    spec = {"cloudProvider": "gcp", "gcp": block, "minCount": count, "maxCount": 5}
    return manifest("NodePool", "workers", clusterName=cluster, spec=spec)


def release(name="web", cluster="prod", **spec):
    chart = {"chartRepoURL": NOWHERE, "chartName": "app"}
    return manifest("HelmRelease", name, clusterName=cluster, spec=chart | spec)


def database(name="db", **fields):
    template = {"category": "databases", "template": "postgresql", "fields": fields}
    return manifest("HelmRelease", name, clusterName="prod", **template)


def one_of_every_kind(gcp):
    """Each comes before what it depends on."""
    keys = {"accessKey": "AKIASAMPLE", "secretKey": SECRET}
    aws = {"authMechanism": "secret_keys", "authSecretKeys": keys}
    login = {"username": "ci", "password": SECRET}
    plugin = {"install": plugins.pod(TOKEN=SECRET), "targets": {"selector": ""}}
    fleet = {
        "chartRepoURL": "builtin://charts",
        "chartName": "redis",
        "clusterSelector": "env=none",
        "values": {"password": SECRET},
        "overrides": [{"clusterSelector": "env=prod", "values": {"password": SECRET}}],
        "stages": [{"name": "prod", "soakSeconds": 60, "approval": True}],
    }
    grant = {
        "subjects": ["on-call"],
        "role": "viewer",
        "clusterNames": ["prod"],
        "ttlSeconds": 7200,
    }
    return [
        manifest("Webhook", "alerts", spec=webhooks.spec_for(f"{NOWHERE}/{SECRET}")),
        manifest("MirrorRule", "issuers", spec={"resources": ["issuers.cert-manager.io"]}),
        manifest("Grant", "on-call", spec=grant),
        manifest("GlobalVPNDevice", "laptop", globalVPNName="office", expiresInSeconds=3600),
        manifest("DomainEntry", "App.Example.com", clusterName="prod"),
        manifest("FleetRelease", "everywhere", spec=fleet),
        manifest("FleetUpgrade", "spring", spec={"version": "1.34", "clusterSelector": "env=none"}),
        manifest("ClusterPlugin", "addon", spec=plugin),
        release(values={"password": SECRET}, preInstall=f"echo {SECRET}", repoCredentials=login),
        release("text", valuesYaml=f"password: {SECRET}"),
        database(storage=2),
        pool(),
        hosted("inner", "guest"),
        hosted("guest", "shop", ttlSeconds=7200),
        managed(globalVPN="office"),
        attached(kubeconfig=kubeconfig_for(NOWHERE, SECRET)),
        manifest("GlobalVPN", "office", CIDR="10.128.0.0/10"),
        manifest("CloudProviderSecret", "aws", cloudProviderName="aws", aws=aws),
        gcp_secret(gcp),
    ]


async def apply(api, *records, **variables):
    return await api.one(APPLY, records=list(records), **variables)


def outcomes(result):
    return {each["name"]: each["outcome"] for each in result["records"]}


def changes(record):
    """By path: the two values, or `redacted`."""
    return {
        each["path"]: "redacted" if each["redacted"] else (each["before"], each["after"])
        for each in record["changes"]
    }
