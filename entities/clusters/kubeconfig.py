"""What a kubeconfig says about reaching one cluster, without anything that runs or names a file."""

import base64
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field

from entities.base import Document, Model
from entities.clusters import kubeconfig_fields as fields
from entities.egress import EgressPolicy
from entities.errors import BadInput, Violation
from entities.names import some_of
from entities.yaml.text import read_like_kubectl

_TEXT = "kubeconfig"
_CONTEXT = "kubeconfigContext"
_ATTACH = "run `fleetgraph cluster attach NAME` on a machine where this kubeconfig works"

# A kubeconfig's key, the field of ClusterAccess that holds it, and its check.
_Keys = dict[str, tuple[str, Callable[[Any], Any]]]
_ADDRESS_KEYS: _Keys = {
    "server": ("server", fields.server_url),
    "proxy-url": ("proxy_url", fields.proxy_url),
}
_TLS_KEYS: _Keys = {
    "certificate-authority-data": ("certificate_authority", fields.certificates),
    "insecure-skip-tls-verify": ("insecure_skip_tls_verify", fields.flag),
    "tls-server-name": ("tls_server_name", fields.host_name),
}
_CREDENTIAL_KEYS: _Keys = {
    "token": ("token", fields.token),
    "client-certificate-data": ("client_certificate", fields.certificates),
    "client-key-data": ("client_key", fields.private_key),
    "username": ("username", fields.line),
    "password": ("password", fields.line),
}
_IMPERSONATION_KEYS: _Keys = {
    "as": ("impersonate", fields.line),
    "as-uid": ("impersonate_uid", fields.line),
    "as-groups": ("impersonate_groups", fields.lines),
    "as-user-extra": ("impersonate_extra", fields.lines_by_key),
}
_CLUSTER_FILES = {"certificate-authority": "certificate-authority-data"}
_USER_FILES = {
    "client-certificate": "client-certificate-data",
    "client-key": "client-key-data",
    "tokenFile": "token",
}
_PLUGINS = ("exec", "auth-provider")


class ClusterAccess(Model):
    """Everything needed to dial one cluster. Certificates and the key are PEM text."""

    server: str
    """Without a trailing slash; it may have a path."""
    certificate_authority: str | None = Field(default=None, repr=False)
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = Field(default=None, repr=False)
    token: str | None = Field(default=None, repr=False)
    client_certificate: str | None = Field(default=None, repr=False)
    client_key: str | None = Field(default=None, repr=False)
    username: str | None = None
    password: str | None = Field(default=None, repr=False)
    impersonate: str | None = None
    impersonate_uid: str | None = None
    impersonate_groups: list[str] | None = None
    impersonate_extra: dict[str, list[str]] | None = None
    is_own_listener: bool = False
    """True for a loopback address that the server itself opened. No kubeconfig can set it."""
    is_relay: bool = False
    """It leads through the cluster's agent, so the address means nothing to users."""

    @property
    def host(self) -> str:
        """The server's name or address, without port or brackets."""
        return urlsplit(self.server).hostname or ""

    def egress(self, policy: EgressPolicy) -> EgressPolicy:
        """The policy to dial it under."""
        return EgressPolicy(allow_only=(ip_network(self.host),)) if self.is_own_listener else policy

    def to_kubeconfig(self) -> str:
        name = "fleetgraph"
        cluster = self._entry(_ADDRESS_KEYS | _TLS_KEYS)
        user = self._entry(_CREDENTIAL_KEYS | _IMPERSONATION_KEYS)
        return json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": name,
                "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
                "clusters": [{"name": name, "cluster": cluster}],
                "users": [{"name": name, "user": user}],
            },
            ensure_ascii=False,
        )

    def _entry(self, keys: _Keys) -> Document:
        return {
            key: base64.b64encode(value.encode()).decode() if key.endswith("-data") else value
            for key, (field, _) in keys.items()
            if (value := getattr(self, field))
        }


@dataclass(frozen=True, repr=False)
class Kubeconfig:
    """A kubeconfig's entries by name, as yet unchecked."""

    current_context: str | None
    contexts: dict[str, Document]
    clusters: dict[str, Document]
    users: dict[str, Document]

    def choose(self, context: str | None) -> tuple[Document, Document]:
        """The cluster and user entries of the named, the current or the only context."""
        name = self.context_name(context)
        cluster, user = (str(self.contexts[name].get(key) or "") for key in ("cluster", "user"))
        missing = [("cluster", cluster)] if cluster not in self.clusters else []
        missing += [("user", user)] if user and user not in self.users else []
        if missing:
            raise BadInput(
                Violation(
                    _TEXT,
                    f"context {_names([name])} uses the {kind} {_names([entry])}, which is not "
                    f"under `{kind}s`; correct the name or add the entry",
                )
                for kind, entry in missing
            )
        return self.clusters[cluster], _without_unused_key(self.users.get(user, {}))

    def context_name(self, context: str | None) -> str:
        if not self.contexts:
            raise BadInput.at(_TEXT, "has no `contexts`; it is empty or incomplete")
        name = context or self.current_context
        if name in self.contexts:
            return name
        if not name and len(self.contexts) == 1:
            return next(iter(self.contexts))
        if context:
            cause = "the kubeconfig has no such context"
        elif name:
            cause = f"the kubeconfig's current-context {_names([name])} does not exist"
        else:
            cause = "the kubeconfig has no current-context"
        raise BadInput.at(_CONTEXT, f"{cause}; choose one of {_names(self.contexts)}")


