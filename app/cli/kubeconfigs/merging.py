"""Adding a new kubeconfig's entries to the user's own.

An earlier merge's entries for the same cluster, server and subject are renewed. No other entry is
replaced: if the name is taken, the new ones get another.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from app.cli.client.api import Json
from app.cli.kubeconfigs.user_files import UserFiles

_KINDS = ("cluster", "user", "context")


@dataclass(frozen=True)
class Merged:
    contexts: dict[str, Path]
    """The file of each."""
    current: str | None


def merge_into_own(config: Json, subject: str) -> Merged:
    with UserFiles.edited() as files:
        merging, placed = _Merging(files, subject), dict[str, Path]()
        for entries in zip(*(config[f"{kind}s"] for kind in _KINDS), strict=True):
            placed |= merging.place(*entries)
        if "current-context" in config and not files.current_context:
            files.files[0].config["current-context"] = next(iter(placed))
        return Merged(placed, files.current_context)


class _Merging:
    def __init__(self, files: UserFiles, subject: str) -> None:
        self._files = files
        self._mark = {"name": "fleetgraph", "extension": {"subject": subject}}
        self._clusters, self._users, contexts = map(files.entries, _KINDS)
        self._taken = {*self._clusters, *self._users, *contexts}
        self._contexts: dict[tuple[str, str], dict[str, Path]] = defaultdict(dict)
        """By the names of their cluster and user."""
        for name, (item, path) in contexts.items():
            uses = item.get("context") or {}
            self._contexts[str(uses.get("cluster")), str(uses.get("user"))][name] = path
        # A context may name an entry that is missing, and must not come to use ours.
        self._taken.update(*self._contexts)
        self._own = {
            str((self._clusters[name][0].get("cluster") or {}).get("server")): name
            for name, (item, _) in self._users.items()
            if name in self._clusters
            and self._mark in ((item.get("user") or {}).get("extensions") or ())
        }
        """The names of earlier merges' entries, by `server`."""
        self._context_names = set(contexts)

    def place(self, cluster: Json, user: Json, context: Json) -> dict[str, Path]:
        """Returns the contexts that use the cluster and the user. The user's changes of them, such
        as a new name or namespace, are kept."""
        if name := self._own.get(cluster["cluster"]["server"]):
            self._renew(name, cluster["cluster"], user["user"])
        else:
            name = _free_name(cluster["name"], self._taken)
            self._taken.add(name)
            marked = user["user"] | {"extensions": [self._mark]}
            self._files.add("cluster", cluster | {"name": name})
            self._files.add("user", {"name": name, "user": marked})
        if using := self._contexts[name, name]:
            return using
        title = _free_name(name, self._context_names)
        self._context_names.add(title)
        uses = context["context"] | {"cluster": name, "user": name}
        return {title: self._files.add("context", {"name": title, "context": uses})}

    def _renew(self, name: str, cluster: Json, user: Json) -> None:
        stored = self._clusters[name][0]["cluster"]
        if "certificate-authority-data" in cluster:
            # kubectl refuses either beside it.
            stored.pop("certificate-authority", None)
            stored.pop("insecure-skip-tls-verify", None)
        if "tls-server-name" in stored and "tls-server-name" not in cluster:
            del stored["tls-server-name"]
            stored.pop("certificate-authority-data", None)
        stored |= cluster
        self._users[name][0]["user"] |= user


def _free_name(wanted: str, taken: Container[str]) -> str:
    numbered = (f"{wanted}@fleetgraph-{number}" for number in count(2))
    names = chain((wanted, f"{wanted}@fleetgraph"), numbered)
    return next(each for each in names if each not in taken)
