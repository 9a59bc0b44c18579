"""From a request to checked inputs, in the order of applying. It needs no database."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from entities.base import Document, Model
from entities.errors import BadInput, LimitExceeded, Violation
from entities.manifests.apply import MAX_RECORDS, ApplyRequest, PlacedViolation
from entities.manifests.fields import Reading, fields_of
from entities.manifests.files import Manifest, manifests_in
from entities.manifests.kinds import MANIFEST_KINDS
from entities.names import Line
from entities.records.kind import NAME
from entities.records.public_kinds import RecordKind
from entities.releases.change import for_another_namespace
from entities.releases.release import DEFAULT_NAMESPACE
from entities.templates.field import near_matches
from entities.templates.inputs import ManagedServiceIn
from entities.validation import validated
from entities.yaml.located import ManifestReader, line_at, text_at
from entities.yaml.size import YamlRefused, YamlSize

Identity: TypeAlias = tuple[RecordKind, str | None, str | None]
"""A kind, the cluster or VPN within which its names are unique, and a name."""

_IN_A_CLUSTER = (RecordKind.NODE_POOL, RecordKind.HELM_RELEASE)
_IGNORED = ("kind", "apiVersion")
# As in Compose files, such a key is a place for anchors.
_EXTENSION = "x-"


class _DomainMetadata(Model):
    name: str


class _InCluster(Model):
    cluster_name: Line


@dataclass(eq=False)
class Step:
    manifest: Manifest
    kind: RecordKind
    name: str | None
    given: Document = field(default_factory=dict, repr=False)
    """What the manifest says, without any default."""
    wanted: Any = field(default=None, repr=False)
    """The kind's input, unless it has violations."""
    violations: list[PlacedViolation] = field(default_factory=list)

    @property
    def cluster_name(self) -> str:
        return self.manifest.cluster_name or ""

    @property
    def identity(self) -> Identity:
        # Clusters of every kind share one set of names.
        kind = RecordKind.CLUSTER if self.kind is RecordKind.BYOK_CLUSTER else self.kind
        scope = self.cluster_name if kind in _IN_A_CLUSTER else self.manifest.vpn_name
        return kind, scope, self.name

    @property
    def key(self) -> Document:
        _, scope, name = self.identity
        paths = self.kind.stored.key
        return dict(zip(paths, (scope, name)[-len(paths) :], strict=True))

    def needs(self) -> Iterator[tuple[str, Identity]]:
        """The records that it names, each with the path that does."""
        for path, kind in MANIFEST_KINDS[self.kind].needs.items():
            if name := text_at(self.manifest.content, path):
                yield path, (kind, None, name)

    def refuse(self, violations: Iterable[Violation], code: str = BadInput.code) -> None:
        self.violations += [_placed(self.manifest, each, code) for each in violations]


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    unread: list[PlacedViolation] = field(default_factory=list)
    """Of the files and manifests that do not even tell which record they mean."""

    @property
    def violations(self) -> list[PlacedViolation]:
        return [*self.unread, *(each for step in self.steps for each in step.violations)]

    @property
    def is_incomplete(self) -> bool:
        return bool(self.unread) or any(step.name is None for step in self.steps)


def plan_of(request: ApplyRequest) -> Plan:
    if too_big := _first_look(request):
        return Plan(unread=[too_big])
    plan, reader = Plan(), ManifestReader()
    manifests = [Manifest(each, path=f"records.{at}") for at, each in enumerate(request.records)]
    for file in request.files:
        try:
            manifests += manifests_in(reader, file.name, file.text)
        except YamlRefused as refusal:
            plan.unread.append(PlacedViolation("", str(refusal), file=file.name, line=refusal.line))
    _require_room(len(manifests))
    if request.files and not (manifests or plan.unread):
        # As a failed step of a pipeline leaves them. Applying nothing must not pass for success.
        plan.unread = [PlacedViolation("", "holds no manifest", file=request.files[0].name)]
    for manifest in manifests:
        if fault := _kind_fault(manifest):
            plan.unread.append(_placed(manifest, fault))
        else:
            plan.steps.append(_checked(manifest))
    _refuse_repeats(plan.steps)
    plan.steps = _in_order(plan.steps)
    return plan


def _first_look(request: ApplyRequest) -> PlacedViolation | None:
    """Files that are too much together are refused before any is read, which takes far longer."""
    size = YamlSize()
    for file in request.files:
        try:
            size.add(file.text)
        except YamlRefused as refusal:
            if size.is_too_big:
                return PlacedViolation("", str(refusal), file=file.name)
    _require_room(len(request.records) + size.entries)
    return None


