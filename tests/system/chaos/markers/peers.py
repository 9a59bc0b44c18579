"""Peers that repeat whatever they were sent."""

import asyncio
import base64
import json
import ssl
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from adapters.gcp.resources.machines import JOIN_SECRET_KEY
from adapters.system.tasks import stop
from tests.support.components.canned_http import Answer, serving
from tests.support.gcp.fixtures import SimulatedGcp, compute_error
from tests.support.pods import client_for, finish_pod

ECHOING_PROJECT = "echoing-project"


def tls_for(authority, directory):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.server("127.0.0.1").write(directory, "peer"))
    return tls


class Echo:
    """Refuses with the status that the path starts with, in the form of every protocol at once."""

    def __init__(self):
        self.said = ""

    def respond(self, request):
        sent = request.headers.get("Authorization", "")
        if sent.startswith("Basic "):
            sent += f" {base64.b64decode(sent.split()[1]).decode()}"
        words = f"you sent {sent} {request.body.decode(errors='replace')}"
        self.said += words
        status = int(request.target.split("/")[1])
        kubernetes = {"kind": "Status", "apiVersion": "v1", "code": status, "message": words}
        oauth = {"error": "invalid_grant", "error_description": words}
        return Answer(status, kubernetes | oauth | {"errors": [{"message": words}]})


class EchoingGcp(SimulatedGcp):
    """In one project it refuses join secrets, and quotes them with the access token."""

    def __init__(self, markers, **options):
        super().__init__(**options)
        self._markers, self.has_echoed = markers, False

    def respond(self, request):
        if not (ECHOING_PROJECT in request.target and "/setMetadata" in request.target):
            return super().respond(request)
        headers = {name.lower(): value for name, value in request.headers.items()}
        token = self._markers.add("GCP access token", headers["authorization"].split()[1])
        items = {each["key"]: each["value"] for each in json.loads(request.body)["items"]}
        self._markers.add("join secret", items[JOIN_SECRET_KEY][100:160])
        self.has_echoed = True
        return compute_error(400, "invalid", f"you sent {token} {items[JOIN_SECRET_KEY]}")


def quoting_policy(namespace, resource, reason):
    """The cluster refuses a Job, a pod or a hook's Secret in `namespace`, and quotes it."""
    value = {
        "jobs": "spec.template.spec.containers[0].env[0].value",
        "pods": "spec.containers[0].env[0].value",
        "secrets": "data.preInstall",
    }[resource]
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": namespace}}
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"]}
    # A policy's message has to be one line.
    quoted = f"'you sent ' + object.{value}.replace('\\n', ' ')"
    policy = {
        "matchConstraints": {
            "resourceRules": [rule | {"resources": [resource]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        },
        "validations": [{"expression": "false", "messageExpression": quoted, "reason": reason}],
    }
    binding = {"policyName": namespace, "validationActions": ["Deny"]}
    return (
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )


@asynccontextmanager
async def telling_node(cluster, directory):
    """A node on which the pod of every Job fails, with its whole spec as its log and last words."""
    specs = {}

    def logs(request):
        return Answer(200, specs[request.target.split("/")[3]])

    async def run_pods(kube):
        while True:
            query = {"labelSelector": "job-name", "fieldSelector": "status.phase=Pending"}
            for pod in (await kube.get("/api/v1/pods", query))["items"]:
                spec = specs[pod["metadata"]["name"]] = json.dumps(pod["spec"]["containers"])
                path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
                binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": "one"}}
                await kube.create(f"{path}/binding", binding)
                await finish_pod(kube, pod, 1, message=spec)
            await asyncio.sleep(0.3)

    with serving(logs, tls_for(cluster.authority, directory)) as url:
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": urlsplit(url).port}},
        }
        async with client_for(cluster.kubeconfig) as kube:
            await kube.create("/api/v1/nodes", {"metadata": {"name": "one"}, "status": status})
            running = asyncio.ensure_future(run_pods(kube))
            try:
                yield
            finally:
                await stop(running)
