from contextlib import suppress

import pytest

from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.kubernetes.local_enrolment import NAMESPACE, Level, Route, enrol
from adapters.toolchain import locate
from entities.clusters.kubeconfig import ClusterAccess, parse_kubeconfig
from entities.egress import EgressPolicy
from entities.errors import BadInput
from entities.mirror.mirrored import SOURCES
from tests.support.components.canned_http import Answer, canned
from tests.support.components.programs import KUBECTL
from tests.support.lab.processes import Daemon
from tests.support.waiting import free_port

pytestmark = pytest.mark.slow
LOOPBACK = EgressPolicy(allow_loopback=True)


@pytest.fixture
def admin(control_plane):
    return parse_kubeconfig(control_plane.kubeconfig, None)


async def may_list(access, path):
    async with KubeClient(access, LOOPBACK) as kube:
        try:
            return "items" in await kube.get(path, {"limit": 1})
        except KubeError as error:
            if error.failure is not Failure.PERMISSION:
                raise
            return False


async def test_the_account_holds_nothing_of_the_user_and_enrolling_can_be_repeated(admin):
    admin = admin.model_copy(update={"impersonate": "me", "impersonate_groups": ["system:masters"]})
    access = await enrol(admin, Route(), Level.ADMIN)
    assert access.model_dump(exclude_defaults=True).keys() == {
        "server",
        "certificateAuthority",
        "token",
    }
    assert await may_list(access, "/api/v1/secrets")
    assert await enrol(admin, Route(), Level.ADMIN) == access


async def test_a_read_only_account_stays_read_only(admin):
    access = await enrol(admin, Route(), Level.READ_ONLY)
    await enrol(admin, Route(), Level.ADMIN)
    await enrol(admin, Route(), Level.READ_SECRETS)
    for _, source in SOURCES:
        assert await may_list(access, source.path) == (source.resource != "secrets"), source
    assert await may_list(access, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
    assert not await may_list(access, "/api/v1/secrets")
    assert not await may_list(access, "/api/v1/configmaps")


async def test_an_account_that_reads_secrets_can_list_every_mirrored_kind(admin):
    access = await enrol(admin, Route(), Level.READ_SECRETS)
    for _, source in SOURCES:
        assert await may_list(access, source.path), source
    assert not await may_list(access, "/api/v1/configmaps")


async def test_a_deleted_account_is_replaced_with_a_working_token(admin, control_plane):
    old = await enrol(admin, Route(), Level.READ_ONLY)
    await control_plane.kubectl("delete", "-n", NAMESPACE, "serviceaccount/fleetgraph-read-only")
    new = await enrol(admin, Route(), Level.READ_ONLY)
    assert new.token != old.token
    assert await may_list(new, "/api/v1/pods")


async def test_another_route_still_expects_the_name_that_worked_here(admin):
    elsewhere = admin.server.replace("127.0.0.1", "localhost")
    access = await enrol(admin, Route(elsewhere), Level.READ_ONLY)
    assert (access.server, access.tls_server_name) == (elsewhere, "127.0.0.1")
    assert await may_list(access, "/api/v1/pods")


async def test_the_wildcard_address_of_k3d_means_this_machine(admin):
    written = {
        "server": admin.server.replace("127.0.0.1", "0.0.0.0"),
        "tls_server_name": "localhost",
    }
    access = await enrol(admin.model_copy(update=written), Route(), Level.READ_ONLY)
    assert access.server == admin.server


async def test_behind_a_gateway_the_cluster_s_own_address_and_authority_are_used(
    admin, control_plane, tmp_path
):
    port = free_port()
    gateway = Daemon(
        tmp_path / "proxy.log",
        await locate(KUBECTL),
        *(f"--kubeconfig={control_plane.kubeconfig_path}", "proxy", f"--port={port}"),
    )
    user = ClusterAccess(server=f"http://127.0.0.1:{port}")

    async def answers():
        with suppress(KubeError):
            return await may_list(user, "/api/v1/pods")

    try:
        await gateway.wait_until(answers)
        with pytest.raises(BadInput, match="--server"):
            await enrol(user, Route(), Level.READ_ONLY)
        access = await enrol(user, Route(admin.server), Level.READ_ONLY)
    finally:
        await gateway.kill()
    assert access.certificate_authority == control_plane.ca_pem
    assert await may_list(access, "/api/v1/pods")


async def test_the_machine_s_proxy_is_used_unless_the_address_is_exempt(admin, monkeypatch):
    with canned(Answer(200)) as (proxy, _):
        monkeypatch.setenv("https_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        assert (await enrol(admin, Route(), Level.READ_ONLY)).proxy_url is None
        # Only the proxy is dialled, and it refuses every tunnel.
        remote = admin.model_copy(update={"server": "https://cluster.test"})
        with pytest.raises(KubeError, match=r"the proxy 127\.0\.0\.1 answered HTTP 501"):
            await enrol(remote, Route(), Level.READ_ONLY)
