"""Compares manifests with the objects in the cluster, and puts a manifest back.

A server-side dry run of the write that Helm makes gives what each object should be, with
defaults filled in, quantities normalised and other managers' fields kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from adapters.helm import field_paths
from adapters.helm.client_side import patched
from adapters.helm.discovery import BROKEN_API
from adapters.helm.errors import HelmError
from adapters.helm.field_managers import overwritten
from adapters.helm.placeholders import as_filled_in
from adapters.helm.state import Drift, Forecast, Refusal, ReleaseState
from adapters.helm.targets import Target, Targets, as_stored, at_version_of, with_metadata
from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.kubernetes.failures import MISFITS_SCHEMA
from entities.base import Document, value_at
from entities.kubernetes.object_path import ObjectPath, PathPattern, path_text
from entities.records.status import ResourceRef
from entities.releases.diff import HelmFieldConflict
from entities.releases.policies import DriftIgnoreRule
from entities.releases.rendered_diff import ObjectChange

MAX_PATHS = 100
_COMPARISONS = 3
_POLICY = "helm.sh/resource-policy"


@dataclass(frozen=True)
class _Trial:
    """The result of a dry-run write."""

    live: Document
    body: Document
    result: Document
    refusal: str = ""
    """If the cluster refused the dry run, `result` is the manifest without defaults."""

    @property
    def is_current(self) -> bool:
        version = "metadata.resourceVersion"
        return bool(value_at(self.result, version) == value_at(self.live, version))


class LiveObjects:
    def __init__(self, client: KubeClient, namespace: str, release: str) -> None:
        self._namespace, self._release = namespace, release
        self._found = Targets(client, namespace)

    async def resources(self, manifest: str) -> list[ResourceRef]:
        targets = await self._found.of(manifest, BROKEN_API)
        return [target.ref for target in targets]

    async def drift(self, state: ReleaseState, rules: Sequence[DriftIgnoreRule]) -> list[Drift]:
        found = [await _drift(each, state, rules) for each in await self._targets(state.manifest)]
        return [drift for drift, _ in filter(None, found)]

    async def correct(
        self, state: ReleaseState, rules: Sequence[DriftIgnoreRule], *, only_missing: bool
    ) -> bool:
        refusals, has_drifted = [], False
        for target in await self._targets(state.manifest):
            found = await _drift(target, state, rules)
            if found is None or (only_missing and not found[0].missing):
                continue
            ref, has_drifted = target.ref, True
            if not target.path:
                refusals.append(f"the cluster does not serve {ref.kind} in {ref.api_version}")
                continue
            try:
                await _put_back(target, found[1], server_side=state.is_server_side)
            except KubeError as error:
                if error.failure not in (Failure.INVALID, Failure.NOT_FOUND):
                    raise
                refusals.append(f"{ref.kind} {ref.name}: {error}")
        if refusals:
            # A definition restored just now takes a moment to be served.
            raise HelmError("; ".join(refusals[:5]), permanent=False)
        return has_drifted

    async def forecast(self, deployed: str, manifest: str, *, server_side: bool) -> Forecast:
        """What Helm does to the cluster when it goes from one manifest to the other."""
        forecast = Forecast()
        earlier = {each.identity: each for each in await self._targets(deployed)}
        for target in await self._targets(manifest):
            old = earlier.pop(target.identity, None)
            await _predict(forecast, target, old.body if old else {}, server_side=server_side)
        for target in earlier.values():
            live = await target.read()
            if live and (value_at(live, "metadata.annotations") or {}).get(_POLICY) != "keep":
                forecast.changes.append(ObjectChange(target.ref, live, None))
        return forecast

    async def _targets(self, manifest: str) -> list[Target]:
        """With the label and annotations that Helm adds."""
        labels = {"app.kubernetes.io/managed-by": "Helm"}
        annotations = {
            "meta.helm.sh/release-name": self._release,
            "meta.helm.sh/release-namespace": self._namespace,
        }
        return [
            replace(each, body=with_metadata(each.body, labels=labels, annotations=annotations))
            for each in await self._found.of(manifest)
        ]


async def _drift(
    target: Target, state: ReleaseState, rules: Sequence[DriftIgnoreRule]
) -> tuple[Drift, _Trial | None] | None:
    if any(rule.exempts(target.ref) for rule in rules):
        return None
    paths = (rule.path for rule in rules if rule.applies_to(target.ref))
    exempt = [PathPattern.parse(path) for path in paths if path]
    declared = as_stored(target.body)
    fields: list[ObjectPath] = []
    for attempt in range(_COMPARISONS):
        if (live := await target.read()) is None:
            if value_at(declared, "spec.ttlSecondsAfterFinished") is not None:
                return None
            return Drift(ObjectChange(target.ref, None, target.body)), None
        body = as_filled_in(declared, live, exempt, fields)
        trial = await _try(target, live, None, body, server_side=state.is_server_side)
        fields = fields + (differing := field_paths.changed(trial.result, live))
        differing = [path for path in differing if not any(each.covers(path) for each in exempt)]
        if not differing:
            return None
        # The first comparison shows which empty maps and lists somebody has filled.
        if trial.is_current and (attempt or as_filled_in(declared, live, exempt, fields) == body):
            break
    change = ObjectChange(target.ref, live, trial.result)
    return Drift(change, tuple(map(path_text, differing[:MAX_PATHS]))), trial


async def _put_back(target: Target, trial: _Trial | None, *, server_side: bool) -> None:
    if trial and server_side:
        await target.apply(at_version_of(trial.live, trial.body))
    elif trial:
        await target.patch(trial.live, patched(trial.live, {}, trial.body))
    elif server_side:
        await target.apply(target.body)
    else:
        await target.create()


async def _predict(forecast: Forecast, target: Target, old: Document, *, server_side: bool) -> None:
    for _ in range(_COMPARISONS):
        if (live := await target.read()) is None:
            if server_side and target.path:
                forecast.refusals += await _try_creating(target)
            return forecast.changes.append(ObjectChange(target.ref, None, target.body))
        trial = await _try(target, live, old, target.body, server_side=server_side)
        if trial.is_current:
            break
    live = trial.live
    forecast.changes.append(ObjectChange(target.ref, live, trial.result))
    if trial.refusal:
        is_certain = server_side and _blames_the_object(trial.refusal)
        forecast.refusals.append(Refusal(target.ref, trial.refusal, is_certain))
    forecast.conflicts += [
        HelmFieldConflict(resource=target.ref, path=path_text(path), manager=manager)
        for path, manager in overwritten(live, trial.result, server_side=server_side)
        if not _was_written_as_text(path, old, live)
    ]
    return None


async def _try_creating(target: Target) -> list[Refusal]:
    """Other failures are ignored: the object's namespace, for one, may not exist yet."""
    try:
        await target.apply(target.body, dry_run=True)
    except KubeError as error:
        if error.failure is Failure.INVALID and _blames_the_object(str(error)):
            return [Refusal(target.ref, str(error), is_certain=True)]
    return []


