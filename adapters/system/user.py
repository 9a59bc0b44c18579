"""Lets root act as the user that a server runs as, so that what it makes is that user's.

Changing owners afterwards would not do: a command can be killed first.
"""

import os
import pwd
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from entities.errors import StartupError


@dataclass(frozen=True)
class SystemUser:
    uid: int
    gid: int

    @classmethod
    def behind(cls, *paths: Path) -> Self | None:
        """The owner of the first path that exists. None unless root runs this for another user."""
        if os.geteuid() == 0:
            for path in paths:
                with suppress(OSError):
                    found = path.stat()
                    return cls(found.st_uid, found.st_gid) if found.st_uid else None
        return None

    @property
    def name(self) -> str:
        return entry.pw_name if (entry := self.entry()) else str(self.uid)

    def entry(self) -> pwd.struct_passwd | None:
        """A container's user may have none."""
        try:
            return pwd.getpwuid(self.uid)
        except KeyError:
            return None


@contextmanager
def acting_as(user: SystemUser | None) -> Iterator[None]:
    """For the whole process. Programs that it starts meanwhile stay that user's for good."""
    if user is None:
        yield
        return
    if not hasattr(os, "setresuid"):
        raise StartupError(f"The server's files belong to {user.name}. Run this as that user.")
    entry = user.entry()
    gid = entry.pw_gid if entry else user.gid
    with ExitStack() as undo:
        undo.callback(os.environ.update, dict(os.environ))
        if entry:
            # They decide where programs are cached.
            os.environ["HOME"] = entry.pw_dir
            os.environ.pop("XDG_CACHE_HOME", None)
        undo.callback(os.setgroups, os.getgroups())
        os.setgroups(os.getgrouplist(entry.pw_name, gid) if entry else [gid])
        undo.callback(os.setresgid, *os.getresgid())
        os.setresgid(gid, gid, -1)
        undo.callback(os.setresuid, *os.getresuid())
        os.setresuid(user.uid, user.uid, 0)
        try:
            yield
        except (StartupError, PermissionError, ImportError) as error:
            text = (
                f"{str(error).rstrip('.')}. Root acted as {user.name}, who owns the server's "
                "files, so use the server's own settings and installation."
            )
            raise (type(error) if isinstance(error, StartupError) else StartupError)(text) from None