def _require_room(manifests: int) -> None:
    if manifests > MAX_RECORDS:
        raise LimitExceeded(
            f"These are {manifests} manifests, and one call takes {MAX_RECORDS}. Split them."
        )


def _placed(manifest: Manifest, violation: Violation, code: str = BadInput.code) -> PlacedViolation:
    path = ".".join(filter(None, (manifest.path, violation.path)))
    line = line_at(manifest.content, violation.path, manifest.line) if manifest.line else None
    return PlacedViolation(path, violation.message, code, manifest.file, line)


def _kind_fault(manifest: Manifest) -> Violation | None:
    if not isinstance(manifest.content, dict):
        return Violation("", "is not a manifest: a mapping with `kind` and `metadata`")
    kind, choices = manifest.kind, ", ".join(MANIFEST_KINDS)
    if kind is None:
        return Violation("kind", f"is required; the choices are {choices}")
    if kind in MANIFEST_KINDS:
        return None
    if kind in list(RecordKind):
        return Violation("kind", f"is kept by the server and cannot be applied; use {choices}")
    return Violation("kind", f"is not a kind of record; {near_matches(kind, MANIFEST_KINDS)}")


def _checked(manifest: Manifest) -> Step:
    step = Step(manifest, RecordKind(manifest.kind or ""), manifest.name)
    model, reading = _input_of(step), Reading()
    fields = fields_of(model) | (fields_of(_InCluster) if step.kind in _IN_A_CLUSTER else {})
    if step.kind is RecordKind.DOMAIN_ENTRY:
        fields["metadata"] = _DomainMetadata
    content = {
        key: value
        for key, value in manifest.content.items()
        if key not in _IGNORED and not key.startswith(_EXTENSION)
    }
    step.given = reading.object(fields, content)
    faults = _validate(step, model)
    step.refuse([*reading.faults, *(each for each in faults if not reading.explains(each))])
    return step


def _input_of(step: Step) -> type[Model]:
    if step.kind is RecordKind.HELM_RELEASE and "template" in step.manifest.content:
        return ManagedServiceIn
    return MANIFEST_KINDS[step.kind].input


def _validate(step: Step, model: type[Model]) -> list[Violation]:
    name = step.name or ""
    # A name that is not valid has its own violation.
    defaults = {"displayName": name[:253] if name.isprintable() else "", "metadata": {}}
    if step.kind is RecordKind.DOMAIN_ENTRY and name:
        defaults["domainName"] = name
    whole = MANIFEST_KINDS[step.kind].defaults | defaults | step.given
    faults: list[Violation] = []
    for each in (_InCluster, model) if step.kind in _IN_A_CLUSTER else (model,):
        try:
            step.wanted = validated(each, whole)
        except BadInput as error:
            faults += error.violations
    if step.kind is not RecordKind.DOMAIN_ENTRY:
        return faults
    if text_at(step.given, NAME) not in (None, name):
        faults.append(Violation("domainName", "differs from metadata.name; give one of them"))
    if step.wanted:
        step.name = step.wanted.domain_name
    spelt = "domainName" if "domainName" in step.given else NAME
    return [
        Violation(spelt, each.message) if each.path == "domainName" else each for each in faults
    ]


def _refuse_repeats(steps: list[Step]) -> None:
    firsts: dict[Identity, Step] = {}
    for step in steps:
        if step.name and (first := firsts.setdefault(step.identity, step)) is not step:
            place = first.manifest.path or f"{first.manifest.file}:{first.manifest.line}"
            problem = f"names the same record as {place}; keep one of them"
            namespace = _namespace_of(step)
            if step.kind is RecordKind.HELM_RELEASE and namespace != _namespace_of(first):
                hint = for_another_namespace(step.name, namespace)
                problem = f"names the same record as {place}. {hint}"
            step.refuse([Violation(NAME, problem)])


def _namespace_of(step: Step) -> str:
    return text_at(step.manifest.content, "metadata.namespace") or DEFAULT_NAMESPACE


def _in_order(steps: list[Step]) -> list[Step]:
    """By kind, and each hosted cluster after its host. Of a circle, the first lacks its host."""
    named = {step.identity: step for step in reversed(steps)}
    ordered: list[Step] = []
    seen: set[Step] = set()

    def visit(step: Step) -> None:
        if step not in seen:
            seen.add(step)
            for _, identity in step.needs():
                visit(named.get(identity, step))
            ordered.append(step)

    for step in sorted(steps, key=lambda each: list(MANIFEST_KINDS).index(each.kind)):
        visit(step)
    return ordered
