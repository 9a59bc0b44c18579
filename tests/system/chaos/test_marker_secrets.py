"""Secrets go in through every input, and come out nowhere that they should not."""

import asyncio
import base64
import json
import signal
from urllib.parse import quote

import psutil
import pytest

from entities.access.accounts import ACCOUNTS, TOKENS
from entities.access.cut_offs import CUT_OFFS
from entities.access.grants import GRANTS
from entities.access.session import SESSIONS, SIGN_IN_LINKS
from entities.admission.plugin import REGISTRATIONS
from entities.clouds.site import SITES
from entities.domains.domain import DOMAINS
from entities.fleet_upgrades.fleet_upgrade import FLEET_UPGRADES
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.machines.machine import MACHINES
from entities.manifests.ownership import OWNERSHIPS
from entities.mirror_rules.resource_mirror import RESOURCE_MIRRORS
from entities.mirror_rules.rule import MIRROR_RULES
from entities.node_pools.pool import NODE_POOLS
from entities.plugins.installation import INSTALLATIONS
from entities.registry import SEALED_PLACES
from entities.vpns.gateway import VPN_GATEWAYS
from entities.vpns.service_address import SERVICE_ADDRESSES
from entities.vpns.vpn import CLUSTER_BLOCKS
from tests.support.api.operations import is_synced
from tests.support.api.releases import NEVER_READY
from tests.support.components.server import has_ended
from tests.support.waiting import eventually
from tests.system.chaos.markers import accepted, clouds, refused, viewing
from tests.system.chaos.markers.environment import open_environment
from tests.system.chaos.markers.evidence import Evidence
from tests.system.chaos.markers.forms import Markers
from tests.system.chaos.patient_api import PATIENCE

pytestmark = pytest.mark.slow

SIGNS = {
    "answers to a viewer": "PodPaginatedRecords",
    "subscriptions": "HelmRelease",
    "events": "install_failed",
    "refusals": "ALREADY_EXISTS",
    "logs": "infra_createHelmRelease",
    "metrics": "infra_createHelmRelease",
    "traces": "infra_createHelmRelease",
    "process list": "--values=",
    "files": "fleetgraph-helm-",
    "database": "sealedPki",
    "oplog": "sealedPki",
    "backup": "sealedPki",
}
"""Each place that is searched, and something that shows that it was really read."""
WITHOUT_SECRETS = (
    ACCOUNTS,
    TOKENS,
    SESSIONS,
    SIGN_IN_LINKS,
    CUT_OFFS,
    GRANTS,
    KUBECONFIGS,
    REGISTRATIONS,
    NODE_POOLS,
    SITES,
    DOMAINS,
    INSTALLATIONS,
    CLUSTER_BLOCKS,
    VPN_GATEWAYS,
    SERVICE_ADDRESSES,
    FLEET_UPGRADES,
    MIRROR_RULES,
    RESOURCE_MIRRORS,
)
"""The kinds that leave their `sealed` field empty. Any other place needs a planter."""


@pytest.fixture(scope="module")
async def environment(mongo_url, tmp_path_factory, chart_repo, at_full_size):
    async with open_environment(
        mongo_url, tmp_path_factory.mktemp("markers"), chart_repo
    ) as environment:
        evidence = environment.evidence = Evidence(environment)
        async with evidence.watching_processes():
            await plant(environment, clouds.SLOW_PLANTERS if at_full_size else ())
            answers = await viewing.every_query(environment.viewer)
            evidence.add("events", answers.pop("infra_listEvents"))
            evidence.add("answers to a viewer", answers)
            environment.shown_to_admin = await viewing.pages_of(
                environment.admin, "infra_listHelmReleases"
            )
            await kill_during_an_install(environment)
        await asyncio.gather(evidence.read_backup(), evidence.read_metrics())
        await environment.server.stop()
        await asyncio.gather(evidence.open_seals(), evidence.read_database())
        evidence.read_files()
        evidence.add("logs", environment.server.output)
        evidence.add("traces", *environment.collector.received)
    return environment


