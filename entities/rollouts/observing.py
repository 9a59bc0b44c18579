"""When a started cluster is done, and when it has failed."""

from dataclasses import dataclass
from enum import Enum, auto

from entities.base import now, seconds_since
from entities.rollouts.policy import RolloutPolicy
from entities.rollouts.progress import RolloutCluster, RolloutProgress, State
from entities.timing import TIMING

_FAILING_LAPSE = 3


class Health(Enum):
    BUSY = auto()
    """The change is being made, within time limits of its own."""
    UNHEALTHY = auto()
    """It may yet recover by itself."""
    BROKEN = auto()
    HEALTHY = auto()


@dataclass(frozen=True)
class Sighting:
    """What was just seen of a cluster, after its present attempt was carried out."""

    health: Health
    message: str = ""
    in_cluster: int = 0
    """For a `RestorePoint`."""


def seconds_until_due(cluster: RolloutCluster, policy: RolloutPolicy) -> float:
    """Until a started cluster should be looked at again."""
    if cluster.checked_at is None or cluster.state is State.REMOVING:
        return 0
    if cluster.state is not State.SOAKING:
        return TIMING.pending_poll - seconds_since(cluster.checked_at)
    to_soak = policy.soak_seconds(cluster.stage) - seconds_since(cluster.since)
    return min(to_soak, TIMING.rollout_soak_poll - seconds_since(cluster.checked_at))


def observe(
    progress: RolloutProgress, policy: RolloutPolicy, cluster: RolloutCluster, seen: Sighting
) -> None:
    """A lapse starts the soak again, and the third is a failure."""
    is_returning = cluster.state is State.ROLLING_BACK
    at_work = State.ROLLING_BACK if is_returning else State.DEPLOYING
    cluster.checked_at = None if seen.health is Health.BUSY else now()
    since = (cluster.unhealthy_since or now()) if seen.health is Health.UNHEALTHY else None
    cluster.unhealthy_since = since
    if since and cluster.state is State.SOAKING:
        cluster.lapses += 1
    prefix = "Its rollback failed. " if is_returning else ""
    if seen.health is Health.BROKEN:
        cluster.become(State.FAILED, prefix + seen.message)
    elif cluster.lapses >= _FAILING_LAPSE:
        flapped = f"It turned unhealthy {cluster.lapses} times during its soak."
        cluster.become(State.FAILED, f"{flapped} {seen.message}")
    elif since and seconds_since(since) >= policy.patience_seconds:
        lasted = f"It was unhealthy for {policy.patience_seconds} s."
        cluster.become(State.FAILED, f"{prefix}{lasted} {seen.message}")
    elif seen.health is not Health.HEALTHY:
        cluster.become(at_work, seen.message)
    elif is_returning and cluster.return_to:
        cluster.reach(cluster.return_to.revision, seen.in_cluster)
        cluster.return_to = None
        cluster.become(State.ROLLED_BACK)
    else:
        cluster.become(State.SOAKING)
        if seconds_since(cluster.since) >= policy.soak_seconds(cluster.stage):
            cluster.reach(progress.revision, seen.in_cluster)
            cluster.become(State.DONE)
