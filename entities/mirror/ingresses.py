"""Ingresses: their record, their filters, and the hosts and services that they name."""

from typing import Annotated

from pydantic import Field, model_validator

from entities.base import Document, Model, value_at
from entities.kubernetes.references import TypedLocalObjectReference
from entities.kubernetes.service import LoadBalancerStatus
from entities.mirror.descriptor import (
    IN_NAMESPACE,
    ByNamespace,
    MirroredRecord,
    Source,
    mirrored_kind,
    public_kind,
)
from entities.records.search import Matches, MatchFilterIn


class ServiceBackendPort(Model):
    """A port of a service, by name or by number."""

    name: str | None = None
    """Its name."""
    number: int | None = None
    """Its number."""


class IngressServiceBackend(Model):
    """A service in the Ingress's namespace."""

    name: str
    """The service's name."""
    port: ServiceBackendPort | None = None
    """The port that gets the requests."""


class IngressBackend(Model):
    """Where requests go: a service, or an object of another kind."""

    resource: TypedLocalObjectReference | None = None
    """The object, such as a bucket."""
    service: IngressServiceBackend | None = None
    """The service."""


class HTTPIngressPath(Model):
    """The requests for one path."""

    backend: IngressBackend
    """Where they go."""
    path: str | None = None
    """The path of the URL."""
    path_type: str | None = None
    """`Exact`, `Prefix` or `ImplementationSpecific`."""


class HTTPIngressRuleValue(Model):
    """The paths of one host."""

    paths: list[HTTPIngressPath]
    """Each with its backend."""


class IngressRule(Model):
    """The requests for one host."""

    host: str | None = None
    """Its name, which may begin with `*.`; absent for every host."""
    http: HTTPIngressRuleValue | None = None
    """Its paths."""


class IngressTLS(Model):
    """A certificate, and the hosts that it is for."""

    hosts: list[str] | None = None
    """The hosts' names."""
    secret_name: str | None = None
    """The Secret that holds it."""


class IngressSpec(Model):
    """How an Ingress routes requests."""

    default_backend: IngressBackend | None = None
    """Gets the requests that match no rule."""
    ingress_class_name: str | None = None
    """The controller that serves it."""
    rules: list[IngressRule] | None = None
    """One for each host."""
    tls: list[IngressTLS] | None = None
    """Its certificates."""
    hosts: list[str] = Field(default_factory=list)
    """The hosts of its rules, as kubectl's column has them."""
    service_names: list[str] = Field(default_factory=list)
    """The services that it sends requests to."""

    @model_validator(mode="after")
    def _gather(self) -> "IngressSpec":
        rules = self.rules or []
        paths = [path for rule in rules if rule.http for path in rule.http.paths]
        backends = [self.default_backend, *(path.backend for path in paths)]
        self.hosts = list(dict.fromkeys(rule.host for rule in rules if rule.host))
        self.service_names = sorted({b.service.name for b in backends if b and b.service})
        return self


class IngressStatus(Model):
    """The state of an Ingress as its controller reports it."""

    load_balancer: LoadBalancerStatus | None = None
    """Where it accepts requests."""


class Ingress(MirroredRecord):
    """Routes HTTP requests from outside a cluster to its services."""

    spec: IngressSpec | None = None
    """What was asked for."""
    status: IngressStatus | None = None
    """What the cluster reports."""


class SearchIngresses(ByNamespace):
    """Filters for Ingresses; all must match."""

    ingress_class_name: Annotated[MatchFilterIn | None, Matches("spec.ingressClassName")] = None
    """Matches `spec.ingressClassName`."""
    host: Annotated[MatchFilterIn | None, Matches("spec.hosts")] = None
    """Matches any of `spec.hosts`."""


def _has_address(ingress: Document) -> bool:
    return bool(value_at(ingress, "status.loadBalancer.ingress"))


TLS_SECRET = "spec.tls.secretName"
_PLURAL = "ingresses"
INGRESSES = mirrored_kind(
    Ingress,
    "ingress",
    sources=(Source("networking.k8s.io/v1", _PLURAL, "Ingress", _PLURAL, "Mirror Ingresses"),),
    collection=_PLURAL,
    namespaced=True,
    index_prefixes=((), ("clusterName",), IN_NAMESPACE, (*IN_NAMESPACE, TLS_SECRET)),
    # Domain entries follow them.
    is_required=True,
)
INGRESS = public_kind(INGRESSES, "Have an address", _has_address)
