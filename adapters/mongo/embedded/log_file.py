"""mongod's output: kept to a bounded size, and read for the reason of a failure."""

import os
import shutil
from pathlib import Path
from typing import BinaryIO

import orjson

from entities.base import json_object

MAX_BYTES = 5 * 1024 * 1024
_REASON_LINES = 3
_REASON_LINE_LENGTH = 400


class LogFile:
    def __init__(self, directory: Path) -> None:
        self.path = directory / "mongod.log"
        self._run_start = 0

    def open_for_run(self) -> BinaryIO:
        self.rotate_if_full()
        self.path.touch(mode=0o600)
        file = self.path.open("ab")
        self._run_start = file.tell()
        return file

    def rotate_if_full(self) -> None:
        """Copies and truncates, since mongod holds the file open."""
        if self.path.exists() and self.path.stat().st_size > MAX_BYTES:
            shutil.copy(self.path, self.path.with_suffix(".log.1"))
            os.truncate(self.path, 0)
            self._run_start = 0

    def complaints(self) -> str:
        """The first errors of the latest run. Later ones are mostly their consequences."""
        try:
            lines = self.path.read_bytes()[self._run_start :].decode(errors="replace").splitlines()
        except OSError:
            return ""
        found = list(dict.fromkeys(filter(None, map(_complaint, lines))))
        return "; ".join(line[:_REASON_LINE_LENGTH] for line in found[:_REASON_LINES])


def _complaint(line: str) -> str | None:
    if (entry := json_object(line)) is None:
        return line.strip()  # From the shell, the dynamic loader or the option parser.
    if entry.get("s") not in ("E", "F"):
        return None
    details = orjson.dumps(entry["attr"]).decode() if "attr" in entry else ""
    return f"{entry.get('msg')} {details}".strip()
