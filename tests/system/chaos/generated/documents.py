"""Cursors, kubeconfigs and manifests: good ones, damaged in their structure or in their text."""

import base64
import json

import yaml

from tests.support.api import manifests
from tests.support.api.operations import cluster_input, kubeconfig_for
from tests.support.api.sample_records import NAME, NOWHERE
from tests.support.pki import Authority
from tests.system.chaos.generated import odd_values
from tests.system.chaos.generated.mutated_calls import written
from tests.system.chaos.generated.sample_account import sample_account
from tests.system.chaos.generated.tally import a_few_at_once

_LISTS = ("infra_listBYOKClusters", "infra_listEvents", "infra_listPods", "infra_listTokens")
_YAML = (
    *("&a ", "*a", "<<: ", "<<: *a\n", "!!binary ", "!!int ", "!!float ", "!!set ", "!x ", "? "),
    *("\n---\n", "\n...\n", "%YAML 1.1\n---\n", "%TAG ! x\n", "|\n", ">9\n", "- ", ": ", "#", "\t"),
    *("[", "{", '"', "'", '"\\ud800"', '"\\U00110000"', '"\\0"', ".inf", "0o9", "0x_", "1:2", "="),
    *("!!bool ", "!!null ", "!!timestamp ", "!!map ", "!!seq ", "!!str ", "9" * 5000, "\0", "\x85"),
)
_APPLIES_PER_ACCOUNT = 400


async def send_cursors(sealed, chance, tally, count):
    async with sample_account(sealed, tally) as sample:
        good = []
        for name in _LISTS:
            query = f"""query ($p: CursorPaginationIn) {{
              {name}(pagination: $p) {{ totalCount pageInfo {{ endCursor }} edges {{ cursor }} }}
            }}"""
            orders = ("_id", "creationTime") + ("updateTime", "displayName") * ("Ev" not in name)
            for page in (
                {"orderBy": o, "sortDirection": d} for o in orders for d in ("ASC", "DESC")
            ):
                cursor = (await sample.admin.one(query, p=page))["pageInfo"]["endCursor"]
                good.append((name, query, page, cursor))

        def request():
            name, query, page, cursor = chance.choice(good)
            ends = chance.choice((["after"], ["before"], ["after", "before"]))
            page = page | {end: _damaged_cursor(chance, cursor) for end in ends}
            return tally.post(sample.admin, name, query, {"p": page})

        await a_few_at_once(request() for _ in range(count))


def _damaged_cursor(chance, cursor):
    parts, roll = json.loads(base64.urlsafe_b64decode(cursor + "==")), chance.random()
    if roll < 0.2:
        return odd_values.text(chance, cursor)
    if roll < 0.4:
        parts = odd_values.damaged(chance, parts)
    else:
        parts[chance.choice((1, 2))] = chance.choice(
            chance.choice((odd_values.DATES, odd_values.TEXTS))
        )
    return base64.urlsafe_b64encode(json.dumps(parts).encode()).decode().rstrip("=")


async def send_kubeconfigs(sealed, chance, tally, count):
    good = _kubeconfigs()
    async with sample_account(sealed, tally) as sample:

        def request(number):
            text = _damaged_text(chance, chance.choice(good))
            name, given = "infra_updateBYOKCluster", {"clusterName": NAME, "kubeconfig": text}
            # A new cluster's reconciler is sure to try it; an update may be overtaken.
            if number % 2:
                cluster = cluster_input(f"new-{number}", kubeconfig=text)
                name, given = "infra_createBYOKCluster", {"cluster": cluster}
            return tally.post(sample.admin, name, *written(name, given))

        await a_few_at_once(map(request, range(count)))


def _kubeconfigs():
    authority = Authority()
    client = authority.client("someone")
    pems = authority.pem, client.certificate_pem, client.key_pem
    trusted, certificate, key = (base64.b64encode(each.encode()).decode() for each in pems)
    acting = {"as": "other", "as-uid": "1", "as-groups": ["a"], "as-user-extra": {"k": ["v"]}}
    variants = (
        (
            {"certificate-authority-data": trusted},
            {"client-certificate-data": certificate, "client-key-data": key},
        ),
        (
            {"tls-server-name": "a.invalid", "proxy-url": "http://u:p@127.0.0.1:1"},
            {"token": "t"} | acting,
        ),
        ({"insecure-skip-tls-verify": True}, {"username": "u", "password": "p"}),
    )
    return [
        json.loads(kubeconfig_for(NOWHERE, **cluster)) | {"users": [{"name": "only", "user": user}]}
        for cluster, user in variants
    ]


async def send_manifests(sealed, chance, tally, count):
    good = manifests.one_of_every_kind(sealed.gcp)
    for start in range(0, count, _APPLIES_PER_ACCOUNT):
        async with sample_account(sealed, tally) as sample:
            # The sample account has the last, the key for Google Cloud.
            await manifests.apply(sample.admin, *good[:-1])
            await a_few_at_once(
                _apply(chance, tally, sample.admin, good, number)
                for number in range(min(_APPLIES_PER_ACCOUNT, count - start))
            )


def _apply(chance, tally, api, good, number):
    manifest = chance.choice(good)
    if chance.random() < 0.4 and manifest["kind"] != "DomainEntry":
        manifest = manifest | {"metadata": {"name": f"new-{number}"}}
    if chance.random() < 0.3:
        common = {"labels": {"a.b/c": "d"}, "annotations": {"e": "f"}}
        manifest = manifest | {"displayName": "A", "metadata": manifest["metadata"] | common}
    if chance.random() < 0.4:
        given = {"records": [odd_values.damaged(chance, manifest)]}
    else:
        given = {"files": [{"name": "fleet.yaml", "text": _damaged_text(chance, manifest)}]}
    # A dry run has its violations in its result, and would always count as past validation.
    return tally.post(api, "infra_apply", manifests.APPLY, given)


def _damaged_text(chance, document):
    if chance.random() < 0.65:
        return chance.choice((json.dumps, yaml.safe_dump))(odd_values.damaged(chance, document))
    text = yaml.safe_dump(document)
    if chance.random() < 0.5:
        return odd_values.edited(chance, text, _YAML)
    pieces = text.split(": ")
    at = chance.randrange(len(pieces))
    pieces[at] = chance.choice(_YAML) + pieces[at]
    return ": ".join(pieces)
