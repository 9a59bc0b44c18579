"""Upgrades, adoptions and rollbacks of releases whose objects others have written too."""

import json

import pytest

from tests.support.api.operations import attach, is_synced
from tests.support.api.release_changes import BLANK_KEY, WORKLOAD, diff_of, encoded, filling
from tests.support.api.releases import CLUSTER, ROLLBACK, check
from tests.support.helm_pair import NOTE
from tests.support.lab.processes import CommandFailed

WEBHOOK = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: "{{ .Release.Namespace }}"}
webhooks:
  - name: check.example.test
    admissionReviewVersions: [v1]
    sideEffects: None
    rules: []
    clientConfig: {url: "https://127.0.0.1:1/", caBundle: Cg==}
"""
UNBOUND_CLAIM = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: disk}
spec:
  volumeName: ""
  storageClassName: by-hand
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
"""
OPTIONAL = """
{{- if .Values.ingress }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: app}
spec: {defaultBackend: {service: {name: app, port: {number: 80}}}}
{{- end }}
"""


async def plain_deploy(pair, side, *flags, **values):
    await side.deploy(pair.chart, f"--repo={pair.repository.url}", *flags, values=values)


async def checked_again(pair):
    """Any update is followed by a check for drift."""
    version = (await pair.ours.get())["recordVersion"]
    await pair.ours.update(display_name=f"after {version}")
    return await pair.settled()


async def case_an_upgrade_keeps_a_filled_in_key_and_a_scaled_workload(pair):
    pair.publish(templates=NOTE | {"key.yaml": BLANK_KEY, "app.yaml": WORKLOAD})
    await pair.install(values={"turn": 1})
    key = {"data": {"tls.key": encoded("marker-key")}}
    await pair.kubectl(*filling("secret/serving", "rotator", key))
    await pair.kubectl("scale", "deployment/app", "--replicas=6")

    with pytest.raises(CommandFailed, match='conflict with "rotator"'):
        await plain_deploy(pair, pair.plain, turn=2)
    await pair.ours.update(values={"turn": 2})
    stopped = check(await pair.settled(), "deploy")

    kept = await pair.kubectl("get", "secret/serving", r"--output=jsonpath={.data.tls\.key}")
    assert kept == [encoded("marker-key")] * 2
    assert (
        await pair.kubectl("get", "deploy/app", "--output=jsonpath={.spec.replicas}") == ["6"] * 2
    )
    assert stopped["reason"] == "CONFLICT"
    assert 'Secret serving: data["tls.key"], set by rotator' in stopped["error"]
    assert "Deployment app: spec.replicas, set by kubectl" in stopped["error"]
    assert await pair.ours.helm_history() == [(1, "deployed")]

    diff = await diff_of(pair.ours)
    assert (diff["isBlocked"], len(diff["conflicts"])) == (True, 2)
    assert "-  replicas: 6\n+  replicas: 1\n" in diff["changes"]["Deployment"]["diff"]
    assert "+  tls.key: (hidden, changed)" in diff["changes"]["Secret"]["diff"]
    assert encoded("marker-key") not in repr(diff)

    await plain_deploy(pair, pair.plain, "--force-conflicts", turn=2)
    await pair.ours.upgrade(forceConflicts=True)


async def case_correcting_drift_keeps_an_injected_authority(pair):
    pair.publish(templates=NOTE | {"webhook.yaml": WEBHOOK})
    await pair.install(correctDrift=True)
    injected = {"name": "check.example.test", "clientConfig": {"caBundle": encoded("authority")}}
    for side in (pair.plain, pair.by_hand):
        subject = f"validatingwebhookconfiguration/{side.namespace}"
        await side.kubectl(*filling(subject, "injector", {"webhooks": [injected]}))

    assert (await checked_again(pair))["status"]["lastDriftCorrection"] is None
    await pair.assert_same()

    # Correcting another field of the same object keeps it too.
    edit = {"name": "check.example.test", "sideEffects": "NoneOnDryRun"}
    await pair.by_hand.kubectl(*filling(subject, "person", {"webhooks": [edit]}))
    assert (await checked_again(pair))["status"]["lastDriftCorrection"]


