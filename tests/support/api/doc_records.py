"""The account in which a page's examples run: what they take for granted, and what reconcilers
would have done between one example and the next. No reconciler runs."""

import re
import secrets

from entities.base import now
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.records.kind import NAME
from entities.registry import RecordKind
from entities.releases.release import OWNER_LABEL, RELEASES, ROLLOUT_LABEL
from tests.support.api import managed_clusters, releases
from tests.support.api.operations import CREATE_SECRET, create_cluster, secret_input
from tests.support.api.restores import stored_backup
from tests.support.components.charts import offline_helm

CHARTS = "https://charts.example.com"
_CLUSTERS = ("prod", "preview", "shared", "eu-1")


def _upgrades_on_aws(spec):
    return spec["cloudProvider"] == "aws" and "version" in spec


class ExampleAccount:
    def __init__(self, api, backend, aws_keys, gcp, plane, chart_repo):
        self.api, self._backend, self._aws_keys, self._gcp = api, backend, aws_keys, gcp
        self._plane, self._chart_repo = plane, chart_repo
        self._deployed = set()
        self.variables = {"kubeconfig": plane.kubeconfig, "secretKey": secrets.token_hex(20)}
        """For the variables that examples require, by name."""

    def localised(self, example):
        return example.replace(CHARTS, self._chart_repo.url)

    async def populate(self, examples):
        """With those of the usual records that the examples name and do not create themselves."""
        text = "\n".join(examples)
        mutations = "\n".join(each for each in examples if each.lstrip().startswith("mutation"))
        created = set(re.findall(r'metadata: \{\s*name: "([^"]+)"', mutations))
        wanted = set(re.findall(r'"([\w-]+)"', text)) - created
        keys = {"accessKey": self._aws_keys.access_key, "secretKey": self._aws_keys.secret_key}
        aws = {"authMechanism": "secret_keys", "authSecretKeys": keys}
        for name in {"aws", "my-aws"} - created:
            await self.api.call(CREATE_SECRET, secret=secret_input(name, aws=aws))
        if "gcp" in wanted:
            await managed_clusters.add_gcp_secret(self.api, self._gcp)
        for name in wanted.intersection(_CLUSTERS):
            if "NodePool" in text:
                built = managed_clusters.managed_input(name, "aws")
                await self.api.call(managed_clusters.CREATE, c=built)
            else:
                await create_cluster(self.api, name, kubeconfig=self._plane.kubeconfig)
        if {"preview", "shop"} <= wanted:
            shop = releases.release_input(
                "shop", chartRepoURL=self._chart_repo.url, chartName="shop"
            )
            await self.api.call(releases.CREATE, cluster="preview", release=shop)

    async def prepare_for(self, field, arguments):
        match field:
            case "infra_wait":
                await self._become_ready(arguments)
            case "infra_diffHelmRelease":
                name = arguments["release"]["metadata"]["name"]
                await self._deploy_three_revisions(arguments["clusterName"], name)
            case "infra_getLiveManifest":
                binding = ("--clusterrole=cluster-admin", "--group=fleetgraph:member")
                await self._plane.kubectl(
                    "create", "clusterrolebinding", self.api.account, *binding
                )
            case "infra_restoreCluster":
                built = managed_clusters.managed_input(arguments["name"], "aws")
                await self.api.call(managed_clusters.CREATE, c=built)
                await stored_backup(self._backend, self.api.account, arguments["name"])
            case "infra_updateCluster" if _upgrades_on_aws(arguments["cluster"]["spec"]):
                built = managed_clusters.managed_input(
                    arguments["cluster"]["metadata"]["name"], "aws"
                )
                await self.api.call(managed_clusters.CREATE, c=built)
            case "infra_backUpCluster":
                await self._come_up(arguments["name"])
            case "infra_getJoinCommand":
                await self._come_up(arguments["clusterName"])

    async def cause_changes(self):
        """Relabels the clusters and releases, for subscriptions to hear of."""
        edges = "edges { node { manifest } }"
        lists = await self.api.call(
            f"{{ infra_listBYOKClusters {{ {edges} }} infra_listHelmReleases {{ {edges} }} }}"
        )
        manifests = [edge["node"]["manifest"] for each in lists.values() for edge in each["edges"]]
        for manifest in manifests:
            manifest["metadata"]["labels"] = {"change": secrets.token_hex(4)}
        apply = "mutation ($all: [Map!]) { infra_apply(records: $all) { records { name } } }"
        await self.api.call(apply, all=manifests)

    def _records(self, kind):
        return self._backend.store.records(kind, self.api.account)

    async def _become_ready(self, wait):
        records, where = self._records(RecordKind(wait["kind"]).stored), {NAME: wait["name"]}
        for record in await records.documents(where):
            ready = {"status.isReady": True, "status.lastReadyGeneration": record["recordVersion"]}
            await records.set(where, ready)

    async def _deploy_three_revisions(self, cluster, name):
        releases_of, where = self._records(RELEASES), {"clusterName": cluster, NAME: name}
        release = await releases_of.get(where)
        if release is None or release.id in self._deployed:
            return
        self._deployed.add(release.id)
        for version in ("1.2.0", "2.0.0"):
            self._chart_repo.publish(releases.app_chart(release.spec.chart_name, version))
        archive = self._plane.directory / "chart.tgz"
        archive.write_bytes(releases.app_chart(release.spec.chart_name, "1.2.0"))
        for _ in range(3):
            await offline_helm(
                self._plane.directory,
                *("upgrade", "--install", "--create-namespace", name, archive),
                f"--labels={OWNER_LABEL}={release.id},{ROLLOUT_LABEL}=1",
                f"--kubeconfig={self._plane.kubeconfig_path}",
                f"--namespace={release.namespace}",
            )
        origin = {"url": release.spec.chart_repo_url, "plainHttp": False}
        await releases_of.set(where, {"status.ledger.repositories": {"1": origin}})

    async def _come_up(self, name):
        """The test's control plane stands in for the one that would run as pods."""
        clusters = self._records(HOSTED_CLUSTERS)
        access = parse_kubeconfig(self._plane.kubeconfig, None)
        sealed = self._backend.keys.seal(await clusters.get({NAME: name}), access)
        hosted = {"endpoint": self._plane.url, "ports": []}
        fields = {"foundedAt": now(), "status.hosted": hosted, "sealed": sealed.document()}
        await clusters.set({NAME: name}, fields)
