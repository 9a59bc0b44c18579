"""One release in one cluster. Every failure is a `HelmError`.

Cancelling a call stops Helm before the cancellation completes. That leaves the revision failed, or
pending for `recover`, and rolls nothing back.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import orjson

from adapters.helm.definitions import DefinitionPlan, Definitions, without_templates
from adapters.helm.discovery import capabilities
from adapters.helm.errors import HelmError, cluster_errors
from adapters.helm.live_objects import LiveObjects
from adapters.helm.rights import Rights
from adapters.helm.runner import Command
from adapters.helm.state import (
    INTERRUPTED,
    Drift,
    Forecast,
    ReleaseState,
    Rendering,
    Revision,
    Writing,
)
from adapters.helm.storage import Record, Storage, digest_of, no_revision
from adapters.helm.trust.records import RecordGuard, Trust
from adapters.helm.trust.relay import CheckedRecords
from adapters.helm.validation import UNVALIDATED, is_left_to_cluster
from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.kubernetes.failures import tolerating
from entities.base import Document, objects_at, text_at
from entities.charts.chart import Chart
from entities.records.status import ResourceRef
from entities.releases.policies import DriftIgnoreRule, HelmCrdPolicy

MAX_HISTORY = 10

_UPGRADING = ("--install", "--reset-values", "--skip-crds", "--enable-dns=false")
_REINSTALLING = ("--replace", "--skip-crds", "--enable-dns=false")
_LABEL = re.compile(r"[\w./-]+=[\w.-]*", re.ASCII)
_AS_HELM_WOULD = Writing()
_CHANGED = "the release has changed meanwhile; read it again"


class Release:
    def __init__(
        self,
        client: KubeClient,
        run: Callable[[Command], Awaitable[bytes]],
        namespace: str,
        name: str,
        rights: Rights,
        trust: Trust | None,
    ) -> None:
        self._client, self._run = client, run
        self._namespace, self._name = namespace, name
        self._storage = Storage(client, namespace, name)
        self.rights = rights
        self.guard = RecordGuard(client, self._storage, namespace, name, trust)
        self._live = LiveObjects(client, namespace, name)
        self.definitions = Definitions(client, namespace, name)

    async def state(self, revision: int | None = None) -> ReleaseState | None:
        """The latest revision, whatever its status, unless one is named."""
        record = await self._storage.read(revision)
        if record is None:
            return None
        manifest = record.text("manifest")
        with cluster_errors():
            resources = await self._live.resources(manifest)
        notes = record.text("info.notes")
        return ReleaseState(
            **vars(record.summary), notes=notes, manifest=manifest, resources=resources
        )

    async def history(self) -> list[Revision]:
        """Oldest first; empty without a release."""
        return await self._storage.history()

    async def values(self, revision: int) -> dict[str, Any]:
        """Those that the user supplied."""
        return (await self._record(revision)).values

    async def values_of(self, seen: Revision) -> dict[str, Any]:
        """From the very record that was `seen`."""
        record = await self._record(seen.revision)
        if record.summary.digest != seen.digest:
            raise HelmError(_CHANGED, permanent=False)
        return record.values

    async def labels(self, revision: int) -> dict[str, str]:
        return (await self._record(revision)).summary.labels

    async def label(self, labels: dict[str, str], revision: int | None = None) -> None:
        """Add labels to one revision, or to all. This makes no revision and touches no object."""
        await self._storage.label(labels, revision)

    async def in_force(self) -> ReleaseState | None:
        """The revision that Helm upgrades from: the deployed one, or else the latest."""
        latest = await self.state()
        if latest is None or latest.status in ("deployed", "uninstalled"):
            return latest if latest and latest.status == "deployed" else None
        deployed = [each.revision for each in await self.history() if each.status == "deployed"]
        return await self.state(deployed[-1]) if deployed else latest

    async def deploy(
        self,
        chart: Chart,
        values: bytes,
        *,
        labels: dict[str, str],
        wait: bool,
        timeout: int,
        rollback_on_failure: bool,
        writing: Writing = _AS_HELM_WOULD,
        take_ownership: bool = False,
        is_repeat: bool = False,
        before_rollback: Callable[[HelmError], Awaitable[None]] | None = None,
        rendered: Rendering | None = None,
    ) -> ReleaseState:
        """Install or upgrade. As in Helm, `rollback_on_failure` implies `wait`.

        The chart's `crds/` are left to `definitions`.
        A rollback removes the failing pods: `before_rollback` is the moment to look at them.
        `is_repeat` says that the latest revision was an attempt with this chart and these values.
        `rendered` is what they have just given, which can save Helm work.
        """
        previous = await self._latest()
        # An upgrade would skip the chart's install hooks. But only an upgrade deletes objects that
        # the last attempt had and this one has not.
        reinstalls = is_repeat and await self._never_installed()
        verb, mode = ("install", _REINSTALLING) if reinstalls else ("upgrade", _UPGRADING)
        flags = [*mode, *writing.flags(_installed(previous)), *_label_flags(labels)]
        flags += [_wait_flag(wait or rollback_on_failure), "--output=json"]
        if not reinstalls:
            flags.append(_history_flag())
        if previous and previous.status == "uninstalling":
            await self._storage.mark_failed(previous, INTERRUPTED)
        if take_ownership:
            flags.append("--take-ownership")
        if rendered and await is_left_to_cluster(self._client, rendered):
            flags.append(UNVALIDATED)
        if previous is None and await self._lacks_namespace():
            flags.append("--create-namespace")
        records = await self.guard.for_deploy()
        try:
            output = await self._helm(
                verb,
                flags,
                chart=chart.archive,
                values=values,
                records=records,
                timeout=_seconds(timeout),
            )
        except HelmError as error:
            if await self._blame_attempt(error, previous) and rollback_on_failure:
                if before_rollback:
                    await before_rollback(error)
                # Uninstalling would also delete the objects that were there before.
                is_new = reinstalls or previous is None or previous.status == "uninstalled"
                await self._undo(error, timeout, writing, uninstall=is_new and not take_ownership)
            raise
        # From Helm's own output: the namespace may have been granted while it ran.
        self.guard.vouch_for(await asyncio.to_thread(lambda: digest_of(_printed(output))))
        return await self._existing_state()

    async def rollback(
        self, revision: int, *, wait: bool, timeout: int, writing: Writing = _AS_HELM_WOULD
    ) -> ReleaseState:
        """Make a new revision that is a copy of `revision`."""
        target, records = await self.guard.for_rollback(revision)
        await self._require_rights(target.text("manifest"))
        previous = await self._latest()
        flags = [*writing.flags(target.summary), _wait_flag(wait), _history_flag()]
        try:
            await self._helm(
                "rollback", flags, str(revision), timeout=_seconds(timeout), records=records
            )
        except HelmError as error:
            await self._blame_attempt(error, previous)
            raise
        return await self._existing_state()

    async def uninstall(self, *, wait: bool, timeout: int, may_skip_hooks: bool = False) -> None:
        """Remove the release and its history, from whatever state, if there is any."""
        if await self._latest():
            records, skips_hooks = await self.check_uninstall(may_skip_hooks=may_skip_hooks)
            flags = ["--ignore-not-found", _wait_flag(wait), f"--no-hooks={skips_hooks}"]
            try:
                await self._helm("uninstall", flags, timeout=_seconds(timeout), records=records)
            except HelmError as error:
                error.resources = await self._unfinished_hooks()
                raise

    async def check_uninstall(self, *, may_skip_hooks: bool) -> tuple[CheckedRecords | None, bool]:
        """Raises what would stop it. Also says whether the chart's hooks have to be left out."""
        await self._require_rights("")
        return await self.guard.for_uninstall(may_skip_hooks=may_skip_hooks)

    async def check_deploy(
        self, chart: Chart, values: bytes, policy: HelmCrdPolicy, *, take_ownership: bool
    ) -> None:
        """Raises the first denial that a deploy, or one of the chart's hooks, would meet."""
        if self.rights.are_limited:
            await self.rights.require_definitions(
                await self.plan_definitions(chart, values, policy)
            )
            rendering = await self.rendering(chart, values, take_ownership=take_ownership)
            await self._require_rights(f"{rendering.manifest}\n---\n{rendering.hooks}")

    async def recover(self) -> bool:
        """Mark a pending revision as failed, so that Helm goes on. True if there was one.

        It touches no resource. The caller knows that no Helm is still at work on the release.
        """
        latest = await self._latest()
        if latest is None or not latest.is_pending:
            return False
        return await self._storage.mark_failed(latest, INTERRUPTED)

    async def rendering(
        self, chart: Chart, values: bytes, *, take_ownership: bool, validates: bool = True
    ) -> Rendering:
        """What `deploy` would give. If that follows, it validates before it writes."""
        latest = await self._latest()
        flags = ["--dry-run=server", *(["--take-ownership"] if take_ownership else [])]
        if latest and (latest.is_pending or latest.status == "uninstalling"):
            # Helm refuses even the dry run of an upgrade while another operation is under way.
            return Rendering(await self._template(chart.archive, values, [*flags, "--is-upgrade"]))
        flags += [*_UPGRADING, "--output=json", *([] if validates else [UNVALIDATED])]
        try:
            output = await self._helm("upgrade", flags, chart=chart.archive, values=values)
        except HelmError as error:
            if not error.lacks_a_kind:
                raise
            if not await asyncio.to_thread(without_templates, chart.archive):
                raise
            # A deploy creates the chart's `crds/` first, and a dry run cannot.
            with cluster_errors():
                version, served = await capabilities(self._client)
            flags = [f"--kube-version={version}", *(f"--api-versions={each}" for each in served)]
            flags += ["--is-upgrade"] if _installed(latest) else []
            return Rendering(await self._template(chart.archive, values, flags))
        event = "pre-upgrade" if _installed(latest) else "pre-install"
        printed = _printed(output)
        hooks = [each for each in objects_at(printed, "hooks") if each.get("events") != ["test"]]
        return Rendering(
            text_at(printed, "manifest"),
            any(event in (each.get("events") or ()) for each in hooks),
            "\n---\n".join(text_at(each, "manifest") for each in hooks),
        )

    async def forecast(self, manifest: str, writing: Writing) -> Forecast:
        """What a deploy that renders `manifest` does to the live objects."""
        server_side = writing.is_server_side(_installed(await self._latest()))
        return await self._forecast(await self.in_force(), manifest, server_side=server_side)

    async def forecast_rollback(self, revision: int, writing: Writing) -> Forecast:
        target = await self._record(revision)
        server_side = writing.is_server_side(target.summary)
        return await self._forecast(
            await self.state(), target.text("manifest"), server_side=server_side
        )

    async def plan_definitions(
        self, chart: Chart, values: bytes, policy: HelmCrdPolicy
    ) -> list[DefinitionPlan]:
        """Helm picks them, because the values decide which subcharts take part."""
        if policy is HelmCrdPolicy.SKIP:
            return []
        if (bare := await asyncio.to_thread(without_templates, chart.archive)) is None:
            return []
        with cluster_errors():
            version = (await self._client.get("/version")).get("gitVersion")
            manifest = await self._template(
                bare, values, ["--include-crds", f"--kube-version={version}"]
            )
            return await self.definitions.plan(manifest, policy)

    async def drift(
        self, state: ReleaseState, ignore: Sequence[DriftIgnoreRule] = ()
    ) -> list[Drift]:
        """The objects that are no longer as the manifest says."""
        await self.guard.require_trusted(state)
        with cluster_errors():
            return await self._live.drift(state, ignore)

    async def correct(
        self,
        state: ReleaseState,
        ignore: Sequence[DriftIgnoreRule] = (),
        *,
        only_missing: bool = False,
    ) -> bool:
        """Apply the drifted objects again, with no hook and no revision. False without any."""
        latest = await self._latest()
        if latest is None or (latest.revision, latest.status) != (state.revision, state.status):
            raise HelmError(_CHANGED, permanent=False)
        await self.guard.require_trusted(state)
        with cluster_errors():
            return await self._live.correct(state, ignore, only_missing=only_missing)

    async def _require_rights(self, manifest: str) -> None:
        if self.rights.are_limited:
            deployed = await self.in_force()
            await self.rights.require_change(deployed.manifest if deployed else "", manifest)

    async def _forecast(
        self, deployed: ReleaseState | None, manifest: str, *, server_side: bool
    ) -> Forecast:
        # A dry run of a server-side apply would keep what a client-side one has set.
        server_side = server_side and (deployed is None or deployed.is_server_side)
        old = deployed.manifest if deployed else ""
        with cluster_errors():
            return await self._live.forecast(old, manifest, server_side=server_side)

    async def _helm(self, verb: str, flags: list[str], *operands: str, **rest: Any) -> bytes:
        flags = [f"--namespace={self._namespace}", *flags]
        return await self._run(Command(verb, flags, [self._name, *operands], **rest))

    async def _template(self, archive: bytes, values: bytes, flags: list[str]) -> str:
        flags = [*flags, "--no-hooks", "--enable-dns=false"]
        output = await self._helm("template", flags, chart=archive, values=values)
        return output.decode(errors="replace")

    async def _latest(self) -> Revision | None:
        record = await self._storage.read()
        return record.summary if record else None

    async def _never_installed(self) -> bool:
        """False once the history is full, because an install does not trim it."""
        statuses = [each.status for each in await self.history()]
        return set(statuses) == {"failed"} and len(statuses) < MAX_HISTORY

    async def _record(self, revision: int) -> Record:
        record = await self._storage.read(revision)
        if record is None:
            raise no_revision(revision)
        return record

    async def _existing_state(self) -> ReleaseState:
        state = await self.state()
        if state is None:
            raise HelmError("the release was uninstalled meanwhile; try again", permanent=False)
        return state

    async def _lacks_namespace(self) -> bool:
        """Helm writes even to a namespace that exists, which credentials bound to it may not."""
        with cluster_errors(), tolerating(Failure.PERMISSION):
            return await self._client.find(f"/api/v1/namespaces/{self._namespace}") is None
        return False

    async def _blame_attempt(self, error: HelmError, previous: Revision | None) -> bool:
        """Add details to `error` from the revision that Helm left. True if that one failed."""
        try:
            attempt = await self.state()
        except HelmError as unreadable:
            error.permanent = error.permanent and unreadable.permanent
            return False
        if attempt is None or (previous and attempt.revision <= previous.revision):
            return False
        error.resources = await self._unfinished_hooks() + attempt.resources
        return attempt.status == "failed"

    async def _unfinished_hooks(self) -> list[ResourceRef]:
        """Hooks are not in the manifest. An error in listing them must not hide their failure."""
        with suppress(HelmError, KubeError):
            if record := await self._storage.read():
                return await self._live.resources(record.unfinished_hooks)
        return []

    async def _undo(
        self, error: HelmError, timeout: int, writing: Writing, *, uninstall: bool
    ) -> None:
        """What `--rollback-on-failure` does, except that Helm would also do it when cancelled."""
        outcome = "there is no successful revision to roll back to"
        try:
            if uninstall:
                await self.uninstall(wait=True, timeout=timeout)
                outcome, error.rolled_back = "the failed release was uninstalled", True
            elif target := _last_good(await self.history()):
                await self.rollback(target, wait=True, timeout=timeout, writing=writing)
                outcome, error.rolled_back = (
                    f"the release was rolled back to revision {target}",
                    True,
                )
        except HelmError as failure:
            outcome = f"rolling back failed too: {failure}"
            error.permanent = error.permanent and failure.permanent
        error.args = (f"{error}; {outcome}",)


def _printed(output: bytes) -> Document:
    with suppress(ValueError):
        if isinstance(release := orjson.loads(output), dict):
            return release
    raise HelmError("Helm printed no release; check FLEETGRAPH_HELM_PATH")


def _installed(latest: Revision | None) -> Revision | None:
    return None if latest is None or latest.status == "uninstalled" else latest


def _last_good(history: list[Revision]) -> int | None:
    good = [(each.status == "deployed", each.revision) for each in history if each.has_worked]
    return max(good)[1] if good else None


def _history_flag() -> str:
    return f"--history-max={MAX_HISTORY}"


def _wait_flag(wait: bool) -> str:
    return "--wait=watcher" if wait else "--wait=hookOnly"


def _seconds(timeout: int) -> int:
    if timeout < 1:
        raise HelmError("the timeout must be at least one second")
    return timeout


def _label_flags(labels: dict[str, str]) -> list[str]:
    pairs = [f"{key}={value}" for key, value in labels.items()]
    if not all(map(_LABEL.fullmatch, pairs)):
        raise HelmError("a release's labels may hold only letters, digits, '-', '_' and '.'")
    return [f"--labels={pair}" for pair in pairs]
