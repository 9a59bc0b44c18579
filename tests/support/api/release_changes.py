"""Operations and objects for tests of what a release does to what is in its cluster."""

import json
from base64 import b64encode

from tests.support.api.releases import CLUSTER

_KEY = "($cluster: String!, $name: String!)"
_PASSED = "(clusterName: $cluster, name: $name)"
REPAIR = f"mutation {_KEY} {{ infra_repairHelmRelease{_PASSED} {{ recordVersion }} }}"
UPGRADE = f"mutation {_KEY} {{ infra_upgradeHelmRelease{_PASSED} {{ recordVersion }} }}"
STATUS = f"""query {_KEY} {{ infra_getHelmRelease{_PASSED} {{
  status {{ resolvedVersion deployedVersion availableVersion outdatedCrds }}
}} }}"""
_DIFF = """query ($cluster: String!, $release: HelmReleaseIn!) {
  infra_diffHelmRelease(clusterName: $cluster, release: $release) {
    changes { resource { kind } change diff }
    deploys isBlocked warnings conflicts { resource { kind } path manager }
  }
}"""

WORKLOAD = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, annotations: {turn: "{{ .Values.turn }}"}}
spec:
  replicas: {{ .Values.replicas | default 1 }}
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
        - name: app
          image: app
          env: {{ .Values.env | default list | toJson }}
"""
BLANK_KEY = """
apiVersion: v1
kind: Secret
metadata: {name: serving}
type: kubernetes.io/tls
data: {tls.crt: "", tls.key: ""}
"""


def encoded(text):
    return b64encode(text.encode()).decode()


def filling(subject, manager, patch):
    """The arguments of a kubectl command that writes as a controller does."""
    return "patch", subject, f"--field-manager={manager}", f"--patch={json.dumps(patch)}"


async def diff_of(app, **spec):
    """With `changes` by kind, and `conflicts` as tuples."""
    diff = await app.api.one(_DIFF, cluster=CLUSTER, release=app.input(**spec))
    return diff | {
        "changes": {each["resource"]["kind"]: each for each in diff["changes"]},
        "conflicts": {
            (each["resource"]["kind"], each["path"], each["manager"]) for each in diff["conflicts"]
        },
    }


async def status_of(app):
    return (await app.api.one(STATUS, **app.key))["status"]
