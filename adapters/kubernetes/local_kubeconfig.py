"""Loads the user's own kubeconfig as kubectl does, files and plugins included.

Only the command line may import the `local_*` modules: on the server, a kubeconfig is untrusted.
"""

import json
import os
from dataclasses import replace
from pathlib import Path

from adapters.kubernetes.local_plugins import plugin_credentials
from entities.base import Document
from entities.clusters.kubeconfig import ClusterAccess, Kubeconfig, access_from, read_kubeconfig
from entities.errors import BadInput

_INLINE_KEYS = {
    "certificate-authority": "certificate-authority-data",
    "client-certificate": "client-certificate-data",
    "client-key": "client-key-data",
    "tokenFile": "token",
}
_DEFAULT_FILE = "~/.kube/config"


def load_local_access(file: Path | None, context: str | None) -> tuple[str, ClusterAccess]:
    """The chosen context's name and access, from `file`, KUBECONFIG or ~/.kube/config."""
    config = _merged([_read(path) for path in _paths(file)])
    try:
        name = config.context_name(context)
    except BadInput as error:
        raise BadInput.at("--context" if config.contexts else "kubeconfig", _why(error)) from None
    cluster, user = (_with_files_inlined(entry) for entry in config.choose(name))
    own = {key: value for key, value in user.items() if key not in ("exec", "auth-provider")}
    return name, access_from(cluster, own | plugin_credentials(cluster, user))


def listed_paths() -> list[Path]:
    """The files that kubectl would read, whether or not they exist."""
    listed = filter(None, os.environ.get("KUBECONFIG", "").split(os.pathsep))
    return [Path(entry).expanduser() for entry in [*listed] or [_DEFAULT_FILE]]


def _paths(file: Path | None) -> list[Path]:
    if file:
        return [file.expanduser()]
    if found := [path for path in listed_paths() if path.exists()]:
        return found
    listed = os.environ.get("KUBECONFIG") or _DEFAULT_FILE
    raise BadInput.at("", f"there is no kubeconfig at {listed}; name one with --kubeconfig")


def _read(path: Path) -> Kubeconfig:
    text = text_of(path)
    try:
        config = read_kubeconfig(text)
    except BadInput as error:
        raise BadInput.at(str(path), _why(error)) from None
    folder = path.absolute().parent
    return replace(
        config,
        clusters={name: _anchored(entry, folder) for name, entry in config.clusters.items()},
        users={name: _anchored(entry, folder) for name, entry in config.users.items()},
    )


def _why(error: BadInput) -> str:
    return "; ".join(violation.message for violation in error.violations)


def text_of(path: Path) -> str:
    try:
        data = path.read_bytes()
        # PowerShell's `>` writes UTF-16.
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise BadInput.at(str(path), f"cannot be read ({error.strerror}); check the path") from None
    except ValueError:
        raise BadInput.at(str(path), "is not UTF-8 or UTF-16 text; save it as UTF-8") from None


def _anchored(entry: Document, folder: Path) -> Document:
    """Relative paths start at the file that holds them."""
    entry = entry | {key: str(folder / str(entry[key])) for key in _INLINE_KEYS if entry.get(key)}
    plugin = entry.get("exec")
    if isinstance(plugin, dict) and os.sep in str(plugin.get("command")):
        entry["exec"] = plugin | {"command": str(folder / str(plugin["command"]))}
    return entry


def _merged(configs: list[Kubeconfig]) -> Kubeconfig:
    """The first file to set the current context or to name an entry wins, with the whole entry."""
    last_to_first = configs[::-1]
    return Kubeconfig(
        next((config.current_context for config in configs if config.current_context), None),
        {name: entry for config in last_to_first for name, entry in config.contexts.items()},
        {name: entry for config in last_to_first for name, entry in config.clusters.items()},
        {name: entry for config in last_to_first for name, entry in config.users.items()},
    )


def _with_files_inlined(entry: Document) -> Document:
    inlined = {key: value for key, value in entry.items() if key not in _INLINE_KEYS}
    for key, inline in _INLINE_KEYS.items():
        # A token file is rotated, so it is newer than a token written beside it.
        is_newer = key == "tokenFile" and os.access(str(entry.get(key)), os.R_OK)
        if entry.get(key) and (is_newer or not entry.get(inline)):
            inlined[inline] = text_of(Path(entry[key]))
    return inlined
