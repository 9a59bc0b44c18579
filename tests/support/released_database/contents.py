"""What a whole database holds, and what two states of one differ by."""

import pkgutil
import re
from importlib import import_module
from pathlib import Path

import entities
from adapters import mongo
from adapters.mongo.indexes import wanted_indexes
from adapters.mongo.installation.sealed_values import sealed_values
from adapters.mongo.transactions.locks import LOCKS
from entities.base import value_at
from entities.built_clusters.pki import ClusterPki, KeyPair
from entities.charts.uploads import ChartArchive
from entities.clouds.provider_secret import CloudCredentials
from entities.cluster_backups.backup import BackupSecrets
from entities.clusters.kubeconfig import ClusterAccess
from entities.fleet_releases.spec import FleetSecrets
from entities.hosted_clusters.pki import Leaves
from entities.manifests.ownership import OwnedFields
from entities.plugins.plugin import PluginPods
from entities.records.conditions import In
from entities.records.idempotency import FirstAnswer
from entities.records.kind import Kind
from entities.registry import KINDS, SEALED_PLACES
from entities.releases.spec import ReleaseSecrets
from entities.releases.status import ReleaseReport
from entities.vpns.wireguard import WireGuardSecret
from entities.webhooks.webhook import Receiver
from services.reconcilers.machines.join import _Token

SECRET_SHAPES = {
    "agentConnections.sealed": ClusterAccess,
    "cluster_backups.sealed": BackupSecrets,
    "clusters.sealed": ClusterAccess,
    "clusters.sealedLeaves": Leaves,
    "clusters.sealedPki": ClusterPki,
    "releases.sealed": ReleaseSecrets,
    "releases.status.report": ReleaseReport,
    "fleetreleases.sealed": FleetSecrets,
    "kept_results.sealed": FirstAnswer,
    "machines.sealed": _Token,
    "ownerships.sealed": OwnedFields,
    "plugins.sealed": PluginPods,
    "provider_secrets.sealed": CloudCredentials,
    "proxyAuthorities.sealed": KeyPair,
    "uploaded_charts.sealed": ChartArchive,
    "vpn_devices.sealed": WireGuardSecret,
    "vpns.sealed": WireGuardSecret,
    "webhooks.sealed": Receiver,
}
"""Of the places that hold JSON."""
_WITHOUT_SECRETS = {
    "accounts",
    "admission_registrations",
    "cutOffs",
    "domains",
    "fleetupgrades",
    "grants",
    "kubeconfigs",
    "mirrorrules",
    "node_pools",
    "plugin_installations",
    "resourcemirrors",
    "service_addresses",
    "sessions",
    "signInLinks",
    "sites",
    "tokens",
    "vpn_blocks",
    "vpn_gateways",
}
"""The envelope gives them a `sealed`, and the product never fills it."""


def all_kinds():
    """Also those that are a part of another's collection. The narrowest come first."""
    modules = pkgutil.walk_packages(entities.__path__, "entities.")
    values = (value for each in modules for value in vars(import_module(each.name)).values())
    kinds = {each for each in (*KINDS, *values) if isinstance(each, Kind)}
    return sorted(kinds, key=lambda kind: (-len(kind.model.__mro__), kind.name, str(kind.subset)))


def gaps(documents):
    """What the product can store, and these documents by collection have no example of."""
    # A hold never outlasts its transaction.
    names = {*wanted_indexes(KINDS), *_named_collections(), *documents} - {LOCKS}
    found = [f"collection {name}" for name in names if not documents.get(name)]
    for kind in all_kinds():
        if not any(_is_in(kind, each) for each in documents.get(kind.collection, ())):
            found.append(f"kind {kind.name} {kind.subset}")
    for place in SEALED_PLACES:
        is_used = place.path != "sealed" or place.collection not in _WITHOUT_SECRETS
        stored = documents.get(place.collection, ())
        if is_used and not any(value_at(each, place.path) for each in stored):
            found.append(f"secret {place.collection}.{place.path}")
    return sorted(found)


def _named_collections():
    """Those without a kind, which the adapter reaches as `database[CONSTANT]`."""
    for found in pkgutil.walk_packages(mongo.__path__, f"{mongo.__name__}."):
        module = import_module(found.name)
        for constant in re.findall(r"database\[([A-Z_]+)\]", Path(module.__file__).read_text()):
            yield getattr(module, constant)


def _is_in(kind, document):
    return all(
        value_at(document, path) in (wanted.operand if isinstance(wanted, In) else [wanted])
        for path, wanted in kind.subset.items()
    )


async def opened_secrets(backend):
    """By place and record id."""
    return {
        (f"{place.collection}.{place.path}", value.record_id): backend.keys.open_bytes(
            value.sealed, value.binding
        )
        for place in SEALED_PLACES
        async for values in sealed_values(backend.store, place)
        for value in values
    }


def losses(before, after, path=""):
    """The paths that `after` lacks or has another value at. It may have further keys."""
    if isinstance(before, dict) and isinstance(after, dict):
        inner = [(key, value, after.get(key, ...)) for key, value in before.items()]
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        inner = zip(range(len(before)), before, after, strict=True)
    else:
        return [] if before == after else [path]
    return [each for key, old, new in inner for each in losses(old, new, f"{path}/{key}")]
