import hashlib
import json
from dataclasses import replace

import pytest

from adapters.agent import program_archive
from entities.agents.agent import MAX_CONNECTIONS
from entities.agents.bundle import AgentBundle
from entities.clusters.cluster import BYOK_CLUSTERS
from entities.errors import LimitExceeded
from entities.events.event import AUDIT
from entities.records.record import MASK
from services.agents.sign_in import Greeting, sign_in
from tests.support.api import operations as ops
from tests.support.api.in_process import Api, client_of
from tests.support.components.agents import INSTRUCTIONS, ROTATE, UPGRADE, setup_commands, token_of
from tests.support.seeding import dump

URL = "https://fleet.test"
KUBECONFIG = ops.kubeconfig_for("https://127.0.0.1:1")
SWITCH = """mutation ($useAgent: Boolean, $kubeconfig: String) {
  infra_updateBYOKCluster(clusterName: "c", useAgent: $useAgent, kubeconfig: $kubeconfig) {
    endpoint recordVersion
  }
}"""


@pytest.fixture(scope="module")
def public_backend(backend):
    return replace(backend, agent_bundle=AgentBundle(URL, None, "python", program_archive()))


@pytest.fixture(scope="module")
async def public_http(public_backend):
    async with client_of(public_backend) as http:
        yield http


@pytest.fixture
def public(api, public_http):
    """The same admin, on a server that has an https address."""
    return Api(public_http, api.token, api.account)


async def actions(backend, api):
    entries = await backend.store.records(AUDIT, api.account).all({"displayName": "c"})
    return [each.action for each in sorted(entries, key=lambda each: each.id)]


async def connect(backend, token):
    return await sign_in(backend, Greeting(token, "1", "a-uid", "127.0.0.1"))


async def test_a_token_is_sealed_masked_for_viewers_and_audited_when_shown(public, backend):
    await ops.create_cluster(public, "c")
    viewer = await public.with_role("viewer")

    assert await token_of(viewer, "c") == MASK
    assert (await viewer.refusal(INSTRUCTIONS, name="c"))["code"] == "FORBIDDEN"
    assert await actions(backend, public) == ["create"]

    token = await token_of(public, "c")
    await setup_commands(public, "c")
    assert await actions(backend, public) == ["create", "read_credential", "read_credential"]
    assert token not in repr(await dump(backend, public.account))


async def test_a_rotation_gives_a_new_token_and_version(public, backend):
    await ops.create_cluster(public, "c")
    old = await token_of(public, "c")

    rotated = await public.one(ROTATE, name="c", version=1)

    assert old != rotated["clusterToken"] == await token_of(public, "c")
    assert rotated["recordVersion"] == 2
    assert "rotate" in await actions(backend, public)
    assert (await public.refusal(ROTATE, name="c", version=1))["code"] == "CONFLICT"


async def test_a_cluster_that_was_stored_without_a_token_can_get_one(public, backend):
    await ops.create_cluster(public, "c")
    await backend.store.records(BYOK_CLUSTERS, public.account).set({}, {"sealedToken": None})

    assert await token_of(public, "c") == ""
    assert "infra_rotateClusterToken" in (await public.refusal(INSTRUCTIONS, name="c"))["message"]
    assert (await public.one(ROTATE, name="c"))["clusterToken"]
    assert len(await setup_commands(public, "c")) == 3


async def test_no_text_of_a_callers_reaches_a_command(public):
    text = "'; touch caller-text #"
    await ops.create_cluster(public, "caller-text", displayName=text, ownedBy=text)
    assert "caller-text" not in "".join(await setup_commands(public, "caller-text"))


async def test_the_old_spelling_gives_the_same_commands(public):
    await ops.create_cluster(public, "c")
    old_spelling = INSTRUCTIONS.replace("infra_", "infrat_")
    assert await public.one(old_spelling, name="c") == await public.one(INSTRUCTIONS, name="c")


async def test_the_values_name_downloads_that_match_their_checksums(public):
    await ops.create_cluster(public, "c")

    (step,) = await public.one(INSTRUCTIONS, name="c", values=True)

    values = json.loads(step["command"])
    assert (values["url"], values["clusterToken"]) == (URL, await token_of(public, "c"))
    for name in ("program", "manifest"):
        download = await public.http.get(values[f"{name}URL"].removeprefix(URL))
        assert hashlib.sha256(download.content).hexdigest() == values[f"{name}SHA256"]


async def test_without_an_https_address_everything_about_agents_says_so(api):
    await ops.create_cluster(api, "c", kubeconfig=KUBECONFIG)

    for refusal in (
        await api.refusal(INSTRUCTIONS, name="c"),
        await api.refusal(UPGRADE, name="c"),
        await api.refusal(SWITCH, useAgent=True),
    ):
        assert refusal["code"] == "UNSUPPORTED"
        assert "FLEETGRAPH_PUBLIC_URL" in refusal["message"]
    assert "FLEETGRAPH_PUBLIC_URL" in (await api.http.get("/agent/manifest.json")).text


async def test_an_agent_that_never_connected_cannot_be_upgraded(public):
    await ops.create_cluster(public, "c")
    assert "Install it" in (await public.refusal(UPGRADE, name="c"))["message"]


async def test_a_cluster_switches_between_a_kubeconfig_and_an_agent(public, public_backend):
    await ops.create_cluster(public, "c", kubeconfig=KUBECONFIG)
    assert "useAgent" in (await public.refusal(INSTRUCTIONS, name="c"))["message"]
    both = await public.refusal(SWITCH, useAgent=True, kubeconfig=KUBECONFIG)
    assert both["paths"] == ["useAgent"]

    for _ in range(2):
        assert await public.one(SWITCH, useAgent=True) == {"endpoint": None, "recordVersion": 2}
    await connect(public_backend, await token_of(public, "c"))
    assert (await dump(public_backend, public.account))["agentConnections"]

    assert (await public.one(SWITCH, kubeconfig=KUBECONFIG))["endpoint"]
    assert not (await dump(public_backend, public.account)).get("agentConnections")


async def test_one_token_opens_a_limited_number_of_tunnels(public, public_backend):
    await ops.create_cluster(public, "c")
    token = await token_of(public, "c")
    for _ in range(MAX_CONNECTIONS):
        await connect(public_backend, token)

    with pytest.raises(LimitExceeded):
        await connect(public_backend, token)
