"""What `logs` and `manifest` print."""

import base64

from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.subscription import subscribe
from app.cli.client.terminal import emit, emit_bytes, note

_LOGS = """subscription (
  $clusterName: String!, $namespace: String!, $name: String!, $container: String, $follow: Boolean,
  $tailLines: Int, $sinceSeconds: Int, $sinceTime: Date, $previous: Boolean, $timestamps: Boolean
) {
  infra_podLogs(
    clusterName: $clusterName, namespace: $namespace, name: $name, container: $container,
    follow: $follow, tailLines: $tailLines, sinceSeconds: $sinceSeconds, sinceTime: $sinceTime,
    previous: $previous, timestamps: $timestamps
  ) { container containers base64 }
}"""
_MANIFEST = """query (
  $clusterName: String!, $namespace: String, $name: String!, $kind: String!, $group: String,
  $apiVersion: String, $managedFields: Boolean
) {
  infra_getLiveManifest(
    clusterName: $clusterName, namespace: $namespace, name: $name, kind: $kind, group: $group,
    apiVersion: $apiVersion, managedFields: $managedFields
  )
}"""
_FOLLOWED_BACKLOG = 4096


def print_log(api: ApiClient, wanted: Json) -> None:
    # A log that is not followed is one file of the kubelet's, so a pager may hold all of it back.
    chunks = subscribe(api, _LOGS, wanted, _FOLLOWED_BACKLOG if wanted["follow"] else None)
    for number, chunk in enumerate(chunks):
        if not number and not wanted["container"] and len(chunk["containers"]) > 1:
            note(f"Container {chunk['container']}, of {', '.join(chunk['containers'])}.")
        emit_bytes(base64.b64decode(chunk["base64"]))


def print_manifest(api: ApiClient, wanted: Json, *, is_json: bool) -> None:
    found = api.one(_MANIFEST, **wanted)
    emit(as_json(found) if is_json else as_yaml([found]))
