"""Gets credentials from a kubeconfig's `exec` or `auth-provider`, on the user's own machine."""

import base64
import json
import os
import subprocess
import sys
from typing import Any, Literal

from pydantic import ValidationError

from entities.base import Document, Model, objects_at
from entities.clusters import kubeconfig_fields as fields
from entities.errors import BadInput

# Long enough for a sign-in through a browser.
PLUGIN_TIMEOUT = 600
_GROUP = "client.authentication.k8s.io"
_SHARED_CLUSTER_KEYS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")


class _Variable(Model):
    name: str
    value: str | bool | None = None


class _Plugin(Model):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    command: str
    args: list[str | bool] | None = None
    env: list[_Variable] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool | None = None
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] | None = None


def plugin_credentials(cluster: Document, user: Document) -> Document:
    """Keys to add to the user entry. As in kubectl, credentials written there come first."""
    if user.get("auth-provider") and not user.get("token"):
        return {"token": _id_token(user["auth-provider"])}
    if not user.get("exec") or any(user.get(k) for k in ("token", "username", "client-key-data")):
        return {}
    try:
        plugin = _Plugin.model_validate(user["exec"])
    except ValidationError as error:
        first = error.errors()[0]
        key = first["loc"][0] if first["loc"] else "exec"
        raise _refusal(f"the `exec` entry is not valid at `{key}`: {first['msg']}") from None
    return _credentials_in(_run(plugin, cluster), plugin)


def _refusal(message: str) -> BadInput:
    return BadInput.at("kubeconfig", message)


def _id_token(provider: Any) -> Any:
    if not isinstance(provider, dict) or provider.get("name") != "oidc":
        raise _refusal(
            "its `auth-provider` was removed in kubectl 1.26; get a new kubeconfig with your "
            "cloud's tool, which writes an `exec` plugin"
        )
    config = provider.get("config")
    if not isinstance(config, dict) or not config.get("id-token"):
        raise _refusal("the oidc entry has no `id-token`; run any kubectl command to fetch one")
    return config["id-token"]


def _run(plugin: _Plugin, cluster: Document) -> bytes:
    interactive = plugin.interactive_mode != "Never" and bool(sys.stdin and sys.stdin.isatty())
    if plugin.interactive_mode == "Always" and not interactive:
        raise _refusal(f"the plugin `{plugin.command}` asks questions; run this in a terminal")
    spec: Document = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    # Plugins find their cloud profile through the user's environment, but need nothing of ours.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("FLEETGRAPH_")}
    environment |= {variable.name: _word(variable.value) for variable in plugin.env or ()}
    try:
        return subprocess.run(
            [plugin.command, *map(_word, plugin.args or ())],
            env=environment | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=sys.stdin if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=PLUGIN_TIMEOUT,
            check=True,
        ).stdout
    except FileNotFoundError:
        problem = f"is not installed. {(plugin.install_hint or 'Put it on PATH.').strip()}"
    except OSError as error:
        problem = f"cannot be run ({error.strerror}); check that it is an executable program"
    except ValueError:
        problem = "has an argument or a variable that no program can take; correct the entry"
    except subprocess.CalledProcessError as error:
        problem = f"failed with exit code {error.returncode}; sign in again and retry"
    except subprocess.TimeoutExpired:
        problem = f"did not finish in {PLUGIN_TIMEOUT} s; sign in first and retry"
    raise _refusal(f"the plugin `{plugin.command}` {problem}")


def _word(value: str | bool | None) -> str:
    return json.dumps(value) if isinstance(value, bool) else value or ""


def _cluster_info(cluster: Document) -> Document:
    info = {key: cluster[key] for key in _SHARED_CLUSTER_KEYS if cluster.get(key)}
    if authority := cluster.get("certificate-authority-data"):
        try:
            pem = fields.certificates(authority)
        except fields.FieldError as error:
            raise _refusal(f"`certificate-authority-data` {error}") from None
        info["certificate-authority-data"] = base64.b64encode(pem.encode()).decode()
    for extension in objects_at(cluster, "extensions"):
        if extension.get("name") == f"{_GROUP}/exec":
            info["config"] = extension.get("extension")
    return info


def _credentials_in(output: bytes, plugin: _Plugin) -> Document:
    try:
        status = json.loads(output)["status"]
        found = {
            "token": status.get("token"),
            "client-certificate-data": status.get("clientCertificateData"),
            "client-key-data": status.get("clientKeyData"),
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        found = {}
    if not any(found.values()):
        raise _refusal(
            f"the plugin `{plugin.command}` printed no ExecCredential with a token or a "
            "certificate; check that `kubectl get namespaces` works"
        )
    return found
