"""The agent that this server hands out, the objects that run it, and the commands to install it.

Only the cluster's token is secret, and it is not part of the bundle.
"""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from shlex import quote

from entities.agents.agent import BYOKSetupInstruction
from entities.base import Document

NAMESPACE = "fleetgraph-system"
NAME = "fleetgraph-agent"
NAME_LABEL, VERSION_LABEL = "app.kubernetes.io/name", "app.kubernetes.io/version"
MANIFEST_PATH, PROGRAM_PATH = "/agent/manifest.json", "/agent/agent.pyz"
CONFIG_MAPS = f"/api/v1/namespaces/{NAMESPACE}/configmaps"
DEPLOYMENT = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{NAME}"

_RBAC = "rbac.authorization.k8s.io"
_READY_PORT = 8080
_NOBODY = 65534
# Upgrades use the same field manager, so a field that a later version drops is removed.
_APPLY = "kubectl apply --server-side --force-conflicts --field-manager=fleetgraph"


@dataclass(frozen=True)
class AgentBundle:
    url: str
    """The server's public address, without a trailing slash."""
    authority: str | None
    """The private CA of that address, as PEM text."""
    image: str
    program: bytes = field(repr=False)

    @cached_property
    def version(self) -> str:
        return _checksum(json.dumps(self._objects("")).encode())[:12]

    @cached_property
    def objects(self) -> dict[str, Document]:
        """By their paths in the Kubernetes API, in the order to apply them."""
        return self._objects(self.version)

    @cached_property
    def manifest(self) -> bytes:
        return json.dumps(as_list(*self.objects.values()), indent=1).encode() + b"\n"

    @property
    def manifest_checksum(self) -> str:
        return _checksum(self.manifest)

    @property
    def program_checksum(self) -> str:
        return _checksum(self.program)

    def settings(self, version: str) -> Document:
        """The settings that the agent program reads."""
        return {
            "url": self.url,
            "certificateAuthority": self.authority,
            "version": version,
            "clusterTokenFile": "/token/token",
            "readyPort": _READY_PORT,
        }

    def _objects(self, version: str) -> dict[str, Document]:
        # The program is stored in the cluster, so a pod can restart after a server upgrade.
        files: Document = _object("v1", "ConfigMap", f"{NAME}-{version}") | {
            "immutable": True,
            "data": {"settings.json": json.dumps(self.settings(version))},
            "binaryData": {"agent.pyz": base64.b64encode(self.program).decode()},
        }
        files["metadata"]["labels"][VERSION_LABEL] = version
        binding: Document = _object(f"{_RBAC}/v1", "ClusterRoleBinding", NAME) | {
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE}],
        }
        del binding["metadata"]["namespace"]
        account = _object("v1", "ServiceAccount", NAME)
        deployment = _object("apps/v1", "Deployment", NAME) | {"spec": self._deployment(version)}
        return {
            f"/api/v1/namespaces/{NAMESPACE}": _namespace(),
            f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{NAME}": account,
            f"/apis/{_RBAC}/v1/clusterrolebindings/{NAME}": binding,
            f"{CONFIG_MAPS}/{NAME}-{version}": files,
            DEPLOYMENT: deployment,
        }

    def _deployment(self, version: str) -> Document:
        container = {
            "name": "agent",
            "image": self.image,
            "command": ["python3", "-I", "/agent/agent.pyz", "/agent/settings.json"],
            "readinessProbe": {"tcpSocket": {"port": _READY_PORT}, "periodSeconds": 2},
            "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": [
                {"name": name, "mountPath": f"/{name}", "readOnly": True}
                for name in ("agent", "token")
            ],
        }
        pod = {
            "serviceAccountName": NAME,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _NOBODY,
                "runAsGroup": _NOBODY,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
            "volumes": [
                {"name": "agent", "configMap": {"name": f"{NAME}-{version}"}},
                {"name": "token", "secret": {"secretName": NAME}},
            ],
        }
        labels = {NAME_LABEL: NAME}
        return {
            "selector": {"matchLabels": labels},
            # An agent is ready once it has connected, so a broken one never replaces a working one.
            "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "template": {"metadata": {"labels": labels | {VERSION_LABEL: version}}, "spec": pod},
        }


def token_objects(token: str) -> list[Document]:
    data = {"token": base64.b64encode(token.encode()).decode()}
    return [_namespace(), _object("v1", "Secret", NAME) | {"data": data}]


def as_list(*objects: Document) -> Document:
    return {"apiVersion": "v1", "kind": "List", "items": objects}


def setup_commands(bundle: AgentBundle, token: str) -> list[BYOKSetupInstruction]:
    """No text from a caller is part of the commands."""
    # On standard input, the token is in no process's arguments.
    secret = json.dumps(as_list(*token_objects(token)), separators=(",", ":"))
    steps = {
        "Store the cluster's token": f"{_APPLY} --filename=- <<'END'\n{secret}\nEND",
        "Download the agent, check it and install it": _installation(bundle),
        "Wait until the agent has connected": (
            f"kubectl --namespace={NAMESPACE} rollout status deployment/{NAME} --timeout=5m"
        ),
    }
    return [BYOKSetupInstruction(title=title, command=text) for title, text in steps.items()]


def setup_values(bundle: AgentBundle, token: str) -> list[BYOKSetupInstruction]:
    values = bundle.settings(bundle.version) | {
        "clusterToken": token,
        "image": bundle.image,
        "programURL": bundle.url + PROGRAM_PATH,
        "programSHA256": bundle.program_checksum,
        "manifestURL": bundle.url + MANIFEST_PATH,
        "manifestSHA256": bundle.manifest_checksum,
    }
    return [BYOKSetupInstruction(title="Helm values", command=json.dumps(values))]


def _installation(bundle: AgentBundle) -> str:
    """A subshell, so that a failure stops these lines and not the user's shell."""
    download = "curl --fail --silent --show-error --globoff --proto '=https'"
    lines = ["set -e", "work=$(mktemp -d)", "trap 'rm -r \"$work\"' EXIT"]
    if bundle.authority:
        lines.append(f'printf %s {quote(bundle.authority)} >"$work/ca.pem"')
        download += ' --cacert "$work/ca.pem"'
    lines += [
        f'{download} --output "$work/agent.json" {quote(bundle.url + MANIFEST_PATH)}',
        f'echo "{bundle.manifest_checksum}  $work/agent.json" >"$work/sum"',
        # macOS has only shasum.
        'if command -v sha256sum >/dev/null; then sha256sum -c "$work/sum"; '
        'else shasum -a 256 -c "$work/sum"; fi',
        f'{_APPLY} --filename="$work/agent.json"',
    ]
    return "\n".join(["(", *(f"  {line}" for line in lines), ")"])


def _namespace() -> Document:
    metadata = {"name": NAMESPACE, "labels": {"app.kubernetes.io/managed-by": "fleetgraph"}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def _object(api_version: str, kind: str, name: str) -> Document:
    metadata = {"name": name, "namespace": NAMESPACE, "labels": {NAME_LABEL: NAME}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
