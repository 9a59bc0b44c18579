"""Finding the holder and the cluster of a proxied request."""

from dataclasses import dataclass
from datetime import datetime

from adapters.mongo.kubeconfigs import find_with_token_and_cluster
from adapters.mongo.store import Store
from adapters.oidc import Issuers
from entities.access.accounts import Token, secret_digest
from entities.access.issuers import Identity
from entities.base import Document, now
from entities.clusters.cluster import ClusterRecord
from entities.errors import Forbidden, NotFound, Unauthenticated
from entities.kubeconfigs.credential import KUBECONFIG_PREFIX, KUBECONFIGS
from services.access import sessions

_RENEW = "Get a new one with `fleetgraph kubeconfig`."


@dataclass(frozen=True)
class Presented:
    holder: Token | Identity
    cluster: ClusterRecord
    expires_at: datetime

    def has_expired(self) -> bool:
        holder = self.holder
        return self.expires_at <= now() or (isinstance(holder, Token) and holder.has_expired())


async def check(
    store: Store, issuers: Issuers, secret: str, account: str, cluster_name: str
) -> Presented:
    if not secret.startswith(KUBECONFIG_PREFIX):
        raise Unauthenticated(
            "The Kubernetes proxy takes only the credential of a kubeconfig from "
            "`fleetgraph kubeconfig`, and no API token or JWT."
        )
    found = await find_with_token_and_cluster(store, account, secret_digest(secret), cluster_name)
    if found is None or found["expiresAt"] <= now():
        raise Unauthenticated(f"The kubeconfig has expired or was revoked. {_RENEW}")
    if (holder := _holder(issuers, found)) is None:
        raise Unauthenticated(f"The token or sign-in behind the kubeconfig has ended. {_RENEW}")
    if not found["hasName"]:
        raise Forbidden(f"The kubeconfig was not issued for cluster {cluster_name!r}. {_RENEW}")
    if not found["clusters"]:
        raise NotFound(f"The cluster {cluster_name!r} that this kubeconfig is for was deleted.")
    if not found.get("firstUsedAt"):
        await store.records(KUBECONFIGS, account).set({"_id": found["_id"]}, {"firstUsedAt": now()})
    return Presented(holder, ClusterRecord.model_validate(found["clusters"][0]), found["expiresAt"])


def _holder(issuers: Issuers, found: Document) -> Token | Identity | None:
    if claims := found.get("claims"):
        return sessions.admitted_identity(issuers, claims)
    tokens = map(Token.model_validate, found["tokens"])
    return next((each for each in tokens if not each.has_expired()), None)
