"""What is wrong with a pod."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from entities.base import now
from entities.kubernetes.conditions import Condition, ConditionStatus
from entities.kubernetes.pod import (
    ContainerState,
    ContainerStateTerminated,
    ContainerStatus,
    PodPhase,
    PodRestartPolicy,
    PodSpec,
    PodStatus,
)
from entities.mirror.kinds import Pod
from entities.problems.trouble import BACK_OFF_RESET, NEVER, ProblemCategory, Trouble

_RESTARTS_OF_A_LOOP = 2
_LONGEST_BACK_OFF = timedelta(minutes=5)
_SHORTEST_PROOF = timedelta(minutes=1)
_NO_STATE = ContainerState()
_PULL_FAILURES = (
    *("ErrImageNeverPull", "ErrImagePull", "ImageInspectError", "ImagePullBackOff"),
    *("InvalidImageName", "RegistryUnavailable", "SignatureValidationFailed"),
)
_START_FAILURES = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")


def pod_trouble(pod: Pod, changed: datetime) -> Trouble | None:
    """A pod that has ended has none: whether that matters is for its workload to say."""
    status = pod.status
    if pod.marked_for_deletion or not status:
        return None
    if status.phase not in (PodPhase.PENDING, PodPhase.RUNNING):
        return None
    return next(_Examination(pod, pod.spec or PodSpec(), status, changed).troubles(), None)


def ending(run: ContainerStateTerminated) -> str:
    """Such as `exit code 137 (OOMKilled)`."""
    says_more = run.reason not in (None, "", "Error", "Completed")
    return f"exit code {run.exit_code}" + (f" ({run.reason})" if says_more else "")


class _Examination:
    def __init__(self, pod: Pod, spec: PodSpec, status: PodStatus, changed: datetime) -> None:
        self._spec, self._status, self._changed = spec, status, changed
        self._created = pod.metadata.creation_timestamp
        self._init = status.init_container_statuses or []
        self._containers = [*self._init, *(status.container_statuses or ())]

    def troubles(self) -> Iterator[Trouble]:
        """The most telling first."""
        for container in self._containers:
            yield from self._cannot_start(container, _PULL_FAILURES)
        # The loop that lasts longest, so that a container which has recovered hides no other.
        loops = filter(None, map(self._crash_loop, self._containers))
        lasting = sorted(loops, key=lambda each: each.until, reverse=True)
        yield from lasting
        for container in self._containers:
            yield from self._cannot_start(container, _START_FAILURES)
        yield from self._pending() if self._status.phase is PodPhase.PENDING else self._not_ready()

    def _cannot_start(
        self, container: ContainerStatus, codes: tuple[str, ...]
    ) -> Iterator[Trouble]:
        waiting = (container.state or _NO_STATE).waiting
        if not waiting or waiting.reason not in codes:
            return
        if codes is _PULL_FAILURES:
            asked = (*(self._spec.init_containers or ()), *(self._spec.containers or ()))
            image = next((it.image for it in asked if it.name == container.name), container.image)
            category = ProblemCategory.IMAGE_PULL
            reason = f"Container {container.name} cannot pull the image {image}."
        else:
            category = ProblemCategory.CONTAINER_CONFIG
            reason = f"Container {container.name} cannot be started ({waiting.reason})."
        yield Trouble(category=category, reason=reason, since=self._changed)

    def _crash_loop(self, container: ContainerStatus) -> Trouble | None:
        """It goes round running, ended and waiting, and is the same trouble in all three."""
        state = container.state or _NO_STATE
        run = state.terminated or (container.last_state or _NO_STATE).terminated
        if (
            not run
            or container.restart_count < _RESTARTS_OF_A_LOOP
            or self._is_done(container, run)
        ):
            return None
        ended, length = run.finished_at or self._changed, self._length(run)
        is_backing_off = state.waiting and state.waiting.reason == "CrashLoopBackOff"
        if length >= BACK_OFF_RESET and not is_backing_off:
            return None
        until = NEVER
        if state.running:
            started = min(state.running.started_at or ended, now())
            if now() - started >= BACK_OFF_RESET:
                return None
            if self._status.is_ready:
                until = started + min(max(2 * length, _SHORTEST_PROOF), BACK_OFF_RESET)
        # Earlier crashes leave no time behind, but their number may account for the pod's life.
        round_trip = _LONGEST_BACK_OFF + min(length, BACK_OFF_RESET)
        is_from_birth = (ended - self._created) / container.restart_count <= round_trip
        return Trouble(
            category=ProblemCategory.CRASH_LOOP,
            reason=f"Container {container.name} keeps ending with {ending(run)}; "
            f"{container.restart_count} restarts.",
            since=self._created if is_from_birth else ended,
            until=until,
        )

    def _length(self, run: ContainerStateTerminated) -> timedelta:
        """A run that could not start is reported to have started in 1970."""
        if not run.started_at or not run.finished_at or run.started_at.year <= 1970:
            return timedelta()
        return max(run.finished_at - run.started_at, timedelta())

    def _is_done(self, container: ContainerStatus, run: ContainerStateTerminated) -> bool:
        """Whether it ended well, and is not meant to keep running."""
        if run.exit_code != 0:
            return False
        if container in self._init:
            policies = {it.name: it.restart_policy for it in self._spec.init_containers or ()}
            return policies.get(container.name) != PodRestartPolicy.ALWAYS
        return not self._keeps_running()

    def _keeps_running(self) -> bool:
        return self._spec.restart_policy in (None, PodRestartPolicy.ALWAYS)

    def _pending(self) -> Iterator[Trouble]:
        scheduled = self._condition("PodScheduled")
        since = (scheduled and scheduled.last_transition_time) or self._created
        if scheduled and scheduled.status is ConditionStatus.FALSE:
            # A gate is somebody's wish that the pod should wait.
            if scheduled.reason != "SchedulingGated":
                reason = _with_cause("No node can take the pod", scheduled.message)
                yield Trouble(category=ProblemCategory.UNSCHEDULABLE, reason=reason, since=since)
            return
        if not self._spec.node_name:
            reason = "No scheduler has looked at the pod."
            yield Trouble(
                category=ProblemCategory.UNSCHEDULABLE, reason=reason, since=self._changed
            )
            return
        reason = f"The pod has not started ({self._status.display_status or 'Pending'})."
        yield Trouble(category=ProblemCategory.POD_PENDING, reason=reason, since=since)

    def _not_ready(self) -> Iterator[Trouble]:
        """On a lost node the containers still say ready, so only the node is reported."""
        running = [it for it in self._containers if (it.state or _NO_STATE).running]
        unready = [it.name for it in running if not it.ready]
        if unready and self._keeps_running():
            ready = self._condition("Ready")
            yield Trouble(
                category=ProblemCategory.POD_NOT_READY,
                reason=f"Container {unready[0]} runs, but is not ready.",
                since=(ready and ready.last_transition_time) or self._changed,
            )

    def _condition(self, name: str) -> Condition | None:
        return next((each for each in self._status.conditions or () if each.type == name), None)


def _with_cause(words: str, cause: str | None) -> str:
    return f"{words}: {cause}" if cause else f"{words}."
