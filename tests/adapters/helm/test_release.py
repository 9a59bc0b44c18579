import asyncio
import base64
import json

import pytest

from adapters.helm import Writing
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.records.status import ResourceRef
from entities.releases.policies import HelmCrdPolicy
from tests.adapters.helm.samples import (
    NEVER_READY,
    SETTINGS,
    cancel,
    chart,
    deploy,
    failure_of,
    render,
)
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

FORCING = Writing(force_conflicts=True)
ROLE = """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }} }
"""
GADGETS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.helm.test}
spec:
  group: helm.test
  scope: Cluster
  names: {kind: Gadget, plural: gadgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"""
GADGET = """
apiVersion: helm.test/v1
kind: Gadget
metadata:
  name: one
  annotations:
    cluster: {{ .Capabilities.KubeVersion.Minor | quote }}
    kinds: {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" | quote }}
"""


async def test_a_release_lives_as_helm_and_kubectl_see_it(
    release, namespace, real_helm, kubectl, colour
):
    assert (await release.state(), await release.history()) == (None, [])
    first = chart(SETTINGS, ROLE, files={"templates/NOTES.txt": "It is {{ .Values.colour }}."})
    state = await deploy(release, first, b"colour: red", labels={"a.test/n": "1"}, wait=True)
    assert (state.revision, state.status, state.notes) == (1, "deployed", "It is red.")
    assert state.manifest.strip() == (await real_helm("get", "manifest", "demo")).strip()
    assert state.resources == [
        ResourceRef(api_version="v1", kind="ConfigMap", name="settings", namespace=namespace),
        ResourceRef(api_version="rbac.authorization.k8s.io/v1", kind="ClusterRole", name=namespace),
    ]
    assert "colour" not in repr(state)

    await kubectl("patch", "configmap/settings", '--patch={"data": {"colour": "edited"}}')
    second = chart(SETTINGS, version="2.0.0")
    state = await deploy(release, second, labels={"a.test/n": "2"}, writing=FORCING)
    assert (state.chart_name, state.chart_version, await colour()) == ("demo", "2.0.0", "grey")
    assert [await release.values(n) for n in (1, 2)] == [{"colour": "red"}, {}]

    state = await release.rollback(1, wait=True, timeout=120)
    assert (state.revision, state.labels, await colour()) == (3, {"a.test/n": "1"}, "red")
    assert await release.labels(2) == {"a.test/n": "2"}
    theirs = json.loads(await real_helm("history", "demo", "--output=json"))
    assert [
        (r.revision, r.status, f"demo-{r.chart_version}", r.app_version, r.description)
        for r in await release.history()
    ] == [
        (r["revision"], r["status"], r["chart"], r["app_version"], r["description"]) for r in theirs
    ]
    assert "no revision 9" in str(await failure_of(release.rollback(9, wait=False, timeout=9)))
    assert "no revision 0" in str(await failure_of(release.rollback(0, wait=False, timeout=9)))

    for _ in range(2):
        await release.uninstall(wait=True, timeout=120)
    assert await real_helm("list", "--short") == ""
    assert await kubectl("get", "configmap/settings", "--ignore-not-found") == ""


async def test_history_is_bounded(release, monkeypatch):
    monkeypatch.setattr("adapters.helm.release.MAX_HISTORY", 2)
    for _ in range(3):
        await deploy(release, chart(SETTINGS))
    assert [each.revision for each in await release.history()] == [2, 3]


async def test_a_failed_upgrade_is_rolled_back_after_a_look_at_its_pods(
    release, statuses, kubectl, colour
):
    await deploy(release, chart(SETTINGS), b"colour: red")
    seen = []

    async def look(_):
        seen.append(await kubectl("get", "pods", "--output=name"))

    broken = chart(SETTINGS, NEVER_READY)
    error = await failure_of(
        deploy(release, broken, timeout=3, rollback_on_failure=True, before_rollback=look)
    )
    assert "stuck not ready" in str(error)
    assert str(error).endswith("rolled back to revision 1")
    assert (error.permanent, error.rolled_back) == (True, True)
    assert [ref.name for ref in error.resources] == ["settings", "stuck"]
    assert seen == ["pod/stuck\n"]
    assert (await statuses(), await colour()) == (["superseded", "failed", "deployed"], "red")


async def test_a_failed_first_install_is_undone_or_can_be_upgraded(release, statuses):
    invalid = chart(SETTINGS, NEVER_READY.replace("main", "Not_A_Name"))
    error = await failure_of(deploy(release, invalid, rollback_on_failure=True))
    assert (len(error.resources), error.rolled_back, await release.state()) == (2, True, None)

    assert "Not_A_Name" in str(await failure_of(deploy(release, invalid)))
    await deploy(release, chart(SETTINGS))
    assert await statuses() == ["superseded", "deployed"]


async def test_a_template_error_is_helm_s_own_and_rolls_nothing_back(release, statuses):
    await deploy(release, chart(SETTINGS))
    refusing = chart('{{ fail "connection refused is no colour" }}')
    error = await failure_of(deploy(release, refusing, rollback_on_failure=True))
    assert str(error).startswith("UPGRADE FAILED: execution error at (demo/templates/0.yaml:1:3)")
    assert (error.permanent, error.resources, await statuses()) == (True, [], ["deployed"])

    error = await failure_of(deploy(release, chart(SETTINGS), b"a: [b"))
    assert str(error).startswith("failed to parse values: ")


async def test_it_installs_after_an_uninstall_that_kept_history(release, real_helm, colour):
    await deploy(release, chart(SETTINGS))
    await real_helm("uninstall", "demo", "--keep-history")
    assert "settings" in await render(release, chart(SETTINGS), b"")
    assert (await release.state()).status == "uninstalled"
    assert (await deploy(release, chart(SETTINGS))).status == "deployed"
    assert await colour() == "grey"
    await real_helm("uninstall", "demo", "--keep-history")
    await release.uninstall(wait=False, timeout=120)
    assert await release.history() == []


@pytest.mark.parametrize("then", ["uninstall", "deploy"])
async def test_an_interrupted_uninstall_blocks_nothing(release, kubectl, statuses, then):
    held = SETTINGS.replace("name: settings", "name: settings, finalizers: [helm.test/hold]")
    await deploy(release, chart(held))
    task = asyncio.create_task(release.uninstall(wait=True, timeout=120))
    await eventually(
        lambda: kubectl("get", "cm/settings", "--output=jsonpath={.metadata.deletionTimestamp}")
    )
    await cancel(task)
    await kubectl("patch", "cm/settings", "--type=merge", '-p={"metadata": {"finalizers": null}}')
    assert await statuses() == ["uninstalling"]
    if then == "deploy":
        assert (await deploy(release, chart(SETTINGS))).status == "deployed"
    else:
        await release.uninstall(wait=True, timeout=120)
        assert await release.state() is None


async def test_existing_objects_are_taken_only_when_asked(release, namespace, kubectl, colour):
    await kubectl("create", "namespace", namespace)
    await kubectl("create", "configmap", "settings", "--from-literal=colour=theirs")
    assert "cannot be imported" in str(await failure_of(deploy(release, chart(SETTINGS))))
    assert await colour() == "theirs"
    await deploy(release, chart(SETTINGS), take_ownership=True, writing=FORCING)
    assert await colour() == "grey"


async def test_a_release_applied_on_the_client_side_can_be_upgraded(
    release, real_helm, colour, tmp_path
):
    (archive := tmp_path / "demo.tgz").write_bytes(chart(SETTINGS).archive)
    await real_helm("install", "demo", archive, "--create-namespace", "--server-side=false")
    assert await release.drift(await release.state()) == []
    await deploy(release, chart(SETTINGS), b"colour: red")
    assert await colour() == "red"
    await release.rollback(1, wait=False, timeout=120)
    assert await colour() == "grey"


async def test_credentials_without_rights_to_namespaces_suffice(
    helm, control_plane, namespace, kubectl
):
    await kubectl("create", "namespace", namespace)
    rules = [{"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]}]
    access = parse_kubeconfig(await control_plane.kubeconfig_for(namespace, rules), None)
    async with helm.release(access, namespace, "demo") as release:
        assert (await deploy(release, chart(SETTINGS))).status == "deployed"
        error = await failure_of(deploy(release, chart(SETTINGS, NEVER_READY)))
    assert "forbidden" in str(error)


async def test_rendering_changes_nothing_and_gives_what_a_deploy_gives(
    release, namespace, kubectl, statuses
):
    found = '{{ lookup "v1" "Namespace" "" "default" | empty }} {{ getHostByName "localhost" }}'
    looking = chart(SETTINGS.replace("{{ .Values.colour | quote }}", f"'{found}'"))
    manifest = await render(release, looking, b"")
    assert "colour: 'false '" in manifest
    assert await kubectl("get", "namespace", namespace, "--ignore-not-found") == ""
    assert manifest == (await deploy(release, looking)).manifest
    assert '"red"' in await render(release, chart(SETTINGS), b"colour: red")
    assert await statuses() == ["deployed"]


async def test_a_chart_that_brings_its_own_kinds_renders_before_they_exist(release, kubectl):
    assert "no matches for kind" in str(await failure_of(render(release, chart(GADGET), b"")))
    bringing = chart(GADGET, files={"crds/gadgets.yaml": GADGETS})
    manifest = await render(release, bringing, b"")
    assert await kubectl("get", "crd/gadgets.helm.test", "--ignore-not-found") == ""
    plans = await release.plan_definitions(bringing, b"", HelmCrdPolicy.CREATE)
    await release.definitions.carry_out(plans)
    state = await deploy(release, bringing)
    assert manifest.strip() == state.manifest.strip()
    assert state.resources == [ResourceRef(api_version="helm.test/v1", kind="Gadget", name="one")]

    await kubectl("delete", "crd/gadgets.helm.test")
    assert [drift.missing for drift in await release.drift(state)] == [True]


async def test_a_damaged_record_is_named(release, kubectl):
    await deploy(release, chart(SETTINGS))
    patch = json.dumps({"data": {"release": base64.b64encode(b"H4sIAAAA").decode()}})
    await kubectl("patch", "secret/sh.helm.release.v1.demo.v1", f"--patch={patch}")
    assert "sh.helm.release.v1.demo.v1" in str(await failure_of(release.state()))


async def test_text_that_could_pass_for_a_flag_is_refused(helm, access, release):
    for namespace, name in [
        ("--debug", "a"),
        ("a", "--help"),
        ("a", "a,b"),
        ("a\n", "a"),
        ("", ""),
    ]:
        assert (await failure_of(helm.release(access, namespace, name).__aenter__())).permanent
    error = await failure_of(deploy(release, chart(SETTINGS), labels={"a": "b,c=d"}))
    assert "labels" in str(error)
