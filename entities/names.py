"""Rules for the names and short texts that callers choose."""

import re
import secrets
import unicodedata
from collections.abc import Sequence
from typing import Annotated

import idna
from pydantic import AfterValidator, StringConstraints

MAX_NAME_LENGTH = 63
_NAME = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?")
_SUFFIX_LETTERS = "bcdfghjkmnpqrstvwxz23456789"
_SUFFIX_LENGTH = 5


def is_name(text: str) -> bool:
    return len(text) <= MAX_NAME_LENGTH and _NAME.fullmatch(text) is not None


def similar_name(text: str, fallback: str) -> str:
    """A valid name that resembles `text` and ends in a random suffix."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    stem = re.sub(r"[^a-z0-9]+", "-", plain).strip("-") or fallback
    suffix = "".join(secrets.choice(_SUFFIX_LETTERS) for _ in range(_SUFFIX_LENGTH))
    return f"{stem[: MAX_NAME_LENGTH - _SUFFIX_LENGTH - 1].rstrip('-')}-{suffix}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """A list for a message, cut short if it is long."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def host_name(text: str) -> str:
    """The one spelling of a host name: lowercase ASCII, with no trailing dot."""
    text = text.strip()
    wildcard = "*." if text.startswith("*.") else ""
    advice = "must be a host name such as app.example.com or *.example.com"
    if re.search(r"[/:@]", text):
        raise ValueError(f"{advice}, with no scheme, port or path")
    try:
        mapped = idna.uts46_remap(text.removeprefix(wildcard), std3_rules=False)
        labels = [_ascii_label(label) for label in mapped.removesuffix(".").split(".")]
    except UnicodeError:
        raise ValueError(f"{advice}; it has characters that no host name may have") from None
    if not all(map(is_name, labels)):
        raise ValueError(f"{advice}; each part has 1 to 63 letters, digits or inner hyphens")
    if labels[-1].isdigit():
        raise ValueError(f"{advice}, not an IP address")
    if len(name := wildcard + ".".join(labels)) > 253:
        raise ValueError("may have at most 253 characters")
    return name


def _ascii_label(label: str) -> str:
    # IDNA would refuse plain labels such as `r3--edge`, which DNS and Kubernetes accept.
    return label if label.isascii() else idna.alabel(label).decode()


def _checked_name(text: str) -> str:
    if not is_name(text):
        raise ValueError(
            "must be 1 to 63 lowercase letters, digits or hyphens, "
            "and start and end with a letter or digit"
        )
    return text


def _single_line(text: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise ValueError("must not contain line breaks or other control characters")
    return text


Name = Annotated[str, AfterValidator(_checked_name)]
HostName = Annotated[str, StringConstraints(max_length=1000), AfterValidator(host_name)]
Line = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_single_line)]
"""One line of a caller's text: a display name, or the name of something to look up."""