def _blames_the_object(refusal: str) -> bool:
    return " is invalid" in refusal or MISFITS_SCHEMA in refusal


def _was_written_as_text(path: ObjectPath, old: Document, live: Document) -> bool:
    """Writing a Secret's `stringData` takes no field from the last manager of its `data`."""
    key = path[-1]
    if path != ("data", key) or key not in (old.get("stringData") or ()):
        return False
    return bool(as_stored(old).get("data", {}).get(key) == live["data"][key])


async def _try(
    target: Target, live: Document, old: Document | None, new: Document, *, server_side: bool
) -> _Trial:
    """`old` is the object in the manifest that a deploy starts from, and None for a correction."""
    merged = patched(
        live, as_stored(old or {}), as_stored(new), as_upgrade=bool(old) and not server_side
    )
    try:
        if server_side:
            return _Trial(live, new, await target.apply(new, dry_run=True))
        return _Trial(live, new, await target.patch(live, merged, dry_run=True))
    except KubeError as error:
        # Such as another value in a field that cannot change.
        is_invalid = error.failure is Failure.INVALID and " is invalid" in str(error)
        # In an upgrade, a new CRD or a hook may yet remove the cause. Helm finds that out.
        if not (
            is_invalid or (old is not None and error.failure in (Failure.INVALID, *BROKEN_API))
        ):
            raise
        return _Trial(live, new, merged, str(error))
