"""From a request to checked inputs in the order of applying, and from a record to its manifest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeAlias

from entities.base import Document, Model, value_at
from entities.errors import BadInput, LimitExceeded, Violation
from entities.manifests.apply import ManifestsRequest, PlacedViolation
from entities.manifests.fields import Reading, fields_of, written
from entities.manifests.files import MAX_RECORDS, Manifest, manifests_in
from entities.names import Line
from entities.records.kind import CLUSTER_NAME, NAME, Kind
from entities.registry import MANIFEST_KINDS, RecordKind
from entities.templates.field import near_matches
from entities.validation import validated
from entities.yaml.located import ManifestReader, line_at, text_at
from entities.yaml.reader import YamlError

Identity: TypeAlias = tuple[RecordKind, str | None, str | None]
"""A kind, the cluster or VPN within which its names are unique, and a name."""

_IGNORED = ("kind", "apiVersion")
# As in Compose files, such a key is a place for anchors.
_EXTENSION = "x-"


class _NameOnly(Model):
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
    def model(self) -> type[Model]:
        kind = MANIFEST_KINDS[self.kind]
        others = kind.other_inputs.items()
        return next((it for key, it in others if key in self.manifest.content), kind.input)

    @property
    def identity(self) -> Identity:
        within, default = self.kind.stored.key[:-1], MANIFEST_KINDS[self.kind].default_scope
        scope = self.manifest.text(within[0]) or default if within else None
        return _identity(self.kind.stored, scope, self.name)

    @property
    def key(self) -> Document:
        _, scope, name = self.identity
        paths = self.kind.stored.key
        return dict(zip(paths, (scope, name)[-len(paths) :], strict=True))

    def needs(self) -> Iterator[tuple[str, Identity]]:
        """The records that it names, each with the path that does."""
        for path, kind in MANIFEST_KINDS[self.kind].needs.items():
            if name := self.manifest.text(path):
                yield path, _identity(kind, None, name)

    def mentions(self) -> Iterator[Identity]:
        """Those that it needs, and those in its lists of names."""
        yield from (identity for _, identity in self.needs())
        declared, (kind, scope, _) = MANIFEST_KINDS[self.kind], self.identity
        for name in (declared.follows and value_at(self.given, declared.follows)) or ():
            yield kind, scope, name
        for path, other in declared.lists.items():
            yield from (_identity(other, None, name) for name in value_at(self.given, path) or ())

    def giving(self, given: Document) -> "Step":
        """A copy whose manifest says `given`. Raises `BadInput`."""
        step = replace(self, given=given)
        BadInput.raise_for(_validate(step, self.model))
        return step

    def refuse(self, violations: Iterable[Violation], code: str = BadInput.code) -> None:
        self.violations += [placed(self.manifest, each, code) for each in violations]


def identity_of(kind: RecordKind | Kind[Any], key: Document) -> Identity:
    stored = kind.stored if isinstance(kind, RecordKind) else kind
    scope = key.get(stored.key[0]) if stored.key[1:] else None
    return _identity(stored, scope, key.get(stored.name_path))


def _identity(stored: Kind[Any], scope: str | None, name: str | None) -> Identity:
    """Kinds that share a collection, as clusters do, share one set of names."""
    kind = RecordKind.covering(stored)
    assert kind
    return kind, scope, name


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    unread: list[PlacedViolation] = field(default_factory=list)
    """The violations of files and manifests that do not identify a record."""

    @property
    def violations(self) -> list[PlacedViolation]:
        return [*self.unread, *(each for step in self.steps for each in step.violations)]

    @property
    def is_incomplete(self) -> bool:
        return bool(self.unread) or any(step.name is None for step in self.steps)


def plan_of(request: ManifestsRequest) -> Plan:
    plan, reader = Plan(), ManifestReader()
    manifests = [Manifest(each, path=f"records.{at}") for at, each in enumerate(request.records)]
    for file in request.files:
        try:
            manifests += manifests_in(reader, file.name, file.text)
        except YamlError as refusal:
            if reader.is_too_big:
                return Plan(unread=[PlacedViolation("", str(refusal), file=file.name)])
            plan.unread.append(PlacedViolation("", str(refusal), file=file.name, line=refusal.line))
    _require_room(len(manifests))
    if request.files and not (manifests or plan.unread):
        # A failed pipeline step leaves empty files. Applying nothing must not count as success.
        plan.unread = [PlacedViolation("", "holds no manifest", file=request.files[0].name)]
    return plan_for(manifests, plan.unread)


def plan_for(manifests: Iterable[Manifest], unread: Iterable[PlacedViolation] = ()) -> Plan:
    plan = Plan(unread=list(unread))
    for manifest in manifests:
        if fault := _kind_fault(manifest):
            plan.unread.append(placed(manifest, fault))
        else:
            plan.steps.append(_checked(manifest))
    _refuse_repeats(plan.steps)
    plan.steps = _in_order(plan.steps)
    return plan


def _require_room(manifests: int) -> None:
    if manifests > MAX_RECORDS:
        raise LimitExceeded(
            f"These are {manifests} manifests, and one call takes {MAX_RECORDS}. Split them, "
            "or use `fleetgraph apply`."
        )


def placed(manifest: Manifest, violation: Violation, code: str = BadInput.code) -> PlacedViolation:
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
    kind, reading = RecordKind(manifest.kind or ""), Reading()
    step = Step(manifest, kind, manifest.text(kind.stored.name_path) or manifest.name)
    model = step.model
    fields = fields_of(model) | (fields_of(_InCluster) if CLUSTER_NAME in step.key else {})
    if kind.stored.name_path != NAME:
        fields["metadata"] = _NameOnly
    content = {
        key: value
        for key, value in manifest.content.items()
        if key not in _IGNORED and not key.startswith(_EXTENSION)
    }
    step.given = reading.object(fields, content)
    faults = _validate(step, model)
    step.refuse([*reading.faults, *(each for each in faults if not reading.explains(each))])
    return step


def _validate(step: Step, model: type[Model]) -> list[Violation]:
    name, name_path = step.name or "", step.kind.stored.name_path
    # A name that is not valid has its own violation.
    defaults = {"displayName": name[:253] if name.isprintable() else "", "metadata": {}}
    if name_path != NAME and name:
        defaults[name_path] = name
    whole = MANIFEST_KINDS[step.kind].defaults | defaults | step.given
    faults: list[Violation] = []
    for each in (_InCluster, model) if CLUSTER_NAME in step.key else (model,):
        try:
            step.wanted = validated(each, whole)
        except BadInput as error:
            faults += error.violations
    if name_path == NAME:
        return faults
    # The kind has its name in a field of its own, and a manifest may give it in either place.
    if text_at(step.given, NAME) not in (None, name):
        faults.append(Violation(name_path, "differs from metadata.name; give one of them"))
    if step.wanted:
        step.name = step.wanted.document()[name_path]
    spelt = name_path if name_path in step.given else NAME
    return [Violation(spelt, each.message) if each.path == name_path else each for each in faults]


def _refuse_repeats(steps: list[Step]) -> None:
    firsts: dict[Identity, Step] = {}
    for step in steps:
        if step.name and (first := firsts.setdefault(step.identity, step)) is not step:
            place = first.manifest.path or f"{first.manifest.file}:{first.manifest.line}"
            contents = first.manifest.content, step.manifest.content
            hint = MANIFEST_KINDS[step.kind].repeat_hint(step.name, *contents)
            remedy = f". {hint}" if hint else "; keep one of them"
            step.refuse([Violation(NAME, f"names the same record as {place}{remedy}")])


def _in_order(steps: list[Step]) -> list[Step]:
    """Sorted by kind, dependencies first. In a cycle, the first one's dependency is missing."""
    named = {step.identity: step for step in reversed(steps)}
    ordered: list[Step] = []
    seen: set[Step] = set()

    def visit(step: Step) -> None:
        if step not in seen:
            seen.add(step)
            for _, identity in step.needs():
                visit(named.get(identity, step))
            ordered.append(step)

    by_kind = list(MANIFEST_KINDS).index
    for step in sorted(_after_peers(steps, named), key=lambda each: by_kind(each.kind)):
        visit(step)
    return ordered


