"""Putting one creation or change of a cluster before its admission plugins."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, TypeVar

import structlog

from adapters.admission import AdmissionPlugins
from entities.access import Caller, Role
from entities.admission import AdmissionPlugin, PluginDown
from entities.admission_definition import Definition
from entities.admission_patch import patched
from entities.base import Document
from entities.errors import BadInput, Violation
from entities.managed_cluster_input import ClusterIn

if TYPE_CHECKING:
    from adapters.admission.session import Session

log = structlog.get_logger()

T = TypeVar("T")


def list_plugins(plugins: AdmissionPlugins, caller: Caller) -> list[Document]:
    """Without where they listen, which is the operator's business."""
    caller.require(Role.VIEWER)
    public = set(AdmissionPlugin.model_fields)
    return [each.model_dump(include=public) for each in plugins.registered.values()]


async def admit(
    plugins: AdmissionPlugins,
    old: Definition | None,
    new: Definition,
    check: Callable[[ClusterIn], Awaitable[tuple[T, ClusterIn]]],
) -> tuple[T, ClusterIn]:
    """Patch `new`, then have `check` and the plugins validate it.

    `check` returns its result, and the cluster as it would be stored, which is what the plugins
    judge. This returns that result and the patched request.
    """
    async with AsyncExitStack() as stack:
        review = _Review(plugins, stack)
        new = await review.patch(new)
        try:
            result, as_stored = await check(new.cluster)
        except BadInput as error:
            built_in = map(review.with_blame, error.violations)
            raise BadInput([*built_in, *await review.vetoes(old, new)]) from None
        if vetoes := await review.vetoes(old, new.of(as_stored)):
            raise BadInput(vetoes)
        return result, new.cluster


class _Review:
    def __init__(self, plugins: AdmissionPlugins, stack: AsyncExitStack) -> None:
        self._plugins, self._registered, self._stack = plugins, plugins.registered, stack
        self._sessions: dict[str, Session] = {}
        """Of the plugins that have answered so far."""
        self._authors: dict[str, str] = {}
        """The plugin that last patched each path."""

    async def patch(self, definition: Definition) -> Definition:
        waiting = set(self._registered)
        # A patch may add plugins, which then get their turn too.
        while name := next((use.name for use in definition.plugins if use.name in waiting), None):
            waiting.remove(name)
            session = await self._stack.enter_async_context(self._plugins.session(name))
            shown = definition.document_for(self._registered[name])
            patch = await self._unless_skipped(name, session.mutate(shown))
            if patch is not None:
                self._sessions[name] = session
                definition, paths = await asyncio.to_thread(
                    patched, definition, shown, patch, name, self._registered
                )
                self._authors |= {f"cluster.{path}.": name for path in paths}
        return definition

    async def vetoes(self, old: Definition | None, new: Definition) -> list[Violation]:
        asked = (self._vetoes_of(name, old, new) for name in self._sessions)
        found = []
        for answer in await asyncio.gather(*asked, return_exceptions=True):
            if isinstance(answer, BaseException):
                raise answer
            found += answer
        return found

    def with_blame(self, violation: Violation) -> Violation:
        """A caller cannot mend a value that a plugin put there."""
        path = f"{violation.path}."
        for patched_path, name in reversed(self._authors.items()):
            if path.startswith(patched_path):
                note = f"the admission plugin {name!r} set it"
                return Violation(violation.path, f"{violation.message} ({note})")
        return violation

    async def _vetoes_of(
        self, name: str, old: Definition | None, new: Definition
    ) -> list[Violation]:
        plugin = self._registered[name]
        before = old.document_for(plugin) if old else None
        asking = self._sessions[name].validate(before, new.document_for(plugin))
        signed = [
            Violation(each.path, f"{each.message} (admission plugin {name!r})")
            for each in await self._unless_skipped(name, asking) or ()
        ]
        return list(BadInput(signed).under("cluster").violations)

    async def _unless_skipped(self, name: str, call: Awaitable[T]) -> T | None:
        try:
            return await call
        except PluginDown:
            if not self._registered[name].skip_when_unavailable:
                raise
        log.warning("an admission plugin was skipped", plugin=name)
        return None