async def case_a_claim_that_was_bound_has_not_drifted(pair):
    pair.publish(templates={"claim.yaml": UNBOUND_CLAIM})
    await pair.install()
    await pair.kubectl(*filling("pvc/disk", "binder", {"spec": {"volumeName": "volume"}}))

    assert not (await checked_again(pair))["status"]["drifted"]


async def case_a_release_that_was_applied_client_side_keeps_its_method(pair):
    pair.publish(templates={"app.yaml": WORKLOAD})
    env = [{"name": "MODE", "value": "default"}, {"name": "MODE", "value": "mine"}]
    for side in (pair.plain, pair.by_hand):
        await plain_deploy(pair, side, "--server-side=false", turn=1, env=env)

    await plain_deploy(pair, pair.plain, turn=2, env=env)
    await pair.ours.create(adopt=True, values={"turn": 2, "env": env})

    assert not (await pair.deployed())["status"]["drifted"]
    await pair.by_hand.kubectl("delete", "deployment/app")
    await pair.ours.upgrade(correctDrift=True)


async def case_a_release_is_adopted_unchanged_upgraded_and_rolled_back_to_its_first_revision(pair):
    templates = NOTE | {"app.yaml": WORKLOAD, "ingress.yaml": OPTIONAL}
    pair.publish("1.0.0", templates)
    custom = {"replicas": 4, "ingress": True}
    for side in (pair.plain, pair.by_hand):
        await plain_deploy(pair, side, turn=1, **custom)
        await plain_deploy(pair, side, turn=2, **custom)
    pair.publish("1.1.0", templates)

    async def written():
        """Any write to an object would show here. Controllers write the status."""
        kinds = ("configmap/note", "deployment/app", "ingress/app")
        found = await pair.by_hand.kubectl("get", *kinds, "--show-managed-fields", "--output=json")
        return [
            (each["metadata"]["uid"], each.get("spec"), each.get("data"), entry)
            for each in json.loads(found)["items"]
            for entry in each["metadata"]["managedFields"]
            if entry.get("subresource") != "status"
        ]

    before = await written()
    await pair.ours.create(adopt=True, preInstall="exit 1", timeoutSeconds=5)
    adopted = await pair.deployed()
    assert await written() == before
    assert await pair.ours.helm_history() == [(1, "superseded"), (2, "deployed")]
    assert adopted["spec"]["values"] == custom | {"turn": 2}
    assert adopted["status"]["resolvedVersion"] == "1.0.0"
    await pair.assert_same()

    # As a manifest that is applied again.
    again = await pair.ours.update(adopt=True, values={})
    assert again["recordVersion"] == adopted["recordVersion"]

    await plain_deploy(pair, pair.plain, "--version=1.1.0", turn=2, **custom)
    await pair.ours.upgrade(chartVersion="1.1.0", preInstall="")
    await pair.assert_same()

    await pair.plain.helm("rollback", pair.plain.name, "1")
    await pair.ours.api.call(ROLLBACK, **pair.ours.key, revision=1)
    back = await pair.deployed()
    assert (back["spec"]["chartVersion"], back["spec"]["values"]["turn"]) == ("1.0.0", 1)
    assert (back["status"]["revision"], back["status"]["drifted"]) == (4, False)


async def case_an_upgrade_after_a_restore_runs_helm(pair, server, tmp_path):
    async def run(*words):
        done = await server.cli(*words)
        assert done.returncode == 0, done.stderr

    app, backup, keys = pair.ours, tmp_path / "backup", tmp_path / "keys"
    app.api = server.api
    await attach(app.api, CLUSTER, pair.cluster.kubeconfig)
    pair.publish()
    await pair.install(values={"turn": 1})
    await run("backup", backup)
    await run("keys", "export", keys)
    await app.upgrade(values={"turn": 2})

    await server.stop()
    server.data_dir = tmp_path / "restored"
    server.env["FLEETGRAPH_BOOTSTRAP_TOKEN"] = app.api.token
    await run("restore", backup, "--keys", keys)
    await server.start()
    await app.update(values={"turn": 3})
    await run("resume", "--yes")
    await app.when(is_synced)
    await plain_deploy(pair, pair.plain, turn=3)
    await pair.assert_same()

    # The restored database has never heard of this revision.
    await app.api.call(ROLLBACK, **app.key, revision=2)
    await plain_deploy(pair, pair.plain, turn=2)
    await pair.deployed()
