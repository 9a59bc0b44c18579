"""A populated account for generated requests to aim at, emptied afterwards."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import graphql

from app.server.runtime import open_store
from app.settings.settings import Settings
from resolvers.registry import build_schema
from services.cluster_backups.storage import BackupStorage
from services.installation.start import current_installation, ring_of
from tests.support.api import manifests
from tests.support.api.in_process import Api
from tests.support.api.operations import CREATE_SECRET, secret_input
from tests.support.api.root_fields import everything_of
from tests.support.api.sample_records import NAME, populate, selection_of
from tests.system.chaos.generated.tally import Tally

SERVICE = "db"
_MINE = "search: {allClusters: {matchType: exact, exact: true}}, pagination: {}"
_REMOVALS = {
    "infra_listClusterPlugins(pagination: {})": "infra_deleteClusterPlugin(name: $n, force: true)",
    f"infra_listClusters({_MINE})": "infra_deleteCluster(name: $n, cascade: true, force: true)",
    f"infra_listBYOKClusters({_MINE})": "infra_deleteBYOKCluster(name: $n)",
}


@dataclass(frozen=True)
class SampleAccount:
    admin: Api
    viewer: Api
    operator: Api
    spare_token_id: str
    """The only token that a generator is told of, so the only one that it can revoke."""
    gcp_key: str
    has_aws: bool


def root_fields(*operations):
    schema = build_schema()._schema
    types = [schema.get_root_type(graphql.OperationType(each)) for each in operations]
    return {name: field for each in types for name, field in each.fields.items()}


@cache
def selection(name):
    """All that is stored of the field's result."""
    if name == "_entities":
        return f"{{ {everything_of('BYOKCluster', links=0)} }}"
    if name in root_fields("subscription"):
        return "{ __typename }"
    return selection_of(root_fields("query", "mutation")[name].type, depth=6, links=0)


@asynccontextmanager
async def sample_account(sealed, tally):
    server = sealed.server
    admin = await server.api.new_account()
    # Motor's threads are shared by the whole process, and would stay in the namespace.
    settings = Settings(data_dir=server.data_dir, mongo_driver="pymongo")
    async with open_store(settings, share=True) as store:
        ring = ring_of(settings.directory().key_ring, await current_installation(store))
        storage = BackupStorage(store, ring, None, settings.max_cluster_backup_bytes)
        backend = SimpleNamespace(store=store, keys=ring, backup_storage=storage)
        await populate(admin, backend, sealed.gcp)
    await manifests.apply(admin, manifests.database(SERVICE) | {"clusterName": NAME})
    if keys := sealed.aws_keys:
        keys = {"accessKey": keys.access_key, "secretKey": keys.secret_key}
        block = {"authMechanism": "secret_keys", "authSecretKeys": keys}
        await admin.call(CREATE_SECRET, secret=secret_input("aws", aws=block))
    spare = await admin.one(
        'mutation { infra_createToken(token: {name: "spare", role: viewer}) { id } }'
    )
    yield SampleAccount(
        admin=admin,
        viewer=await admin.with_role("viewer"),
        operator=Api(admin.http, server.token, admin.account),
        spare_token_id=spare["id"],
        gcp_key=sealed.gcp.create_key(),
        has_aws=bool(sealed.aws),
    )
    await _read_and_empty(admin, tally)


async def _read_and_empty(api, tally):
    """Whatever was accepted must also be readable, and possible to delete."""
    afterwards = Tally()
    afterwards.faults = tally.faults
    for name, field in root_fields("query").items():
        if "pagination" in field.args:
            needed = [a for a, each in field.args.items() if graphql.is_required_argument(each)]
            values = {each: NAME if each in ("gvpn", "name") else "built" for each in needed}
            given = "".join(f', {each}: "{value}"' for each, value in values.items())
            query = f"{{ {name}(pagination: {{last: 300}}{given}) {selection(name)} }}"
            await afterwards.post(api, name, query, {})
    for listing, removal in _REMOVALS.items():
        for record in await api.nodes(
            f"{{ {listing} {{ edges {{ node {{ metadata {{ name }} }} }} }} }}"
        ):
            query, name = f"mutation ($n: String!) {{ {removal} }}", record["metadata"]["name"]
            await afterwards.post(api, removal.partition("(")[0], query, {"n": name})