def parse_kubeconfig(text: str, context: str | None) -> ClusterAccess:
    """Only the chosen context is validated: the others may use plugins and files."""
    if not text.strip("\ufeff \t\r\n"):
        raise BadInput.at(_TEXT, "is empty; send the text of the kubeconfig file")
    return access_from(*read_kubeconfig(text).choose(context))


def read_kubeconfig(text: str) -> Kubeconfig:
    document = read_like_kubectl(text, _TEXT) or {}
    if not isinstance(document, dict):
        raise BadInput.at(_TEXT, _what_was_sent(text.strip()))
    if document.get("kind") not in (None, "", "Config"):
        raise BadInput.at(_TEXT, "is another kind of document; a kubeconfig has `kind: Config`")
    current = document.get("current-context")
    return Kubeconfig(
        current if isinstance(current, str) else None,
        *(_by_name(document, kind) for kind in ("context", "cluster", "user")),
    )


def access_from(cluster: Document, user: Document) -> ClusterAccess:
    cluster, user = (
        {key: value for key, value in entry.items() if value not in (None, "", [], {})}
        for entry in (cluster, user)
    )
    problems = _local_only(cluster, user)
    values = _checked(cluster, _ADDRESS_KEYS, problems)
    values |= _checked(user, _IMPERSONATION_KEYS, problems)
    if "server" not in cluster:
        problems.append("the cluster has no `server`; add the API server's URL")
    # Like kubectl, send no credentials without TLS.
    if not values.get("server", "").startswith("http://"):
        values |= _checked(cluster, _TLS_KEYS, problems)
        values |= _checked(user, _CREDENTIAL_KEYS, problems)
        problems += _contradictions(user, values)
    if problems:
        raise BadInput(Violation(_TEXT, problem) for problem in problems)
    return ClusterAccess(**values)


def _without_unused_key(user: Document) -> Document:
    """kubectl does not look at a client key that has no certificate, if there is another way in."""
    has_certificate = user.get("client-certificate-data") or user.get("client-certificate")
    if has_certificate or not any(map(user.get, ("token", "tokenFile", "username", *_PLUGINS))):
        return user
    return {key: value for key, value in user.items() if not key.startswith("client-key")}


def _by_name(document: Document, kind: str) -> dict[str, Document]:
    malformed = BadInput.at(
        _TEXT,
        f"`{kind}s` must be a list of entries with `name` and `{kind}`; check the indentation",
    )
    items = document.get(f"{kind}s") or []
    if not isinstance(items, list):
        raise malformed
    entries: dict[str, Document] = {}
    for item in items:
        if not isinstance(item, dict):
            raise malformed
        name, entry = item.get("name") or "", item.get(kind) or {}
        if not isinstance(name, str) or not isinstance(entry, dict):
            raise malformed
        if entries.setdefault(name, entry) != entry:
            raise BadInput.at(_TEXT, f"has two {kind}s named {_names([name])}; remove one")
    return entries


def _what_was_sent(text: str) -> str:
    try:
        is_base64 = b"clusters" in base64.b64decode(text + "==")
    except ValueError:
        is_base64 = False
    if is_base64:
        return "is base64; decode it and send the kubeconfig's text"
    if "\n" not in text and re.search(r"^[~/.$@]|^\w:\\|(config|\.ya?ml|\.json|\.conf)$", text):
        return f"looks like a file's path; send the file's text, or {_ATTACH}"
    if "\\n" in text or text.startswith(('"', "'")):
        return "is quoted or escaped once too often; send the kubeconfig's text as it is"
    return "is not a kubeconfig, which has `clusters`, `users` and `contexts`"


def _local_only(cluster: Document, user: Document) -> list[str]:
    plugins = [
        f"`{key}` needs a program that the server does not run; {_ATTACH}"
        for key in _PLUGINS
        if key in user
    ]
    return plugins + [
        f"`{key}` names a file, which the server does not read; use `{inline}`, or {_ATTACH}"
        for entry, files in ((cluster, _CLUSTER_FILES), (user, _USER_FILES))
        for key, inline in files.items()
        if key in entry
    ]


def _checked(entry: Document, keys: _Keys, problems: list[str]) -> Document:
    values = {}
    for key, (field, check) in keys.items():
        try:
            if key in entry:
                values[field] = check(entry[key])
        except fields.FieldError as error:
            problems.append(f"`{key}` {error}")
    return values


def _contradictions(user: Document, values: Document) -> list[str]:
    has_certificate = "client-certificate-data" in user or "client-certificate" in user
    has_key = "client-key-data" in user or "client-key" in user
    certificate, key = values.get("client_certificate"), values.get("client_key")
    rules = {
        "`insecure-skip-tls-verify` contradicts `certificate-authority-data`; remove one": (
            values.get("insecure_skip_tls_verify") and "certificate_authority" in values
        ),
        "the user has no credentials; add a `token`, or a client certificate and its key": (
            user.keys().isdisjoint([*_CREDENTIAL_KEYS, *_USER_FILES, *_PLUGINS])
        ),
        "`client-certificate-data` and `client-key-data` go together; add the missing one": (
            has_certificate != has_key
        ),
        "`client-key-data` is not the key of `client-certificate-data`; copy both again": (
            certificate and key and not fields.is_key_of(certificate, key)
        ),
        "the user has both a `token` and a `username`; remove one": (
            "token" in user and "username" in user
        ),
        "`password` needs a `username`": "password" in user and "username" not in user,
        "`as-uid`, `as-groups` and `as-user-extra` need a user in `as`": (
            "as" not in user and not user.keys().isdisjoint(_IMPERSONATION_KEYS)
        ),
    }
    return [problem for problem, applies in rules.items() if applies]


def _names(names: Iterable[str]) -> str:
    shown = [repr(name[:200]) for name in names]
    return some_of(shown, 50)
