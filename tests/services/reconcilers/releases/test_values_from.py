"""Values from Secrets and ConfigMaps, against a real API server and beside `helm`."""

import json
import re

import pytest

from entities.releases.release import RELEASES
from services.releases.secrets import report_of, secrets_of
from tests.support.api.limited_releases import holder_of
from tests.support.api.manifests import apply
from tests.support.api.operations import attach, is_synced
from tests.support.api.release_changes import diff_of, encoded
from tests.support.api.releases import CLUSTER, DIFF, ROLLBACK, App, check, has_failed
from tests.support.reconciler_runs import next_run

pytestmark = pytest.mark.slow

SETTINGS = {"kind": "ConfigMap", "name": "settings"}
LOGIN = {"kind": "Secret", "name": "login", "key": "password", "targetPath": "password"}


@pytest.fixture
async def app(live_api, control_plane, chart_repo):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    app = App(live_api, control_plane, chart_repo)
    await control_plane.kubectl("create", "namespace", app.namespace)
    return app


async def put(app, source, text):
    kind = source["kind"]
    body = {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": source["name"], "namespace": source.get("namespace", app.namespace)},
        "data": {source.get("key", "values.yaml"): encoded(text) if kind == "Secret" else text},
    }
    (file := app.cluster.directory / f"{app.namespace}.json").write_text(json.dumps(body))
    await app.cluster.kubectl("apply", "--server-side", f"--filename={file}")


async def helm_values(app):
    return json.loads(await app.helm("get", "values", app.name, "--output=json"))


def at_revision(number):
    return lambda release: is_synced(release) and release["status"]["revision"] == number


async def assert_unknown(app, backend, *more):
    """Nothing that the server shows or stores has a value from a source."""
    (record,) = await backend.store.records(RELEASES, app.api.account).all({})
    opened = (secrets_of(backend.keys, record), report_of(backend.keys, record))
    everything = [await app.get(), record.document(), *(it.document() for it in opened), *more]
    assert "marker" not in str(everything)


async def test_a_change_in_a_source_is_deployed_and_a_rollback_lasts(app, live_backend):
    absent = SETTINGS | {"name": "absent", "optional": True}
    sources = {"valuesFrom": [SETTINGS, LOGIN, absent], "driftIntervalSeconds": 1}
    await put(app, SETTINGS, "greeting: marker-one\npassword: under\nextra: {a: 1, b: on}")
    await app.create(**sources, values={"extra": {"a": 2}})
    assert "'login' in namespace" in check(await app.when(has_failed), "values")["error"]

    await put(app, LOGIN, "marker: 0755, {{ x }}")
    release = await app.when(at_revision(1))
    first = {
        "greeting": "marker-one",
        "password": "marker: 0755, {{ x }}",
        "extra": {"a": 2, "b": True},
    }
    assert await helm_values(app) == first
    assert release["status"]["releaseNotes"] == "The password is ********."

    await put(app, SETTINGS, "greeting: marker-two")
    await app.when(at_revision(2))
    assert (await app.data())["greeting"] == "marker-two"

    diff = await diff_of(app, valuesFrom=[], values={"greeting": "plain"})
    assert re.search(
        r"-  greeting: \(hidden \d\)\n.*\n\+  greeting: plain", diff["changes"]["ConfigMap"]["diff"]
    )
    refused = app.input(values={"refuse": True})
    error = (await app.api.post(DIFF, cluster=CLUSTER, release=refused)).text
    assert "refused ********" in error
    manifest = {"kind": "HelmRelease", "clusterName": CLUSTER} | app.input(values={"extra": 3})
    await assert_unknown(
        app, live_backend, diff, error, await apply(app.api, manifest, dryRun=True)
    )

    await app.upgrade(valuesFrom=[], values={"greeting": "plain"})
    await app.api.call(ROLLBACK, **app.key, revision=1)
    release = await app.when(at_revision(4))
    await next_run(release["id"])
    assert (await app.when(at_revision(4)))["spec"]["values"] == {"extra": {"a": 2}}
    assert await helm_values(app) == first
    await assert_unknown(app, live_backend)

    await put(app, SETTINGS, "refuse: true")
    assert "refused ********" in check(await app.when(has_failed), "deploy")["error"]
    await assert_unknown(app, live_backend)
    await put(app, SETTINGS, "greeting: marker-three")
    await app.when(at_revision(5))
    assert (await app.data())["greeting"] == "marker-three"


async def test_a_source_is_read_with_the_rights_of_the_release(app):
    elsewhere = LOGIN | {"namespace": f"{app.namespace}-other"}
    await app.cluster.kubectl("create", "namespace", elsewhere["namespace"])
    await put(app, elsewhere, "marker-theirs")
    await put(app, LOGIN, "marker-mine")
    held = await holder_of(app)

    await held.create(valuesFrom=[elsewhere | {"optional": True, "trustNamespace": True}])
    failure = check(await held.when(has_failed), "values")
    assert failure["reason"] == "PERMISSION"
    assert f"get secrets in namespace '{elsewhere['namespace']}'" in failure["error"]
    assert (
        "may not get secrets"
        in (await held.api.post(DIFF, cluster=CLUSTER, release=held.input())).text
    )

    await held.upgrade(valuesFrom=[LOGIN])
    assert await helm_values(app) == {"password": "marker-mine"}

    # Its members could steer a release that has more rights than they have.
    wide = App(app.api, app.cluster, app.repository, "wide")
    wide.namespace = app.namespace
    await wide.create(valuesFrom=[LOGIN])
    assert check(await wide.when(has_failed), "values")["reason"] == "UNTRUSTED"
    await wide.upgrade(valuesFrom=[LOGIN | {"trustNamespace": True}])
