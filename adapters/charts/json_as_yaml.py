"""Lets the YAML parser stream a JSON document, which is not quite YAML."""

import codecs
import json
import re
from typing import IO

_ONLY_IN_JSON = re.compile(
    r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
    r"|[\t\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
)
_LONGEST_MATCH = 12


def is_json(file: IO[bytes]) -> bool:
    start = file.read(4096)
    file.seek(0)
    return re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', start) is not None


class JsonAsYaml:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._rest = ""

    def read(self, size: int = 64 * 1024, /) -> bytes:
        while chunk := self._file.read(size):
            text = self._rest + self._decoder.decode(chunk)
            # An escape may go on in the next chunk.
            if done := self._take(text, len(text) - _LONGEST_MATCH):
                return done
        return self._take(self._rest, len(self._rest))

    def _take(self, text: str, end: int) -> bytes:
        parts, at = [], 0
        for found in _ONLY_IN_JSON.finditer(text):
            if found.start() >= end:
                break
            parts += [text[at : found.start()], _in_yaml(found[0])]
            at = found.end()
        end = max(at, end)
        self._rest = text[end:]
        return "".join([*parts, text[at:end]]).encode()


def _in_yaml(text: str) -> str:
    if text in ("\\\\", "\t"):
        return text.replace("\t", " ")
    point = ord(text if len(text) == 1 else json.loads(f'"{text}"'))
    return f"\\U{0xFFFD if 0xD800 <= point <= 0xDFFF else point:08x}"
