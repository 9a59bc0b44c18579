"""The files that a server keeps on its machine, which the local command line also reads."""

import grp
import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs import user_data_path

from adapters.system.user import SystemUser
from entities.errors import StartupError


class DirectoryInUse(StartupError):
    pass


@dataclass(frozen=True)
class DataDirectory:
    path: Path

    @classmethod
    def at(cls, path: Path | None) -> Self:
        return cls((path or user_data_path("fleetgraph")).expanduser().absolute())

    @property
    def database(self) -> Path:
        return self.path / "mongo"

    @property
    def key_ring(self) -> Path:
        return self.path / "key-ring.json"

    @property
    def operator_token(self) -> Path:
        return self.path / "operator-token"

    @property
    def server_url(self) -> Path:
        return self.path / "server-url"

    def other_owner(self) -> SystemUser | None:
        """For root: the user that the server runs as, or presumably will, if that is another."""
        written = (self.server_url, self.database, self.key_ring)
        return SystemUser.behind(*written, self.path, *self.path.parents)

    def require_same_user(self) -> None:
        """A server that root starts would leave files that the usual one cannot open."""
        if user := SystemUser.behind(self.server_url):
            raise StartupError(
                f"The server of {self.path} runs as the user {user.name}. Start it as that user, "
                f"or hand the directory to root for good with `chown -R root {self.path}`."
            )

    def create(self) -> None:
        """One that exists keeps its mode: each file and folder in it is private by itself."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            is_shared = _others_can_write(self.path.stat())
        except OSError as error:
            raise StartupError(
                f"Cannot use {self.path} as the data directory: {error.strerror}. "
                "Choose another with --data-dir."
            ) from None
        if is_shared:
            raise StartupError(
                f"Other users can write to {self.path}, and so could plant keys or a server's "
                f"address there. Use a folder inside it, with --data-dir {self.path}/fleetgraph, "
                f"or close it with `chmod go-w {self.path}`. Nothing was changed."
            )

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """The system frees this lock when its process ends, however it ends."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / "lock", mode=0o600)
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            raise DirectoryInUse(
                f"Another fleetgraph is using the data directory {self.path}. "
                "Stop it, or give this one its own with --data-dir."
            ) from None
        except OSError as error:
            raise StartupError(
                f"Cannot lock the data directory {self.path}: {error.strerror}. Run this as its "
                "owner, or give all of it to this user with `chown -R`."
            ) from None
        with held:
            yield


def _others_can_write(folder: os.stat_result) -> bool:
    """Many systems give each user a group of their own, and let it write to new folders."""
    if folder.st_mode & stat.S_IWOTH or not folder.st_mode & stat.S_IWGRP:
        return bool(folder.st_mode & stat.S_IWOTH)
    try:
        return grp.getgrgid(folder.st_gid).gr_name != pwd.getpwuid(folder.st_uid).pw_name
    except KeyError:
        return folder.st_gid != os.getegid()
