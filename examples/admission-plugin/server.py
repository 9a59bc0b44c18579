"""An admission plugin for fleetgraph. It enforces policy.py, and keeps an inventory of clusters."""

import argparse
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote

import grpc
from grpc_reflection.v1alpha import reflection
from policy import Breach, Cluster, Policy

# Compiled on import from the file beside this one, so there is no generated code to keep.
messages, services = grpc.protos_and_services("operator.proto")

NAME_HEADER = "fleetgraph-plugin-name"
DEFAULT_NAME = "policy"
Context = grpc.ServicerContext


class Operator:
    def __init__(self, inventory: Path | None) -> None:
        self._inventory = inventory

    def GetCapabilities(self, request: Any, context: Context) -> Any:  # noqa: N802
        types = filter(None, messages.Rpc.Type.values())
        return messages.Capabilities(capabilities=[{"rpc": {"type": each}} for each in types])

    def MutateCluster(self, request: Any, context: Context) -> Any:  # noqa: N802
        patch = _policy(request.definition, context).defaults()
        return messages.Mutation(json_patch=json.dumps(patch).encode())

    def ValidateClusterCreate(self, request: Any, context: Context) -> Any:  # noqa: N802
        return _verdict(_policy(request.definition, context).breaches())

    def ValidateClusterChange(self, request: Any, context: Context) -> Any:  # noqa: N802
        old = json.loads(request.old_cluster)
        return _verdict(_policy(request.new_cluster, context).breaches(since=old))

    def SetStatusInCluster(self, request: Any, context: Context) -> Any:  # noqa: N802
        breaches = _policy(request.cluster, context).breaches()
        status = {
            "compliant": not breaches,
            "breaches": [f"{'.'.join(each.path)} {each.message}" for each in breaches],
        }
        if entry := self._entry(json.loads(request.cluster)):
            entry.write_bytes(request.cluster)
        return messages.Status(json_status=json.dumps(status).encode())

    def Deregister(self, request: Any, context: Context) -> Any:  # noqa: N802
        if entry := self._entry(json.loads(request.definition)):
            entry.unlink(missing_ok=True)
        return messages.Deregistered()

    def _entry(self, cluster: Cluster) -> Path | None:
        """By id, because a name can be used again."""
        return self._inventory and self._inventory / f"{quote(cluster['id'], safe='')}.json"


def _policy(cluster: bytes, context: Context) -> Policy:
    headers = dict(context.invocation_metadata())
    return Policy(json.loads(cluster), str(headers.get(NAME_HEADER, DEFAULT_NAME)))


def _verdict(breaches: list[Breach]) -> Any:
    errors = [
        messages.Error(path_components=each.path, value=each.value, message=each.message)
        for each in breaches
    ]
    return messages.Verdict(errors=errors)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--socket", type=Path, help="a Unix socket to listen on")
    where.add_argument("--address", help="HOST:PORT to listen on, with TLS")
    parser.add_argument("--cert", type=Path, help="the certificate for --address")
    parser.add_argument("--key", type=Path, help="its key")
    parser.add_argument("--client-ca", type=Path, help="admit only clients that this CA signed")
    parser.add_argument("--inventory", type=Path, help="a folder to keep a file per cluster in")
    options = parser.parse_args()
    if options.address and not (options.cert and options.key):
        parser.error("--address needs --cert and --key")
    return options


def _listen(server: grpc.Server, options: argparse.Namespace) -> None:
    if options.socket:
        server.add_insecure_port(f"unix://{quote(str(options.socket.absolute()))}")
        return
    client_ca = options.client_ca.read_bytes() if options.client_ca else None
    identity = (options.key.read_bytes(), options.cert.read_bytes())
    credentials = grpc.ssl_server_credentials([identity], client_ca, client_ca is not None)
    server.add_secure_port(options.address, credentials)


def main() -> None:
    options = _options()
    server = grpc.server(ThreadPoolExecutor(8))
    services.add_OperatorServicer_to_server(Operator(options.inventory), server)
    name = messages.DESCRIPTOR.services_by_name["Operator"].full_name
    reflection.enable_server_reflection([name, reflection.SERVICE_NAME], server)
    try:
        if options.inventory:
            options.inventory.mkdir(parents=True, exist_ok=True)
        _listen(server, options)
    except (OSError, RuntimeError) as error:
        raise SystemExit(f"Cannot start: {error}") from None
    server.start()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: server.stop(grace=2))
    print(f"Listening on {options.socket or options.address}", flush=True)  # noqa: T201
    server.wait_for_termination()


if __name__ == "__main__":
    main()
