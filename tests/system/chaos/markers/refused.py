"""Secrets in requests that are refused. Each function returns the answers."""

import json
import re

from tests.support.api import manifests, plugins, releases, templates
from tests.support.api import operations as ops
from tests.support.api.in_process import Api
from tests.support.api.sample_records import NAME
from tests.support.components.sockets import opened

_SLOT = "<secret>"


def _mutations(url):
    """Requests with a slot for the secret. Each names a record that exists already."""
    aws = {"authMechanism": "secret_keys", "authSecretKeys": {"accessKey": "A", "secretKey": _SLOT}}
    gcp = {"serviceAccountJSON": json.dumps({"type": "service_account", "private_key": _SLOT})}
    chart = {"chartRepoURL": url, "chartName": NAME}
    plugin = plugins.plugin_input(install=plugins.pod(TOKEN=_SLOT)) | {"metadata": {"name": NAME}}

    def cluster(kubeconfig):
        return ops.CREATE_CLUSTER, {"cluster": ops.cluster_input(NAME, kubeconfig=kubeconfig)}

    def release(**spec):
        release = releases.release_input(NAME, **chart | spec)
        return releases.CREATE, {"cluster": NAME, "release": release}

    def file(text):
        return manifests.APPLY, {"files": [{"name": "fleet.yaml", "text": text}]}

    return {
        "AWS key": (ops.CREATE_SECRET, {"secret": ops.secret_input(NAME, aws=aws)}),
        "GCP key": (ops.CREATE_SECRET, {"secret": ops.secret_input(NAME, "gcp", gcp=gcp)}),
        "kubeconfig": cluster(ops.kubeconfig_for(url, _SLOT)),
        "broken kubeconfig": cluster(f"users:\n- user: {{token: {_SLOT}\n  name: ]"),
        "token for a kubeconfig": cluster(_SLOT),
        "password in a server's URL": cluster(
            ops.kubeconfig_for(url.replace("://", f"://me:{_SLOT}@"))
        ),
        "values": release(values={"password": _SLOT}),
        "broken values": release(valuesYaml=f'password: "{_SLOT}'),
        "values read as a tag": release(valuesYaml=f"password: !{_SLOT}"),
        "values read as an alias": release(valuesYaml=f"password: *{_SLOT}"),
        "values with a key twice": release(valuesYaml=f"password: {_SLOT}\npassword: {_SLOT}"),
        "script": release(preInstall=f"echo {_SLOT}"),
        "repository password": release(repoCredentials={"username": "me", "password": _SLOT}),
        "password in a repository's URL": release(
            chartRepoURL=url.replace("://", f"://me:{_SLOT}@")
        ),
        "template's answer": (
            templates.INSTALL,
            {"cluster": NAME, "service": templates.service(password=_SLOT, storage=_SLOT)},
        ),
        "plugin's variable": (plugins.CREATE, {"p": plugin}),
        "manifest": (
            manifests.APPLY,
            {
                "records": [
                    manifests.release(cluster="none", values={"password": _SLOT}, wait=_SLOT)
                ]
            },
        ),
        "broken manifest": file(f'kind: HelmRelease\nspec: {{values: {{password: "{_SLOT}}}'),
        "manifest read as an alias": file(f"kind: HelmRelease\nspec: {{values: *{_SLOT} }}"),
    }


async def refuse_mutations(environment):
    answers, nobody = [], Api(environment.admin.http, None)

    async def send(name, api, body):
        content = body.replace(_SLOT, environment.markers.new(f"refused {name}"))
        headers = api.headers | {"Content-Type": "application/json"}
        answer = (await api.http.post("/graphql", content=content, headers=headers)).text
        assert re.search(r'"(errors|violations)":\[\{', answer), (name, answer)
        answers.append(answer)

    for name, (query, variables) in _mutations(f"{environment.tls_echo_url}/403").items():
        body = json.dumps({"query": query, "variables": variables})
        misplaced = {key: {"unknown": value} for key, value in variables.items()}
        await send(name, environment.admin, body)
        await send(f"{name} of a viewer", environment.viewer, body)
        await send(f"{name} without a token", nobody, body)
        await send(f"{name} in broken JSON", environment.admin, body[:-1])
        await send(
            f"misplaced {name}",
            environment.admin,
            json.dumps({"query": query, "variables": misplaced}),
        )
    update = 'mutation { infra_updateBYOKCluster(clusterName: "none", kubeconfig: %s) { id } }'
    for literal in ('"%s"', '["%s"]', '{token: "%s"}', "%s", '"" "%s"', '"%s'):
        query = update % (literal % _SLOT)
        await send(f"literal {literal}", environment.admin, json.dumps({"query": query}))
    return answers


async def refuse_sign_ins(environment):
    new, answers = environment.markers.new, []
    expired = environment.markers.add("expired JWT", environment.issuer.token(exp=1))
    async with environment.server.new_client() as http:
        for token in (new("wrong token"), expired):
            stranger = Api(http, token)
            answers += [
                await stranger.post("{ infra_me { role } }"),
                await http.post("/auth/session", json={"token": token}),
                await http.get("/graphql", params={"query": "{infra_me{role}}", "token": token}),
            ]
            assert [each.status_code for each in answers[-3:]] == [401] * 3
        async with opened(socket_url(environment), ssl=environment.server.tls) as client:
            await client.send("connection_init", payload=Api(http, new("socket's token")).headers)
            _, reason = await client.closing()
        to_issuer = await http.get("/auth/login/sso")
        state = re.search(r"state=([\w-]+)", to_issuer.headers["location"])[1]
        back = {"state": state, "code": new("authorization code")}
        answers += [to_issuer, await http.get("/auth/callback/sso", params=back)]
    assert "OIDC client secret" in environment.markers.found_in(environment.echo.said)
    return [reason, *(f"{each.headers.raw} {each.text}" for each in answers)]


def socket_url(environment):
    return f"wss://127.0.0.1:{environment.server.port}/graphql"