async def plant(environment, slow_planters):
    url, evidence = refused.socket_url(environment), environment.evidence
    async with viewing.every_subscription(
        url, environment.viewer, ssl=environment.server.tls
    ) as messages:
        await accepted.attach_cluster(environment)
        # Alone, because its long transactions would lose to the others' short ones.
        await accepted.applied_manifests(environment)
        for planters in ((*accepted.PLANTERS, *clouds.PLANTERS), slow_planters):
            async with asyncio.TaskGroup() as group:
                for planter in planters:
                    group.create_task(planter(environment))
            await evidence.open_seals()
        evidence.add("refusals", *await refused.refuse_mutations(environment))
        evidence.add("refusals", *await refused.refuse_sign_ins(environment))
    assert {each["type"] for each in messages} == {"next"}
    evidence.add("subscriptions", *messages)


async def kill_during_an_install(environment):
    server, evidence, app = (
        environment.server,
        environment.evidence,
        accepted.app_of(environment, "interrupted"),
    )
    values = NEVER_READY | {"password": environment.markers.new("interrupted values")}
    await app.create(values=values, wait=True, timeoutSeconds=3600)
    await app.kubectl("wait", "--for=create", f"deployment/{app.name}", f"--timeout={PATIENCE}s")
    await evidence.read_metrics()
    evidence.read_files()
    children = psutil.Process(server.process.pid).children(recursive=True)
    await server.stop(signal.SIGKILL)
    await eventually(lambda: all(map(has_ended, children)))
    evidence.read_files()
    evidence.add("logs", server.output)
    await app.kubectl("scale", f"deployment/{app.name}", "--replicas=0")
    await server.start()
    await app.when(is_synced)


def test_no_marker_is_found(environment, figure):
    places = environment.evidence.places
    figure("markers", len(environment.markers))
    figure("KiB searched", ", ".join(f"{len(text) >> 10} {name}" for name, text in places.items()))
    found = {name: environment.markers.found_in(text) for name, text in places.items()}
    leaks = [f"{it} in {name}, after {at}" for name in found for it, at in found[name].items()]
    figure("leaks", len(leaks))
    assert not leaks, "\n".join(leaks)


def test_every_place_was_read(environment):
    places = environment.evidence.places
    assert places.keys() == SIGNS.keys()
    assert not [name for name, sign in SIGNS.items() if sign.encode() not in places[name]]


def test_the_same_search_finds_what_an_admin_may_see(environment):
    found = environment.markers.found_in(json.dumps(environment.shown_to_admin))
    assert {"changed values", "values that a chart quotes", "script"} <= found.keys()


def test_every_sealed_place_held_a_marker(environment, at_full_size):
    unused = {kind.collection for kind in WITHOUT_SECRETS}
    unused |= set() if at_full_size else {MACHINES.collection}
    for place in SEALED_PLACES:
        held = environment.evidence.unsealed[place]
        if place.path == "sealed" and place.collection in unused:
            assert not held, f"{place} is in use, so it needs a marker"
        elif place.collection == OWNERSHIPS.collection:
            # It holds digests of the applied values, and so not even a sealed marker.
            assert (bool(held), environment.markers.found_in(held)) == (True, {})
        else:
            assert environment.markers.found_in(held), f"{place} needs a marker"


@pytest.mark.parametrize(
    "encode",
    [
        str,
        lambda text: text.encode().hex(),
        lambda text: quote(text, safe=""),
        json.dumps,
        *(
            lambda text, pad=pad, encode=encode: encode(f"{pad}{text}!".encode())
            for pad in ("", "a", "ab")
            for encode in (base64.b64encode, base64.urlsafe_b64encode)
        ),
    ],
)
def test_a_marker_is_found_however_it_is_encoded(encode):
    markers = Markers()
    secret = markers.add("password", 'a "pass" word/with+signs?>>>~~~')
    assert markers.found_in(encode(secret)).keys() == {"password"}
    assert not markers.found_in(encode(secret.replace("word", "ward")))
