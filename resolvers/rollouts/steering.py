"""The mutations that steer any rollout."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from entities.base import Document
from entities.events.event import AuditAction
from entities.names import Line
from entities.records.kind import Kind
from entities.rollouts import controls
from resolvers.request.arguments import ClusterName
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.rollouts.steering import Control

Steer = Callable[[Call, str, AuditAction, Control], Awaitable[Document]]


def add_steering(fields: Fields, kind: Kind[Any], suffix: str, steer: Steer) -> None:
    """Adds `infra_pause`, `resume`, `approve`, `retry` and `skip…Cluster`, each with `suffix`."""
    returns, named = kind.model | None, about(f"The {kind.noun}'s name.")

    @fields.mutation(f"infra_pause{suffix}", returns)
    async def pause(call: Call, name: Annotated[Line, named]) -> Document:
        """Start no further cluster, also of later revisions. Those that have started go on."""
        return await steer(call, name, AuditAction.PAUSE, partial(controls.pause, is_paused=True))

    @fields.mutation(f"infra_resume{suffix}", returns)
    async def resume(call: Call, name: Annotated[Line, named]) -> Document:
        """End a pause."""
        return await steer(call, name, AuditAction.RESUME, partial(controls.pause, is_paused=False))

    @fields.mutation(f"infra_approve{suffix}", returns)
    async def approve(
        call: Call,
        name: Annotated[Line, named],
        revision: Annotated[
            int, about("The revision that you have reviewed. No other is approved.")
        ],
        stage: Annotated[Line, about("The stage that awaits approval.")],
    ) -> Document:
        """Let one revision into one stage."""
        author = call.caller.author
        approval = partial(controls.approve, revision=revision, stage=stage, author=author)
        return await steer(call, name, AuditAction.APPROVE, approval)

    @fields.mutation(f"infra_retry{suffix}", returns)
    async def retry(
        call: Call,
        name: Annotated[Line, named],
        cluster_name: Annotated[Line | None, about("Only this failed or skipped cluster.")] = None,
    ) -> Document:
        """Try the present revision again where it failed or was rolled back."""
        again = partial(controls.retry, cluster_name=cluster_name)
        return await steer(call, name, AuditAction.RETRY, again)

    @fields.mutation(f"infra_skip{suffix}Cluster", returns)
    async def skip(call: Call, name: Annotated[Line, named], cluster_name: ClusterName) -> Document:
        """Go on without one cluster, until the next revision. Its failure no longer counts."""
        without = partial(controls.skip, cluster_name=cluster_name)
        return await steer(call, name, AuditAction.SKIP, without)
