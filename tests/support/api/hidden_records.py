"""An account in which a guest holds one namespace of one cluster, and all else is marked."""

from dataclasses import dataclass
from enum import Enum

from entities.base import now, value_at
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.clouds.cloud import CloudResource
from entities.clouds.site import SITES
from entities.clusters.cluster import BYOK_CLUSTERS, CLUSTERS
from entities.records.conditions import In
from entities.records.kind import NAME as NAME_PATH
from entities.records.record import new_id
from entities.registry import KINDS
from tests.support.api import grants, releases
from tests.support.api.every_read import OWN
from tests.support.api.in_process import Api
from tests.support.api.limited_releases import record_as_bound
from tests.support.api.sample_records import MANAGED, NAME, NOWHERE, populate
from tests.support.seeding import dump, manifest, one_of_each_kind, pod, seed

MARKER = "markedashidden"
_IN_A_NAMESPACE = {"Pod", "PersistentVolumeClaim", "Service", "HelmRelease", "Workload"}
_IN_A_NAMESPACE |= {"Ingress", "WarningEvent"}
_IN_A_NAMESPACE |= {"InstalledRelease", "TlsCertificate", "Resource"}
_SHOWN_OF_THE_CLUSTER = (
    *("id", "accountName", "displayName", "createdBy.", "lastUpdatedBy.", "metadata.name"),
    *("clusterDNSSuffix", "messageQueueTopicName"),
    *("spec.cloudProvider", "spec.region", "spec.version", "spec.dnsDomain"),
    # Not shown, but a model must be able to load these.
    *("sealed", "spec.podCIDR", "spec.serviceCIDR"),
)


@dataclass
class Account:
    backend: object
    guest: Api
    cluster: str
    known: dict
    hidden: dict
    """The documents, by kind."""
    unmarked: dict
    """What the marked paths of the cluster's record held."""

    @property
    def markers(self):
        ids = (each["_id"] for found in self.hidden.values() for each in found)
        return [MARKER, "marker-secret", *ids]

    def records(self, kind):
        return self.backend.store.records(kind, self.guest.account)

    async def rewrite_hidden(self):
        """Changes each hidden record, and replaces it with a copy."""
        for kind, found in self.hidden.items():
            await self.records(kind).set_each([({"_id": it["_id"]}, {"x": 1}) for it in found])
        await self._delete_hidden()
        for kind, found in self.hidden.items():
            copies = [each | dict.fromkeys(("_id", "id"), new_id()) for each in found]
            await self.backend.store.collection(kind).insert_many(copies)
            found += copies

    async def remove_hidden(self):
        await self._delete_hidden()
        await self.records(CLUSTERS).set({NAME_PATH: self.cluster}, self.unmarked)

    async def _delete_hidden(self):
        for kind, found in self.hidden.items():
            await self.records(kind).delete({"_id": In([each["_id"] for each in found])})


async def account_with_a_guest(admin, backend, gcp, cluster):
    known = await populate(admin, backend, gcp)
    for each in (NAME, MANAGED):
        await _fill(admin, backend, each)
    await _add_machines_without_records(admin, backend)
    guest = await grants.guest_with(admin, clusterNames=[cluster], namespaces=[OWN])
    stored, hidden = await dump(backend, admin.account), {}
    for kind in KINDS:
        documents = stored[kind.collection]
        if found := [each for each in documents if not _stays(kind, each, cluster, guest.name)]:
            hidden[kind] = [each | {"displayName": MARKER} for each in found]
            marks = [({"_id": each["_id"]}, {"displayName": MARKER}) for each in found]
            await backend.store.records(kind, admin.account).set_each(marks)
    unmarked = await _mark(admin, backend, cluster)
    groups = (f"fleetgraph:member:{each}" for each in (OWN, MARKER))
    await record_as_bound(backend, admin, cluster, *groups)
    return Account(backend, guest, cluster, known, hidden, unmarked)


def _stays(kind, record, cluster, guest):
    """What the guest holds, and what lets it in. This repeats no rule of the server's."""
    name = value_at(record, kind.name_path)
    if kind.name in ("Account", "Token", "Grant"):
        return name in (guest, record["accountName"])
    if kind is CLUSTERS:
        return name == cluster
    type_ = record.get("subjectKind", kind.name)
    is_held = type_ in (*_IN_A_NAMESPACE, "Namespace") and name.startswith(OWN)
    return is_held and record["clusterName"] == cluster


async def _fill(admin, backend, cluster):
    """Also a node and a volume with the namespace's name, which its pod and claim link to."""
    lost = manifest("PersistentVolumeClaim", "lost", {}, NAME) | {"status": {"phase": "Lost"}}
    others = one_of_each_kind(NAME) if cluster == MANAGED else []
    own = [*one_of_each_kind(OWN), pod(f"{OWN}-too", OWN)]
    await seed(backend, admin.account, cluster, lost, *others, *own)
    for name, namespace in ((OWN, OWN), ("theirs", NAME)):
        release = releases.release_input(name, namespace, chartRepoURL=NOWHERE, chartName=OWN)
        await admin.call(releases.CREATE, cluster=cluster, release=release)


async def _add_machines_without_records(admin, backend):
    sites = backend.store.records(SITES, admin.account)
    site = await sites.get({})
    owner = {"accountName": admin.account, "clusterId": site.cluster_id, "clusterName": MANAGED}
    resource = CloudResource(provider="gcp", region="r", type="disk", id=MARKER, **owner)
    instance = {"id": MARKER, "name": MARKER, "state": "running", "zone": "z", "instanceType": "t"}
    found = {"resources": [resource.document()], "instances": [instance]}
    await sites.set({"_id": site.id}, found)


async def _mark(admin, backend, cluster):
    """Adds the marker to every text of the cluster's record that is not listed as shown."""
    kind = BYOK_CLUSTERS if cluster == NAME else MANAGED_CLUSTERS
    records, key = backend.store.records(kind, admin.account), {NAME_PATH: cluster}
    failing = {"state": "errored-during-reconcilation", "generation": 1, "startedAt": now()}
    status = {
        "checkList": [{"name": "connection", "title": "Reach it", "debug": False, "hide": False}],
        "checks": {"connection": failing | {"message": "No.", "error": "No."}},
        "failure": {"check": "connection", "message": "No.", "since": now()},
        "message": {"RawMessage": "No."},
        "reason": "No.",
        "plugins": {"billing": {"plan": "large"}},
    }
    filled = {f"status.{path}": value for path, value in status.items()}
    filled |= {"syncStatus.error": "No.", "metadata.annotations": {"note": "text"}}
    await records.set(key, filled | {"endpoint": NOWHERE})
    shown = (*_SHOWN_OF_THE_CLUSTER, "status.checks.connection.reason")
    texts = _texts((await records.get(key)).model_dump(by_alias=True))
    unmarked = {path: text for path, text in texts if not path.startswith(shown)}
    await records.set(key, {path: text + MARKER for path, text in unmarked.items()})
    return unmarked


def _texts(document, prefix=""):
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _texts(value, f"{prefix}{key}.")
        elif isinstance(value, str) and not isinstance(value, Enum):
            yield f"{prefix}{key}", value
