"""Asking whether a name is free."""

from enum import StrEnum

from entities.base import Model


class ResType(StrEnum):
    """What a name is for. `cluster` and `byok_cluster` share their names."""

    CLUSTER = "cluster"
    CLUSTER_MANAGED_SERVICE = "cluster_managed_service"
    BYOK_CLUSTER = "byok_cluster"
    GLOBAL_VPN_DEVICE = "global_vpn_device"
    PROVIDERSECRET = "providersecret"
    NODEPOOL = "nodepool"
    HELM_RELEASE = "helm_release"


class CheckNameAvailabilityOutput(Model):
    """Whether a name can be used."""

    result: bool
    """True when the name is valid and free."""
    suggested_names: list[str]
    """Three valid, free names when it is not."""
