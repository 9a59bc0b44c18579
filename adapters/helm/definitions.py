"""The CRDs under a chart's `crds/`, which Helm itself would create and then never touch."""

import asyncio
import hashlib
import io
import re
import tarfile
from dataclasses import dataclass
from itertools import islice

import orjson

from adapters.helm.errors import HelmError, cluster_errors
from adapters.helm.field_managers import overwritten
from adapters.helm.placeholders import as_filled_in
from adapters.helm.targets import Target, at_version_of, targets_of, with_metadata
from adapters.kubernetes import Failure, KubeClient, KubeError, segment, tolerating
from entities.base import Document, value_at
from entities.kubernetes.object_path import path_text
from entities.releases.crd_losses import losses
from entities.releases.policies import HelmCrdPolicy
from entities.releases.rendered_diff import ObjectChange
from entities.releases.status import ChartCrd

INSTALLED_BY = "fleetgraph.io/installed-by"
"""An annotation: the namespace and name of the release that created the CRD."""

_KIND = "CustomResourceDefinition"
_COLLECTION = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_CHART = r"[^/]+(/charts/[^/]+)*"
_ESTABLISHING_SECONDS = 60


@dataclass
class DefinitionPlan:
    target: Target
    live: Document | None
    body: Document
    result: Document
    obstacle: str = ""
    """Why it stays as it is, although it differs from the chart's."""

    @property
    def change(self) -> ObjectChange | None:
        is_same = self.live is not None and _digest(self.live) == _digest(self.result)
        if self.obstacle or is_same:
            return None
        return ObjectChange(self.target.ref, self.live, self.result)

    def expectation(self, *, is_carried_out: bool, is_rollback: bool) -> ChartCrd | None:
        """What later checks compare with. None for the other objects that `crds/` may hold."""
        if self.target.ref.kind != _KIND:
            return None
        obstacle = self.obstacle
        if is_rollback and self.live and obstacle:
            # A CRD that has more than the earlier chart's is meant to stay.
            if _loss(self.live, self.result):
                return ChartCrd(name=self.target.ref.name, digest=_digest(self.live))
            obstacle = "a rollback upgrades no CRD"
        elif self.change and not is_carried_out:
            obstacle = "the next deploy, or infra_repairHelmRelease, applies the chart's"
        return ChartCrd(name=self.target.ref.name, digest=_digest(self.result), obstacle=obstacle)


class Definitions:
    def __init__(self, client: KubeClient, namespace: str, release: str) -> None:
        self._client, self._namespace = client, namespace
        self._owner = f"{namespace}/{release}"

    async def plan(self, manifest: str, policy: HelmCrdPolicy) -> list[DefinitionPlan]:
        plans: dict[tuple[str, ...], DefinitionPlan] = {}
        for target in await targets_of(self._client, manifest, self._namespace):
            # As in Helm, the first of two subcharts that bring the same one wins.
            if target.identity not in plans:
                plans[target.identity] = await self._plan(target, policy)
        return list(plans.values())

    async def carry_out(self, plans: list[DefinitionPlan]) -> None:
        changing = [plan for plan in plans if plan.change]
        for plan in changing:
            ref = plan.target.ref
            if not plan.target.path:
                raise HelmError(
                    f"the cluster does not serve {ref.kind} in {ref.api_version}, which the "
                    "chart has under crds/; choose another version of the chart"
                )
            with cluster_errors():
                body = at_version_of(plan.live, plan.body) if plan.live else plan.body
                plan.result = await plan.target.apply(body)
        for plan in changing:
            if plan.target.ref.kind == _KIND:
                with cluster_errors():
                    await _until_established(plan.target)

    async def digests(self, names: list[str]) -> dict[str, str | None]:
        """None for a CRD that is gone. One that the credentials may not read is left out."""
        found: dict[str, str | None] = {}
        for name in names:
            with cluster_errors(), tolerating(Failure.PERMISSION):
                live = await self._client.find(f"{_COLLECTION}/{segment(name)}")
                found[name] = _digest(live) if live else None
        return found

    async def _plan(self, target: Target, policy: HelmCrdPolicy) -> DefinitionPlan:
        marked = with_metadata(target.body, annotations={INSTALLED_BY: self._owner})
        try:
            live = await target.read()
        except KubeError as error:
            if error.failure is not Failure.PERMISSION:
                raise
            return DefinitionPlan(target, None, marked, {}, "the credentials may not read it")
        if live is None:
            return await _creation(target, marked)
        if target.ref.kind != _KIND:
            return DefinitionPlan(target, live, live, live)
        is_ours = (value_at(live, "metadata.annotations") or {}).get(INSTALLED_BY) == self._owner
        body = as_filled_in(marked if is_ours else with_metadata(target.body), live)
        try:
            result = await target.apply(body, dry_run=True)
        except KubeError as error:
            if error.failure not in (Failure.INVALID, Failure.PERMISSION):
                raise
            # Without the dry run there are no defaults, so only the versions can be compared.
            if value_at(live, "spec.versions") == value_at(body, "spec.versions"):
                return DefinitionPlan(target, live, live, live)
            result = live | {"spec": live["spec"] | {"versions": value_at(body, "spec.versions")}}
            return DefinitionPlan(target, live, body, result, _loss(live, result) or str(error))
        if _digest(result) == _digest(live):
            return DefinitionPlan(target, live, body, result)
        return DefinitionPlan(target, live, body, result, _obstacle(live, result, policy, is_ours))


