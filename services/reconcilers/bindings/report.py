"""Collects what one review has bound. One group's failure does not hold up the others."""

from collections.abc import Iterator
from contextlib import contextmanager

from adapters.kubernetes import Failure, KubeError
from entities.access.accounts import Role
from entities.access.impersonation import group_name
from entities.bindings.status import BindingsState, ClusterBindings

_MAX_MESSAGES = 50
_MAX_CAUSE = 400
# After any other failure, such as a timeout, nothing is known, so nothing may be removed.
_REFUSALS = (Failure.PERMISSION, Failure.NOT_FOUND, Failure.INVALID)
_AS_ADMIN = "Bind the cluster's credentials to the role cluster-admin."


class NotBound(Exception):
    """Its message says why, and how to mend that."""


class Report:
    def __init__(self, previous: ClusterBindings | None) -> None:
        self.previous = previous or ClusterBindings(state=BindingsState.INCOMPLETE)
        self.warnings: list[str] = []
        self.seen_namespaces: set[str] = set()
        self.privileged_namespaces: set[str] = set()
        self._groups: list[str] = []
        self._problems: list[str] = []

    @contextmanager
    def attempt(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except NotBound as cause:
            self._problems.append(f"{consequence}: {cause}")
        except KubeError as error:
            if error.failure not in _REFUSALS:
                raise
            advice = f" {_AS_ADMIN}" if error.failure is Failure.PERMISSION else ""
            self._problems.append(f"{consequence}: {str(error)[:_MAX_CAUSE]}.{advice}")

    @contextmanager
    def binding(self, role: Role, namespace: str | None) -> Iterator[None]:
        with self.preparing(role, namespace):
            yield
            self._groups.append(group_name(role, namespace))

    @contextmanager
    def preparing(self, role: Role, namespace: str | None) -> Iterator[None]:
        with self.attempt(f"{group_name(role, namespace)} is not bound"):
            yield

    def summary(self) -> ClusterBindings:
        return ClusterBindings(
            state=BindingsState.INCOMPLETE if self._problems else BindingsState.IN_PLACE,
            groups=sorted(self._groups),
            problems=_shortened(self._problems),
            warnings=_shortened(self.warnings),
            seen_namespaces=sorted(self.seen_namespaces),
            privileged_namespaces=sorted(self.privileged_namespaces),
        )


def _shortened(messages: list[str]) -> list[str]:
    more = len(messages) - _MAX_MESSAGES
    return [*messages[:_MAX_MESSAGES], f"And {more} more."] if more > 0 else messages
