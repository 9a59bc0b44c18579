"""The rule for changing a cluster's version: upwards, by one minor version at a time."""

from collections.abc import Sequence

from entities.built_clusters.distribution import Distribution
from entities.versions.table import VersionTable
from entities.versions.version import means, parsed, reported


def changed_version(
    table: VersionTable,
    distribution: Distribution,
    text: str | None,
    *,
    stored: str,
    running: Sequence[str | None],
    begun: Sequence[str] = (),
    has_etcd: bool = True,
) -> str:
    """The `spec.version` after an update that sent `text`. Raises ValueError with the path to take.

    `running` are the versions of the control plane's parts, and `begun` those that some part has
    been started with, though it may never have come up. Such a release can be given up for
    another of its series, since its number may have been mistyped.
    """
    if not text or means(text, stored):
        return stored
    known = sorted((each for each in running if each and reported(each)), key=parsed) or [stored]
    is_taken_back = means(text, known[-1]) and table.components_of(text)
    wanted = table.resolve(distribution, known[-1] if is_taken_back else text)
    if refusal := change_refusal(table, known, wanted, begun, has_etcd=has_etcd):
        raise ValueError(refusal)
    return wanted


def change_refusal(
    table: VersionTable,
    running: Sequence[str],
    wanted: str,
    begun: Sequence[str] = (),
    *,
    has_etcd: bool = True,
) -> str | None:
    """Why a control plane cannot go to `wanted` in one step."""
    oldest, newest, goal = min(running, key=parsed), max(running, key=parsed), parsed(wanted)
    ahead = [each for each in begun if parsed(each).minor > goal.minor]
    if goal < parsed(newest) or ahead:
        state = f"has begun to move to {ahead[0]}" if ahead else f"runs {newest}"
        return (
            f"would be a downgrade, which Kubernetes does not support: the cluster {state}. "
            "Keep that version, or create another cluster and move the workloads"
        )
    path = upgrade_path(table, oldest, wanted, has_etcd=has_etcd)
    if len(path) == 1:
        return None
    skips = goal.minor > parsed(oldest).minor + 1
    cause = "skips a minor version" if skips else "needs a newer etcd first"
    return (
        f"{cause}: the cluster runs {oldest}. Go to {', then '.join(path)}, and let each upgrade "
        "finish before the next"
    )


def upgrade_path(
    table: VersionTable, running: str, wanted: str, *, has_etcd: bool = True
) -> list[str]:
    """The versions to ask for, in order. The last is `wanted`."""
    start, path = parsed(running), []
    following = table.components_of(f"1.{start.minor + 1}")
    first = following.k3s_first if following and start.k3s_build and has_etcd else None
    if first and start < parsed(first) and parsed(wanted).minor > start.minor:
        path.append(first)
    return [*path, *(f"1.{n}" for n in range(start.minor + 1, parsed(wanted).minor)), wanted]
