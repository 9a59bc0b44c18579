"""Getting a new kubeconfig, and printing, writing or merging it."""

import json
import ssl
from base64 import b64decode, b64encode
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from adapters.system.private_files import write_private
from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json
from app.cli.client.terminal import emit, note, say
from entities.errors import StartupError

_ISSUE = """mutation ($wanted: KubeconfigIn!) { infra_issueKubeconfig(kubeconfig: $wanted) {
  recordId expiresAt text createdBy { userId } skipped { clusterName reason }
} }"""
_DIRECT = "mutation ($name: String!) { infra_issueDirectKubeconfig(clusterName: $name) { value } }"


@dataclass(frozen=True)
class Wanted:
    cluster: str | None
    """None for all."""
    seconds: int | None
    server: str | None


def deliver(api: ApiClient, wanted: Wanted, file: Path | None, force: bool) -> None:
    _require_free(file, force)
    issued, config = _issue(api, wanted)
    _write(as_json(config), file)
    note(_lifetime(issued))
    if "current-context" not in config:
        note("It has several contexts, and none is current. Choose with `kubectl --context NAME`.")


def deliver_direct(api: ApiClient, name: str, file: Path | None, force: bool) -> None:
    _require_free(file, force)
    _write(b64decode(api.one(_DIRECT, name=name)["value"]).decode(), file)
    note("It lasts an hour, and cannot be revoked.")


def merge(api: ApiClient, wanted: Wanted) -> None:
    from app.cli.kubeconfigs.merging import merge_into_own
    from app.cli.kubeconfigs.user_files import UserFiles

    # Nothing is issued for files that cannot be read.
    UserFiles.read()
    issued, config = _issue(api, wanted)
    merged = merge_into_own(config, issued["createdBy"]["userId"])
    for context, path in merged.contexts.items():
        say(f"context {context} is in {path}")
    note(_lifetime(issued))
    if merged.current not in merged.contexts:
        name = next(iter(merged.contexts)) if wanted.cluster else "NAME"
        note(f"To switch: kubectl config use-context {name}")


def _issue(api: ApiClient, wanted: Wanted) -> tuple[Json, Json]:
    sent = {
        "clusterNames": None if wanted.cluster is None else [wanted.cluster],
        "ttlSeconds": wanted.seconds,
        # On the server's machine its public URL is better, since the file may be taken elsewhere.
        "serverUrl": wanted.server or (None if api.is_local else api.url),
    }
    issued = api.one(_ISSUE, wanted=sent)
    for each in issued["skipped"]:
        note(f"Left out {each['clusterName']}: {each['reason']}")
    config = json.loads(issued["text"])
    # The server need not know the private CA of a reverse proxy, but this command was given it.
    if api.tls and not api.is_local and (trusted := api.tls.get_ca_certs(binary_form=True)):
        authority = b64encode("".join(map(ssl.DER_cert_to_PEM_cert, trusted)).encode()).decode()
        for each in config["clusters"]:
            each["cluster"].setdefault("certificate-authority-data", authority)
    return issued, config


def _lifetime(issued: Json) -> str:
    end = datetime.fromisoformat(issued["expiresAt"]).astimezone()
    return f"The kubeconfig {issued['recordId']} lasts until {end:%Y-%m-%d %H:%M %Z}."


def _require_free(file: Path | None, force: bool) -> None:
    if file and file.exists() and not file.is_file():
        raise StartupError(f"{file} is not a regular file. Name one, or leave -o out.")
    if file and file.exists() and file.stat().st_size and not force:
        raise StartupError(f"{file} exists, and would be replaced. Add --force, or use --merge.")


def _write(text: str, file: Path | None) -> None:
    if file is None:
        emit(text)
        return
    try:
        write_private(file.resolve(), text.encode())
    except OSError as error:
        raise StartupError(f"Cannot write {file}: {error.strerror}.") from None
    note(f"Wrote {file}.")
