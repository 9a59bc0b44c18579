"""Versions and version ranges as Helm reads them.

Helm's dialect (Masterminds semver) differs from npm's and from PEP 440 in its commas, `!=`,
partial versions and pre-releases, so the libraries for those would pick other charts than it does.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

MAX_LENGTH = 256

_LABELS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_SUFFIXES = rf"(?:-(?P<pre>{_LABELS}))?(?:\+{_LABELS})?"
_VERSION = re.compile(rf"v?(?P<numbers>[0-9]+(?:\.[0-9]+){{0,2}}){_SUFFIXES}")
_PART = r"(?:[0-9]+|[xX*])"
_TERM = re.compile(
    r"(?P<operator>!=|>=|=>|<=|=<|~>|[=><~^]|)\s*"
    rf"v?(?P<numbers>{_PART}(?:\.{_PART}){{0,2}}){_SUFFIXES}"
    r"(?:\s*,\s*(?=\S)|\s+|$)",
    re.ASCII,
)
_HYPHEN_RANGE = re.compile(r"([\w.*+-]+)\s+-\s+([\w.*+-]+)", re.ASCII)
_SYNONYMS = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}
_ADVICE = "must be a version such as 1.2.3, or a range such as ^1.2, 1.x or >=1.2 <2"


class Version(NamedTuple):
    """Compares by precedence, in which a leading `v` and build metadata play no part."""

    numbers: tuple[int, ...]
    is_stable: bool
    prerelease: tuple[tuple[bool, int, str], ...]


def parse_version(text: str) -> Version | None:
    found = _VERSION.fullmatch(text) if len(text) <= MAX_LENGTH else None
    return _version(found["numbers"].split("."), found["pre"]) if found else None


def is_exact(text: str) -> bool:
    """Whether `text` names one version in full. `1.2` is the range `1.2.x`."""
    found = _VERSION.fullmatch(text)
    return found is not None and found["numbers"].count(".") == 2


def newest_first(versions: Iterable[str]) -> list[str]:
    """Leaves out whatever is not a version."""
    parsed = {text: version for text in versions if (version := parse_version(text))}
    return sorted(parsed, key=parsed.__getitem__, reverse=True)


def pick_version(versions: Iterable[str], wanted: str) -> str | None:
    """The version spelled exactly as `wanted`, or else the newest one in that range."""
    ordered = newest_first(versions)
    if wanted in ordered:
        return wanted
    allowed = Range.parse(wanted)
    return next(filter(allowed.admits, ordered), None)


def _version(numbers: list[str], prerelease: str | None) -> Version | None:
    labels = prerelease.split(".") if prerelease else []
    padded = (*map(int, numbers), 0, 0, 0)[:3]
    if max(padded) >= 2**64 or any(re.fullmatch("0[0-9]+", label) for label in labels):
        return None
    ranks = [(False, int(label), "") if label.isdigit() else (True, 0, label) for label in labels]
    return Version(padded, not labels, tuple(ranks))


@dataclass(frozen=True)
class _Term:
    operator: str
    bound: Version
    given: int
    """How many numbers stand before the first wildcard or the end."""

    def admits(self, version: Version) -> bool:
        match self.operator:
            case "=" if self.given == 3:
                return version == self.bound
            case "=" | "~":
                return version >= self.bound and self._shares(version, self._fixed_by_tilde())
            case "^":
                return version >= self.bound and self._shares(version, self._fixed_by_caret())
            case "!=":
                return self._differs(version)
            case ">=":
                return version >= self.bound
            case "<":
                return version < self.bound
            case ">":
                return self._is_above(version, self.given or 3)
            case _:
                # Helm reads `<=*` as `<=0.0`.
                return not self._is_above(version, self.given or 2)

    def _shares(self, version: Version, count: int) -> bool:
        return version.numbers[:count] == self.bound.numbers[:count]

    def _is_above(self, version: Version, count: int) -> bool:
        if count == 3:
            return version > self.bound
        return version.numbers[:count] > self.bound.numbers[:count]

    def _differs(self, version: Version) -> bool:
        if self.given == 1:
            return not self._shares(version, 1)
        if self.given == 2:
            return not self._shares(version, 2) or version.prerelease != self.bound.prerelease
        return version != self.bound

    def _fixed_by_tilde(self) -> int:
        # Helm reads `~0.0.0` as any version.
        return 0 if self.given == 3 and not any(self.bound.numbers) else min(self.given, 2)

    def _fixed_by_caret(self) -> int:
        given = self.bound.numbers[: self.given]
        return next((place for place, number in enumerate(given, 1) if number), self.given or 3)


@dataclass(frozen=True)
class Range:
    alternatives: tuple[tuple[_Term, ...], ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Empty text means every stable version. Raises `ValueError` with advice."""
        if len(text) > MAX_LENGTH:
            raise ValueError(f"may have at most {MAX_LENGTH} characters")
        spelled_out = _HYPHEN_RANGE.sub(r">=\1, <=\2", text or "*")
        return cls(tuple(_terms(part.strip()) for part in spelled_out.split("||")))

    def admits(self, text: str) -> bool:
        """A pre-release counts only for an alternative that itself names one."""
        version = parse_version(text)
        return version is not None and any(
            (version.is_stable or not all(term.bound.is_stable for term in terms))
            and all(term.admits(version) for term in terms)
            for terms in self.alternatives
        )


def _terms(text: str) -> tuple[_Term, ...]:
    terms: list[_Term] = []
    while text or not terms:
        if not (found := _TERM.match(text)):
            raise ValueError(_ADVICE)
        numbers = re.split("[xX*]", found["numbers"])[0].replace(".", " ").split()
        if not (bound := _version(numbers, found["pre"])):
            raise ValueError(_ADVICE)
        operator = _SYNONYMS.get(found["operator"], found["operator"])
        terms.append(_Term(operator, bound, len(numbers)))
        text = text[found.end() :]
    return tuple(terms)
