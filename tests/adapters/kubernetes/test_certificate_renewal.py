import pytest

from adapters.kubernetes import KubeClient
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy

pytestmark = pytest.mark.slow


async def user_of(kube):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    answer = await kube.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
    return answer["status"]["userInfo"]["username"]


async def test_a_kept_connection_is_not_reused_with_a_new_certificate(control_plane):
    access = parse_kubeconfig(control_plane.kubeconfig, None)
    new = control_plane.authority.client("renewed", "system:masters")
    renewed = {"client_certificate": new.certificate_pem, "client_key": new.key_pem}

    async with KubeClient(access, EgressPolicy(allow_loopback=True)) as kube:
        before = await user_of(kube)
        kube.use_certificate(access.model_copy(update=renewed))
        assert (before, await user_of(kube)) == ("admin", "renewed")
