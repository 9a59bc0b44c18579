"""Helm releases through the API, and the real `helm` to hold them against."""

import json
import secrets

from tests.support.api.operations import is_synced
from tests.support.components.charts import build_chart, offline_helm
from tests.support.waiting import eventually

CLUSTER = "home"
FIELDS = """{
  id displayName recordVersion markedForDeletion metadata { name namespace labels }
  spec { chartRepoURL chartName chartVersion releaseName values valuesYaml wait timeoutSeconds
    preInstall postInstall repoCredentials { username password } jobVars { image backOffLimit } }
  status { isReady checks checkList { name } message { RawMessage } releaseStatus releaseNotes
    revision resolvedVersion resources { kind name } drifted driftedResources { kind name }
    lastDriftCorrection }
  syncStatus { action state error recordVersion }
  history { revision status chartVersion description }
}"""
_ARGUMENTS = "($cluster: String!, $release: HelmReleaseIn!)"
_PASSED = "(clusterName: $cluster, release: $release)"
CREATE = f"mutation {_ARGUMENTS} {{ infra_createHelmRelease{_PASSED} {FIELDS} }}"
UPDATE = f"mutation {_ARGUMENTS} {{ infra_updateHelmRelease{_PASSED} {FIELDS} }}"
DIFF = f"""query {_ARGUMENTS} {{ infra_diffHelmRelease{_PASSED} {{
  chartVersion changes {{ resource {{ kind }} change diff }}
}} }}"""
GET = f"""query ($cluster: String!, $name: String!) {{
  infra_getHelmRelease(clusterName: $cluster, name: $name) {FIELDS}
}}"""
RUNS_AS = """query ($cluster: String!, $name: String!) {
  infra_getHelmRelease(clusterName: $cluster, name: $name) { runsAs { user groups } }
}"""
ROLLBACK = f"""mutation ($cluster: String!, $name: String!, $revision: Int) {{
  infra_rollbackHelmRelease(clusterName: $cluster, name: $name, revision: $revision) {FIELDS}
}}"""
DELETE = """mutation ($cluster: String!, $name: String!, $force: Boolean, $skipHooks: Boolean) {
  infra_deleteHelmRelease(
    clusterName: $cluster, releaseName: $name, force: $force, skipHooks: $skipHooks
  )
}"""

_TEMPLATES = {
    "NOTES.txt": "The password is {{ .Values.password }}.",
    "objects.yaml": """
{{- if .Values.refuse }}{{ fail (print "refused " .Values.password) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data: {greeting: {{ quote .Values.greeting }}, extra: {{ toJson .Values.extra | quote }} }
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData: {password: {{ quote .Values.password }} }
{{- with .Values.pod }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $.Release.Name }} }
spec:
  selector: {matchLabels: {app: {{ $.Release.Name }} } }
  template:
    metadata: {labels: {app: {{ $.Release.Name }} } }
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: {{ .image }}
          command: [sh, -c, {{ quote .script }}]
          readinessProbe: {exec: {command: [test, -e, /tmp/ready]}, periodSeconds: 1}
{{- end }}
""",
}
NEVER_READY = {"pod": {"image": "none.invalid/none", "script": "true"}}
"""On a control plane without nodes."""


def app_chart(name, version, more_templates=None):
    values = "greeting: hello\npassword: none\nextra: {}\n"
    return build_chart(name, version, _TEMPLATES | (more_templates or {}), values)


def release_input(name, namespace=None, display_name=None, **spec):
    metadata = {"name": name, "namespace": namespace}
    return {"displayName": display_name, "metadata": metadata, "spec": spec}


def has_failed(release):
    return release["syncStatus"]["state"] == "ERRORED_AT_AGENT"


def check(release, name):
    return release["status"]["checks"].get(name, {})


class App:
    """One release with a chart and a namespace of its own."""

    def __init__(self, api, cluster, repository, name="web"):
        self.api, self.cluster, self.repository, self.name = api, cluster, repository, name
        self.namespace = self.chart = f"app-{secrets.token_hex(4)}"
        self.publish("1.0.0")

    @property
    def key(self):
        return {"cluster": CLUSTER, "name": self.name}

    def publish(self, version, more_templates=None):
        self.repository.publish(app_chart(self.chart, version, more_templates))

    def input(self, **spec):
        source = {"chartRepoURL": self.repository.url, "chartName": self.chart}
        return release_input(self.name, self.namespace, **source | spec)

    async def create(self, **spec):
        return await self.api.one(CREATE, cluster=CLUSTER, release=self.input(**spec))

    async def update(self, **spec):
        return await self.api.one(UPDATE, cluster=CLUSTER, release=release_input(self.name, **spec))

    async def install(self, **spec):
        await self.create(**spec)
        return await self.when(is_synced)

    async def upgrade(self, **spec):
        await self.update(**spec)
        return await self.when(is_synced)

    async def get(self, api=None):
        return await (api or self.api).one(GET, **self.key)

    async def when(self, condition):
        async def probe():
            release = await self.get()
            assert condition(release), json.dumps(release, indent=1)
            return release

        return await eventually(probe, 120, 0.2)

    async def delete(self, **options):
        await self.api.call(DELETE, **self.key, **options)

    async def gone(self):
        async def probe():
            body = (await self.api.post(GET, **self.key)).json()
            assert body["data"]["infra_getHelmRelease"] is None, json.dumps(body, indent=1)
            return body["errors"][0]["extensions"]["code"] == "NOT_FOUND"

        await eventually(probe, 120, 0.2)

    async def helm(self, *arguments):
        where = f"--kubeconfig={self.cluster.kubeconfig_path}", f"--namespace={self.namespace}"
        return await offline_helm(self.cluster.directory, *arguments, *where)

    async def helm_history(self):
        history = json.loads(await self.helm("history", self.name, "--output=json"))
        return [(each["revision"], each["status"]) for each in history]

    async def helm_releases(self):
        return (await self.helm("list", "--short")).split()

    async def helm_by_hand(self, *flags):
        archive = self.cluster.directory / f"{self.chart}.tgz"
        archive.write_bytes(app_chart(self.chart, "1.0.0"))
        await self.helm("upgrade", "--install", "--create-namespace", self.name, archive, *flags)

    async def kubectl(self, *arguments):
        return await self.cluster.kubectl(f"--namespace={self.namespace}", *arguments)

    async def data(self, name=None):
        found = await self.kubectl("get", "configmap", name or self.name, "--output=json")
        return json.loads(found)["data"]
