"""Marker secrets in a real cluster, which must reach the database in no form.

A marker looks like no credential and stands under an innocent key, so masking cannot hide a leak.
"""

import base64
import re
import zlib
from contextlib import suppress

import bson
import pytest
from pymongo.read_concern import ReadConcern

from tests.support.api.operations import attach
from tests.support.api.releases import CLUSTER, App, app_chart
from tests.support.problems import unhealthy
from tests.support.released_database.contents import opened_secrets
from tests.support.secret_samples import KEY_PEM, certificate, tls_secret
from tests.support.seeding import dump, manifest
from tests.support.waiting import eventually
from tests.system.chaos.markers.forms import Markers

pytestmark = pytest.mark.slow

_BASE64 = re.compile(rb"[A-Za-z0-9+/]{24,}")
_GZIP_HEADER = re.compile(rb"\x1f\x8b\x08.{7}", re.DOTALL)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")


def layers(content, depth=4):
    """The content, and whatever base64 and gzip hide in it. Helm uses three such layers."""
    yield content
    if not depth:
        return
    runs = (run[skipped:] for run in set(_BASE64.findall(content)) for skipped in range(4))
    inner = [base64.b64decode(each[: len(each) // 4 * 4]) for each in runs]
    for start in _GZIP_HEADER.finditer(content):
        # Without the checksum, whose end is lost with base64's padding.
        with suppress(zlib.error):
            inner.append(zlib.decompressobj(-zlib.MAX_WBITS).decompress(content[start.end() :]))
    yield from layers(b"\n".join(inner), depth - 1)


def leaks(markers, *contents):
    return set(markers.found_in(b"\n".join(layers(b"\n".join(contents)))))


def workloads(markers, name, namespace):
    def container(called):
        def run(place):
            return {"exec": {"command": ["echo", markers.new(place)]}}

        header = {"name": "Greeting", "value": markers.new("probe header")}
        return {
            "name": called,
            "image": "none:1",
            "command": ["echo", markers.new("command")],
            "args": [markers.new("argument")],
            "env": [{"name": "GREETING", "value": markers.new("env")}],
            "livenessProbe": run("probe"),
            "readinessProbe": {"httpGet": {"port": 80, "httpHeaders": [header]}},
            "lifecycle": {"preStop": run("hook")},
        }

    sidecar = container("sidecar") | {"restartPolicy": "Always"}
    pod = {"containers": [container("main")], "initContainers": [sidecar]}
    job = {"template": {"spec": pod | {"restartPolicy": "Never"}}}
    for kind in _KINDS:
        labels = {"app": f"{name}-{kind.lower()}"}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"Job": job, "CronJob": {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}}.get(
            kind, {"selector": {"matchLabels": labels}, "template": template}
        )
        cause = {"kubernetes.io/change-cause": f"kubectl set env A={markers.new('change cause')}"}
        group = "batch/v1" if "Job" in kind else "apps/v1"
        yield manifest(kind, name, spec, namespace, group, annotations=cause)


def secret_objects(markers, name, namespace):
    def secret(suffix, place, **metadata):
        chain = certificate(name, f"{name}.example.test", days=3) + KEY_PEM
        notes = {"note": markers.new(f"{place}'s annotation")}
        more = {"greeting": markers.new(f"{place}'s data")}
        return tls_secret(f"{name}{suffix}", namespace, chain, more, annotations=notes, **metadata)

    yield secret("-tls", "TLS Secret")
    yield secret("-opaque", "Opaque Secret") | {"type": "Opaque"}
    yield secret("-labelled", "Secret like Helm's", labels={"owner": "helm"}) | {"type": "Opaque"}
    yield tls_secret(f"{name}-mistaken", namespace, markers.new("unreadable certificate"))


async def plant(markers, app):
    """The release's upgrade fails, and Helm's description of that quotes a value."""
    await app.helm_by_hand(f"--set=password={markers.new('Helm value')}")
    archive = app.cluster.directory / f"{app.chart}-failing.tgz"
    invalid = "{apiVersion: v1, kind: ConfigMap, metadata: {name: Not_{{ .Values.password }} }}"
    templates = {"bad.yaml": invalid, "more.yaml": f"# {markers.new('chart')}"}
    archive.write_bytes(app_chart(app.chart, "2.0.0", templates))
    value = markers.new("failed Helm value")
    with pytest.raises(Exception, match=f"Not_{value}"):
        await app.helm("upgrade", app.name, archive, f"--set=password={value}")
    place = markers, app.name, app.namespace
    await app.cluster.apply(*secret_objects(*place), *workloads(*place))


@pytest.fixture
async def app(live_api, control_plane, chart_repo):
    app = App(live_api, control_plane, chart_repo, "listed")
    yield app
    await app.kubectl("delete", ",".join((*_KINDS, "secrets")), "--all", "--wait=false")


async def everything_written(backend, since):
    """Also what is sealed, and what has since been overwritten."""
    database = backend.store.database
    local = database.client.get_database("local", read_concern=ReadConcern("local"))
    entries = await local["oplog.rs"].find({"ts": {"$gt": since}}).to_list(None)
    stored = [each for found in (await dump(backend)).values() for each in found]
    return [*map(bson.encode, stored + entries), *(await opened_secrets(backend)).values()]


async def test_no_secret_of_a_cluster_reaches_the_database(app, live_backend):
    markers, api = Markers(), app.api
    markers.add_private_keys("TLS key", KEY_PEM)
    began = (await live_backend.store.database.command("ping"))["operationTime"]
    await plant(markers, app)
    await attach(api, CLUSTER, app.cluster.kubeconfig)
    app.name = "watched"
    await plant(markers, app)
    control = markers.new("control")
    await app.kubectl("annotate", "deployment/watched", f"note={control}")

    async def all_are_mirrored():
        stored = await dump(live_backend, api.account)
        counts = {
            name: sum(each["metadata"]["namespace"] == app.namespace for each in stored[name])
            for name in ("installedreleases", "tlscertificates", "workloads", "pods")
        }
        assert counts.pop("pods") >= 6
        assert counts == {"installedreleases": 2, "tlscertificates": 4, "workloads": 10}
        problems = (await unhealthy(api, namespace=app.namespace))["items"]
        assert sum(each["category"] == "RELEASE_FAILED" for each in problems) == 2
        return control in repr(stored["workloads"])

    await eventually(all_are_mirrored)

    assert leaks(markers, *await everything_written(live_backend, began)) == {"control"}
    # The same search finds every marker where it was planted.
    held = await app.kubectl("get", ",".join((*_KINDS, "secrets")), "--output=json")
    assert _LAST_APPLIED in held
    assert leaks(markers, held.encode()) == markers.names
