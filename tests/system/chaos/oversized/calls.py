"""GraphQL requests. The larger size of each is about the most that a request can carry."""

import json

from tests.support.api import managed_clusters, manifests, node_pools, plugins, releases, vpns
from tests.support.api.operations import cluster_input, secret_input
from tests.support.api.sample_records import NAME, NOWHERE
from tests.system.chaos.generated.mutated_calls import written
from tests.system.chaos.oversized.capped import MIB, Limit

_LONG = 4 * MIB - 50_000
_MANY = 99_900
_MANY_OBJECTS = 9_990
_TOO_MUCH_YAML = "more than 100,000 values or 4,000,000 characters"


def query(text, **variables):
    return json.dumps({"query": text, "variables": variables}, separators=(",", ":")).encode()


def _call(field, **given):
    text, variables = written(f"infra_{field}", given, briefly=True)
    return query(text, **variables)


def _nested(opening, middle, closing, depth):
    return opening * depth + middle + closing * depth


def _fan_out(levels, leaf="role"):
    spreads = (f"fragment F{n + 1} on Me {{ ...F{n} ...F{n} }}" for n in range(levels))
    return f"{{ infra_me {{ ...F{levels} }} }} fragment F0 on Me {{ {leaf} }} {' '.join(spreads)}"


def _alias_bomb(levels, form="[{}]"):
    lines = (f"a{n + 1}: &a{n + 1} {form.format(','.join([f'*a{n}'] * 9))}" for n in range(levels))
    return "\n".join(["a0: &a0 {k: 1}", *lines])


def _each(template, count):
    return " ".join(template.format(n) for n in range(count))


def _keys(count, prefix="k"):
    return {f"{prefix}{n}": "" for n in range(count)}


def _attach(**fields):
    return _call("createBYOKCluster", cluster=cluster_input("new") | fields)


def _change(**given):
    return _call("updateBYOKCluster", clusterName=NAME, **given)


def _search(**search):
    return _call("listBYOKClusters", search=search)


def _one_of(values):
    return _search(text={"matchType": "array", "array": values})


def _cluster(**spec):
    return _call("createCluster", cluster=managed_clusters.managed_input(spec=spec))


def _pool(most=1, **spec):
    block = {} if "aws" in spec else {"gcp": node_pools.on_gcp()}
    pool = node_pools.pool_input("new", most=most, **block, **spec)
    return _call("createNodePool", clusterName=NAME, pool=pool)


def _release(**spec):
    release = releases.release_input("new", chartRepoURL=NOWHERE, chartName="app", **spec)
    return _call("createHelmRelease", clusterName=NAME, release=release)


def _plugin(**spec):
    return _call("createClusterPlugin", plugin=plugins.plugin_input(**spec))


def _service(**fields):
    service = {"category": "databases", "template": "postgresql", "metadata": {"name": "db"}}
    return _call("installManagedService", clusterName=NAME, service=service | {"fields": fields})


def _files(*texts):
    return _call("apply", files=[{"name": "fleet.yaml", "text": each} for each in texts])


def _mirror(urls=1):
    return {"registry": "a.invalid", "endpoints": [NOWHERE] * urls}


def _gcp_key(text):
    secret = secret_input("new", "gcp", gcp={"serviceAccountJSON": text})
    return _call("createProviderSecret", secret=secret)


def _entries(most):
    return f"at most {most} entries"


def _characters(most):
    return f"at most {most} characters"


_WAIT = 'a{}: infra_wait(kind: BYOKCluster, name: "a") {{ __typename }}'
_PAGES = """{ infra_listBYOKClusters(pagination: {first: %d}) { edges { node {
  pluginInstallations(pagination: {first: 1000}) { edges { cursor } }
} } } }"""

