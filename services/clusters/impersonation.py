"""Checking that a cluster does act as the user whom a request names."""

from adapters.kubernetes import Failure, KubeClient, KubeError
from entities.base import value_at
from entities.errors import Forbidden

_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


async def require_impersonation(kube: KubeClient, name: str, user: str | None) -> None:
    """A gateway that drops the headers would let every caller act as the stored credential."""
    try:
        review = await kube.create(_WHO_AM_I, _REVIEW)
    except KubeError as error:
        if error.failure is Failure.PERMISSION and "cannot impersonate" in str(error):
            raise Forbidden(
                f"Cluster {name!r} is attached read-only: its stored credentials may not "
                "impersonate users, which kubectl, logs, live manifests and actions need. Attach "
                "it again without --read-only."
            ) from None
        # Kubernetes before 1.28 has no such review, and RBAC may withhold it from the user.
        if error.failure is Failure.NOT_FOUND or f'User "{user}"' in str(error):
            return
        raise
    if value_at(review, "status.userInfo.username") != user:
        raise Forbidden(
            f"Something in front of cluster {name!r} ignores impersonation, so requests would run "
            "with the stored credentials' rights. Attach it by its API server's own address, or "
            "through an agent."
        )
