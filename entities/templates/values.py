"""From a caller's answers to a chart's values, and from those values to a template's outputs.

A release's values are all that is stored of its answers and passwords.
"""

import secrets
import string
from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import reduce
from typing import Any

from entities.base import Document, value_at
from entities.errors import BadInput, Violation
from entities.releases.spec import ReleaseSecrets
from entities.releases.values import values_file
from entities.templates.field import InputField, near_matches
from entities.templates.template import MsvcTemplateEntry, ServiceOutput, filled, placeholders
from entities.yaml.helm import read_documents

_PASSWORD_LENGTH = 32


def install_values(
    template: MsvcTemplateEntry, sent: Document, kept: Mapping[str, str]
) -> Document:
    """`kept` holds, by path, the passwords and fields that an earlier install's data needs."""
    answers, violations = _answers(template, sent)
    by_path: Document = {path: kept.get(path) or _new_password() for path in template.passwords}
    for field in template.fields:
        earlier = kept.get(field.paths[0])
        answer = answers.get(field.name, earlier or field.default_value)
        if earlier and answer != earlier:
            reason = f"must be {earlier!r}, as in the data that an earlier install left behind"
            violations.append(Violation(field.name, f"{reason}; or choose another name"))
        elif answer is not None:
            by_path |= dict.fromkeys(field.paths, field.chart_value(answer))
        elif field.required and _is_blank(sent.get(field.name)):
            violations.append(Violation(field.name, "is required"))
    BadInput.raise_for(violations)
    return merged(template.values, nested(by_path))


def changed_values(template: MsvcTemplateEntry, sent: Document, current: Document) -> Document:
    """The values to merge over the `current` ones."""
    answers, violations = _answers(template, sent)
    by_path: Document = {}
    for field in template.fields:
        if field.name in answers:
            value = field.chart_value(answers[field.name])
            by_path |= {p: value for p in field.paths if value_at(current, p) != value}
            if reason := _forbidden_change(field, value_at(current, field.paths[0]), value):
                violations.append(Violation(field.name, reason))
    BadInput.raise_for(violations)
    return nested(by_path)


def carried_over(template: MsvcTemplateEntry, before: Document, after: Document) -> Document:
    """The values to carry over from `before`, so that the new ones still fit the stored data."""
    by_path: Document = {}
    violations = []
    lasting = {p: f for f in template.fields if f.fixed or f.grow_only for p in f.paths}
    for path in (*template.passwords, *lasting):
        old, new = value_at(before, path), value_at(after, path)
        if _is_blank(new):
            by_path |= {} if old is None else {path: old}
        elif path not in lasting:
            if new != old:
                violations.append(Violation(path, "is generated and cannot change; leave it out"))
        elif reason := _forbidden_change(lasting[path], old, new):
            violations.append(Violation(path, reason))
    BadInput.raise_for(violations)
    return nested(by_path)


def outputs(
    template: MsvcTemplateEntry, name: str, namespace: str, values: Document
) -> Iterator[ServiceOutput]:
    """The outputs whose placeholders all have values."""
    known = {path: value_at(values, path) for path in template.paths().values()}
    known |= {"name": name, "namespace": namespace}
    for output in template.outputs:
        if not any(_is_blank(known[key]) for key in placeholders(output.value)):
            yield ServiceOutput(**output.document() | {"value": filled(output.value, known)})


def nested(by_path: Mapping[str, Any]) -> Document:
    values: Document = {}
    for path, value in by_path.items():
        *parents, last = path.split(".")
        owner = values
        for key in parents:
            owner = owner.setdefault(key, {})
        owner[last] = value
    return values


def merged(base: Document, overlay: Document) -> Document:
    """As Helm merges values files: maps by key, and anything else whole."""
    result = deepcopy(base)
    for key, value in overlay.items():
        both_maps = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_maps else value
    return result


def current_values(secrets: ReleaseSecrets) -> Document:
    """A release's values, whether they are stored as a map or as YAML text."""
    documents = (document.value for document in read_documents(secrets.values_yaml))
    return reduce(merged, documents, secrets.values)


def overlaid(secrets: ReleaseSecrets, overlay: Document) -> ReleaseSecrets:
    """Keeps a caller's YAML unchanged and appends a document, which Helm merges over it."""
    if not secrets.values_yaml or not overlay:
        return secrets.model_copy(update={"values": merged(secrets.values, overlay)})
    end = "" if secrets.values_yaml.endswith("\n") else "\n"
    text = f"{secrets.values_yaml}{end}---\n{values_file(overlay, None).decode()}"
    return secrets.model_copy(update={"values_yaml": text})


def with_lasting_values(
    template: MsvcTemplateEntry | None, stored: ReleaseSecrets, wanted: ReleaseSecrets
) -> ReleaseSecrets:
    """New values for a release, with the passwords and fixed fields that they leave out."""
    if template is None:
        return wanted
    try:
        overlay = carried_over(template, current_values(stored), current_values(wanted))
    except BadInput as error:
        form = "valuesYaml" if wanted.values_yaml else "values"
        raise error.under(f"release.spec.{form}") from None
    return overlaid(wanted, overlay)


def _answers(template: MsvcTemplateEntry, sent: Document) -> tuple[Document, list[Violation]]:
    fields = {field.name: field for field in template.fields}
    answers: Document = {}
    violations = []
    for name, raw in sent.items():
        if name not in fields:
            reason = f"is not a field of {template.name}; {near_matches(name, fields)}"
            violations.append(Violation(name, reason))
        elif not _is_blank(raw):
            try:
                answers[name] = fields[name].answer(raw)
            except ValueError as error:
                violations.append(Violation(name, str(error)))
    return answers, violations


def _forbidden_change(field: InputField, old: Any, new: Any) -> str | None:
    if field.fixed and new != old:
        return "cannot change after the install; leave it out, or install another service"
    if field.grow_only:
        smallest, wanted = field.answer_behind(old), field.answer_behind(new)
        if smallest is not None and wanted is not None and wanted < smallest:
            return f"can only grow; it is {field.amount(smallest)} now"
    return None


def _is_blank(raw: Any) -> bool:
    """Forms send an empty string for a box that was left empty."""
    return raw is None or raw == ""


def _new_password() -> str:
    """Letters and digits need no escaping in SQL, a URI or a config file."""
    alphabet = string.ascii_letters + string.digits
    return "".join(secrets.choice(alphabet) for _ in range(_PASSWORD_LENGTH))
