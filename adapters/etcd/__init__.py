"""etcd's gRPC API, and a scratch etcd to restore snapshots into."""

from adapters.etcd.answers import EtcdError, EtcdMember, EtcdStatus
from adapters.etcd.connecting import etcd_in_pod, etcd_on_loopback

__all__ = ["EtcdError", "EtcdMember", "EtcdStatus", "etcd_in_pod", "etcd_on_loopback"]
