"""An account with one record of every kind, and a call of any root field that aims at them."""

import re

import graphql

from entities.base import now
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from resolvers.registry import build_schema
from services.machines.life_cycle import add_machine
from tests.support.api import (
    fleet_releases,
    fleet_upgrades,
    grants,
    kubeconfigs,
    managed_clusters,
    mirror_rules,
    plugins,
    releases,
    vpns,
    webhooks,
)
from tests.support.api.operations import (
    CREATE_DOMAIN,
    CREATE_SECRET,
    create_cluster,
    domain_input,
    kubeconfig_for,
    secret_input,
)
from tests.support.cluster_backups import stored_backup
from tests.support.seeding import WIDGETS, one_of_each_kind, seed

NAME = "sample"
MANAGED = "built"
DOMAIN = "sample.example.com"
# Nothing listens on port 1.
NOWHERE = "https://127.0.0.1:1"

_PLUGIN = {"install": plugins.pod(TOKEN="marker-secret"), "targets": {"selector": ""}}
_CHART = {"chartRepoURL": NOWHERE, "chartName": NAME, "values": {"password": "marker-secret"}}
_SAMPLES = {"domainName": DOMAIN, **_PLUGIN}
"""By the name of an argument or input field; `TYPE.field` narrows that to one input type."""
_SAMPLES |= {"HelmReleaseIn.spec": _CHART, "metadata": {"name": NAME}}
_OVERRIDE = {"clusterSelector": "env=prod", "values": {"password": "marker-secret"}}
_FLEET = _CHART | {"clusterSelector": "env=none", "overrides": [_OVERRIDE]}
_SAMPLES |= {"FleetReleaseIn.spec": _FLEET}
_UPGRADE = {"version": "1.34", "clusterSelector": "env=none"}
_SAMPLES |= {"FleetUpgradeIn.spec": _UPGRADE}
_GRANT = {"subjects": [NAME], "role": "viewer", "clusterNames": [NAME], "ttlSeconds": 3600}
_SAMPLES |= {"GrantIn.spec": _GRANT}
_WEBHOOK = webhooks.spec_for(f"{NOWHERE}/marker-secret", actions=["expired"], kinds=["Grant"])
_SAMPLES |= {"WebhookIn.spec": _WEBHOOK}
_RULE = {"resources": [WIDGETS], "fields": ["spec"]}
_SAMPLES |= {"MirrorRuleIn.spec": _RULE}
_LAYOUT = {"CIDR": "10.192.0.0/12", "allocatableCIDRSuffix": 0, "numReservedIPsForNonClusterUse": 0}
_SAMPLES |= _LAYOUT
_DOMAIN_MANIFEST = {"kind": "DomainEntry", **domain_input(DOMAIN, NAME), "displayName": "Applied"}
_SAMPLES_OF_ONE_FIELD = {
    "infra_canI": {"action": "read", "clusterName": NAME},
    "infra_restartWorkload": {"kind": "Deployment"},
    "infra_scaleWorkload": {"kind": "Deployment"},
    "infra_labelRecord": {"kind": "NodePool", "clusterName": MANAGED, "set": {"a": "b"}},
    "infra_confirmRolloutRemoval": {"clusterNames": [NAME]},
    "infra_getResource": {"resource": WIDGETS},
    "infra_draftHelmAdoption": {"chartRepoURL": NOWHERE},
    "infra_planClusterUpgrade": {"version": "1.36"},
    "infra_wait": {"timeoutSeconds": 0},
    "infra_apply": {"records": [_DOMAIN_MANIFEST]},
    "infra_compareManifests": {"records": [_DOMAIN_MANIFEST]},
    "infra_issueVPNGatewayCredential": {"clusterName": NAME},
}
_SCALARS = {"String": NAME, "ID": NAME, "Int": 1, "Boolean": False, "Map": {}}


