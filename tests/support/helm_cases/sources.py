"""Charts, repositories and registries of every kind that Helm takes."""

import json
from base64 import b64encode

import pytest
import yaml

from tests.support.api.operations import attach, detach_all
from tests.support.api.releases import CLUSTER, check, has_failed
from tests.support.components.canned_http import Answer, serving
from tests.support.components.chart_hosts import (
    behind_login,
    digest,
    index_of,
    pages,
    registry_pages,
    server_tls,
)
from tests.support.components.charts import basic_header, build_chart, offline_helm
from tests.support.lab.processes import CommandFailed
from tests.support.pki import Authority

LOGIN = {"username": "reader", "password": "hunter2"}
LOGIN_FLAGS = ("--username=reader", "--password=hunter2")
HEADER = basic_header(**LOGIN)
SHARED = Answer(200, {"definitions": {"turn": {"type": "integer"}}})
TURN = {"turn": 1}


def repository_of(pair, **fields):
    return {
        "/index.yaml": index_of(pair.chart, **fields),
        "/chart.tgz": Answer(200, pair.archive()),
    }


def schema_using(url):
    reference = {"$ref": f"{url}/shared.json#/definitions/turn"}
    return {"values.schema.json": json.dumps({"properties": {"turn": reference}})}


async def both_refuse(pair, values, *flags, helm_says, we_say, **spec):
    url = spec.get("chartRepoURL", pair.repository.url)
    with pytest.raises(CommandFailed, match=helm_says):
        await pair.plain.deploy(pair.chart, f"--repo={url}", *flags, values=values)
    release = await pair.ours.when(has_failed)
    assert we_say in " ".join(each["error"] for each in release["status"]["checks"].values())


async def case_a_range_in_a_public_repository(pair):
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        pair.publish(version)

    await pair.install(chartVersion="^1", values=TURN)


async def case_a_schema_that_refers_to_a_url(pair):
    with serving(pages({"/shared.json": SHARED})) as url:
        pair.publish(files=schema_using(url))
        await pair.install(values=TURN)

        await pair.ours.update(values={"turn": "two"})
        wrong = "got string, want integer"
        await both_refuse(pair, {"turn": "two"}, helm_says=wrong, we_say=wrong)


async def case_a_subchart_whose_schema_is_down(pair):
    """It installs while the subchart is disabled, and goes on by itself once the schema is back."""
    answers = {"/shared.json": Answer(503)}
    with serving(pages(answers)) as url:
        dependency = {"name": "extra", "version": "1.0.0", "condition": "extra.enabled"}
        metadata = {"apiVersion": "v2", "name": pair.chart, "version": "1.0.0"}
        files = {
            "Chart.yaml": json.dumps(metadata | {"dependencies": [dependency]}),
            "charts/extra-1.0.0.tgz": build_chart("extra", "1.0.0", {}, files=schema_using(url)),
        }
        pair.publish(values="extra: {enabled: false}", files=files)
        await pair.install(values=TURN)
        await pair.assert_same()

        values = {"turn": 2, "extra": {"enabled": True}}
        await pair.ours.update(values=values)
        await both_refuse(pair, values, helm_says="status 503", we_say="answered HTTP 503")

        answers["/shared.json"] = SHARED
        await pair.plain.deploy(pair.chart, f"--repo={pair.repository.url}", values=values)
        await pair.ours.when(lambda release: release["status"]["isReady"])


async def case_skipped_schema_validation(pair):
    strict = {"values.schema.json": '{"required": ["absent"]}'}
    inner = build_chart("inner", "1.0.0", {}, files={"values.schema.json": '{"$ref": "no.json"}'})
    pair.publish(files=strict | {"charts/inner-1.0.0.tgz": inner})

    await pair.install("--skip-schema-validation", values=TURN, skipSchemaValidation=True)


async def case_a_json_index_with_a_surrogate_pair(pair):
    with serving(pages(repository_of(pair, description="quick \U0001f680"))) as url:
        await pair.install(values=TURN, chartRepoURL=url)


async def case_an_index_with_a_stale_digest(pair):
    answers = repository_of(pair, digest="0" * 64)
    with serving(pages(answers)) as url:
        release = await pair.install(values=TURN, chartRepoURL=url)

    assert "digest differs" in check(release, "chart")["message"]
    query = """query ($cluster: String!, $name: String!) {
      infra_getHelmRelease(clusterName: $cluster, name: $name) { status { chartDigest } }
    }"""
    found = await pair.ours.api.one(query, **pair.ours.key)
    assert found["status"]["chartDigest"] == digest(answers["/chart.tgz"].body)


async def case_a_short_oci_tag(pair, oci_registry):
    for version in ("2.5", "2.5.1"):
        await oci_registry.publish(pair.archive(version))
    login = {"username": oci_registry.username, "password": oci_registry.password}

    await pair.install(
        *(f"--{name}={value}" for name, value in login.items()),
        f"--ca-file={pair.plain.file('ca.pem', oci_registry.ca_pem)}",
        values=TURN,
        chartRepoURL=oci_registry.url,
        chartVersion="2.5",
        repoCredentials=login,
        repoCaPem=oci_registry.ca_pem,
    )


