"""The pinned programs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    executable: str
    package: str
    """Its package in the `conda-forge` channel."""
    version: str
    """A release (`1.34.3`), or a series (`8.0`) of which the first install takes the newest."""
    version_arguments: tuple[str, ...] = ("--version",)
    suitable: str | None = None
    """A regex that a copy on PATH must print for `version_arguments`. None ignores PATH."""
    setting: str | None = None
    """The variable through which a user names a copy of their own."""


MONGOD = Program(
    executable="mongod",
    package="mongodb",
    version="8.0",
    # A later series would write data files that the pinned one cannot open.
    suitable=r"^db version v8\.0\.\d",
    setting="FLEETGRAPH_MONGOD_PATH",
)

HELM = Program(
    executable="helm",
    package="kubernetes-helm",
    version="4.2",
    version_arguments=("version", "--short"),
    suitable=r"^v?4\.([2-9]|[1-9]\d)\b",
    setting="FLEETGRAPH_HELM_PATH",
)

# Copies on PATH are ignored: another etcd could write data files that this one cannot open.
ETCD = Program(executable="etcd", package="etcd", version="3.4.16")


def kubernetes_program(executable: str, release: str) -> Program:
    return Program(executable=executable, package="kubernetes-server", version=release)
