"""Sending a cluster's creation or change to its admission plugins, and registering it with them."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import orjson
import structlog

from adapters.admission import AdmissionPlugins
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.admission.definition import Definition
from entities.admission.patch import patched
from entities.admission.plugin import REGISTRATIONS, AdmissionPlugin, PluginDown, Registration
from entities.base import Document
from entities.built_clusters.inputs import ClusterIn
from entities.errors import BadInput, Violation
from entities.records.record import SYSTEM
from services.built_clusters.builder import C, ClusterBuilder

if TYPE_CHECKING:
    from adapters.admission.connection import PluginConnection

log = structlog.get_logger()

T = TypeVar("T")


def list_plugins(plugins: AdmissionPlugins, caller: Caller) -> list[Document]:
    """Leaves out their addresses, which only the operator may know."""
    caller.require(Action.READ_CATALOGUES)
    public = set(AdmissionPlugin.model_fields)
    return [each.model_dump(include=public) for each in plugins.registered.values()]


async def admit(
    store: Store,
    admission: AdmissionPlugins,
    old: Definition | None,
    new: Definition,
    check: Callable[[ClusterIn], Awaitable[tuple[T, ClusterIn]]],
) -> tuple[T, ClusterIn]:
    """Patch `new`, then have `check` and the plugins validate it.

    `check` returns its result, and the cluster as it would be stored, which is what the plugins
    judge. This returns that result and the patched request.
    """
    review = _Review(admission, store, old)
    new = await review.patch(new)
    try:
        result, as_stored = await check(new.cluster)
    except BadInput as error:
        built_in = map(review.with_blame, error.violations)
        raise BadInput([*built_in, *await review.vetoes(new)]) from None
    BadInput.raise_for(await review.vetoes(new.of(as_stored)))
    return result, new.cluster


class _Review:
    def __init__(self, plugins: AdmissionPlugins, store: Store, old: Definition | None) -> None:
        self._plugins, self._registered = plugins, plugins.registered
        self._store, self._old = store, old
        self._answering: list[str] = []
        """The plugins that have answered so far."""
        self._authors: dict[str, str] = {}
        """The plugin that last patched each path."""

    async def patch(self, definition: Definition) -> Definition:
        waiting = set(self._registered)
        # A patch may add plugins, which then get their turn too.
        while name := next((use.name for use in definition.plugins if use.name in waiting), None):
            waiting.remove(name)
            if answer := await self._ask(name, definition, _mutate):
                self._answering.append(name)
                shown, patch = answer
                definition, paths = await asyncio.to_thread(
                    patched, definition, shown, patch, name, self._registered
                )
                self._authors |= {f"cluster.{path}.": name for path in paths}
        return definition

    async def vetoes(self, new: Definition) -> list[Violation]:
        asked = (self._vetoes_of(name, new) for name in self._answering)
        found = []
        for answer in await asyncio.gather(*asked, return_exceptions=True):
            if isinstance(answer, BaseException):
                raise answer
            found += answer
        return found

    def with_blame(self, violation: Violation) -> Violation:
        """Names the plugin behind a violation: a caller cannot fix a value that a plugin set."""
        path = f"{violation.path}."
        for patched_path, name in reversed(self._authors.items()):
            if path.startswith(patched_path):
                note = f"the admission plugin {name!r} set it"
                return Violation(violation.path, f"{violation.message} ({note})")
        return violation

    async def _vetoes_of(self, name: str, new: Definition) -> list[Violation]:
        before = self._old.document_for(self._registered[name]) if self._old else None

        async def validate(connection: "PluginConnection", shown: Document) -> list[Violation]:
            return await connection.validate(before, shown)

        signed = [
            Violation(each.path, f"{each.message} (admission plugin {name!r})")
            for each in await self._ask(name, new, validate) or ()
        ]
        return list(BadInput(signed).under("cluster").violations)

    async def _ask(
        self,
        name: str,
        about: Definition,
        call: Callable[["PluginConnection", Document], Awaitable[T]],
    ) -> T | None:
        """None if the plugin is down and may be skipped."""

        async def ask() -> T:
            async with self._plugins.connect(name) as connection:
                return await call(connection, about.document_for(self._registered[name]))

        # A retried transaction sends the same request, apart from the time and the status.
        version = about.envelope.get("id"), about.envelope.get("recordVersion")
        cluster = about.cluster.model_dump_json(exclude={"expires_at"})
        try:
            return await self._store.slow_call((name, call.__name__, version, cluster), ask)
        except PluginDown:
            if not self._registered[name].skip_when_unavailable:
                raise
        log.warning("an admission plugin was skipped", plugin=name)
        return None


async def register(
    tx: Store, plugins: AdmissionPlugins, builder: ClusterBuilder[C], cluster: C
) -> None:
    """Record which plugins to tell of the cluster's deletion. `tx` must also write the cluster."""
    if not cluster.spec.plugins:
        return
    definition = Definition.stored(cluster, builder.as_input(cluster))
    # The status would be out of date by the time the definition is sent.
    del definition.envelope["status"]
    registrations = tx.records(REGISTRATIONS, cluster.account_name)
    known = {each.plugin_name: each for each in await registrations.all({"clusterId": cluster.id})}
    for use in cluster.spec.plugins:
        if (plugin := plugins.registered.get(use.name)) is None:
            continue
        text = orjson.dumps(definition.document_for(plugin)).decode()
        if (before := known.get(use.name)) is None:
            registration = Registration(
                account_name=cluster.account_name,
                display_name=use.name,
                created_by=SYSTEM,
                cluster_name=cluster.metadata.name,
                cluster_id=cluster.id,
                plugin_name=use.name,
                definition=text,
            )
            await registrations.insert(registration)
        elif before.definition != text:
            after = before.model_copy(update={"definition": text}).revised(SYSTEM)
            await registrations.save(before, after)


async def _mutate(connection: "PluginConnection", shown: Document) -> tuple[Document, bytes]:
    return shown, await connection.mutate(shown)