async def populate(api, backend, gcp):
    """Returns the values that only creation reveals."""
    await create_cluster(api, NAME, kubeconfig=kubeconfig_for(NOWHERE, "marker-secret"))
    await vpns.create_vpn(api, NAME, endpoint=vpns.ENDPOINT, **_LAYOUT)
    await vpns.create_device(api, NAME, NAME)
    await seed(backend, api.account, NAME, *one_of_each_kind(NAME))
    await api.call(CREATE_DOMAIN, entry=domain_input(DOMAIN, NAME))
    keys = {"accessKey": "AKIASAMPLE", "secretKey": "marker-secret"}
    aws = {"authMechanism": "secret_keys", "authSecretKeys": keys}
    await api.call(CREATE_SECRET, secret=secret_input(NAME, aws=aws))
    plugin = plugins.plugin_input(**_PLUGIN) | {"metadata": {"name": NAME}}
    await api.call(plugins.CREATE, p=plugin)
    release = releases.release_input(NAME, **_CHART, preInstall="echo marker-secret")
    await api.call(releases.CREATE, cluster=NAME, release=release)
    await api.call(fleet_releases.CREATE, r=fleet_releases.fleet_input(NAME, **_FLEET))
    await api.call(fleet_upgrades.CREATE, u=fleet_upgrades.upgrade_input(NAME, **_UPGRADE))
    await grants.create_grant(api, NAME, **_GRANT)
    await webhooks.create_webhook(api, name=NAME, **_WEBHOOK)
    await api.call(webhooks.TEST, name=NAME)
    await mirror_rules.create_rule(api, NAME, **_RULE)
    await _build_cluster(api, backend, gcp)
    deleted = {"cluster_name": NAME, "cluster_deleted_at": now()}
    await stored_backup(backend, api.account, b"marker-secret", name=NAME, **deleted)
    (token,) = await api.nodes("{ infra_listTokens { edges { node { id } } } }")
    await kubeconfigs.issue(api, NAME)
    return token


async def _build_cluster(api, backend, gcp):
    await managed_clusters.add_gcp_secret(api, gcp)
    await api.call(managed_clusters.CREATE, c=managed_clusters.managed_input(MANAGED))
    await managed_clusters.add_pool(api, MANAGED, NAME)
    cluster = await backend.store.records(MANAGED_CLUSTERS, api.account).get({})
    spec = cluster.spec.control_plane
    await backend.store.transaction(lambda tx: add_machine(tx, cluster, spec))


def call_of(name, known):
    """A query and its variables: the required arguments, and every field a few levels down."""
    schema = build_schema()._schema
    root = schema.query_type if name in schema.query_type.fields else schema.mutation_type
    field = root.fields[name]
    variables = sample_arguments(name, known)
    declared = ", ".join(f"${each}: {field.args[each].type}" for each in variables)
    passed = ", ".join(f"{each}: ${each}" for each in variables)
    declared, passed = (f"({text})" if text else "" for text in (declared, passed))
    selection = selection_of(field.type, depth=6, links=1)
    return f"{root.name.lower()} {declared} {{ {name}{passed} {selection} }}", variables


def sample_arguments(name, known):
    schema = build_schema()._schema
    roots = (schema.query_type, schema.mutation_type, schema.subscription_type)
    field = next(root.fields[name] for root in roots if name in root.fields)
    samples = _SAMPLES | _SAMPLES_OF_ONE_FIELD.get(name, {}) | known
    if re.search(r"NodePool|(add|remove)Node", name):
        samples |= {"clusterName": MANAGED}
    if re.search(r"_[a-z]+Cluster$", name):
        samples |= {"name": MANAGED}
    return _sample_fields(field.args, samples)


def _sample_fields(fields, samples, type_name=""):
    values = {}
    for name, field in fields.items():
        if key := next((k for k in (f"{type_name}.{name}", name) if k in samples), None):
            values[name] = samples[key]
        elif graphql.is_non_null_type(field.type):
            values[name] = _sample(field.type.of_type, samples)
    return values


def _sample(type_, samples):
    if graphql.is_list_type(type_):
        return []
    if graphql.is_enum_type(type_):
        return next(iter(type_.values))
    if graphql.is_input_object_type(type_):
        return _sample_fields(type_.fields, samples, type_.name)
    return _SCALARS[type_.name]


def selection_of(type_, depth, links):
    """`links` is how many further records a path may lead through."""
    named = graphql.get_named_type(type_)
    if graphql.is_leaf_type(named):
        return ""
    parts = []
    # Of a union, only the type: its members' fields may not merge.
    for name, field in getattr(named, "fields", {}).items():
        inner = getattr(graphql.get_named_type(field.type), "fields", {})
        is_link = "id" in named.fields and bool({"edges", "accountName"} & inner.keys())
        if not inner or (depth and links >= is_link):
            parts.append(f"{name} {selection_of(field.type, depth - 1, links - is_link)}")
    return f"{{ __typename {' '.join(parts)} }}"
