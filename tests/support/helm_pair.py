"""One release made twice in one cluster, by plain Helm and by fleetgraph, each in its namespace."""

import json
from pprint import pformat

import yaml

from tests.support.api.operations import is_synced
from tests.support.api.releases import App, has_failed
from tests.support.components.charts import build_chart, offline_helm

NOTE = {
    "note.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: note}\n"
    'data: {turn: "{{ .Values.turn }}", version: "{{ .Chart.Version }}"}\n'
}
"""The templates of a chart with one ConfigMap, which shows the value `turn`."""

_SET_BY_THE_CLUSTER = (
    ("status",),
    *(("metadata", key) for key in ("uid", "resourceVersion", "creationTimestamp", "generation")),
    ("metadata", "annotations", "deployment.kubernetes.io/revision"),
    ("spec", "clusterIP"),
    ("spec", "clusterIPs"),
)


class PlainHelm:
    """The `helm` and `kubectl` of a user who has never heard of fleetgraph."""

    def __init__(self, cluster, namespace, name, home):
        self.cluster, self.namespace, self.name, self.home = cluster, namespace, name, home

    async def helm(self, *arguments, env=None):
        where = f"--kubeconfig={self.cluster.kubeconfig_path}", f"--namespace={self.namespace}"
        return await offline_helm(self.home, *arguments, *where, env=env)

    async def deploy(self, chart, *flags, values=None, env=None):
        """`helm upgrade --install`. Raises `CommandFailed`."""
        if values is not None:
            flags = (*flags, f"--values={self.file('values.json', json.dumps(values))}")
        command = ("upgrade", "--install", "--create-namespace", self.name, chart)
        return await self.helm(*command, *flags, env=env)

    async def kubectl(self, *arguments, **options):
        return await self.cluster.kubectl(f"--namespace={self.namespace}", *arguments, **options)

    def file(self, name, text):
        (self.home / name).write_text(text)
        return self.home / name


class HelmPair:
    """`plain` is Helm's side. `ours` is fleetgraph's, and `by_hand` is plain Helm on that side."""

    def __init__(self, api, cluster, repository, home):
        self.cluster, self.repository = cluster, repository
        self.ours = App(api, cluster, repository)
        self.chart = self.ours.chart
        """A chart name that no other test uses."""
        self.plain = PlainHelm(cluster, f"{self.ours.namespace}-plain", self.ours.name, home)
        self.by_hand = PlainHelm(cluster, self.ours.namespace, self.ours.name, home)
        self._kinds = {"ConfigMap", "Secret"}

    def archive(self, version="1.0.0", templates=NOTE, values="turn: 0", files=None):
        return build_chart(self.chart, version, templates, values, files)

    def publish(self, *arguments, **options):
        """Put an `archive` into the shared repository."""
        self.repository.publish(self.archive(*arguments, **options))

    async def install(self, *flags, values=None, env=None, **spec):
        """Install on both sides, from the shared repository unless `spec` names another.

        `flags` say to Helm what the rest of `spec` says to fleetgraph.
        """
        url = spec.get("chartRepoURL", self.repository.url)
        chart = [f"{url}/{self.chart}"] if url.startswith("oci:") else [self.chart, f"--repo={url}"]
        version = f"--version={spec.get('chartVersion', '')}"
        await self.plain.deploy(*chart, version, *flags, values=values, env=env)
        await self.ours.create(values=values, **spec)
        return await self.deployed()

    async def settled(self):
        return await self.ours.when(lambda release: is_synced(release) or has_failed(release))

    async def deployed(self):
        release = await self.settled()
        assert is_synced(release), release["syncStatus"]["error"]
        return release

    async def kubectl(self, *arguments, **options):
        """Run it on both sides."""
        return [await side.kubectl(*arguments, **options) for side in (self.plain, self.by_hand)]

    async def assert_same(self):
        """Call it in the middle of a case too: the kinds that it saw are compared from then on."""
        for side in (self.plain, self.by_hand):
            manifest = yaml.load_all(await side.helm("get", "manifest", side.name), yaml.BaseLoader)
            self._kinds |= {each["kind"] for each in manifest if each}
        expected = await self.objects(self.plain)
        assert expected, "plain Helm installed nothing"
        found = await self.objects(self.by_hand)
        assert found == expected, f"plain Helm: {pformat(expected)}\nfleetgraph: {pformat(found)}"

    async def objects(self, side):
        """The live objects of a side's release, with NAMESPACE in place of its namespace."""
        kinds, selector = ",".join(self._kinds), "--selector=app.kubernetes.io/managed-by=Helm"
        listed = await side.kubectl("get", kinds, selector, "--output=json")
        found = {}
        for each in json.loads(listed.replace(side.namespace, "NAMESPACE"))["items"]:
            annotations = each["metadata"].get("annotations", {})
            if annotations.get("meta.helm.sh/release-namespace") == "NAMESPACE":
                found[each["kind"], each["metadata"]["name"]] = _as_intended(each)
        return found


def _as_intended(live):
    for *parents, last in _SET_BY_THE_CLUSTER:
        part = live
        for key in parents:
            part = part.get(key, {})
        part.pop(last, None)
    return live
