import pytest

from tests.support.lab.processes import CommandFailed, Daemon
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


async def test_a_service_account_may_do_only_what_its_rules_say(control_plane, tmp_path):
    rules = [{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["list"]}]
    path = tmp_path / "kubeconfig"
    path.write_text(await control_plane.kubeconfig_for("lab-namespace-reader", rules))

    assert "kube-system" in await eventually(
        lambda: control_plane.kubectl(f"--kubeconfig={path}", "get", "namespaces")
    )
    with pytest.raises(CommandFailed, match="Forbidden"):
        await control_plane.kubectl(f"--kubeconfig={path}", "get", "secrets")


async def test_a_claim_is_deleted_through_the_side_door_while_the_api_is_down(control_plane):
    await control_plane.apply(
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": "lab-side-door"},
            "spec": {
                "storageClassName": "lab-none",
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "1Mi"}},
            },
        }
    )
    try:
        await control_plane.stop_apiserver()
        with pytest.raises(CommandFailed, match="refused"):
            await control_plane.get_json("namespaces")
        async with control_plane.side_door() as side:
            await side.kubectl("delete", "pvc", "lab-side-door")
    finally:
        await control_plane.start_apiserver()

    assert "lab-side-door" not in await control_plane.kubectl("get", "pvc")


async def test_a_component_that_fails_to_start_shows_its_log(tmp_path):
    daemon = Daemon(tmp_path / "broken.log", "sh", "-c", "echo unknown flag >&2; exit 3")

    with pytest.raises(RuntimeError, match=r"(?s)broken ended with 3.*unknown flag"):
        await daemon.wait_until(lambda: False)