REQUESTS = {
    "body": Limit(lambda n: query("{ __typename }").ljust(n), 4 * MIB + 1, 64 * MIB, "4194304"),
    "JSON depth": Limit(
        lambda n: _nested("[", "1", "]", n).encode(), 101, 2 * MIB - 1, "100 levels"
    ),
    "tokens": Limit(lambda n: query(f"{{{' a' * (n - 2)}}}"), 20_001, _LONG // 2, "20000 tokens"),
    "comments": Limit(lambda n: query("#\n" * n + "{ a }"), 20_001, _LONG // 3, "20000 tokens"),
    "depth": Limit(lambda n: query(_nested("{a", "", "}", n)), 21, _LONG // 3, "QUERY_DEPTH"),
    "depth of a literal": Limit(
        lambda n: query(f"{{ a(b: {_nested('[', '', ']', n)}) }}"), 2000, _LONG // 2, "QUERY_DEPTH"
    ),
    "aliases": Limit(
        lambda n: query(f"{{ {_each('a{}: __typename', n)} }}"), 201, 6000, "200 aliases"
    ),
    "aliases in fragments": Limit(lambda n: query(_fan_out(n, "a: role")), 8, 100, "200 aliases"),
    "fragment fan-out": Limit(lambda n: query(_fan_out(n)), 19, 1900, "QUERY_(COST|DEPTH)"),
    "repeated fields": Limit(
        lambda n: query(f"{{ {'infra_me { role } ' * n} }}"), 1000, 4900, "repeats fields"
    ),
    "nested pages": Limit(lambda n: query(_PAGES % n), 250, 2**31 - 1, "QUERY_COST"),
    "waits": Limit(lambda n: query(f"{{ {_each(_WAIT, n)} }}"), 26, 200, "25 waits"),
    "length of a wait": Limit(
        lambda n: _call("wait", kind="BYOKCluster", name=NAME, timeoutSeconds=n),
        3601,
        2**31 - 1,
        "at most 3600",
    ),
    "JSON values": Limit(
        lambda n: query("{ __typename }", a=[[]] * n), 99_997, _LONG // 3, "100,000 values"
    ),
    "input objects": Limit(
        lambda n: _release(jobVars={"tolerations": [{}] * n}), 10_001, _MANY, "10,000 input objects"
    ),
    "filter values": Limit(lambda n: _one_of([1] * n), 10_001, _MANY, _entries(10_000)),
    "filter bytes": Limit(lambda n: _one_of(["a" * n]), 2 * MIB, _LONG, "2 MiB"),
    "representations": Limit(
        lambda n: query(
            "query ($r: [_Any!]!) { _entities(representations: $r) { __typename } }", r=[{}] * n
        ),
        10_001,
        _MANY,
        f"{_entries(10_000)}|QUERY_COST",
    ),
    "fleet summary": Limit(lambda n: _call("fleetSummary", limit=n), 1001, None, "at most 1000"),
}

RECORDS = {
    "name": Limit(lambda n: _attach(metadata={"name": "a" * n}), 64, _LONG, "1 to 63"),
    "release name": Limit(lambda n: _release(releaseName="a" * n), 54, None, "at most 53"),
    "display name": Limit(lambda n: _change(displayName="a" * n), 1001, _LONG, _characters(1000)),
    "regex": Limit(
        lambda n: _search(text={"matchType": "regex", "regex": "(" * n}),
        1001,
        _LONG,
        _characters(1000),
    ),
    "labels": Limit(lambda n: _change(labels=_keys(n)), 257, _MANY, _entries(256)),
    "wrong labels": Limit(lambda n: _change(labels=_keys(n, "?")), 257, _MANY, _entries(256)),
    "selector": Limit(lambda n: _search(labels="," * n), 4097, _LONG, _characters(4096)),
    "annotation": Limit(lambda n: _change(annotations={"a": "a" * n}), MIB // 4, _LONG, "262144"),
    "wrong annotations": Limit(
        lambda n: _change(annotations=_keys(n, "?")), 50_000, _MANY, "262144|a key is"
    ),
    "kubeconfig": Limit(lambda n: _attach(kubeconfig="a" * n), MIB + 1, _LONG, _characters(MIB)),
    "GCP key": Limit(lambda n: _gcp_key("[" * n), 65_537, _LONG, _characters(65_536)),
    "kubeconfig values": Limit(
        lambda n: _attach(kubeconfig=f"[{'1,' * n}]"), 100_000, 500_000, _TOO_MUCH_YAML
    ),
    "kubeconfig depth": Limit(
        lambda n: _attach(kubeconfig=_nested("[", "", "]", n)), 65, 500_000, "64 levels"
    ),
    "kubeconfig alias bomb": Limit(
        lambda n: _attach(kubeconfig=_alias_bomb(n)), 5, 60, _TOO_MUCH_YAML
    ),
    "apiCIDRs": Limit(lambda n: _cluster(apiCIDRs=[""] * n), 41, _MANY, _entries(40)),
    "mirrors": Limit(
        lambda n: _cluster(registryMirrors=[_mirror()] * n), 9, _MANY_OBJECTS, _entries(8)
    ),
    "a mirror's URLs": Limit(
        lambda n: _cluster(registryMirrors=[_mirror(n)]), 4, _MANY, _entries(3)
    ),
    "admission plugins": Limit(
        lambda n: _cluster(plugins=[{"name": "a"}] * n), 33, _MANY_OBJECTS, _entries(32)
    ),
    "a plugin's parameters": Limit(
        lambda n: _cluster(plugins=[{"name": "a", "parameters": _keys(n)}]),
        65,
        _MANY,
        _entries(64),
    ),
    "a plugin's parameter": Limit(
        lambda n: _cluster(plugins=[{"name": "a", "parameters": {"a": "a" * n}}]),
        4097,
        _LONG,
        _characters(4096),
    ),
    "machines": Limit(_pool, 1001, 2**31 - 1, "at most 1000"),
    "node labels": Limit(lambda n: _pool(nodeLabels=_keys(n)), 257, _MANY, _entries(256)),
    "taints": Limit(
        lambda n: _pool(nodeTaints=[{"key": key, "effect": "NoSchedule"} for key in _keys(n)]),
        65,
        _MANY_OBJECTS,
        _entries(64),
    ),
    "instance types": Limit(
        lambda n: _pool(aws=node_pools.spot(gpuNode={"instanceTypes": ["a"] * n})),
        101,
        _MANY,
        _entries(100),
    ),
    "named clusters": Limit(
        lambda n: _plugin(targets={"clusterNames": ["?"] * n}), 10_001, _MANY, _entries(10_000)
    ),
    "a pod's text": Limit(
        lambda n: _plugin(install=plugins.pod("a" * n)), MIB // 2, _LONG, "512 KiB|524288"
    ),
    "template text": Limit(lambda n: _service(username="a" * n), 10_001, _LONG, "10,000 char"),
    "further networks": Limit(
        lambda n: _call("createGlobalVPN", gvpn=vpns.vpn_input(nonClusterUseAllowedIPs=[""] * n)),
        101,
        _MANY,
        _entries(100),
    ),
    "hook": Limit(lambda n: _release(preInstall="a" * n), 131_073, _LONG, _characters(131_072)),
    "tolerations": Limit(
        lambda n: _release(jobVars={"tolerations": [{}] * n}), 257, _MANY_OBJECTS, _entries(256)
    ),
    "Helm's timeout": Limit(lambda n: _release(timeoutSeconds=n), 86_401, None, "at most 86400"),
    "valuesYaml depth": Limit(
        lambda n: _release(valuesYaml="a:\n" + "- " * n), 200, 10**6, "200 levels"
    ),
    "valuesYaml values": Limit(
        lambda n: _release(valuesYaml=f"a: [{'1,' * n}]"), 100_000, _LONG // 2, "100,000 values"
    ),
    "valuesYaml alias bomb": Limit(
        lambda n: _release(valuesYaml=_alias_bomb(n)), 5, 150, "aliases that multiply"
    ),
}

APPLIES = {
    "manifests": Limit(lambda n: _call("apply", records=[{}] * n), 501, _MANY, _entries(500)),
    "manifests in a file": Limit(lambda n: _files("---\n{}\n" * n), 501, _MANY, "takes 500"),
    "files": Limit(lambda n: _files(*[""] * n), 501, _MANY_OBJECTS, _entries(500)),
    "values in a file": Limit(lambda n: _files("- 1\n" * n), 100_000, 800_000, _TOO_MUCH_YAML),
    "values in all files": Limit(
        lambda n: _files(*[f"a: [{'1,' * 60_000}]"] * n), 2, 30, _TOO_MUCH_YAML
    ),
    "characters": Limit(lambda n: _files("a" * n), 4_000_001, _LONG, _TOO_MUCH_YAML),
    "characters in aliases": Limit(
        lambda n: _files(f"a: &a {'a' * n}\nb: [*a, *a, *a]"), 10**6, 3_900_000, _TOO_MUCH_YAML
    ),
    "manifest depth": Limit(lambda n: _files("- " * n + "a"), 64, 10**6, "64 levels"),
    "depth at the end": Limit(
        lambda n: _files("- 1\n" * n + "- " * 64 + "a"), 1, _MANY, "64 levels"
    ),
    "manifest alias bomb": Limit(lambda n: _files(_alias_bomb(n)), 5, 60, _TOO_MUCH_YAML),
    "merge bomb": Limit(lambda n: _files(_alias_bomb(n, "{{<<: [{}]}}")), 5, 25, _TOO_MUCH_YAML),
    "a bomb in each file": Limit(lambda n: _files(*[_alias_bomb(9)] * n), 2, 500, _TOO_MUCH_YAML),
    "unknown keys": Limit(
        lambda n: _call("apply", records=[manifests.attached(**_keys(n))]),
        51,
        _MANY,
        "not a known key",
    ),
    "wrong types": Limit(
        lambda n: _call("apply", records=[manifests.managed(spec={"apiCIDRs": [1] * n})]),
        51,
        _MANY,
        "must be a string",
    ),
}

CALLS = REQUESTS | RECORDS | APPLIES
