"""Notices when a cluster stops withholding a kind that it can be ready without.

Each heartbeat asks about one withheld kind, in turn, so the cost does not grow with their number.
It asks for a review and not for the objects, which keeps refusals out of the cluster's audit log.
"""

import asyncio

from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.system.tasks import Backoff
from entities.mirror.descriptor import Source
from entities.mirror.rights import how_to_grant
from entities.records.status import CheckState
from entities.timing import TIMING
from services.reconcilers.runtime.steps import Outcome

WITHHOLDING = (Failure.PERMISSION, Failure.NOT_FOUND)
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def withheld(source: Source, cluster_name: str, failure: Failure) -> Outcome:
    if failure is Failure.PERMISSION:
        cause = f"The credentials may not list and watch {source.qualified_resource}."
        message = f"{cause} {how_to_grant(source, cluster_name)}"
    else:
        message = f"The cluster does not serve {source.resource} in {source.api_version}."
    return Outcome(CheckState.PASSED, f"Not mirrored. {message}", failure)


class WithheldKinds:
    def __init__(self, kube: KubeClient) -> None:
        self._kube = kube
        self._waiting: dict[str, tuple[Source, Failure, asyncio.Event]] = {}

    async def until_offered(self, source: Source, failure: Failure) -> None:
        offered = asyncio.Event()
        self._waiting[source.check] = source, failure, offered
        await offered.wait()

    async def look_again(self) -> None:
        """Rights tend to be granted together, so one that has come is a reason to ask for all."""
        checks = list(self._waiting)
        if checks and await self._release(checks[0]):
            for check in checks[1:]:
                await self._release(check)

    async def _release(self, check: str) -> bool:
        source, failure, offered = waiting = self._waiting.pop(check)
        if await _is_offered(self._kube, source, failure):
            offered.set()
        else:
            self._waiting[check] = waiting
        return offered.is_set()


class PolledKinds:
    """For kinds that must not hold up the heartbeat, since their API group may hang."""

    def __init__(self, kube: KubeClient) -> None:
        self._kube = kube

    async def until_offered(self, source: Source, failure: Failure) -> None:
        # A new CRD is served a moment after it says so.
        first = TIMING.mirror_rule_retry if failure is Failure.PERMISSION else 0.5
        pauses = Backoff(TIMING.mirror_rule_retry, first)
        while True:
            await asyncio.sleep(pauses.next())
            if await _is_offered(self._kube, source, failure):
                return


async def _is_offered(kube: KubeClient, source: Source, failure: Failure) -> bool:
    try:
        if failure is Failure.PERMISSION:
            return await _may(kube, "watch", source) and await _may(kube, "list", source)
        await kube.get(source.path, {"limit": 1, **source.selectors})
    except KubeError as error:
        # A gateway may refuse reviews. Then, and for a new refusal, only a list can tell.
        return error.failure in WITHHOLDING and Failure.PERMISSION in (failure, error.failure)
    return True


async def _may(kube: KubeClient, verb: str, source: Source) -> bool:
    asked = {"verb": verb, "group": source.group, "resource": source.resource}
    answer = await kube.create(_REVIEWS, {"spec": {"resourceAttributes": asked}})
    status = answer.get("status")
    return isinstance(status, dict) and status.get("allowed") is True
