"""Which of the processes that share a data directory runs a component.

A cluster's lease can pass from one to another, and any of them may delete the cluster. Whoever
comes later takes the claim and ends the program, and its former owner then leaves it alone.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from adapters.system.private_files import private_directory, write_private

_FILE = "owner"


class Claim:
    def __init__(self, directory: Path) -> None:
        self._directory, self._token = directory, secrets.token_hex(8).encode()
        self.was_taken = False

    def take(self) -> None:
        for each in (self._directory.parent.parent, self._directory.parent, self._directory):
            private_directory(each)
        write_private(self._directory / _FILE, self._token)
        self.was_taken = True

    @property
    def is_lost(self) -> bool:
        try:
            return (self._directory / _FILE).read_bytes() != self._token
        except FileNotFoundError:
            return True


def revoke_claim(directory: Path) -> None:
    with suppress(OSError):
        (directory / _FILE).unlink()
