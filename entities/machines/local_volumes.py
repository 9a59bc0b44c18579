"""Volumes whose data is on a machine's own disk, and is lost with the machine."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from entities.base import Document, Model, value_at
from entities.machines.machine import HOSTNAME_LABEL, Machine
from entities.names import some_of
from entities.node_pools.fit import meets_term
from entities.records.kind import NAME

LOCAL_VOLUMES = "LOCAL_VOLUMES"
"""The reason of a check that waits for consent to destroy volumes."""
CONSENT = "With consent to destroy local volumes."
"""For the audit trail."""
_MAX_NAMED = 10


class LocalVolume(Model):
    """A bound or retained PersistentVolume on a machine's own disk."""

    name: str
    """The volume's name."""
    claim: str | None = None
    """The claim that it is or was bound to, as `namespace/name`."""
    machine_name: str
    """The machine that holds its data."""


class VolumeIndex:
    """Finds a machine's local volumes without scanning those of other machines."""

    def __init__(self, volumes: Iterable[Document], nodes: Iterable[Document]) -> None:
        self._labels = {value_at(n, NAME): value_at(n, "metadata.labels") or {} for n in nodes}
        self._by_value: defaultdict[str, list[tuple[Document, Document]]] = defaultdict(list)
        self._unindexed: list[tuple[Document, Document]] = []
        for volume in filter(has_data_to_keep, volumes):
            for term in value_at(volume, "spec.nodeAffinity.required.nodeSelectorTerms") or ():
                values = _listed_values(term)
                for value in values:
                    self._by_value[value].append((volume, term))
                if not values and _is_a_path(volume):
                    self._unindexed.append((volume, term))

    def on(self, machines: Iterable[Machine]) -> list[LocalVolume]:
        return [volume for machine in machines for volume in self._on(machine)]

    def _on(self, machine: Machine) -> list[LocalVolume]:
        # A machine keeps its disk when somebody deletes its node.
        return self.on_node(machine.metadata.name, machine.spec.all_labels(machine.pool_name))

    def on_node(self, name: str, usual_labels: dict[str, str]) -> list[LocalVolume]:
        labels = usual_labels | {HOSTNAME_LABEL: name} | self._labels.get(name, {})
        own_names = {name, labels[HOSTNAME_LABEL]}
        # A driver's volume is local if it names the node. One that names a zone is a network disk.
        candidates = self._unindexed + [
            (volume, term)
            for value in {name, *labels.values()}
            for volume, term in self._by_value.get(value, ())
            if value in own_names or _is_a_path(volume)
        ]
        found = {value_at(v, NAME): v for v, term in candidates if meets_term(term, name, labels)}
        return [
            LocalVolume(name=each, claim=_claim(found[each]), machine_name=name)
            for each in sorted(found)
        ]


def has_data_to_keep(volume: Document) -> bool:
    """A retained volume may hold data in any phase. The claim is set before the phase changes."""
    if value_at(volume, "spec.persistentVolumeReclaimPolicy") == "Retain":
        return True
    is_released = value_at(volume, "status.phase") in ("Released", "Failed")
    return bool(value_at(volume, "spec.claimRef")) and not is_released


def named(volumes: Sequence[LocalVolume]) -> str:
    """The volumes' names, for a message."""
    return some_of(
        [
            each.name
            + (f" (claim {each.claim})" if each.claim else "")
            + f" on {each.machine_name}"
            for each in volumes
        ],
        _MAX_NAMED,
    )


def remedy(mutation: str) -> str:
    return (
        f"Move the data and delete the volumes, or call {mutation} with destroyVolumes: true "
        "(`--destroy-volumes` on the command line)."
    )


def _is_a_path(volume: Document) -> bool:
    return bool(value_at(volume, "spec.local") or value_at(volume, "spec.hostPath"))


def _listed_values(term: Document) -> set[str]:
    """If there are any, a node that meets the term has one of them as its name or in a label."""
    tests = [*(term.get("matchExpressions") or ()), *(term.get("matchFields") or ())]
    return {value for test in tests if test["operator"] == "In" for value in test["values"]}


def _claim(volume: Document) -> str | None:
    claim = value_at(volume, "spec.claimRef")
    return f"{claim.get('namespace')}/{claim.get('name')}" if claim else None
