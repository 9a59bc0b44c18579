"""What is kept of an object that a rule mirrors, and which of its values are masked.

A value is masked as an annotation's is, by its looks or by its key. In a body the telling key may
also be one further up, a `name` beside the value, or the option before it.
"""

from collections.abc import Collection, Iterator
from itertools import islice

from entities.base import Document, objects_at, text_at
from entities.kubernetes.conditions import ConditionStatus
from entities.kubernetes.credentials import suggests_credential
from entities.kubernetes.masking import Masking, is_bare_option, masked_text
from entities.mirror.observation import OBJECT_COPIES
from entities.mirror_rules import paths
from entities.mirror_rules.paths import Place, as_text, follow
from entities.mirror_rules.resource import MAX_VALUE_LENGTH
from entities.mirror_rules.served import Column
from entities.records.record import MASK, Metadata
from entities.workloads.reshaping import COMMAND_LINE

MAX_VALUES = 200
MAX_CONDITIONS = MAX_COLUMNS = 32
_METADATA = [field.alias or name for name, field in Metadata.model_fields.items()]
_STATUSES = {each.lower(): each for each in ConditionStatus}
_DROPPED = (*OBJECT_COPIES, COMMAND_LINE)
_NAMING = ("name", "key")
_NAMED = frozenset(("value", "values", "data", "default", "content", "text", "stringValue"))
_CREDENTIAL = "password"
"""In place of the key of a value that is taken for a credential whatever it is called."""
_TYPES: dict[str, tuple[type, ...]] = {
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
    "date": (str,),
}


class Keeping:
    def __init__(
        self, fields: Collection[str], columns: Collection[Column], masking: Masking
    ) -> None:
        self._masking, self._has_more_columns = masking, len(columns) > MAX_COLUMNS
        self._columns = [(it, paths.column_steps(it.json_path)) for it in columns][:MAX_COLUMNS]
        shown = (each.json_path for each, _ in self._columns)
        self.column_fields = sorted(
            paths.field_path(each)
            for each in shown
            if paths.is_field_path(each) and each != ".metadata.creationTimestamp"
        )
        self.unread_columns = [each.name for each, steps in self._columns if steps is None]
        kept = dict.fromkeys([*self.column_fields, *sorted(fields)])
        self._fields = [
            paths.field_steps(each)
            for each in kept
            if not paths.is_within(each, kept.keys() - {each})
        ]

    def of(self, raw: Document) -> Document:
        """In the shape of a `Resource`. Its metadata and messages are masked as it is read."""
        metadata = _without_copies(raw["metadata"])
        root = Place(raw | {"metadata": metadata})
        found = (it for steps in self._fields for at in follow(root, steps) for it in at.leaves())
        leaves, conditions = [*islice(found, MAX_VALUES + 1)], objects_at(raw, "status.conditions")
        kept = {
            "fields": [{"path": it.path, "value": self._text(it)} for it in leaves[:MAX_VALUES]],
            "columns": [self._cell(root, *each) for each in self._columns],
            "conditions": [self._condition(each) for each in conditions[:MAX_CONDITIONS]],
        }
        cuts = [_cut(entry) for entries in kept.values() for entry in entries]
        has_more = len(leaves) > MAX_VALUES or len(conditions) > MAX_CONDITIONS
        return kept | {
            "metadata": {key: metadata[key] for key in _METADATA if key in metadata},
            "isTruncated": has_more or self._has_more_columns or any(cuts),
        }

    def _condition(self, condition: Document) -> Document:
        """Nothing holds a CRD to the usual `status`. Argo CD's conditions have none."""
        keys = ("type", "reason", "message", "lastTransitionTime")
        texts = {key: text for key in keys if (text := text_at(condition, key))}
        status = _STATUSES.get(str(condition.get("status")).lower(), ConditionStatus.UNKNOWN)
        masked = {key: masked_text(text) for key, text in texts.items()}
        return masked | {"status": status.value}

    def _cell(self, root: Place, column: Column, steps: list[paths.Step] | None) -> Document:
        """As in Kubernetes, the first match counts, and none if it is of another type."""
        cell = {"name": column.name, "type": column.type, "isWide": column.is_wide}
        found = follow(root, steps) if steps else []
        value = found[0].value if found else None
        if value is None or type(value) not in _TYPES.get(column.type, (type(value),)):
            return cell
        leaves = [*islice(found[0].leaves(), MAX_VALUES + 1)]
        if len(leaves) > MAX_VALUES or MASK in map(self._text, leaves):
            return cell | {"value": MASK}
        return cell | {"value": as_text(int(value) if column.type == "integer" else value)}

    def _text(self, leaf: Place) -> str:
        text, keys = as_text(leaf.value), [*_keys_of(leaf)]
        if self._masking.keeps(keys[0]):
            return text
        return self._masking.value(next(filter(suggests_credential, keys), ""), text)


def _keys_of(leaf: Place) -> Iterator[str]:
    """All that may name a value, the nearest first."""
    below: str | int = ""
    for owner, step in leaf.way():
        if isinstance(step, int):
            if step and isinstance(before := owner[step - 1], str) and is_bare_option(before):
                yield before.lstrip("-")
            continue
        yield step
        if step in _NAMED:
            yield from (text_at(owner, each) for each in _NAMING)
        # The data of an embedded Secret or of a kind like one, and variables, as in pods.
        is_secret_data = step == "data" and suggests_credential(text_at(owner, "kind"))
        is_variable = step == "env" and below != "name"
        if is_secret_data or is_variable or step in ("stringData", "binaryData"):
            yield _CREDENTIAL
        below = step


def _without_copies(metadata: Document) -> Document:
    kept = {key: it for key, it in metadata.items() if key != "managedFields"}
    if isinstance(notes := kept.get("annotations"), dict):
        kept["annotations"] = {key: it for key, it in notes.items() if key not in _DROPPED}
    return kept


def _cut(entry: Document) -> bool:
    """Shortens its long texts, and returns whether it had any."""
    long = [key for key, it in entry.items() if isinstance(it, str) and len(it) > MAX_VALUE_LENGTH]
    entry.update({key: f"{entry[key][: MAX_VALUE_LENGTH - 1]}…" for key in long})
    return bool(long)
