"""Gateways' credentials: issuing them, and finding the gateway behind one."""

import hmac

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.accounts import secret_digest
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.errors import AlreadyExists, BadInput, Conflict, Forbidden, Unauthenticated
from entities.events.event import AuditAction
from entities.vpns.gateway import (
    VPN_GATEWAYS,
    CredentialRequest,
    VPNGateway,
    gateway_id_in,
    new_credential,
)
from entities.vpns.service_address import gateway_address
from entities.vpns.vpn import VPNS, GlobalVPN
from services.clusters.membership import hold_cluster
from services.records import records
from services.vpns.changes import hold_vpn, replace_key

_REFUSED = (
    "This is no gateway's credential. It may have been rotated, or deleted with its VPN or "
    "cluster. `infra_issueVPNGatewayCredential` makes another."
)


async def issue_credential(
    store: Store, keys: KeyRing, caller: Caller, wanted: CredentialRequest
) -> Document:
    # A hub is given the VPN's private key, and sees all its traffic.
    action = Action.ISSUE_CLUSTER_GATEWAY if wanted.cluster_name else Action.ISSUE_HUB_GATEWAY
    caller.require(action, wanted.cluster_name)
    if wanted.rotate_key and wanted.cluster_name:
        raise BadInput.at(
            "rotateKey", "is for a hub; a cluster's gateway loses its key by `rotate`"
        )

    async def issue(tx: Store) -> Document:
        cluster = await _cluster(tx, caller, wanted)
        vpn = await hold_vpn(keys, tx, caller, cluster.global_vpn if cluster else wanted.gvpn)
        gateways = tx.records(VPN_GATEWAYS, caller.scope)
        gateway = _new_gateway(caller, vpn, cluster)
        before = await gateways.get(VPN_GATEWAYS.key_of(gateway.document()))
        secret = new_credential(before.id if before else gateway.id)
        gateway.digest = secret_digest(secret)
        if before is None:
            await gateways.insert(gateway)
        elif wanted.rotate:
            # Clear what the previous holder reported. Without its key, the hub disconnects it.
            kept = {"id", "created_by", "creation_time", "record_version"}
            gateway = gateway.model_copy(update={name: getattr(before, name) for name in kept})
            gateway = gateway.revised(caller.author)
            await gateways.save(before, gateway)
        else:
            raise AlreadyExists(
                f"The {gateway.display_name} has a credential already. Pass rotate: true to "
                "replace it, which stops the gateway that uses it."
            )
        if wanted.rotate_key:
            await replace_key(keys, tx, caller, vpn)
        action = AuditAction.ROTATE if before else AuditAction.ISSUE_CREDENTIAL
        await records.audit(tx, caller, action, VPN_GATEWAYS, gateway.document())
        return {"secret": secret, "gateway": gateway.document()}

    return await store.transaction(issue)


async def authenticate(store: Store, secret: str, *, as_hub: bool) -> tuple[VPNGateway, GlobalVPN]:
    gateway_id = gateway_id_in(secret)
    found = await store.across_accounts(VPN_GATEWAYS, {"_id": gateway_id}) if gateway_id else []
    if not found or not hmac.compare_digest(found[0]["digest"], secret_digest(secret)):
        raise Unauthenticated(_REFUSED)
    gateway = VPNGateway.model_validate(found[0])
    vpn = await store.records(VPNS, gateway.account_name).get({"_id": gateway.vpn_id})
    # Check again, or a hub that called during a rotation could get the VPN's next key.
    holder = {"_id": gateway.id, "digest": gateway.digest}
    if vpn is None or (as_hub and not await store.across_accounts(VPN_GATEWAYS, holder, ("_id",))):
        raise Unauthenticated(_REFUSED)
    if as_hub != (gateway.cluster_name is None):
        remedy = f"with --cluster {gateway.cluster_name}" if as_hub else "without --cluster"
        raise Forbidden(
            f"This credential is for the {gateway.display_name}. Run `fleetgraph gateway` {remedy}."
        )
    return gateway, vpn


async def _cluster(tx: Store, caller: Caller, wanted: CredentialRequest) -> ClusterRecord | None:
    if not wanted.cluster_name:
        return None
    cluster = await hold_cluster(tx, caller, wanted.cluster_name)
    if wanted.gvpn and wanted.gvpn != cluster.global_vpn:
        raise BadInput.at("gvpn", f"is not the cluster's VPN, {cluster.global_vpn!r}; leave it out")
    if not cluster.cluster_svc_cidr:
        raise Conflict(
            f"The cluster {wanted.cluster_name!r} has no block of addresses in the VPN "
            f"{cluster.global_vpn!r}. Its clusterSvcCIDRUnavailableReason says why."
        )
    return cluster


def _new_gateway(caller: Caller, vpn: GlobalVPN, cluster: ClusterRecord | None) -> VPNGateway:
    name = cluster.metadata.name if cluster else None
    return VPNGateway(
        account_name=caller.account,
        display_name=f"gateway of cluster {name}" if name else f"hub of VPN {vpn.metadata.name}",
        created_by=caller.author,
        global_vpn_name=vpn.metadata.name,
        vpn_id=vpn.id,
        cluster_name=name,
        cluster_id=cluster.id if cluster else None,
        address=gateway_address(cluster.cluster_svc_cidr) if cluster else vpn.gateway_address,
        digest="",
    )
