"""Affinities, taints and tolerations."""

from datetime import datetime
from enum import StrEnum

from entities.base import Model
from entities.kubernetes.selectors import LabelSelector, NodeSelector, NodeSelectorTerm


class TaintEffect(StrEnum):
    """What a taint does to pods that do not tolerate it: evict, refuse or discourage them."""

    NO_EXECUTE = "NoExecute"
    NO_SCHEDULE = "NoSchedule"
    PREFER_NO_SCHEDULE = "PreferNoSchedule"


class Taint(Model):
    """A mark on a node that repels pods without a matching toleration."""

    effect: TaintEffect
    """What happens to those pods."""
    key: str
    """Name that tolerations refer to."""
    time_added: datetime | None = None
    """When the node received the taint."""
    value: str | None = None
    """Text that a toleration may have to match as well."""


class TolerationOperator(StrEnum):
    """Whether a toleration needs the taint's value to match, or only its key."""

    EQUAL = "Equal"
    EXISTS = "Exists"


class Toleration(Model):
    """Lets a pod run on nodes in spite of a taint."""

    effect: TaintEffect | None = None
    """The effect to tolerate; all of them when absent."""
    key: str | None = None
    """Key of the taint; with `Exists` and no key, every taint is tolerated."""
    operator: TolerationOperator | None = None
    """How the taint is matched; `Equal` when absent."""
    toleration_seconds: int | None = None
    """How long the pod may stay after a `NoExecute` taint appears; forever when absent."""
    value: str | None = None
    """The taint value that `Equal` expects."""


class PreferredSchedulingTerm(Model):
    """A kind of node that the scheduler favours."""

    preference: NodeSelectorTerm
    """Describes the favoured nodes."""
    weight: int
    """Strength of the preference, from 1 to 100."""


class NodeAffinity(Model):
    """Places a pod by the properties of nodes."""

    preferred_during_scheduling_ignored_during_execution: list[PreferredSchedulingTerm] | None = (
        None
    )
    """Wishes that rank the eligible nodes."""
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    """Limits the nodes on which the pod may be placed."""


class PodAffinityTerm(Model):
    """A group of pods, and what counts as being near them."""

    label_selector: LabelSelector | None = None
    """Picks the pods of the group."""
    match_label_keys: list[str] | None = None
    """Labels whose values the group must share with the pod being placed."""
    mismatch_label_keys: list[str] | None = None
    """Labels whose values must differ from those of the pod being placed."""
    namespaces: list[str] | None = None
    """Namespaces to search, by name."""
    namespace_selector: LabelSelector | None = None
    """Namespaces to search, by label; with neither, only the pod's own."""
    topology_key: str
    """A node label; nodes that agree on its value count as one place."""


class WeightedPodAffinityTerm(Model):
    """A group of pods that sways placement without deciding it."""

    pod_affinity_term: PodAffinityTerm
    """Describes the group."""
    weight: int
    """Strength of the preference, from 1 to 100."""


class PodAffinity(Model):
    """Places a pod near other pods."""

    preferred_during_scheduling_ignored_during_execution: list[WeightedPodAffinityTerm] | None = (
        None
    )
    """Groups to be near if possible."""
    required_during_scheduling_ignored_during_execution: list[PodAffinityTerm] | None = None
    """Groups that must all be near when the pod is placed."""


class PodAntiAffinity(Model):
    """Places a pod away from other pods."""

    preferred_during_scheduling_ignored_during_execution: list[WeightedPodAffinityTerm] | None = (
        None
    )
    """Groups to avoid if possible."""
    required_during_scheduling_ignored_during_execution: list[PodAffinityTerm] | None = None
    """Groups that must not be near when the pod is placed."""


class Affinity(Model):
    """A pod's rules for where it is placed."""

    node_affinity: NodeAffinity | None = None
    """Rules about the nodes themselves."""
    pod_affinity: PodAffinity | None = None
    """Pods to be near."""
    pod_anti_affinity: PodAntiAffinity | None = None
    """Pods to keep away from."""
