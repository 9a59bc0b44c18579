"""Finds the programs that fleetgraph runs, and installs them from `conda-forge` on first need."""

from adapters.toolchain.lookup import locate
from adapters.toolchain.programs import ETCD, HELM, MONGOD, Program, kubernetes_program

__all__ = ["ETCD", "HELM", "MONGOD", "Program", "kubernetes_program", "locate"]
