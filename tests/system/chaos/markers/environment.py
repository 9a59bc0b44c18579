"""A server that says all it can, with secrets in its settings, and everything that it talks to."""

import asyncio
import json
import secrets
from contextlib import AsyncExitStack, asynccontextmanager
from ipaddress import IPv4Network
from types import SimpleNamespace

from adapters.mongo.connection.client import open_database
from tests.support.aws.cloud import SimulatedAws
from tests.support.components.canned_http import Answer, serving
from tests.support.components.control_plane import ControlPlane
from tests.support.components.monitoring import collecting
from tests.support.components.oidc import AUDIENCE, DISCOVERY, bare_issuer
from tests.support.components.server import Server
from tests.support.pki import Authority
from tests.support.waiting import free_port
from tests.system.chaos.markers.forms import Markers
from tests.system.chaos.markers.peers import Echo, EchoingGcp, telling_node, tls_for
from tests.system.chaos.patient_api import PatientApi


@asynccontextmanager
async def open_environment(mongo_url, directory, repository):
    environment = SimpleNamespace(directory=directory, repository=repository, markers=Markers())
    environment.authority, environment.echo, name = (
        Authority("markers"),
        Echo(),
        secrets.token_hex(4),
    )
    # Every managed cluster's API server wants one port, so this run takes addresses of its own.
    machines = IPv4Network(f"127.{100 + secrets.randbelow(28)}.{secrets.randbelow(256)}.0/24")
    environment.new_address = map(str, machines.hosts()).__next__
    async with AsyncExitStack() as stack:
        enter, enter_async = stack.enter_context, stack.enter_async_context
        environment.stack = stack
        environment.echo_url = enter(serving(environment.echo.respond))
        environment.tls_echo_url = enter(
            serving(environment.echo.respond, tls_for(environment.authority, directory))
        )
        environment.collector, environment.issuer = enter(collecting()), enter(bare_issuer())
        environment.gcp = enter(EchoingGcp(environment.markers, allocate=environment.new_address))
        environment.database = await enter_async(open_database(mongo_url, "pymongo", name))
        environment.began = (await environment.database.command("hello"))["operationTime"]

        async def start_server():
            environment.aws = await enter_async(SimulatedAws(environment.new_address))
            env = await _settings(environment, mongo_url, name)
            env["FLEETGRAPH_EGRESS_ALLOW"] = f"127.0.0.1/32,{machines}"
            server = Server(directory / "server", env, authority=environment.authority)
            environment.server = await enter_async(server)

        async def start_cluster():
            environment.cluster = await enter_async(ControlPlane(directory / "cluster"))
            await enter_async(telling_node(environment.cluster, directory / "cluster"))

        async with asyncio.TaskGroup() as starts:
            starts.create_task(start_cluster())
            starts.create_task(start_server())
        for role in ("admin", "viewer"):
            api = await environment.server.api.with_role(role)
            token = environment.markers.add(f"{role}'s token", api.token)
            setattr(environment, role, PatientApi(api.http, token))
        yield environment


async def _settings(environment, mongo_url, database):
    markers, broker = environment.markers, environment.aws.broker
    password = markers.new("database password")
    await environment.database.command("createUser", "server", pwd=password, roles=["dbOwner"])
    url = mongo_url.replace("/?", f"/{database}?").replace("://", f"://server:{password}@")
    environment.temporary = environment.directory / "tmp"
    environment.temporary.mkdir()
    return {
        "TMPDIR": str(environment.temporary),
        "FLEETGRAPH_MONGO_URL": url,
        "FLEETGRAPH_BOOTSTRAP_TOKEN": markers.new("bootstrap token"),
        "FLEETGRAPH_OIDC_ISSUERS": str(_issuers_file(environment)),
        "FLEETGRAPH_LOG_LEVEL": "debug",
        "FLEETGRAPH_LOG_REQUESTS": "true",
        "FLEETGRAPH_METRICS_PORT": str(free_port()),
        "FLEETGRAPH_OTLP_ENDPOINT": environment.collector.url,
        "OTEL_BSP_SCHEDULE_DELAY": "200",
        "FLEETGRAPH_GCP_ENDPOINT": environment.gcp.url,
        "AWS_ENDPOINT_URL": environment.aws.url,
        "FLEETGRAPH_AWS_BROKER_ARN": broker.arn,
        "FLEETGRAPH_AWS_BROKER_ACCESS_KEY": broker.keys.access_key,
        "FLEETGRAPH_AWS_BROKER_SECRET_KEY": markers.add("broker's key", broker.keys.secret_key),
    }


def _issuers_file(environment):
    url, path = environment.issuer.url, environment.directory / "issuers.json"
    discovery = {
        "issuer": url,
        "jwks_uri": f"{url}/keys",
        "authorization_endpoint": f"{url}/authorize",
        "token_endpoint": f"{environment.echo_url}/400/token",
    }
    environment.issuer.answers[DISCOVERY] = Answer(200, discovery)
    login = {"clientId": AUDIENCE, "clientSecret": environment.markers.new("OIDC client secret")}
    rule = {"everyone": True, "accounts": "default", "role": "viewer"}
    issuer = {"url": url, "audiences": AUDIENCE, "login": login, "rules": [rule]}
    path.write_text(json.dumps({"issuers": [issuer]}))
    return path