def _after_peers(steps: list[Step], named: dict[Identity, Step]) -> list[Step]:
    """So that turning a dependency round makes no cycle on the way. The service refuses one."""
    sorter = TopologicalSorter[Step](dict.fromkeys(steps, ()))
    for step in steps:
        kind, scope, _ = step.identity
        path = MANIFEST_KINDS[step.kind].follows
        for name in (path and value_at(step.given, path)) or ():
            if peer := named.get((kind, scope, name)):
                sorter.add(step, peer)
    try:
        return list(sorter.static_order())
    except CycleError:
        return steps


def manifest_of(kind: RecordKind, record: Document) -> Document:
    """The manifest that leaves a record as it is. It holds no secret that `record` does not."""
    if (model_of := kind.descriptor.model_of) and model_of(record).__name__ in MANIFEST_KINDS:
        kind = RecordKind(model_of(record).__name__)
    copied: Document = written(MANIFEST_KINDS[kind].input, record)
    body = MANIFEST_KINDS[kind].export(
        {k: v for k, v in copied.items() if k not in _IGNORED}, record
    )
    if kind.stored.name_path != NAME:
        body["metadata"] = {"name": body.pop(kind.stored.name_path)}
    place = {CLUSTER_NAME: record[CLUSTER_NAME]} if CLUSTER_NAME in record else {}
    return {"kind": kind.value, "metadata": body["metadata"]} | place | body
