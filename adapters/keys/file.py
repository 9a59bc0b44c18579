"""The file that holds a key ring. No write to it ever drops or changes a key."""

import base64
import os
import secrets
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import orjson

from adapters.system.private_files import private_draft
from adapters.system.user import SystemUser
from entities.errors import StartupError

_KEY_BYTES = 32
_AES_KEY_BYTES = (16, 24, 32)
_LARGEST_FILE = 1024 * 1024


@dataclass(frozen=True)
class KeyFile:
    active: str
    """The key that a first start or a rotation takes. After that, the database names the key."""
    keys: dict[str, bytes] = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls("", {}).with_new_key()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                saved = orjson.loads(file.read(_LARGEST_FILE).decode("utf-8-sig"))
            keys = {key_id: base64.b64decode(key) for key_id, key in saved["keys"].items()}
            if saved["active"] in keys and all(len(k) in _AES_KEY_BYTES for k in keys.values()):
                return cls(saved["active"], keys)
        except OSError as error:
            raise StartupError(f"Cannot read the key ring {path}: {error.strerror}.") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise StartupError(f"{path} is not a key ring. Restore it from your copy.")

    def with_new_key(self) -> Self:
        key_id = secrets.token_hex(8)
        return type(self)(key_id, self.keys | {key_id: secrets.token_bytes(_KEY_BYTES)})

    def content(self) -> bytes:
        keys = {key_id: base64.b64encode(key).decode() for key_id, key in self.keys.items()}
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        return orjson.dumps({"active": self.active, "keys": keys}, option=options)

    def write_new(self, path: Path, owner: SystemUser | None = None) -> None:
        try:
            with private_draft(path, replace=False) as draft:
                draft.write(self.content())
                if owner:
                    os.fchown(draft.fileno(), owner.uid, owner.gid)
        except OSError as error:
            raise _not_written(path, error) from None

    def write(self, path: Path) -> None:
        """A file that is there must be a ring whose keys are all in this one."""
        if not os.path.lexists(path):
            return self.write_new(path)
        if not self._includes(path):
            raise StartupError(
                f"{path} exists, and holds something that would be lost. Choose another file."
            )
        try:
            before = path.stat()
            with private_draft(path.resolve()) as draft:
                draft.write(self.content())
                # Written by root, it must stay readable for the user that the server runs as.
                if os.geteuid() == 0:
                    os.fchown(draft.fileno(), before.st_uid, before.st_gid)
                    os.fchmod(draft.fileno(), stat.S_IMODE(before.st_mode) & 0o640)
        except OSError as error:
            raise _not_written(path, error) from None

    def _includes(self, path: Path) -> bool:
        try:
            return path.is_file() and self.read(path).keys.items() <= self.keys.items()
        except StartupError:
            return False


def is_writable(path: Path) -> bool:
    """Not even root writes to a ring that its owner has made read-only."""
    real = path.resolve()
    may_replace = os.access(real, os.W_OK) and os.access(real.parent, os.W_OK)
    return may_replace and bool(real.stat().st_mode & stat.S_IWUSR)


def _not_written(path: Path, error: OSError) -> StartupError:
    return StartupError(
        f"Cannot write the key ring {path}: {error.strerror}. Name a file in a folder that you "
        "can write to."
    )
