"""Whether a pod would fit a node, by the scheduler's rules that depend on that node alone."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from entities.base import Document, value_at
from entities.clouds.cloud import InstanceType
from entities.kubernetes.quantity import to_thousandths, to_units
from entities.kubernetes.scheduling import TaintEffect
from entities.machines.machine import HOSTNAME_LABEL
from entities.node_pools.pool import NodePool

GPU = "nvidia.com/gpu"
_MAX_PODS = 110
# The firmware and the kernel keep some memory, and the kubelet evicts before the last 100 MiB.
_USABLE_MEMORY, _EVICTION_MIB = 0.925, 100
# The system and images take some of the disk, and the kubelet keeps a tenth free.
_USABLE_DISK = 0.8
_REQUIRED_AFFINITY = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
_INTEGER = re.compile(r"[+-]?\d{1,19}", re.ASCII)


@dataclass(frozen=True)
class Needs:
    """What a pod asks of a node."""

    requests: Counter[str]
    """CPU in thousandths, and everything else in its base unit."""
    selector: Mapping[str, str]
    affinity: Sequence[Document] | None
    tolerations: Sequence[Document]

    @classmethod
    def of(cls, spec: Document) -> Self:
        return cls(
            _pod_requests(spec),
            spec.get("nodeSelector") or {},
            value_at(spec, f"{_REQUIRED_AFFINITY}.nodeSelectorTerms"),
            spec.get("tolerations") or [],
        )


@dataclass
class Room:
    """An existing or possible node, and its free capacity."""

    name: str
    labels: Mapping[str, str]
    taints: Sequence[Document]
    free: Counter[str]

    @classmethod
    def on_new_node(cls, pool: NodePool, size: InstanceType, name: str = "") -> Self:
        spec = pool.machine_spec(size)
        labels = spec.all_labels(pool.metadata.name) | {HOSTNAME_LABEL: name}
        for prefix in ("kubernetes.io", "beta.kubernetes.io"):
            labels |= {f"{prefix}/os": "linux", f"{prefix}/arch": size.architecture}
        allocatable = {
            "cpu": size.vcpus * 1000,
            "memory": int(size.memory_mib * _USABLE_MEMORY - _EVICTION_MIB) * 2**20,
            "ephemeral-storage": int(spec.disk_gib * _USABLE_DISK * 2**30),
            "pods": _MAX_PODS,
            GPU: size.gpus if spec.gpu else 0,
        }
        return cls(name, labels, [t.document() for t in spec.node_taints], Counter(allocatable))

    def admits(self, needs: Needs) -> bool:
        """Whether its labels and taints let the pod in."""
        return (
            all(self.labels.get(key) == value for key, value in needs.selector.items())
            and (needs.affinity is None or any(map(self._meets, needs.affinity)))
            and all(_is_tolerated(taint, needs.tolerations) for taint in self.taints)
        )

    def fits(self, needs: Needs) -> bool:
        has_space = all(n <= self.free[name] for name, n in needs.requests.items() if n)
        return has_space and self.admits(needs)

    def take(self, needs: Needs) -> None:
        self.free.subtract(needs.requests)

    def _meets(self, term: Document) -> bool:
        return meets_term(term, self.name, self.labels)


def meets_term(term: Document, node_name: str, labels: Mapping[str, str]) -> bool:
    """`term` is one of a node selector's `nodeSelectorTerms`."""
    tests = [(each, labels) for each in term.get("matchExpressions") or ()]
    tests += [(each, {"metadata.name": node_name}) for each in term.get("matchFields") or ()]
    return bool(tests) and all(_passes(test, known.get(test["key"])) for test, known in tests)


def _passes(test: Document, value: str | None) -> bool:
    operator, values = test["operator"], test.get("values") or []
    if operator in ("Gt", "Lt"):
        if value is None or len(values) != 1 or not all(map(_INTEGER.fullmatch, (value, *values))):
            return False
        return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])
    outcomes = {
        "In": value in values,
        "NotIn": value not in values,
        "Exists": value is not None,
        "DoesNotExist": value is None,
    }
    return outcomes.get(operator, False)


def _is_tolerated(taint: Document, tolerations: Sequence[Document]) -> bool:
    return taint["effect"] == TaintEffect.PREFER_NO_SCHEDULE or any(
        each.get("effect") in (None, "", taint["effect"])
        and each.get("key") in (None, "", taint["key"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in tolerations
    )


def _pod_requests(spec: Document) -> Counter[str]:
    """Init containers run one at a time, beside the sidecars that started before them."""
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            running += _requests(container)
        else:
            peak |= running + _requests(container)
    for container in spec.get("containers") or ():
        running += _requests(container)
    for_whole_pod = _amounts(value_at(spec, "resources.requests"))
    total = Counter({**(running | peak), **for_whole_pod})
    return total + _amounts(spec.get("overhead")) + Counter(pods=1)


def _requests(container: Document) -> Counter[str]:
    """A limit stands in for a missing request, which a DaemonSet's template does not show yet."""
    resources = container.get("resources") or {}
    return _amounts((resources.get("limits") or {}) | (resources.get("requests") or {}))


def _amounts(quantities: Mapping[str, str] | None) -> Counter[str]:
    amounts: Counter[str] = Counter()
    for name, text in (quantities or {}).items():
        amount = (to_thousandths if name == "cpu" else to_units)(text)
        # The API server has checked the syntax, so it is too large for any node.
        amounts[name] = 2**63 if amount is None else amount
    return amounts