def without_templates(archive: bytes) -> bytes | None:
    """A chart of which Helm renders only the CRDs. None if neither it nor a subchart has any."""
    stripped, has_definitions = _stripped(archive)
    return stripped if has_definitions else None


def _stripped(archive: bytes) -> tuple[bytes, bool]:
    packed, has_definitions = io.BytesIO(), False
    with (
        tarfile.open(fileobj=io.BytesIO(archive)) as source,
        tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as copy,
    ):
        for entry in source:
            file = source.extractfile(entry) if entry.isfile() else None
            if file is None or re.match(rf"{_CHART}/templates/", entry.name):
                continue
            content = file.read()
            has_definitions |= bool(re.match(rf"{_CHART}/crds/", entry.name))
            if re.fullmatch(rf"{_CHART}/charts/[^/_.][^/]*\.tgz", entry.name):
                content, in_subchart = _stripped(content)
                has_definitions |= in_subchart
            header = tarfile.TarInfo(entry.name)
            header.size = len(content)
            copy.addfile(header, io.BytesIO(content))
    return packed.getvalue(), has_definitions


async def _creation(target: Target, body: Document) -> DefinitionPlan:
    try:
        result = await target.apply(body, dry_run=True) if target.path else body
    except KubeError as error:
        if error.failure is Failure.PERMISSION:
            return DefinitionPlan(target, None, body, body, "the credentials may not create it")
        if error.failure not in (Failure.INVALID, Failure.NOT_FOUND):
            raise
        # Applying it reports the refusal.
        result = body
    return DefinitionPlan(target, None, body, result)


def _obstacle(live: Document, result: Document, policy: HelmCrdPolicy, is_ours: bool) -> str:
    if policy is HelmCrdPolicy.FORCE:
        return ""
    if loss := _loss(live, result):
        return f"{loss}; crds: FORCE accepts that"
    if policy is HelmCrdPolicy.CREATE:
        return "the policy is crds: CREATE"
    if policy is HelmCrdPolicy.UPGRADE and not is_ours:
        return "it is not marked as installed by this release; crds: UPGRADE_ANY upgrades it"
    for path, manager in overwritten(live, result):
        # `versions` is one field, owned by the CRD's installer, and no version is lost.
        if policy is HelmCrdPolicy.UPGRADE or path != ("spec", "versions"):
            return f"{manager} has set {path_text(path)}; crds: FORCE overwrites that"
    return ""


def _loss(live: Document, result: Document) -> str:
    lost = ", ".join(islice(losses(live, result), 5))
    return lost and f"the chart's lacks {lost}"


def _digest(definition: Document) -> str:
    """A hash of its spec, without the webhook's address and CA, which operators fill in."""
    spec = definition.get("spec")
    compared = spec | {"conversion": value_at(spec, "conversion.strategy")} if spec else {}
    return hashlib.sha256(orjson.dumps(compared, option=orjson.OPT_SORT_KEYS)).hexdigest()


async def _until_established(target: Target) -> None:
    for _ in range(_ESTABLISHING_SECONDS * 10):
        conditions = value_at(await target.read() or {}, "status.conditions") or ()
        states = {each.get("type"): each for each in conditions}
        if value_at(states, "Established.status") == "True":
            return
        if value_at(states, "NamesAccepted.status") == "False":
            cause = value_at(states, "NamesAccepted.message")
            raise HelmError(f"the cluster does not accept the CRD {target.ref.name}: {cause}")
        await asyncio.sleep(0.1)
    raise HelmError(f"the CRD {target.ref.name} is not served yet", permanent=False)
