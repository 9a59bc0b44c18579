"""The changes to a pool that replace its machines: their sizes, image and disk."""

from entities.base import Document, value_at
from entities.clouds.providers import provider_named
from entities.errors import BadInput, violations_under
from entities.machines.machine import MachineRole
from entities.node_pools.inputs import NodePoolSpecIn
from entities.node_pools.pool import NodePool
from services.clouds import catalogue
from services.clouds.sites import CloudSites, secret_at
from services.node_pools.plan import require_image, zone_and_sizes


def reshapes(sent: NodePoolSpecIn, pool: NodePool) -> bool:
    disk = provider_named(pool.place.provider).pool_in.DISK
    return (
        _image(sent, pool) != pool.template.image
        or _changes(sent, pool, disk)
        or _resizes(sent, pool)
    )


async def reshape(cloud_sites: CloudSites, pool: NodePool, sent: NodePoolSpecIn) -> None:
    """Changes this copy of the record. The paths of its violations start within the spec."""
    place, old, account = pool.place, pool.template, pool.account_name
    asked = _merged(pool.spec.block.document(), _block(sent, pool))
    block = provider_named(place.provider).pool_in.model_validate(
        asked | {"availabilityZone": old.zone}
    )
    if _resizes(sent, pool):
        region = await catalogue.require_region(cloud_sites, account, place, "region")
        offered = await catalogue.instance_types(cloud_sites, account, place)
        with violations_under(place.provider):
            BadInput.raise_for(block.lacking())
            _, sizes = zone_and_sizes(block, region, offered, ())
        pool.sizes = [size.model_copy(update={"zones": [old.zone]}) for size in sizes]
    new = catalogue.machine_spec(
        cloud_sites.clouds, MachineRole.WORKER, place, old.zone, pool.sizes[0], block.wants_gpu()
    )
    usual = max(old.disk_gib, new.disk_gib) if new.gpu and not old.gpu else old.disk_gib
    new.disk_gib = value_at(_block(sent, pool), block.DISK) or usual
    new.spot, new.image = old.spot, _image(sent, pool)
    await require_image(cloud_sites, account, new, pool.sizes)
    secret = await secret_at(cloud_sites.store, account, place)
    setattr(pool.spec, place.provider.value, block.planned(secret.block, new))
    if new.image != old.image:
        pool.spec.image = new.image
    pool.template, pool.was_reshaped = new, True


def _image(sent: NodePoolSpecIn, pool: NodePool) -> str | None:
    return pool.template.image if sent.image is None else sent.image or None


def _block(sent: NodePoolSpecIn, pool: NodePool) -> Document:
    return value_at(sent.document(), pool.place.provider) or {}


def _changes(sent: NodePoolSpecIn, pool: NodePool, path: str) -> bool:
    stored = value_at(pool.spec.block.document(), path)
    return value_at(_block(sent, pool), path) not in (None, "", stored)


def _resizes(sent: NodePoolSpecIn, pool: NodePool) -> bool:
    paths = provider_named(pool.place.provider).pool_in.SIZES
    return any(_changes(sent, pool, path) for path in paths)


def _merged(stored: Document, sent: Document) -> Document:
    return stored | {
        key: _merged(stored.get(key) or {}, value) if isinstance(value, dict) else value
        for key, value in sent.items()
        if value != ""
    }
