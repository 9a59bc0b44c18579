"""Creates the store and the other dependencies of the services, and closes them."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import timedelta

from pydantic import AnyHttpUrl

from adapters.agent import program_archive
from adapters.aws import AwsCloud
from adapters.catalogue import Catalogue
from adapters.cloud import Clouds
from adapters.etcd.scratch import LocalEtcd
from adapters.gcp import GcpCloud
from adapters.helm import Helm
from adapters.mongo.connection.client import open_database
from adapters.mongo.reconciling.leases import Leases
from adapters.mongo.store import Store
from adapters.versions import read_versions
from app.server import tls
from app.server.database import DatabaseAddress, database_address
from app.settings.settings import Settings
from entities.access.quotas import QuotasIn
from entities.agents.bundle import AgentBundle
from services.access.authentication import Authenticator
from services.agents.tunnels import AgentTunnels, PeerListener
from services.backend import Backend
from services.clouds.sites import CloudSites
from services.cluster_backups.storage import BackupStorage
from services.clusters.credentials import ClusterConnector
from services.installation.pause import PauseCheck
from services.installation.start import installation_id, prepare
from services.records.feed import RecordFeed
from services.releases.charts import Charts

_LOOPBACK = "127.0.0.1"


@asynccontextmanager
async def open_store(settings: Settings, *, share: bool = False) -> AsyncIterator[Store]:
    """With `share`, use the embedded database of a running server rather than be refused."""
    async with (
        database_address(settings, share=share) as address,
        connect(settings, address) as store,
    ):
        yield store


@asynccontextmanager
async def connect(settings: Settings, address: DatabaseAddress) -> AsyncIterator[Store]:
    async with open_database(address.url, settings.mongo_driver) as database:
        store = Store(database)
        if address.is_unused:
            # No other process holds a lease, so old ones need not expire first.
            await Leases(store).clear()
        yield store


async def prepare_backend(
    settings: Settings, store: Store, first_secret: Callable[[], str], slot: int = 0
) -> Backend:
    """`slot` is this process's place in a pool."""
    catalogue, egress = Catalogue(settings.catalogue), settings.egress_policy()
    adapters = [
        AwsCloud(
            _text(settings.aws_endpoint_url),
            settings.aws_broker(),
            _text(settings.aws_template_url),
        ),
        GcpCloud(_text(settings.gcp_endpoint), egress),
    ]
    admission, issuers = settings.admission(), settings.issuers()
    agent_bundle = _agent_bundle(settings)
    processes, versions = settings.process_host(), read_versions(settings.versions)
    # Last, because a bad setting above must not end a first start half-way.
    key_ring = settings.key_ring or settings.directory().key_ring
    keys = await prepare(store, key_ring, first_secret, settings.masking())
    tunnels = AgentTunnels(store, keys, _peer_listener(settings, slot) if agent_bundle else None)
    await tunnels.start()
    clouds = Clouds(keys, adapters, await installation_id(store) or "")
    helm = Helm(egress, override=settings.helm_path, cache_dir=settings.cache_dir)
    feed = RecordFeed(store)
    return Backend(
        store=store,
        keys=keys,
        connector=ClusterConnector(store, keys, egress, tunnels, settings.masking(), feed),
        cloud_sites=CloudSites(store, clouds),
        charts=Charts(store, keys, catalogue, clouds, egress, helm, settings.hook_image),
        authenticator=Authenticator(store, issuers, PauseCheck()),
        admission=admission,
        processes=processes,
        versions=versions,
        backup_storage=BackupStorage(store, keys, clouds, settings.max_cluster_backup_bytes),
        local_etcd=LocalEtcd(settings.cache_dir),
        feed=feed,
        agent_bundle=agent_bundle,
        event_retention=timedelta(days=settings.event_retention_days),
        quotas=QuotasIn(
            clusters=settings.quota_clusters,
            nodes=settings.quota_nodes,
            devices=settings.quota_devices,
        ),
    )


def _peer_listener(settings: Settings, slot: int) -> PeerListener | None:
    """Through it, other processes use the agents' tunnels that end in this one."""
    if settings.role == "worker":
        return None
    if settings.mongo_url:
        port = settings.peer_port and settings.peer_port + slot
        return PeerListener(settings.host, port, settings.peer_host)
    return PeerListener(_LOOPBACK, 0, _LOOPBACK) if settings.workers > 1 else None


def _agent_bundle(settings: Settings) -> AgentBundle | None:
    path, url = settings.tls_ca_file, _text(settings.public_url)
    authority = tls.read_certificates(tls.AUTHORITY, path) if path else None
    if not url or not url.startswith("https://"):
        return None
    return AgentBundle(url, authority, settings.agent_image, program_archive())


def _text(url: AnyHttpUrl | None) -> str | None:
    return str(url).rstrip("/") if url else None
