"""Prints untrusted text, escaped so that a terminal or a CI log cannot interpret it."""

import re
import sys
from collections.abc import Sequence

UNSAFE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
"""Control characters but the line feed, and what reorders or breaks a line."""
# GitHub Actions runs a log line that starts with `::`, or that holds `##[`, as a command.
_LOG_COMMAND = re.compile(r"^(\s*:)(?=:)|(##)(?=\[)", re.MULTILINE)


def printable(text: str) -> str:
    shown = UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return _LOG_COMMAND.sub(r"\g<0> ", shown)


def one_line(text: str) -> str:
    return printable(text.replace("\n", "\\n"))


def indented(text: str, indent: str = "    ") -> str:
    """Indents continuation lines, so that none can be mistaken for our own output."""
    return f"\n{indent}".join(text.rstrip().split("\n"))


def say(text: str) -> None:
    """A result, on standard output."""
    emit(f"{printable(text)}\n")


def note(text: str) -> None:
    """Progress or an error, on standard error."""
    sys.stderr.write(f"{printable(text)}\n")
    sys.stderr.flush()


def emit(document: str) -> None:
    """For text whose own format has escaped it. It is UTF-8 whatever the locale."""
    emit_bytes(document.encode())


def emit_bytes(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        # Unbuffered output may take only a part.
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def table(rows: Sequence[Sequence[str]], indent: str = "", widths: list[int] | None = None) -> str:
    """Columns that `awk` can split. Nothing is cut to the terminal's width. The parts of one table
    share a list of `widths`."""
    from rich.cells import cell_len

    cells = [[one_line(cell) for cell in row] for row in rows]
    needed = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    shared = [] if widths is None else widths
    shared[:] = map(max, needed, shared or needed)

    def padded(row: list[str]) -> str:
        pairs = zip(row, shared, strict=True)
        return "   ".join(cell + " " * (width - cell_len(cell)) for cell, width in pairs)

    return "\n".join(f"{indent}{padded(row)}".rstrip() for row in cells)
