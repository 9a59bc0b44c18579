"""Showing devices' private keys, to their owners alone."""

from collections.abc import Sequence

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.events.event import AuditAction
from entities.records.conditions import In
from entities.vpns.device import VPN_DEVICES
from entities.vpns.wireguard import WireGuardSecret
from services.backend import Backend
from services.records import records


def why_hidden(caller: Caller, device: Document) -> str | None:
    owner = device["createdBy"]
    if not caller.is_subject(owner["userId"]):
        return f"Only the device's owner, {owner['userName']!r}, may read its configuration."
    if not caller.may(Action.READ_DEVICE_KEY):
        return "A viewer sees no secret. Use a token with the role member."
    return None


async def read_private_keys(
    backend: Backend, caller: Caller, device_ids: Sequence[str]
) -> list[str | None]:
    """Each device's key, or None where the server has none or the caller may not see it. One
    transaction audits them all, once each, before any is shown."""

    async def read(tx: Store) -> dict[str, str]:
        shown: dict[str, str] = {}
        stored = tx.records(VPN_DEVICES, caller.scope)
        for device in await stored.all({"_id": In(device_ids)}):
            document = device.document()
            if why_hidden(caller, document):
                continue
            if secret := backend.keys.open(device, WireGuardSecret):
                await records.audit(tx, caller, AuditAction.READ_CREDENTIAL, VPN_DEVICES, document)
                shown[device.id] = secret.private_key
        return shown

    found = await backend.store.transaction(read)
    return [found.get(each) for each in device_ids]