async def case_a_chart_under_an_oci_index(pair):
    answers = registry_pages(f"team/{pair.chart}", "1.0.0", pair.archive(), under_index=True)
    with serving(pages(answers)) as url:
        registry = f"{url.replace('http', 'oci')}/team"
        await pair.install("--plain-http", values=TURN, chartRepoURL=registry, plainHttp=True)


async def case_a_repository_and_a_schema_that_only_the_proxy_reaches(pair, chart_proxy):
    archive = pair.archive(files=schema_using("http://schemas.test"))
    answers = repository_of(pair) | {"/chart.tgz": Answer(200, archive), "/shared.json": SHARED}
    with serving(pages(answers)) as url:
        chart_proxy.routes = {"charts.test:80": url, "schemas.test:80": url}
        await pair.install(values=TURN, env=chart_proxy.env, chartRepoURL="http://charts.test")


async def case_a_login_across_a_redirect_to_https(pair):
    authority = Authority()
    with (
        serving(behind_login(pages(repository_of(pair)), HEADER), server_tls(authority)) as secure,
        serving(lambda got: Answer(301, headers={"Location": secure + got.target})) as url,
    ):
        await pair.install(
            *LOGIN_FLAGS,
            f"--ca-file={pair.plain.file('ca.pem', authority.pem)}",
            values=TURN,
            chartRepoURL=url,
            repoCredentials=LOGIN,
            repoCaPem=authority.pem,
        )


async def case_archives_on_another_port_with_the_same_login(pair):
    with serving(behind_login(pages(repository_of(pair)), HEADER)) as storage:
        index = {"/index.yaml": index_of(pair.chart, f"{storage}/chart.tgz")}
        with serving(behind_login(pages(index), HEADER)) as url:
            await pair.ours.create(values=TURN, chartRepoURL=url, repoCredentials=LOGIN)
            await both_refuse(
                pair,
                TURN,
                *LOGIN_FLAGS,
                helm_says="401",
                we_say="passCredentials",
                chartRepoURL=url,
            )

            flags = (f"--repo={url}", *LOGIN_FLAGS, "--pass-credentials")
            await pair.plain.deploy(pair.chart, *flags, values=TURN)
            await pair.ours.upgrade(repoCredentials=LOGIN, passCredentials=True)


async def case_a_repository_that_wants_a_client_certificate(pair):
    authority = Authority()
    me, trust = authority.client("me"), f"--ca-file={pair.plain.file('ca.pem', authority.pem)}"
    with serving(pages(repository_of(pair)), server_tls(authority, clients=authority)) as url:
        await pair.ours.create(values=TURN, chartRepoURL=url, repoCaPem=authority.pem)
        await both_refuse(
            pair, TURN, trust, helm_says="index.yaml", we_say="client certificate", chartRepoURL=url
        )

        certificate, key = me.write(pair.plain.home, "me")
        flags = (f"--repo={url}", trust, f"--cert-file={certificate}", f"--key-file={key}")
        await pair.plain.deploy(pair.chart, *flags, values=TURN)
        await pair.ours.upgrade(repoCertPem=me.certificate_pem, repoKeyPem=me.key_pem)


async def case_a_certificate_that_is_not_checked(pair):
    with serving(pages(repository_of(pair)), server_tls(Authority(), "other.test")) as url:
        await pair.install(
            "--insecure-skip-tls-verify", values=TURN, chartRepoURL=url, insecureSkipTLSVerify=True
        )


async def case_a_signed_query(pair):
    query, respond = "?sv=2024&sig=a%2Fb%3D", pages(repository_of(pair))
    with serving(lambda got: respond(got) if got.target.endswith(query) else Answer(403)) as url:
        release = await pair.install(values=TURN, chartRepoURL=f"{url}/{query}")

    assert release["spec"]["chartRepoURL"] == f"{url}/?********"


async def case_a_kubeconfig_with_a_repeated_key_and_a_leftover_client_key(pair):
    everything = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    config = yaml.safe_load(await pair.cluster.kubeconfig_for(pair.chart, everything))
    config["users"][0]["user"]["client-key-data"] = b64encode(b"left over").decode()
    text = yaml.safe_dump(config) + "kind: Config\n"
    pair.publish()

    await offline_helm(
        pair.plain.home,
        *("install", pair.plain.name, pair.chart, f"--repo={pair.repository.url}"),
        *(f"--namespace={pair.plain.namespace}", "--create-namespace"),
        f"--kubeconfig={pair.plain.file('kubeconfig', text)}",
    )
    await detach_all(pair.ours.api)
    await attach(pair.ours.api, CLUSTER, text)
    await pair.ours.install()
